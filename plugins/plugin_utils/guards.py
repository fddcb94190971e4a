"""What a rollout must not do to a site that has a past. Data in, data out."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ..module_utils.releases import CURRENT, REJECTED

State = Mapping[str, Any]


def objections(
    site: Mapping[str, Any],
    states: Mapping[str, State],
    *,
    intent: str,
    certified: Collection[str],
    removed: Collection[str],
    force: bool,
) -> Iterator[str]:
    """`states` are of the hosts that were reached, and `intent` is the playbook's name."""
    release, head = site["release"], site["head"]
    for name in sorted(set(site["rolled_out"]).intersection(removed)):
        yield f"{name} was removed from the site. Delete it from the inventory, or bring it back with add.yml."
    if intent not in ("site", "upgrade", "restore") and (
        behind := [name for name, state in states.items() if _link(state, CURRENT) not in (None, release)]
    ):
        yield f"{_some(behind)} another release than this collection's. Run upgrade.yml first."
    elif intent == "site" and any(_link(state, REJECTED) == release for state in states.values()):
        yield "This collection's release was rolled back. Try it again with upgrade.yml, or use the earlier collection."
    if (
        intent != "restore"
        and not (force and intent == "site")
        and _has_lost_its_queue(site, states, certified)
    ):
        yield (
            f"{head} has no queue, though the site has run before. A head that starts empty ends every running job "
            "and reuses job ids. Run restore.yml, or site.yml with -e roost_force=true to start empty."
        )


def _has_lost_its_queue(
    site: Mapping[str, Any], states: Mapping[str, State], certified: Collection[str]
) -> bool:
    """Not so in a first rollout that was cut short, nor when every host has been wiped."""
    head = states.get(site["head"])
    if head is None or head["queue"]:
        return False
    has_workers = any("worker" in state["daemons"] for state in states.values())
    some_unseen = any(name not in states for name in site["rolled_out"])
    return has_workers or (bool(certified) and not head["ca"] and some_unseen)


def _link(state: State, path: object) -> str | None:
    target: str | None = state["links"].get(str(path))
    return target


def _some(hosts: list[str]) -> str:
    return f"{hosts[0]} runs" if len(hosts) == 1 else f"{hosts[0]} and {len(hosts) - 1} more run"
