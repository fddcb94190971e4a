"""The waiting jobs, in one line for each owner and demand."""

from collections import defaultdict
from heapq import heapify, heappop, heappush

from roost.model.job import Jobs
from roost.policy.demand import Demand
from roost.policy.matching import Matcher

#: Minus the priority, the submission, and where the range stops. Lower goes first.
Turn = tuple[int, int, int]


class Line:
    __slots__ = ("_turns", "matcher", "members", "owner")

    def __init__(self, owner: str, demand: Demand) -> None:
        self.owner = owner
        self.matcher = Matcher(demand)
        self.members: dict[Turn, Jobs] = {}
        self._turns: list[Turn] = []  # A heap. Turns that have left are dropped when they reach the top.

    def add(self, turn: Turn, jobs: Jobs) -> None:
        self.members[turn] = jobs
        heappush(self._turns, turn)
        if len(self._turns) > 2 * len(self.members) + 16:
            self._turns = sorted(self.members)

    def next_turn(self) -> Turn:
        while self._turns[0] not in self.members:
            heappop(self._turns)
        return self._turns[0]


class Order:
    """One owner's lines, by whose turn comes first."""

    def __init__(self) -> None:
        #: A line's entry in the heap. It may be early, since jobs leave a line without a word.
        self._listed: dict[Line, Turn] = {}
        self._heap: list[tuple[Turn, int, Line]] = []

    def offer(self, line: Line) -> None:
        turn = line.next_turn()
        if line not in self._listed or turn < self._listed[line]:
            self._listed[line] = turn
            heappush(self._heap, (turn, id(line), line))
        if len(self._heap) > 2 * len(self._listed) + 16:
            self._heap = [(turn, id(line), line) for line, turn in self._listed.items()]
            heapify(self._heap)

    def withdraw(self, line: Line) -> None:
        self._listed.pop(line, None)

    def first(self) -> Line | None:
        while self._heap:
            turn, _, line = self._heap[0]
            current = self._listed.get(line) == turn
            if current and turn in line.members:
                return line
            heappop(self._heap)
            if current:
                del self._listed[line]
                if line.members:
                    self.offer(line)
        return None


class Backlog:
    def __init__(self) -> None:
        self.lines: dict[tuple[str, Demand], Line] = {}
        #: By owner, the lines that are not parked.
        self.orders: defaultdict[str, Order] = defaultdict(Order)
        #: Lines that may fit somewhere. All others were tried, and can only fit a node that gains room.
        self.untried: dict[Line, None] = {}
        #: Lines that no known node could run even if it were empty, or that are `is_blocked`.
        self.parked: dict[Line, None] = {}
        self.paused_owners: set[str] = set()
        #: The submit hosts whose agents are connected. "" stands for needing none.
        self.present_hosts = {""}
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
        if line not in self.parked:
            self.orders[owner].offer(line)

    def remove(self, jobs: Jobs) -> None:
        line, turn = self._places.pop((jobs.submission, jobs.stop))
        del line.members[turn]
        if not line.members:
            del self.lines[line.owner, line.matcher.demand]
            self.orders[line.owner].withdraw(line)
            self.untried.pop(line, None)
            self.parked.pop(line, None)

    def line_of(self, jobs: Jobs) -> Line:
        return self._places[jobs.submission, jobs.stop][0]

    def is_blocked(self, line: Line) -> bool:
        """A job whose submit host is away would only hold a slot while it waited for its files."""
        return line.owner in self.paused_owners or line.matcher.demand.host not in self.present_hosts

    def park(self, line: Line) -> None:
        self.orders[line.owner].withdraw(line)
        self.untried.pop(line, None)
        self.parked[line] = None

    def unpark(self) -> None:
        """Call when a node is new or has changed, or a line may no longer be blocked."""
        for line in self.parked:
            self.orders[line.owner].offer(line)
        self.untried |= self.parked
        self.parked.clear()

    def retry_volatile(self) -> None:
        """Expressions over the time or free resources can come true without any node gaining room."""
        self.untried |= {
            line: None for line in self.lines.values() if line.matcher.volatile and line not in self.parked
        }
