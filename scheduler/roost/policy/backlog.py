"""The waiting jobs, and which of them comes first among any set of shapes."""

from collections.abc import Callable, Iterator
from heapq import heappop, heappush

from roost.model.job import Jobs
from roost.policy.demand import Demand
from roost.policy.lines import Line, Lines, turn_of
from roost.policy.parties import Party
from roost.policy.quotas import Quota
from roost.policy.rules import Rules
from roost.policy.shapes import Shapes
from roost.policy.shares import Account, Shares

#: Is given a user and a mask of their shapes, and returns those of them that count.
Narrow = Callable[[str, int], int]


def lines_of(party: Party) -> Lines:
    assert party.account.lines
    return party.account.lines


class Backlog:
    def __init__(self, rules: Rules, shapes: Shapes, shares: Shares, paused_owners: set[str]) -> None:
        self._shapes, self._shares, self._paused_owners = shapes, shares, paused_owners
        #: By turn.
        self._ranges: dict[int, Jobs] = {}
        self._line_at: dict[int, Line] = {}
        priorities = sorted({queue.priority for queue in rules.queues.values()}, reverse=True)
        #: The queues of each priority, highest first.
        self._tiers = [[name for name, q in rules.queues.items() if q.priority == p] for p in priorities]

    def __len__(self) -> int:
        return len(self._ranges)

    def add(self, jobs: Jobs, priority: int, party: Party, demand: Demand) -> None:
        shape, lines, turn = (
            self._shapes.acquire(demand, party.account.user),
            lines_of(party),
            turn_of(jobs, priority),
        )
        if line := lines.by_bit.get(shape.bit):
            lines.add(line, turn)
        else:
            lines.open(line := Line(party, shape, turn))
            shape.lines += 1
        self._ranges[turn], self._line_at[turn] = jobs, line
        self._count(line, jobs.stop - jobs.first)
        if len(line.turns) > 2 * line.count + 16:
            line.turns = sorted(self.members(line))[1:]

    def split(self, jobs: Jobs, front: Jobs, priority: int) -> None:
        """`front` has been split off a range that waits."""
        line, turn = self.line_of(jobs, priority), turn_of(front, priority)
        lines_of(line.party).add(line, turn)
        self._ranges[turn], self._line_at[turn] = front, line

    def remove(self, jobs: Jobs, priority: int) -> Line:
        turn = turn_of(jobs, priority)
        del self._ranges[turn]
        line = self._line_at.pop(turn)
        self._count(line, jobs.first - jobs.stop)
        if not line.count:
            lines_of(line.party).close(line)
            line.shape.lines -= 1
            if not line.shape.lines:
                self._shapes.release(line.shape)
        elif turn == line.turn:
            lines_of(line.party).advance(line, self._line_at)
        return line

    def line_of(self, jobs: Jobs, priority: int) -> Line:
        return self._line_at[turn_of(jobs, priority)]

    def next_of(self, line: Line) -> Jobs:
        return self._ranges[line.turn]

    def members(self, line: Line) -> dict[int, Jobs]:
        """By turn, in no order."""
        return {
            turn: self._ranges[turn] for turn in (line.turn, *line.turns) if self._line_at.get(turn) is line
        }

    def in_order(self, line: Line) -> Iterator[Jobs]:
        """The line's ranges, at a cost that grows only with how many are taken."""
        heap, last = line.turns, line.turn
        yield self._ranges[last]
        frontier = [(turn, 0) for turn in heap[:1]]
        while frontier:
            turn, at = heappop(frontier)
            for child in range(2 * at + 1, min(2 * at + 3, len(heap))):
                heappush(frontier, (heap[child], child))
            if turn > last and self._line_at.get(turn) is line:
                yield self._ranges[last := turn]

    def ahead_of(self, jobs: Jobs, priority: int) -> int:
        """How many jobs of its line come before the range."""
        own = turn_of(jobs, priority)
        members = self.members(self._line_at[own])
        return sum(other.stop - other.first for turn, other in members.items() if turn < own)

    def lines(self) -> list[Line]:
        return [line for user in self._shares.users.values() if user.lines for line in user.lines.order]

    def first(
        self,
        mask: int,
        *,
        unclaimed: bool = False,
        within: Account | None = None,
        despite: Quota | None = None,
        narrow: Narrow | None = None,
    ) -> Line | None:
        """By the queues' priority, then fair share, then the user's own order. Quotas must have room.

        `unclaimed` leaves out the lines that have a claim for every job.
        """
        if not mask:
            return None
        self._shares.sort()
        within = within or self._shares.root
        if len(self._tiers) < 2:
            return self._first(within, mask, unclaimed, despite, narrow)
        for tier in self._tiers:
            part = mask & sum([self._shapes.tagged("queue", name) for name in tier])
            if part and (line := self._first(within, part, unclaimed, despite, narrow)):
                return line
        return None

    def _first(
        self, account: Account, mask: int, unclaimed: bool, despite: Quota | None, narrow: Narrow | None
    ) -> Line | None:
        for quota in account.quotas:
            if quota is not despite and (blocked := quota.blocked(self._shapes)):
                mask &= ~blocked
        if lines := account.lines:
            mask &= lines.mask ^ lines.covered if unclaimed else lines.mask
            if narrow:
                mask = narrow(account.user, mask)
            return lines.first(mask) if mask and account.user not in self._paused_owners else None
        for _, _, _, child in account.order if mask else ():
            if child.startable & mask and (line := self._first(child, mask, unclaimed, despite, narrow)):
                return line
        return None

    def _count(self, line: Line, change: int) -> None:
        line.count += change
        line.party.account.waiting_cpus += change * line.shape.demand.request.cpus
        self._shares.touch(line.party.account)
        if line.claims:
            lines_of(line.party).recount(line)
