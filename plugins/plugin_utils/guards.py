"""What a rollout must not do to a site that has a past. Data in, data out."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ..module_utils.releases import CURRENT, REJECTED

State = Mapping[str, Any]

EMPTY_START = (
    "A head that starts empty ends every running job and reuses job ids. "
    "Run restore.yml, or site.yml with -e roost_force=true to start empty."
)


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
    release = site["release"]
    for name in sorted(set(site["rolled_out"]).intersection(removed)):
        yield f"{name} was removed from the site. Delete it from the inventory, or bring it back with add.yml."
    if intent not in ("site", "upgrade", "restore") and (
        behind := [name for name, state in states.items() if _link(state, CURRENT) not in (None, release)]
    ):
        yield f"{_some(behind)} another release than this collection's. Run upgrade.yml first."
    elif intent == "site" and any(_link(state, REJECTED) == release for state in states.values()):
        yield "This collection's release was rolled back. Try it again with upgrade.yml, or use the earlier collection."
    yield from _changes_of_store(site, states, intent)
    if not may_start_empty(site, states, intent, certified, force=force):
        for host in _without_queue(site, states):
            yield f"{host} has no queue, though the site has run before. {EMPTY_START}"


def may_start_empty(
    site: Mapping[str, Any],
    states: Mapping[str, State],
    intent: str,
    certified: Collection[str],
    *,
    force: bool,
) -> bool:
    """So in a first rollout that was cut short, and when every host has been wiped."""
    if intent == "restore" or (force and intent == "site"):
        return True
    has_nodes = any({"worker", "agent"}.intersection(state["daemons"]) for state in states.values())
    some_unseen = any(name not in states for name in site["rolled_out"])
    heads_are_new = not any(states[head]["ca"] for head in site["heads"] if head in states)
    return not (has_nodes or (certified and heads_are_new and some_unseen))


def _changes_of_store(site: Mapping[str, Any], states: Mapping[str, State], intent: str) -> Iterator[str]:
    if intent == "move_store" and not site["has_database"]:
        yield "The inventory names no PostgreSQL. Give roost_postgresql, or a host in the group roost_database."
    for name, state in _of_heads(site, states).items():
        if site["has_database"] and state["queue"]:
            if name not in site["heads"]:
                yield f"{name} has the queue, in SQLite. Keep it in roost_head until move_store.yml has run."
            elif intent != "move_store":
                yield f"{name} has the queue in SQLite, and the inventory names PostgreSQL. Run move_store.yml."
        elif not site["has_database"] and state["uses_database"] and intent != "restore":
            yield (
                f"{name} has the queue in PostgreSQL, which the inventory no longer names. Name it again. "
                "To return to SQLite, then run backup.yml, and restore.yml with this inventory."
            )


def _without_queue(site: Mapping[str, Any], states: Mapping[str, State]) -> list[str]:
    """As far as the survey can tell. Each head asks its database later, before it gets new settings."""
    if not site["has_database"]:
        head = states.get(site["head"])
        return [site["head"]] if head and not (head["queue"] or head["uses_database"]) else []
    server = states.get(site["database_host"])
    is_in_sqlite = any(state["queue"] for state in _of_heads(site, states).values())
    return [site["database_host"]] if server and not (server["database_data"] or is_in_sqlite) else []


def _of_heads(site: Mapping[str, Any], states: Mapping[str, State]) -> dict[str, State]:
    """Those that are one, or are to be. A host that was one once may have a store left over."""
    return {
        name: state for name, state in states.items() if name in site["heads"] or "head" in state["daemons"]
    }


def _link(state: State, path: object) -> str | None:
    target: str | None = state["links"].get(str(path))
    return target


def _some(hosts: list[str]) -> str:
    return f"{hosts[0]} runs" if len(hosts) == 1 else f"{hosts[0]} and {len(hosts) - 1} more run"
