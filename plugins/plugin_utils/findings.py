"""The mistakes that only the hosts can show: clocks and accounts. Data in, data out."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from typing import Any

from roost.model.units import format_duration

from .mistakes import Mistakes, some

Values = Mapping[str, Any]
#: systemd's dynamic users, `nobody` and the like.
_RESERVED_UIDS = range(60001, 65536)


def findings(site: Values, states: Mapping[str, Values]) -> list[str]:
    """`site` is the plan. `states` has the node_state of each host that answered."""
    mistakes = Mistakes()
    for host, state in states.items():
        _check_clock(host, state["clock_skew"], site["nodes"][host]["max_clock_skew"], mistakes)
    uids = {host: _listed(state["listed_uids"]) | state["uids"] for host, state in states.items()}
    _check_pools(site, uids, mistakes)
    _check_uids(site, uids, {state["login"] for state in states.values()}, mistakes)
    return mistakes.lines()


def newcomers(site: Values, states: Mapping[str, Values]) -> list[str]:
    """Warns of a run that sets hosts up without a head, which admits only those that it knows."""
    new = [host for host, state in states.items() if site["nodes"][host]["daemons"] and not state["daemons"]]
    return [
        f"{head} is not in this run; {some(new)} can join only if a run on it has listed them"
        for head in site["heads"]
        if new and head not in states
    ]


def _check_clock(host: str, skew: float, limit: int, mistakes: Mistakes) -> None:
    if abs(skew) > limit:
        # Rounded, so that hosts with the same fault share a line.
        amount = format_duration(round(abs(skew) / 60) * 60 if abs(skew) > 120 else round(abs(skew)))
        mistakes.add(
            f"the clock is {amount} {'ahead of' if skew > 0 else 'behind'} the controller's, "
            f"and roost_max_clock_skew is {format_duration(limit)}",
            host,
        )


def _check_pools(site: Values, uids: Mapping[str, Mapping[str, int]], mistakes: Mistakes) -> None:
    for host, known in uids.items():
        daemons, owners = site["nodes"][host]["daemons"], {uid: user for user, uid in known.items()}
        for pool in site["pools"]:
            accounts, prefix = pool["accounts"], f"roost_pool_accounts.{pool['name']}"
            if pool["gid"] is None:
                needed = "worker" in daemons or accounts.keys() & site["nodes"][host]["delegated"].keys()
                if needed and (missing := [name for name in accounts if name not in known]):
                    mistakes.add(f"{prefix} has no first_uid, but there is no account {some(missing)}", host)
            elif "worker" in daemons:
                if wrong := [name for name, uid in accounts.items() if known.get(name, uid) != uid]:
                    found = f"{wrong[0]} has uid {known[wrong[0]]}, not {accounts[wrong[0]]}"
                    mistakes.add(f"{prefix}: {found}; leave out first_uid to use existing accounts", host)
                elif taken := [uid for name, uid in accounts.items() if name not in known and uid in owners]:
                    mistakes.add(f"{prefix}: uid {taken[0]} already belongs to {owners[taken[0]]}", host)


def _check_uids(
    site: Values, uids: Mapping[str, Mapping[str, int]], logins: set[str], mistakes: Mistakes
) -> None:
    """Only those who may submit matter, and only where they submit or run."""
    holders: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    submitters, named = set(), set(site["users"])
    for host, known in uids.items():
        node, allowed = site["nodes"][host], site["members"][host].get("users")
        ignored = {*node["ignore_uids"], *(logins - named)}
        here = set(known if allowed is None else allowed) if "agent" in node["daemons"] else set()
        for user, uid in known.items():
            submits = user in here and uid >= node["min_uid"] and uid not in _RESERVED_UIDS
            if user not in ignored and (submits or "worker" in node["daemons"]):
                holders[user][uid].append(host)
                if submits:
                    submitters.add(user)
    for user in sorted(submitters):
        if len(holders[user]) > 1:
            ranked = sorted(holders[user].items(), key=lambda held: -len(held[1]))
            for uid, hosts in ranked[1:]:
                mistakes.add(
                    f"the user {user} has uid {uid}, but {ranked[0][0]} on {some(ranked[0][1])}; "
                    "make them the same, or list the user in roost_ignore_uids",
                    *hosts,
                )


@cache
def _listed(text: str) -> dict[str, int]:
    return {name: int(uid) for name, _, uid in (line.rpartition(":") for line in text.splitlines())}
