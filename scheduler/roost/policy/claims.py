"""Nodes that are kept for jobs that smaller ones would otherwise pass for ever.

Where the running jobs' walltimes say when the job will fit, others may use the node until then: that is
reservation with backfill. Where they do not, the node is drained as far as the job needs.
"""

from collections import Counter
from dataclasses import dataclass, field
from math import inf
from operator import attrgetter
from typing import NamedTuple

from roost.model.spec import Chunk
from roost.policy.backlog import lines_of
from roost.policy.fleet import Fleet, Kind, Node, Room, fits, minus, plus
from roost.policy.layout import Lot
from roost.policy.lines import Line
from roost.policy.shapes import Shapes
from roost.policy.shares import Shares

_ends = attrgetter("ends")


@dataclass(eq=False, slots=True)
class Claim:
    """For the next job of a line. It counts against the line's share and quotas as if the job ran."""

    line: Line
    node: Node
    grant: Chunk
    need: Room
    #: Jobs were preempted for it, and are leaving.
    evicting: bool = False
    #: A gang's claim is on no node itself, but has a member on each of its nodes. That is its `lead`.
    lead: "Claim | None" = None
    members: "list[Claim]" = field(default_factory=list)
    lot: Lot | None = None
    #: Of a member, when its node is ready at the latest and after how many jobs. Of a lead, the last of those.
    due: tuple[float, int] = (-inf, 0)

    def opens(self) -> float:
        """When its job can start at the latest."""
        return self.lead.due[0] if self.lead else opening(self.node, self.need)[0]


class Window(NamedTuple):
    """Another job may start on the node if it ends by `until`, or fits in `spare`."""

    until: float
    spare: Room

    def admits(self, need: Room, walltime: int, now: float) -> bool:
        return 0 < walltime <= self.until - now or fits(need, self.spare)


def opening(node: Node, need: Room) -> tuple[float, Room, int]:
    """When the node has that much room at the latest, its room then, and how many jobs must end first.

    The room falls short if the node would need what a job that stays has.
    """
    kind, room, when, count = node.kind, node.room, -inf, 0
    assert kind
    for tenant in sorted([t for t in node.tenants.values() if t.phase != "staying"], key=_ends):
        if tenant.ends > when and fits(need, room):
            break
        room, when, count = plus(room, kind.need(tenant.holds)), tenant.ends, count + 1
        if when == inf and fits(need, room):
            break
    return when, room, count


def window(node: Node) -> Window | None:
    """What the node's claims and suspended jobs leave to others. None if it has neither."""
    if node.window is None and (node.claims or node.owed):
        need = (node.owed, *[0] * (len(node.room) - 1))
        for claim in node.claims:
            need = plus(need, claim.need)
        until, room = -inf, node.room
        if not node.owed and not node.claims[0].evicting:
            has_gang = any(claim.lead for claim in node.claims)
            when, later = _gang_opening(node) if has_gang else opening(node, need)[:2]
            if when < inf:
                until, room = when, later
        node.window = Window(until, tuple([max(left, 0) for left in minus(room, need)]))
    return node.window


def _gang_opening(node: Node) -> tuple[float, Room]:
    """Others may use the node until the last of the gang's nodes is ready."""
    when, room = min(claim.opens() for claim in node.claims), node.room
    assert node.kind
    for tenant in node.tenants.values():
        if tenant.ends <= when:
            room = plus(room, node.kind.need(tenant.holds))
    return when, room


class Claims:
    def __init__(self, fleet: Fleet, shapes: Shapes, shares: Shares) -> None:
        self._fleet, self._shapes, self._shares = fleet, shapes, shares
        #: Those of `all` that are gangs'.
        self.gangs: dict[Claim, None] = {}
        #: Oldest first.
        self.all: dict[Claim, None] = {}
        #: By the bit of their shape, and the mask of those bits.
        self.by_bit: dict[int, list[Claim]] = {}
        self.mask = 0
        #: How many there are that evict nothing, in all and on each kind.
        self.draining = 0
        self.kinds: Counter[Kind] = Counter()

    def of(self, line: Line) -> list[Claim]:
        return [claim for claim in self.by_bit.get(line.bit, ()) if claim.line is line] if line.claims else []

    def add(self, claim: Claim) -> None:
        self.all[claim] = None
        self.by_bit.setdefault(claim.line.bit, []).append(claim)
        self.mask |= 1 << claim.line.bit
        if claim.members:
            self.gangs[claim] = None
        for one in claim.members or (claim,):
            self._put(one)
        self._charge(claim, 1)

    def drop(self, claim: Claim) -> None:
        """A gang loses all its nodes with any one."""
        claim, bit = claim.lead or claim, claim.line.bit
        del self.all[claim]
        self.by_bit[bit].remove(claim)
        if not self.by_bit[bit]:
            del self.by_bit[bit]
            self.mask ^= 1 << bit
        if claim.members:
            del self.gangs[claim]
            self._shapes.stuck = 0
        for one in claim.members or (claim,):
            self._lift(one)
        self._charge(claim, -1)

    def shift(self, member: Claim, node: Node) -> None:
        """To another node of the same kind."""
        assert member.lead
        self._lift(member)
        member.node = member.lead.node = node
        self._put(member)

    def clear(self, node: Node) -> None:
        while node.claims:
            self.drop(node.claims[-1])

    def _put(self, claim: Claim) -> None:
        claim.node.claims.append(claim)
        claim.node.window = None

    def _lift(self, claim: Claim) -> None:
        claim.node.claims.remove(claim)
        claim.node.window = self._fleet.freed[claim.node] = None

    def _charge(self, claim: Claim, sign: int) -> None:
        line, kind = claim.line, claim.node.kind
        assert kind
        line.claims += sign
        lines_of(line.party).recount(line)
        line.party.charge(claim.grant, line.shape.demand.licences, sign)
        if sign < 0 and line.party.limits_memory:
            self._shapes.quota_freed()
        self._shares.charge(line.party.account, claim.grant, sign, None)
        if not claim.evicting and not claim.members:
            self.draining += sign
            self.kinds[kind] += sign
            if not self.kinds[kind]:
                del self.kinds[kind]
