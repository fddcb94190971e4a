"""The waiting jobs, in one line for each owner and demand."""

from heapq import heapify, heappop, heappush

from roost.model.job import Jobs
from roost.policy.demand import Demand
from roost.policy.matching import Matcher

#: Minus the priority, the submission, and where the range stops. Lower goes first.
Turn = tuple[int, int, int]


class Line:
    def __init__(self, owner: str, demand: Demand) -> None:
        self.owner = owner
        self.matcher = Matcher(demand)
        self.members: dict[Turn, Jobs] = {}
        self._turns: list[Turn] = []  # A heap. Turns that have left are dropped when they reach the top.

    def add(self, turn: Turn, jobs: Jobs) -> None:
        self.members[turn] = jobs
        heappush(self._turns, turn)
        if len(self._turns) > 2 * len(self.members) + 16:
            self._turns = list(self.members)
            heapify(self._turns)

    def next_turn(self) -> Turn:
        while self._turns[0] not in self.members:
            heappop(self._turns)
        return self._turns[0]


class Backlog:
    def __init__(self) -> None:
        self.lines: dict[tuple[str, Demand], Line] = {}
        #: Lines that may fit somewhere. All others were tried, and can only fit a node that gains room.
        self.untried: dict[Line, None] = {}
        self._places: dict[tuple[int, int], tuple[Line, Turn]] = {}

    def __len__(self) -> int:
        return len(self._places)

    def add(self, jobs: Jobs, owner: str, demand: Demand, priority: int) -> None:
        line = self.lines.get((owner, demand))
        if line is None:
            line = self.lines[owner, demand] = Line(owner, demand)
            self.untried[line] = None
        turn = (-priority, jobs.submission, jobs.stop)
        line.add(turn, jobs)
        self._places[jobs.submission, jobs.stop] = line, turn

    def remove(self, jobs: Jobs) -> None:
        line, turn = self._places.pop((jobs.submission, jobs.stop))
        del line.members[turn]
        if not line.members:
            del self.lines[line.owner, line.matcher.demand]
            self.untried.pop(line, None)

    def line_of(self, jobs: Jobs) -> Line:
        return self._places[jobs.submission, jobs.stop][0]

    def retry_volatile(self) -> None:
        """Expressions over the time or free resources can come true without any node gaining room."""
        self.untried |= {line: None for line in self.lines.values() if line.matcher.volatile}
