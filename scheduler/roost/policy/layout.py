"""Lays the chunks of a parallel or exclusive job, a gang for short, out on nodes that have given room."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache

from msgspec.structs import replace

from roost.model.parallel import Portion, total
from roost.model.requirements import conjunction
from roost.model.spec import Chunk
from roost.policy.demand import Demand
from roost.policy.fleet import Kind, Node, Room, fits, minus
from roost.policy.matching import Matcher

#: How many other orders of the kinds of chunk are tried when the first leaves one without room.
_RETRIES = 3
#: To try a chunk on a node takes about as long as so many steps of an expression.
_STEPS_PER_LOOK = 4

#: In order of preference.
Rooms = dict[Node, Room]


@dataclass(slots=True)
class Lot:
    """What the job takes of one node."""

    need: Room
    #: By their position in the job, the chunks there: what each is granted, with their count.
    chunks: dict[int, Chunk] = field(default_factory=dict)
    grant: Chunk = field(default_factory=Chunk)


Plan = dict[Node, Lot]


def allocation(plan: Plan) -> tuple[tuple[str, ...], tuple[Portion, ...]]:
    """`Jobs.hosts` and `Jobs.portions`."""
    runs = [(at, node, chunk.count) for node, lot in plan.items() for at, chunk in lot.chunks.items()]
    runs.sort(key=lambda run: run[0])
    nodes = dict.fromkeys(node for _, node, _ in runs)
    return (
        tuple([node.name for _, node, count in runs for _ in range(count)]),
        tuple([Portion(node.name, plan[node].grant) for node in nodes]),
    )


def grant_of(plan: Plan) -> Chunk:
    return total(lot.grant for lot in plan.values())


class Layout:
    """It finds no room that is not there. For unlike chunks that only just fit, it may miss some."""

    def __init__(self, demand: Demand) -> None:
        assert demand.gang
        self.demand, self.chunks, self.placement = demand, demand.gang.chunks, demand.gang.placement
        self.count = sum(chunk.count for chunk in self.chunks)
        self.least_cpus = min(chunk.cpus for chunk in self.chunks)
        ceiling = demand.ceiling[0] // self.count, demand.ceiling[1] // self.count
        singles = [replace(chunk, count=1, host="") for chunk in self.chunks]
        #: For each different chunk.
        self.matchers = {
            one: Matcher(
                replace(
                    demand,
                    request=one,
                    requirements=conjunction(demand.requirements, one.requirements),
                    ceiling=ceiling,
                    gang=None,
                )
            )
            for one in dict.fromkeys(singles)
        }
        self.parts = [self.matchers[one] for one in singles]
        self._order = sorted(range(len(singles)), key=lambda at: _choosiness(self.chunks[at]), reverse=True)
        #: Is told how many steps each arrangement took, and the time.
        self.on_steps: Callable[[int, float], None] | None = None
        #: How many chunks it has tried on nodes, since that was last set to zero.
        self.looks = 0
        self._least: dict[Kind | None, Room] = {}

    def suits(self, kind: Kind, now: float) -> bool:
        """Whether a node of the kind could hold one of the chunks."""
        if self.placement.group not in ("", "host") and not kind.traits.get(self.placement.group):
            return False
        return any(part.suits(kind, now) for part in self.matchers.values())

    def accepts(self, lot: Lot, node: Node, now: float) -> bool:
        """Whether the lot could be on that node, which is of the kind that it was made for."""
        assert node.kind
        return not (node.desktop and self.count > 1) and all(
            self.chunks[at].host in ("", node.name.lower())
            and self.parts[at].rank(node, node.kind.whole, now) is not None
            for at in lot.chunks
        )

    def arrange(self, rooms: Rooms, now: float) -> Plan | None:
        """The nodes are of kinds that it `suits`. Chunks that may share a host go on one if they can."""
        before = self.looks
        plan = self._arrange(rooms, now)
        if self.on_steps:
            self.on_steps((self.looks - before) * _STEPS_PER_LOOK, now)
        return plan

    def _arrange(self, rooms: Rooms, now: float) -> Plan | None:
        placement, cpus = self.placement, self.demand.request.cpus
        rooms = {
            node: room
            for node, room in rooms.items()
            if node.kind and room[0] >= (node.kind.whole[0] if placement.exclusive else 1)
            if not (node.desktop and self.count > 1)
        }
        groups: list[Rooms] = []
        if placement.arrangement != "scatter" or self.count == 1:
            large = [item for item in rooms.items() if item[1][0] >= cpus]
            groups = [dict([one]) for one in (large if self.demand.rank else sorted(large, key=_room))]
        if placement.arrangement != "pack" and placement.group != "host" and self.count > 1:
            groups += _grouped(rooms, placement.group)
        for group in groups:
            if sum([room[0] for room in group.values()]) >= cpus and (plan := self._spread(group, now)):
                for node, lot in plan.items():
                    self._settle(lot, node, rooms[node])
                return plan
        return None

    def _spread(self, rooms: Rooms, now: float) -> Plan | None:
        order = self._order
        for attempt in range(1 + _RETRIES):
            plan, stuck = self._greedy(order, rooms, now)
            if plan or stuck == order[0] or len(rooms) == 1:
                return plan
            if not attempt:  # Each kind of chunk is to begin with the nodes that the others cannot use.
                contention = cache(self._contention)
                rooms = dict(sorted(rooms.items(), key=lambda item: contention(item[0].kind, item[1])))
            order = [stuck, *(at for at in order if at != stuck)]
        return None

    def _contention(self, kind: Kind | None, room: Room) -> int:
        self.looks += len(self.matchers)
        return sum(fits(need, room) for need in self._needs(kind))

    def _needs(self, kind: Kind | None) -> list[Room]:
        assert kind
        return [need for part in self.matchers.values() for _, need in part.offers(kind)]

    def _is_spent(self, node: Node, room: Room) -> bool:
        """Whether that much room is too little for any of the chunks."""
        if node.kind not in self._least:
            self._least[node.kind] = tuple(map(min, zip(*self._needs(node.kind), strict=True)))
        return not fits(self._least[node.kind], room)

    def _greedy(self, order: list[int], rooms: Rooms, now: float) -> tuple[Plan | None, int]:
        """A plan, or else the position of the chunks for which no room was left."""
        plan: Plan = {}
        apart = self.placement.arrangement == "scatter"
        named = {node.name.lower(): node for node in rooms} if self.chunks[order[0]].host else {}
        unspent = dict(rooms)
        for at in order:
            chunk, part = self.chunks[at], self.parts[at]
            nodes: Iterable[Node] = filter(None, [named.get(chunk.host)]) if chunk.host else unspent
            left, spent = chunk.count, []
            for node in nodes:
                self.looks += 1
                lot, room = plan.get(node), rooms[node]
                if lot and apart:
                    spent.append(node)
                    continue
                lot = lot or Lot((0,) * len(room))
                if many := self._add(lot, at, part, node, room, 1 if apart else left, now):
                    plan[node], left = lot, left - many
                    if not left:
                        break
                elif self._is_spent(node, minus(room, lot.need)):
                    spent.append(node)
            if left:
                return None, at
            for node in spent:
                unspent.pop(node, None)
        return plan, -1

    def _add(self, lot: Lot, at: int, part: Matcher, node: Node, room: Room, most: int, now: float) -> int:
        """Returns how many chunks it has added. A host's GPUs for the job are all of one type."""
        assert node.kind
        for grant, need in part.offers(node.kind):
            if grant.gpus and any(one.gpus and one.gpu_type != grant.gpu_type for one in lot.chunks.values()):
                continue
            sizes = list(zip(room, lot.need, need, strict=True))
            many = min(most, *[(free - taken) // each for free, taken, each in sizes if each])
            if many > 0 and part.rank(node, room, now) is not None:
                lot.chunks[at] = replace(grant, count=many)
                lot.need = tuple([taken + many * each for _, taken, each in sizes])
                return many
        return 0

    def _settle(self, lot: Lot, node: Node, room: Room) -> None:
        """An exclusive job gets every CPU, and with them their share of what it leaves to the node."""
        kind, grant = node.kind, total(lot.chunks.values())
        assert kind
        if self.placement.exclusive:
            sizes = {"cpus": kind.whole[0]}
            for place, name in enumerate(("memory", "disk")):
                if not self.demand.ceiling[place] and not any(getattr(c, name) for c in self.chunks):
                    sizes[name] = max(getattr(grant, name), min(kind.core[place] * room[0], room[place + 1]))
            grant = replace(grant, **sizes)
        lot.grant, lot.need = grant, kind.need(grant)


def _room(item: tuple[Node, Room]) -> tuple[int, int]:
    """A node without GPUs or the like, which others need, comes first."""
    return len(item[1]), item[1][0]


def _choosiness(chunk: Chunk) -> tuple[int, ...]:
    return (
        bool(chunk.host),
        len(chunk.properties) + bool(chunk.requirements),
        chunk.gpus,
        len(chunk.resources),
        chunk.cpus,
        chunk.memory,
    )


def _grouped(rooms: Rooms, name: str) -> list[Rooms]:
    if not name:
        return [rooms]
    groups: dict[str, Rooms] = {}
    for node, room in rooms.items():
        assert node.kind
        for value in node.kind.traits.get(name, ()):
            groups.setdefault(value, {})[node] = room
    return list(groups.values())
