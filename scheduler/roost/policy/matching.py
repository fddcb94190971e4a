"""Finds the best node for a demand: requirements first, then rank, then the tightest fit."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice

from roost import classad
from roost.model.node import Machine, Property
from roost.model.spec import Chunk
from roost.model.units import MIB
from roost.policy.demand import Demand, expression, in_classad_units, job_ad, names_used
from roost.policy.fleet import Fleet, Kind, Node, Room

_CHANGING = frozenset({"cpus", "memory", "disk", "currenttime"})
_NAMING = frozenset({"name", "machine"})


def grant_on(request: Chunk, machine: Machine) -> Chunk:
    """What the request comes to on a machine: a core's share for each core, where it names no amount."""
    if request.memory and request.disk:
        return request
    total = machine.total
    return Chunk(
        request.cpus,
        request.memory or max(total.memory // total.cpus // MIB, 1) * MIB * request.cpus,
        request.disk or max(total.disk // total.cpus // MIB, 1) * MIB * request.cpus,
    )


def fits(grant: Chunk, room: Room) -> bool:
    return grant.cpus <= room[0] and grant.memory <= room[1] and grant.disk <= room[2]


def has_shared_paths(demand: Demand, machine: Machine) -> bool:
    if not demand.needs:
        return True
    sharing = machine.sharing
    return sharing.domain == demand.shared_domain and all(map(sharing.covering, demand.needs))


class Matcher:
    """Remembers its verdict on each kind of node, unless the expressions look at what changes."""

    __slots__ = ("_by_name", "_grants", "_ranks", "demand", "volatile")

    def __init__(self, demand: Demand) -> None:
        self.demand = demand
        names = names_used((demand.requirements, demand.rank), dict(demand.attributes))
        self.volatile = names is None or not _CHANGING.isdisjoint(names)
        self._by_name = names is None or not _NAMING.isdisjoint(names)
        self._grants: dict[Kind, Chunk | None] = {}
        self._ranks: dict[tuple[Kind, str], float | None] = {}

    def best(self, fleet: Fleet, among: Iterable[Node] | None, now: float) -> tuple[Node, Chunk] | None:
        """The node, of `among` or else of all, and what the job gets there."""
        chosen, best = None, (-math.inf, -math.inf)
        for node in self._candidates(fleet) if among is None else among:
            kind = node.kind
            assert kind
            grant = self._grant(kind)
            if grant and fits(grant, node.room):
                rank = self._cached_rank(node, kind, now)
                if rank is not None and (rank, -node.room[0]) > best:
                    chosen, best = (node, grant), (rank, -node.room[0])
        return chosen

    def could_run(self, fleet: Fleet, now: float) -> bool:
        """Whether some node would do if it were up and empty."""
        return any(
            self._cached_rank(node, kind, now) is not None
            for kind in fleet.kinds.values()
            if (grant := self._grant(kind)) and fits(grant, kind.whole)
            for node in islice(kind.nodes.values(), None if self._by_name else 1)
        )

    def rank(self, name: str, machine: Machine, room: Room, now: float) -> float | None:
        """The job's rank of the node if it had that much room, or None if the requirements rule it out."""
        demand, total = self.demand, machine.total
        if not demand.requirements and not demand.rank:
            return 0.0
        job = job_ad(dict(demand.attributes), dict(demand.facts), grant_on(demand.request, machine))
        values: dict[str, Property] = {key.lower(): value for key, value in machine.attributes.items()}
        values |= in_classad_units("", *room) | in_classad_units(
            "total", total.cpus, total.memory, total.disk
        )
        slot = classad.Ad(values | {"name": f"slot1@{name}", "machine": name})

        def value_of(text: str) -> classad.Value:
            return classad.evaluate(expression(text), job, slot, now=int(now))

        if demand.requirements and not classad.is_true(value_of(demand.requirements)):
            return None
        rank = value_of(demand.rank) if demand.rank else 0
        return float(rank) if isinstance(rank, int | float) and not math.isnan(rank) else 0.0

    def _candidates(self, fleet: Fleet) -> Iterator[Node]:
        for kind in fleet.open:
            if grant := self._grant(kind):
                for room, nodes in kind.rooms.items():
                    if fits(grant, room):
                        yield from islice(nodes.values(), None if self._by_name else 1)

    def _grant(self, kind: Kind) -> Chunk | None:
        if kind not in self._grants:
            usable = has_shared_paths(self.demand, kind.machine)
            self._grants[kind] = grant_on(self.demand.request, kind.machine) if usable else None
        return self._grants[kind]

    def _cached_rank(self, node: Node, kind: Kind, now: float) -> float | None:
        if self.volatile:
            return self.rank(node.name, kind.machine, node.room, now)
        key = (kind, node.name if self._by_name else "")
        if key not in self._ranks:
            self._ranks[key] = self.rank(node.name, kind.machine, node.room, now)
        return self._ranks[key]
