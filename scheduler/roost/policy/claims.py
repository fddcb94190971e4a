"""Nodes that are kept for jobs that smaller ones would otherwise pass for ever.

Where the running jobs' walltimes say when the job will fit, others may use the node until then: that is
reservation with backfill. Where they do not, the node is drained as far as the job needs.
"""

from collections import Counter
from dataclasses import dataclass
from math import inf
from operator import attrgetter
from typing import NamedTuple

from roost.model.spec import Chunk
from roost.policy.backlog import lines_of
from roost.policy.fleet import Fleet, Kind, Node, Room, fits, minus, plus
from roost.policy.lines import Line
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
            when, later, _ = opening(node, need)
            if when < inf:
                until, room = when, later
        node.window = Window(until, tuple([max(left, 0) for left in minus(room, need)]))
    return node.window


class Claims:
    def __init__(self, fleet: Fleet, shares: Shares) -> None:
        self._fleet, self._shares = fleet, shares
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
        claim.node.claims.append(claim)
        self._charge(claim, 1)

    def drop(self, claim: Claim) -> None:
        bit = claim.line.bit
        del self.all[claim]
        self.by_bit[bit].remove(claim)
        if not self.by_bit[bit]:
            del self.by_bit[bit]
            self.mask ^= 1 << bit
        claim.node.claims.remove(claim)
        self._fleet.freed[claim.node] = None
        self._charge(claim, -1)

    def clear(self, node: Node) -> None:
        while node.claims:
            self.drop(node.claims[-1])

    def _charge(self, claim: Claim, sign: int) -> None:
        line, kind = claim.line, claim.node.kind
        assert kind
        claim.node.window = None
        line.claims += sign
        lines_of(line.party).recount(line)
        line.party.charge(claim.grant, line.shape.demand.licences, sign)
        self._shares.charge(line.party.account, claim.grant, sign, None)
        if not claim.evicting:
            self.draining += sign
            self.kinds[kind] += sign
            if not self.kinds[kind]:
                del self.kinds[kind]
