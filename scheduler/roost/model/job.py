"""What is known about jobs once they have been submitted."""

from enum import IntEnum, StrEnum
from typing import Literal

from msgspec import Struct

from roost.model.benchmark import Rating
from roost.model.checkpoint import Checkpoint
from roost.model.edit import Edit
from roost.model.errors import RoostError
from roost.model.figures import Amount, Counts
from roost.model.forwarding import Remote
from roost.model.grid import GridOrigin
from roost.model.outcome import Outcome, Usage
from roost.model.parallel import Portion
from roost.model.spec import Chunk, Dependency, JobArray, Placement


class State(StrEnum):
    WAITING = "waiting"
    HELD = "held"
    RUNNING = "running"
    #: Frozen, for another job or for a desktop's owner: see `Jobs.preempted` and `Jobs.yielded`.
    SUSPENDED = "suspended"
    #: Told to stop; its worker has not confirmed that yet.
    STOPPING = "stopping"
    #: Its worker has been silent for a whole lease, and it may still be writing shared files.
    LOST = "lost"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"


FINAL = frozenset({State.COMPLETED, State.FAILED, State.CANCELLED})

#: The values of the attribute JobStatus.
IDLE, RUNNING, REMOVED, COMPLETED, HELD, SUSPENDED = 1, 2, 3, 4, 5, 7
_STATUS = dict.fromkeys(State, RUNNING) | {
    State.WAITING: IDLE,
    State.HELD: HELD,
    State.SUSPENDED: SUSPENDED,
    State.COMPLETED: COMPLETED,
    State.FAILED: COMPLETED,
    State.CANCELLED: REMOVED,
}

Action = Literal["cancel", "hold", "release"]
#: Whose hold a job is under. Only operators set and lift the last two.
Holder = Literal["owner", "operator", "site"]


#: How the reason starts of whatever one of a job's own expressions has decided.
BY_POLICY = "The job attribute "


class HoldCode(IntEnum):
    """Why a job is held, in the numbers that expressions know as HoldReasonCode."""

    UNSPECIFIED = 0
    ASKED = 1
    POLICY = 3
    BAD_POLICY = 5
    NOT_STARTED = 6
    OUTPUT = 12
    INPUT = 13
    AT_SUBMISSION = 15
    NO_ACCOUNT = 23
    INPUT_SIZE = 32
    OUTPUT_SIZE = 33
    OUT_OF_RESOURCES = 34
    CHECKPOINT = 36
    WALLTIME = 46
    EXECUTION_TIME = 47


class Hold(Struct, frozen=True, array_like=True, gc=False):
    #: A `HoldCode`.
    code: int
    subcode: int = 0


class JobId(Struct, frozen=True, array_like=True, gc=False):
    """`12.3` names one job, and `12` every job of that submission."""

    submission: Amount
    index: Amount | None = None

    def __str__(self) -> str:
        return str(self.submission) if self.index is None else f"{self.submission}.{self.index}"

    @classmethod
    def parse(cls, text: str) -> "JobId":
        fields = text.strip().split(".")
        if len(fields) > 2 or not all(f.isascii() and f.isdigit() and len(f) < 18 for f in fields):
            raise RoostError(f"{text!r} is not a job id; ids look like 12 or 12.3")
        return cls(*map(int, fields))


class AttemptId(Struct, frozen=True, array_like=True, gc=False):
    """One run of one job."""

    submission: Amount
    index: Amount
    number: Amount

    def __str__(self) -> str:
        return f"{self.submission}.{self.index}.{self.number}"


class Caller(Struct, frozen=True, gc=False):
    """Who is asking, as the kernel told the agent."""

    user: str
    uid: int
    #: The local service, such as the CE, that asks on the user's behalf and keeps the user's files.
    through: str = ""
    #: The names of the account's Unix groups.
    groups: tuple[str, ...] = ()
    #: What that service has verified of a grid user: the subject, and any attributes.
    identities: tuple[str, ...] = ()


class Submission(Struct, omit_defaults=True, gc=False):
    id: int
    owner: str
    #: The submit host, whose agent serves the files.
    host: str
    submitted: float
    arrays: list[JobArray]
    #: The account that holds the files on that host.
    files_account: str
    #: The file systems that the arrays' shared paths belong to.
    shared_domain: str = ""
    #: Chosen by the client, so that a repeated request makes no second submission.
    token: str = ""
    #: How many jobs its arrays have.
    count: int = 0


class Past(Struct, frozen=True, omit_defaults=True, gc=False):
    """A job's attempts before the latest. Their wall time includes the time for which they were suspended."""

    first_started: float = 0.0
    wall_seconds: float = 0.0
    cpu_seconds: float = 0.0
    suspended_seconds: float = 0.0
    #: The highest peak.
    memory: Amount = 0
    input_bytes: Amount = 0
    output_bytes: Amount = 0
    #: The time for which they ran, by their CPUs, and the mean rating of those.
    core_seconds: float = 0.0
    rating: Rating | None = None


class Jobs(Struct, omit_defaults=True, gc=False):
    """Consecutive jobs of one array that have had the same life so far. A job that starts is split off."""

    submission: int
    first: int
    stop: int
    #: Position in the submission's `arrays`.
    array: int
    state: State
    since: float
    reason: str = ""
    #: The number of the latest attempt.
    attempt: int = 0
    #: Attempts in which the program exited by itself.
    completions: int = 0
    #: Attempts in a row that a node's fault cut short.
    interruptions: int = 0
    node: str = ""
    started: float = 0.0
    #: Which boot of the node, with which records, the latest attempt was sent to.
    instance: int = 0
    #: What the latest attempt was given, on all its hosts together.
    grant: Chunk | None = None
    #: The node still has the attempt: running, or ended with its output kept.
    on_node: bool = False
    #: The program has ended, and only its output remains to be delivered.
    kept: bool = False
    #: The state that follows `stopping`.
    intent: State | None = None
    exit_code: int | None = None
    signal: int | None = None
    usage: Usage | None = None
    #: How the jobs now differ from what was submitted.
    edit: Edit | None = None
    #: Of the latest request that edited them, so that a repeat of it does nothing.
    edit_token: str = ""
    #: A change to the running attempt that its worker has yet to confirm.
    resizing: Edit | None = None
    #: When the attempt was frozen, while it is, and for how long it was suspended before.
    suspended_at: float | None = None
    suspended_for: float = 0.0
    #: Some of its dependencies have yet to be met.
    blocked: bool = False
    #: Those that later submissions have added, with `JobSpec.before`.
    forerunners: tuple[Dependency, ...] = ()
    #: Once they have been altered: its dependencies, in place of `JobSpec.after`.
    needs: tuple[Dependency, ...] = ()
    #: Of a graph's job: how many nodes are in each `roost.model.graph.Phase`.
    nodes: dict[str, int] | None = None
    past: Past | None = None
    #: The latest attempt's number among those on its node, from 1.
    slot: int = 0
    #: When `status` last changed, and from what.
    entered: float = 0.0
    last_status: int = 0
    suspensions: int = 0
    #: Why it is frozen: its CPUs have gone to another job, the owner of its desktop is there, or both.
    preempted: bool = False
    yielded: bool = False
    #: Or a person has asked for it. The job keeps its CPUs.
    paused: bool = False
    #: When that ends by itself, as its owner may not keep a node for ever that way. Zero is never.
    paused_until: float = 0.0
    #: Why the jobs are held, are being stopped to be held, or were last held; and how often they have been.
    hold: Hold | None = None
    holds: int = 0
    #: Empty for a hold that names none, which counts as the owner's. A job that runs is held if it waits again.
    holders: tuple[Holder, ...] = ()
    #: The latest attempt's `Outcome.cause`.
    cause: str = ""
    #: The submission's throttle has yet to let the jobs through.
    throttled: bool = False
    #: The time that the jobs wait for. Zero once it has come.
    deferred_until: float = 0.0
    #: The latest attempt's inputs are on their way, so its program has yet to begin.
    staging: bool = False
    #: What the next attempt resumes from.
    checkpoint: Checkpoint | None = None
    #: Of a parallel or exclusive job's latest attempt: the host of each chunk, and each host's share.
    #: `node` is the first in both.
    hosts: tuple[str, ...] = ()
    portions: tuple[Portion, ...] = ()
    #: The other hosts are getting their shares ready, so the first has yet to hear of the attempt.
    gathering: bool = False
    #: What has ended the attempt on one of several hosts, while the others are being stopped.
    verdict: Outcome | None = None
    #: The hosts that have been let go, although the attempt is still on others.
    vacated: tuple[str, ...] = ()
    #: Of the latest attempt's CPUs, when it started.
    rating: Rating | None = None
    #: The latest attempt went to a gateway. Once it has begun on the other cluster, `started` is that time.
    remote: Remote | None = None
    #: How many earlier attempts were taken back from another cluster before they began.
    withdrawn: int = 0
    #: How the latest attempt has failed, while its node may be to blame: see `core.black_holes`.
    doubted: Outcome | None = None
    #: Attempts that a node was to blame for, which use no retry.
    excused: int = 0
    #: They are of a large submission, and wait in `core.arrivals`. Their first event is still to come.
    arriving: bool = False

    @property
    def starts(self) -> int:
        """`attempt`, less those that have yet to begin on another cluster, or never did."""
        return self.attempt - self.withdrawn - bool(self.remote and not self.remote.began)

    @property
    def has_begun(self) -> bool:
        """Whether there has been an attempt, and the latest is not one that never began on another cluster."""
        return bool(self.remote.began if self.remote else self.attempt)

    @property
    def apparent(self) -> State:
        """The state to show. To the head, a job that waits in another cluster's queue is running on the gateway."""
        is_queued = self.remote and not self.remote.began and self.state is State.RUNNING and not self.kept
        return State.WAITING if is_queued else self.state

    @property
    def status(self) -> int:
        """JobStatus. A job counts as held or removed from when it is told to stop for that."""
        intent, state = self.intent, self.apparent if self.remote else self.state
        return _STATUS[state if intent is None or intent is State.WAITING else intent]

    @property
    def is_held_back(self) -> bool:
        """Whether something other than room keeps the jobs from starting, if they wait."""
        return bool(self.blocked or self.throttled or self.deferred_until or self.arriving)

    @property
    def ending(self) -> str:
        """How the program ended. It is the whole reason of a job that failed by its own doing."""
        if self.signal is None:
            return f"exited with code {self.exit_code}"
        from signal import Signals

        name = next((f" ({known.name})" for known in Signals if known == self.signal), "")
        return f"was killed by signal {self.signal}{name}"

    @property
    def chunk_hosts(self) -> tuple[str, ...]:
        """`hosts`, for any job that has started."""
        return self.hosts or ((self.node,) if self.node else ())

    @property
    def is_spread(self) -> bool:
        """Whether the attempt's end is a matter of several hosts."""
        return len(self.portions) > 1 and self.on_node and not self.kept

    @property
    def held_portions(self) -> tuple[Portion, ...]:
        gone = set(self.vacated)
        return tuple([one for one in self.portions if one.node not in gone]) if gone else self.portions

    @property
    def attempt_id(self) -> AttemptId:
        return AttemptId(self.submission, self.first, self.attempt)


class Standing(Struct, frozen=True, gc=False):
    """Of some jobs: whether any has started, and whether any has ended without success."""

    started: bool = False
    failed: bool = False


class JobView(Struct, omit_defaults=True, gc=False):
    """A row of a listing. Only the owner and operators get the reason in `jobs`."""

    jobs: Jobs
    owner: str
    name: str
    submitted: float
    request: Chunk
    walltime: int = 0
    queue: str = ""
    group: str = ""
    licences: Counts = ()
    reservation: str = ""
    #: As a parallel job asked for them. `request` is then their sum.
    chunks: tuple[Chunk, ...] = ()
    placement: Placement = Placement()
    grid: GridOrigin | None = None
    #: They run on their submit host, stand for a graph, or test a worker, and so count as no usage.
    is_unplaced: bool = False


class LogNotes(Struct, frozen=True, omit_defaults=True, gc=False):
    """What the records of an event need to know of its jobs, besides where their own logs are."""

    shared_log: str = ""
    #: The name of their node in a graph.
    node: str = ""
    #: The expression that is false for as long as they run again.
    exit_rule: str = ""
    mandate: str = ""


class Event(Struct, omit_defaults=True, gc=False):
    """A step in the life of some jobs. The head numbers events in the order in which it commits them."""

    number: int
    #: A trigger of `roost.core.transitions`, or "submit".
    #: A job with a log also has "begin", once its inputs are there, and "measure". A forwarded one has "begin" too.
    cause: str
    #: The state before the step; None at submission.
    before: State | None
    #: The jobs as the step left them. Their `since` is the event's time.
    jobs: Jobs
    #: Filled in only on the way to a log.
    notes: LogNotes = LogNotes()


class Explanation(Struct, omit_defaults=True):
    """Why a job waits."""

    reason: str
    #: Each condition, and how many workers are left once it is applied.
    steps: list[tuple[str, int]]
    #: No worker of the site could run the job, however long it waited.
    hopeless: bool = False
    #: The smallest change to the job that would let it start.
    advice: str = ""
    #: When it may start, if running jobs use all their walltime. None if that cannot be told.
    start: float | None = None


class Share(Struct, omit_defaults=True, gc=False):
    """A group, or a user within one. Fractions are of the whole site."""

    group: str
    user: str
    #: As the inventory gives it.
    share: float
    target: float
    usage: float
    running_cpus: int
    waiting_cpus: int
    #: The usage that still counts, in seconds of one CPU's weight, and the steady weight that would lead to it.
    weighted_seconds: float = 0.0
    mean_weight: float = 0.0
    #: A group that has a cap, or a limit on what runs.
    is_capped: bool = False

    @property
    def name(self) -> str:
        return self.user or self.group.rpartition("/")[2]

    @property
    def parent(self) -> str:
        """The path of the group that it is directly within. Empty at the top."""
        return self.group if self.user else self.group.rpartition("/")[0]
