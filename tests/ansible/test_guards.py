"""What a rollout refuses because of a site's past."""

import pytest
from plugins.plugin_utils.guards import objections

SITE = {
    "release": "/opt/roost/new",
    "head": "head",
    "nodes": {"head": {}, "w1": {}},
    "rolled_out": ["head", "w1"],
}
BARE = {"links": {}, "daemons": [], "ca": "", "queue": False}
HEAD = {"links": {"/opt/roost/current": "/opt/roost/new"}, "daemons": ["head"], "ca": "ours", "queue": True}
WORKER = HEAD | {"daemons": ["worker"], "queue": False}


def refusal(intent="site", certified=("head", "w1"), removed=(), force=False, **states):
    return " ".join(
        objections(SITE, states, intent=intent, certified=certified, removed=removed, force=force)
    )


@pytest.mark.parametrize(
    "states",
    [{"head": BARE, "w1": WORKER}, {"head": BARE}, {"head": HEAD | {"queue": False}, "w1": WORKER}],
    ids=["rebuilt", "rebuilt, with --limit", "store deleted"],
)
def test_a_head_does_not_start_empty_under_a_live_site(states):
    assert "restore.yml" in refusal(**states)
    assert not refusal(force=True, **states)
    assert not refusal("restore", **states)
    assert "restore.yml" in refusal("replace_ca", force=True, **states)
    assert "restore.yml" in refusal(certified=("a head of another name", "w1"), **states)


def test_a_site_without_a_past_starts_empty():
    assert not refusal(certified=(), head=BARE)
    assert not refusal(head=BARE, w1=BARE)
    assert not refusal(head=BARE | {"ca": "ours"})
    assert not refusal(w1=WORKER)


def test_only_site_and_upgrade_change_the_release():
    old = WORKER | {"links": {"/opt/roost/current": "/opt/roost/old"}}
    for intent in ("add", "renew", "replace_ca"):
        assert "w1 runs another release" in refusal(intent, head=HEAD, w1=old)
        assert not refusal(intent, head=HEAD, w1=BARE)
    assert not refusal("site", head=HEAD, w1=old)
    assert not refusal("upgrade", head=HEAD, w1=old)


def test_only_upgrade_tries_a_release_that_was_rolled_back():
    back = WORKER | {
        "links": {"/opt/roost/current": "/opt/roost/old", "/opt/roost/rejected": "/opt/roost/new"}
    }
    assert "rolled back" in refusal(head=HEAD, w1=back)
    assert not refusal("upgrade", head=HEAD, w1=back)


def test_a_removed_host_is_not_certified_again():
    assert "w1 was removed" in refusal(removed={"w1"}, head=HEAD)
    assert not refusal(removed={"w9"}, head=HEAD)
