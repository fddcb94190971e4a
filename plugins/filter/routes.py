"""Chooses the connections that a rollout tries, so that their number grows only as the hosts do."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

Route = dict[str, Any]


def routes_from(host: str, nodes: Mapping[str, Any], present: Sequence[str]) -> list[Route]:
    """Every host tries the heads, and every worker their agents too. One worker of the run tries each other agent.

    A head that the run has not reached is passed over, if it has reached the other.
    """
    heads = nodes[host]["heads"] if nodes[host]["daemons"] else []
    heads = [head for head in heads if head["name"] in present] or heads
    names = [head["name"] for head in heads]
    routes = [dict(head) for head in heads if head["name"] != host]
    if "worker" in nodes[host]["daemons"]:
        workers = [name for name in present if "worker" in nodes[name]["daemons"]]
        agents = [name for name in present if "agent" in nodes[name]["daemons"] and name not in names]
        mine = [agent for turn, agent in enumerate(agents) if _witness(agent, turn, workers) == host]
        routes += [
            {"name": agent, "address": nodes[agent]["address"], "port": nodes[agent]["ports"]["agent"]}
            for agent in (*names, *mine)
        ]
    return routes


def _witness(agent: str, turn: int, workers: Sequence[str]) -> str:
    """Not the agent's own host, whose firewall does not stand between them."""
    chosen = workers[turn % len(workers)]
    return chosen if chosen != agent else workers[(turn + 1) % len(workers)]


class FilterModule:
    def filters(self) -> dict[str, Callable[..., list[Route]]]:
        return {"routes_from": routes_from}
