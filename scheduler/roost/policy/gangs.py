"""Finds nodes for a gang: to start on now, to wait for, or to take from the jobs that its queue preempts."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from math import inf
from operator import attrgetter

from roost.policy import preemption
from roost.policy.board import Board
from roost.policy.claims import Claim, opening, window
from roost.policy.fleet import Kind, Node, Room, fits, minus, plus
from roost.policy.layout import Layout, Plan, grant_of
from roost.policy.lines import Line
from roost.policy.masks import bits
from roost.policy.matching import is_shut_out
from roost.policy.search import kinds_for

#: A time; or, where none is known, how many jobs without a walltime must end on each node.
_Level = tuple[float, int]
#: How many more nodes than it has chunks a small gang tries, before it tries them all.
_SPARE = 4
#: With more different gangs than this, `might_fit` does not go through them one by one.
_MOST_SIFTED = 1000
_due = attrgetter("due")


def layout_of(line: Line) -> Layout:
    assert line.shape.layout
    return line.shape.layout


def might_fit(board: Board, now: float) -> int:
    """The mask of the gangs whose chunks find enough CPUs that are free, and not kept for others."""
    shapes = board.shapes
    # How many nodes have so many CPUs for a job that ends within so many seconds, and so many for any job.
    census: Counter[tuple[int, float, int]] = Counter()
    for kind in board.fleet.kinds.values():
        for room, _, node in kind.open if kind.shapes & shapes.gangs else ():
            left = window(node) if node.claims else None
            census[
                (room[0], left.until - now, min(room[0], left.spare[0])) if left else (room[0], 0, room[0])
            ] += 1

    @cache
    def places(cpus: int, is_apart: bool, walltime: int) -> int:
        found = (
            (free if 0 < walltime <= seconds else spare, n) for (free, seconds, spare), n in census.items()
        )
        return sum([n * (free >= cpus if is_apart else free // cpus) for free, n in found])

    mask = shapes.gangs & shapes.matched
    mask &= ~shapes.scales["cpus"].above(sum(key[0] * n for key, n in census.items()))
    for bit in bits(mask) if mask.bit_count() <= _MOST_SIFTED else ():
        layout = shapes.layouts[bit]
        is_apart = layout.placement.arrangement == "scatter"
        if places(layout.least_cpus, is_apart, layout.demand.walltime) < layout.count:
            mask ^= 1 << bit
    return mask


def on_own_nodes(board: Board, line: Line, now: float) -> Plan | None:
    """If the nodes that are kept for the line's next job are ready."""
    own = next(iter(board.claims.of(line)), None)
    if own and all(fits(one.need, usable(one.node, line, now)) for one in own.members):
        plan = {one.node: one.lot for one in own.members if one.lot}
        if plan and all(layout_of(line).accepts(lot, node, now) for node, lot in plan.items()):
            return plan
    return None


def startable(board: Board, line: Line, now: float) -> Plan | None:
    """Where the line's next job can start now: on the nodes that are kept for it, or on any."""
    if plan := on_own_nodes(board, line, now):
        return plan
    layout, demand = layout_of(line), line.shape.demand
    own, kinds = next(iter(board.claims.of(line)), None), kinds_for(board, line.shape, now)
    if not demand.rank and sum(len(kind.open) for kind in kinds) > 4 * (layout.count + _SPARE):
        plan = _among(
            list(dict.fromkeys(node for kind in kinds for node in _likely(kind, layout))), line, now
        )
    plan = plan or _among([node for kind in kinds for _, _, node in kind.open], line, now)
    if plan and line.party.has_room(grant_of(plan), demand.licences, own.grant if own else None):
        return plan
    return None


def _likely(kind: Kind, layout: Layout) -> Iterator[Node]:
    """The emptiest nodes, and the fullest that have the CPUs for a chunk or for them all."""
    many, entries = layout.count + _SPARE, kind.open
    for cpus in (layout.chunks[0].cpus, layout.demand.request.cpus):
        at = bisect_left(entries, ((cpus,),))
        yield from (node for _, _, node in entries[at : at + many])
    yield from (node for _, _, node in entries[-many:])


def _among(nodes: list[Node], line: Line, now: float) -> Plan | None:
    layout, demand = layout_of(line), line.shape.demand
    if sum([node.room[0] for node in nodes]) < demand.request.cpus:
        return None
    # Chunks that may share hosts take as few as they can. The others leave large holes whole.
    sign = -1 if layout.placement.arrangement == "free" else 1
    nodes.sort(key=lambda node: (len(node.room), sign * node.room[0]))
    if demand.rank:
        nodes.sort(key=lambda node: -(layout.parts[0].rank(node, node.room, now) or 0))
    return layout.arrange({node: usable(node, line, now) for node in nodes}, now)


def usable(node: Node, line: Line, now: float) -> Room:
    """What the line's next job may take of the node's room without holding up a job that comes first."""
    if not node.claims and not node.owed:
        return node.room
    if line.claims and any(claim.line is line for claim in node.claims):
        room = node.room
        for claim in node.claims:
            room = room if claim.line is line else minus(room, claim.need)
        return room
    left = window(node)
    assert left
    if 0 < line.shape.demand.walltime <= left.until - now:
        return node.room
    return tuple(map(min, node.room, left.spare))


def to_wait_for(board: Board, line: Line, now: float) -> Claim | None:
    """The nodes that have room soonest. They may be kept for a one-chunk job too, which then goes first."""
    demand, kinds = line.shape.demand, kinds_for(board, line.shape, now)
    while True:
        nodes = (node for node in taking_jobs(kinds) if not node.owed)
        found = soonest(line, (node for node in nodes if not any(c.lead for c in node.claims)), now)
        if found is None:
            return None
        when, plan = found
        shut = {node.kind for node in plan if node.kind and is_shut_out(demand, node.kind, max(when, now))}
        if when == inf or not shut:
            claim = _claim(line, plan, evicting=False)
            for one in claim.members:
                one.due = due(one.node, one.need, line, now)
            claim.due = max(map(_due, claim.members))
            return claim
        kinds = [kind for kind in kinds if kind not in shut]


def taking_jobs(kinds: Iterable[Kind]) -> list[Node]:
    return [node for kind in kinds for node in kind.nodes.values() if node.takes_jobs]


def soonest(line: Line, nodes: Iterable[Node], now: float) -> tuple[float, Plan] | None:
    """When the job fits on some of the nodes, if the jobs there use all their walltime."""
    timelines = {node: _timeline(node, line, now) for node in sorted(nodes, key=lambda node: -node.room[0])}
    levels = sorted({level for steps, _ in timelines.values() for level in steps})

    def plan_at(level: _Level) -> Plan | None:
        rooms = {
            node: rooms[at - 1]
            for node, (steps, rooms) in timelines.items()
            if (at := bisect_right(steps, level))
        }
        return layout_of(line).arrange(rooms, now)

    if not levels or not plan_at(levels[-1]):
        return None
    level = levels[bisect_left(levels, True, hi=len(levels) - 1, key=lambda one: bool(plan_at(one)))]
    plan = plan_at(level)
    assert plan
    return level[0], plan


def due(node: Node, need: Room, line: Line, now: float) -> _Level:
    """When the node has that much room for the line at the latest, and how many jobs must end first."""
    when, _, count = opening(node, need)
    return max(when, _released(node, line, now)), count


def improve(board: Board, claim: Claim, now: float) -> bool:
    """Follow the nodes that have gained room, and swap in any that is ready sooner. False if it is futile."""
    line, kinds = claim.line, kinds_for(board, claim.line.shape, now)
    for node in list(board.fleet.freed):
        if one := next((one for one in node.claims if one.lead is claim), None):
            if node.kind not in kinds or not _is_coming(one, now):
                return False
            one.due = due(node, one.need, line, now)
        elif not (claim.evicting or node.claims or node.owed) and node.takes_jobs and node.kind in kinds:
            last = max((one for one in claim.members if one.node.kind is node.kind), key=_due, default=None)
            if (
                last
                and (sooner := due(node, last.need, line, now)) < last.due
                and _could_take(node, last, now)
            ):
                board.claims.shift(last, node)
                last.due = sooner
    latest = max(map(_due, claim.members))
    for one in claim.members if latest[0] != claim.due[0] else ():
        one.node.window = None
    claim.due = latest
    return True


def to_preempt(board: Board, line: Line, now: float) -> tuple[Claim, list[preemption.Plan]] | None:
    """Who makes way on each node. Nobody does unless that makes room for every chunk."""
    nodes = sorted(taking_jobs(kinds_for(board, line.shape, now)), key=lambda node: -node.room[0])
    rooms = {node: room for node in nodes if (room := preemption.most_room(node, line))}
    plan = layout_of(line).arrange(rooms, now)
    if not plan or not line.party.has_room(grant_of(plan), line.shape.demand.licences):
        return None
    claim = _claim(line, plan, evicting=True)
    plans = [found for one in claim.members if (found := preemption.plan_on(one))]
    return (claim, plans) if len(plans) == len(plan) else None


def _claim(line: Line, plan: Plan, *, evicting: bool) -> Claim:
    claim = Claim(line, next(iter(plan)), grant_of(plan), (), evicting)
    claim.members = [
        Claim(line, node, lot.grant, lot.need, evicting, claim, lot=lot) for node, lot in plan.items()
    ]
    return claim


def _is_coming(one: Claim, now: float) -> bool:
    node = one.node
    if one.evicting:
        is_leaving = any(tenant.phase == "leaving" for tenant in node.tenants.values())
        return is_leaving or fits(one.need, usable(node, one.line, now))
    return _could_take(node, one, now)


def _could_take(node: Node, one: Claim, now: float) -> bool:
    assert one.lot
    return layout_of(one.line).accepts(one.lot, node, now) and fits(one.need, opening(node, one.need)[1])


def _released(node: Node, line: Line, now: float) -> float:
    """When the other jobs that the node is kept for have come and gone."""
    others = (claim for claim in node.claims if claim.line is not line)
    return max(
        (max(one.opens(), now) + (one.line.shape.demand.walltime or inf) for one in others), default=-inf
    )


def _timeline(node: Node, line: Line, now: float) -> tuple[list[_Level], list[Room]]:
    """The node's room at each level at which it grows."""
    kind, released = node.kind, _released(node, line, now) if node.claims else -inf
    assert kind
    steps, rooms, endless = [(released, 0)], [node.room], 0
    for tenant in sorted(node.tenants.values(), key=attrgetter("ends")):
        if tenant.phase != "staying":
            endless += tenant.ends == inf
            steps.append((max(tenant.ends, released), endless))
            rooms.append(plus(rooms[-1], kind.need(tenant.holds)))
    return steps, rooms
