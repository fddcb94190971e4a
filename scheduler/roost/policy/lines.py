"""One user's waiting jobs in one group, in a line for each shape."""

from bisect import bisect_left, insort
from heapq import heappop, heappush
from operator import attrgetter
from typing import TYPE_CHECKING

from roost.model.job import Jobs
from roost.policy.masks import bits
from roost.policy.shapes import Shape

if TYPE_CHECKING:
    from roost.policy.parties import Party

_turn = attrgetter("turn")


def turn_of(jobs: Jobs, priority: int) -> int:
    """Lower goes first: by priority, then submission, then index. A range keeps it as jobs leave its front."""
    return ((1 << 31) - priority) << 92 | jobs.submission << 32 | jobs.stop


def submission_of(turn: int) -> int:
    return turn >> 32 & (1 << 60) - 1


class Line:
    __slots__ = ("bit", "claims", "count", "party", "shape", "turn", "turns")

    def __init__(self, party: "Party", shape: Shape, turn: int) -> None:
        self.party, self.shape, self.bit = party, shape, shape.bit
        #: Of the range that is next.
        self.turn = turn
        #: A heap of the other ranges' turns. Those that have left are dropped when they reach the top.
        self.turns: list[int] = []
        #: Its jobs, and for how many of them a node is kept.
        self.count = self.claims = 0


class Lines:
    __slots__ = ("_hint", "by_bit", "covered", "mask", "order")

    def __init__(self) -> None:
        self.by_bit: dict[int, Line] = {}
        #: By turn.
        self.order: list[Line] = []
        #: Their shapes, and the shapes of those that have a claim for every job.
        self.mask = self.covered = 0
        #: The last mask that was searched for, and where in `order` its first line was.
        self._hint = (0, 0)

    def open(self, line: Line) -> None:
        self.by_bit[line.bit] = line
        self.mask |= 1 << line.bit
        self._hint = (0, 0)
        insort(self.order, line, key=_turn)

    def close(self, line: Line) -> None:
        del self.by_bit[line.bit]
        self.mask ^= 1 << line.bit
        self._hint = (0, 0)
        del self.order[bisect_left(self.order, line.turn, key=_turn)]

    def add(self, line: Line, turn: int) -> None:
        heappush(line.turns, max(turn, line.turn))
        if turn < line.turn:
            self._move(line, turn)

    def advance(self, line: Line, line_at: dict[int, Line]) -> None:
        """The range that was next has left, and others remain."""
        while line_at.get(turn := heappop(line.turns)) is not line:
            pass
        self._move(line, turn)

    def recount(self, line: Line) -> None:
        flag = 1 << line.bit
        self.covered = self.covered | flag if 0 < line.count <= line.claims else self.covered & ~flag

    def first(self, mask: int) -> Line:
        """The first of the lines in a mask, which holds some of these lines and no others."""
        if mask >> self.order[0].bit & 1:
            return self.order[0]
        if mask.bit_count() ** 2 < len(self.order):
            return min([self.by_bit[bit] for bit in bits(mask)], key=_turn)
        flags = mask.to_bytes(self.mask.bit_length() // 8 + 1, "little")
        order, at = self.order, 0 if mask & ~self._hint[0] else self._hint[1]
        while not flags[(bit := order[at].bit) >> 3] >> (bit & 7) & 1:
            at += 1
        self._hint = mask, at
        return order[at]

    def _move(self, line: Line, turn: int) -> None:
        del self.order[bisect_left(self.order, line.turn, key=_turn)]
        line.turn, self._hint = turn, (0, 0)
        insort(self.order, line, key=_turn)
