"""What a rollout refuses because of a site's past."""

import pytest
from plugins.plugin_utils.guards import may_start_empty, objections

SITE = {
    "release": "/opt/roost/new",
    "head": "head",
    "heads": ["head"],
    "has_database": False,
    "nodes": {"head": {}, "w1": {}},
    "rolled_out": ["head", "w1"],
}
BARE = {"links": {}, "daemons": [], "ca": "", "queue": False, "uses_database": False, "database_data": ""}
HEAD = BARE | {
    "links": {"/opt/roost/current": "/opt/roost/new"},
    "daemons": ["head"],
    "ca": "ours",
    "queue": True,
}
WORKER = HEAD | {"daemons": ["worker"], "queue": False}


def refusal(intent="site", certified=("head", "w1"), removed=(), force=False, site=SITE, **states):
    return " ".join(
        objections(site, states, intent=intent, certified=certified, removed=removed, force=force)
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


PAIR = SITE | {
    "heads": ["head", "second"],
    "has_database": True,
    "database_host": "db",
    "rolled_out": ["head", "second", "db", "w1"],
}
MOVED = HEAD | {"queue": False, "uses_database": True}
SERVER = WORKER | {"daemons": [], "database_data": "/var/lib/postgresql/roost"}


@pytest.mark.parametrize("intent", ["site", "add", "upgrade", "renew", "restore"])
def test_only_the_move_takes_a_site_from_sqlite_to_postgresql(intent):
    states = {"head": HEAD, "second": BARE, "db": BARE, "w1": WORKER}
    assert refusal(intent, force=True, site=PAIR, **states).endswith("Run move_store.yml.")
    assert not refusal("move_store", site=PAIR, **states)
    assert not refusal(intent, site=PAIR, **states | {"head": MOVED, "db": SERVER})


def test_the_move_needs_a_database_and_the_head_that_has_the_queue():
    assert "names no PostgreSQL" in refusal("move_store", head=HEAD)
    others = PAIR | {"head": "second", "heads": ["second"]}
    assert "Keep it in roost_head" in refusal("move_store", site=others, head=HEAD, second=BARE)
    # The head is away, so only the standby's own look at the database can stop it.
    assert not may_start_empty(PAIR, {"second": BARE, "w1": WORKER}, "move_store", ["head"], force=True)
    assert not may_start_empty(PAIR, {"second": BARE}, "site", ["head"], force=False)


def test_only_a_restore_takes_it_back():
    assert "no longer names" in refusal(force=True, head=MOVED, w1=WORKER)
    assert not refusal("restore", head=MOVED, w1=WORKER)


def test_a_rebuilt_database_host_needs_a_restore_and_a_rebuilt_head_does_not():
    assert "db has no queue" in refusal(site=PAIR, head=MOVED, second=MOVED, db=BARE, w1=WORKER)
    assert not refusal(site=PAIR, head=BARE, second=BARE, db=SERVER, w1=WORKER)
    assert not refusal(certified=(), site=PAIR, head=BARE, second=BARE, db=BARE, w1=BARE)
