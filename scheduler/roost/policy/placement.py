"""Whose job starts next. The user with the fewest running cores goes first; then priority, then age."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from heapq import heapify, heappop, heappush

from roost.model.job import Jobs
from roost.model.spec import Chunk
from roost.policy.backlog import Backlog, Line, Order, Turn
from roost.policy.fleet import Fleet

#: With more freed nodes than this, the fleet's index is quicker than trying each.
_FEW = 8


class Round:
    """One round of placement. `start` gets a range whose first job is to start, the node, and the grant."""

    def __init__(
        self,
        backlog: Backlog,
        fleet: Fleet,
        running_cpus: Mapping[str, int],
        start: Callable[[Jobs, str, Chunk], None],
        now: float,
    ) -> None:
        self._backlog, self._fleet, self._running_cpus = backlog, fleet, running_cpus
        self._start, self._now = start, now

    def run(self, most: int) -> bool:
        """Returns whether it stopped at `most` starts. The next round then carries on."""
        backlog, freed = self._backlog, self._fleet.freed
        if freed and not (most := self._serve(backlog.orders, freed, most)):
            return True
        freed.clear()
        fresh: defaultdict[str, Order] = defaultdict(Order)
        for line in backlog.untried:
            fresh[line.owner].offer(line)
        return not self._serve(fresh, backlog.untried, most)

    def _serve(self, orders: Mapping[str, Order], remaining: object, most: int) -> int:
        """Go through the lines while `remaining` is not empty. Returns what is left of `most`."""
        passed_over = []
        owners = [standing for owner, order in orders.items() if (standing := self._standing(owner, order))]
        heapify(owners)
        while owners and remaining and most:
            _, _, owner, line = heappop(owners)
            if self._try(line):
                most -= 1
            else:
                orders[owner].withdraw(line)
                passed_over.append(line)
            if standing := self._standing(owner, orders[owner]):
                heappush(owners, standing)
        for line in passed_over:
            if line not in self._backlog.parked:
                orders[line.owner].offer(line)
        return most

    def _standing(self, owner: str, order: Order) -> tuple[int, Turn, str, Line] | None:
        if (line := order.first()) is None:
            return None
        # Priority orders only one's own jobs, so it is left out of the turn here.
        return self._running_cpus.get(owner, 0), (0, *line.next_turn()[1:]), owner, line

    def _try(self, line: Line) -> bool:
        backlog, fleet, matcher = self._backlog, self._fleet, line.matcher
        if backlog.is_blocked(line):
            backlog.park(line)
            return False
        untried = line in backlog.untried
        match = matcher.best(
            fleet, None if untried or len(fleet.freed) > _FEW else fleet.freed.values(), self._now
        )
        if match:
            self._start(line.members[line.next_turn()], match[0].name, match[1])
        elif untried:
            del backlog.untried[line]
            if not matcher.volatile and not matcher.could_run(fleet, self._now):
                backlog.park(line)
        return bool(match)
