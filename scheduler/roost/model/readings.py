"""What the head counts of itself and the site. Every name here comes from the inventory, or from a fixed list."""

from bisect import bisect_left
from typing import Literal

from msgspec import Struct

from roost.model.occupancy import Condition

#: Stands for a queue that the inventory no longer has.
REMOVED = "(removed)"
#: `blocked` jobs wait for other jobs or for their time, and `waiting` ones for room or their turn.
JobState = Literal["waiting", "blocked", "held", "running", "suspended", "lost"]
#: How a job ends, or else how an attempt does that leaves its job unfinished.
Ending = Literal["completed", "failed", "cancelled", "held", "retried", "requeued", "lost"]

WAIT_BOUNDS = (1.0, 10.0, 60.0, 300.0, 900.0, 3600.0, 14400.0, 43200.0, 86400.0, 259200.0, 604800.0)
DELAY_BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)


class Histogram(Struct):
    bounds: tuple[float, ...]
    #: Of the values up to each bound and above the one before it, and last of those above all.
    counts: list[int]
    total: float = 0.0

    @classmethod
    def empty(cls, bounds: tuple[float, ...]) -> "Histogram":
        return cls(bounds, [0] * (len(bounds) + 1))

    def add(self, value: float) -> None:
        self.counts[bisect_left(self.bounds, value)] += 1
        self.total += value


class Pace(Struct):
    """In seconds, since the head started."""

    commits: Histogram
    #: How late its loop was for each tick.
    lags: Histogram
    placing: float = 0.0


class QueueLoad(Struct, array_like=True, gc=False):
    queue: str
    group: str
    state: JobState
    jobs: int
    cpus: int


class QueueFlow(Struct):
    """Since the head started. There is one wait for each start."""

    waits: Histogram
    endings: dict[Ending, int]


class Heads(Struct, frozen=True):
    """Of a site whose queue is in PostgreSQL. Each takeover starts a new term."""

    leader: str = ""
    term: int = 0
    #: Those that are alive.
    standbys: tuple[str, ...] = ()


class Readings(Struct):
    version: str
    started: float
    cpu_seconds: float
    peak_memory: int
    pace: Pace
    loads: list[QueueLoad]
    flows: dict[str, QueueFlow]
    #: How many workers are in each condition, their CPUs, and how many of those are in use.
    nodes: dict[Condition, tuple[int, int, int]]
    #: Of each group: its target and its recent usage, as fractions of the site.
    shares: dict[str, tuple[float, float]]
    #: In use, and in all.
    licences: dict[str, tuple[int, int]]
    #: Of grid jobs: VO, state and count.
    grid_jobs: list[tuple[str, JobState, int]]
    #: Of each pool of grid accounts: those that are leased, and all.
    pools: dict[str, tuple[int, int]]
    absent_agents: int
    absent_ces: int
    is_paused: bool
    is_mail_stuck: bool
    #: The first of the nodes' certificates to expire, and the latest backup. Zero is none.
    expiry: float
    backup: float
    heads: Heads = Heads()
    absent_standbys: int = 0
