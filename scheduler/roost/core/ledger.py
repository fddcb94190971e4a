"""The unfinished jobs of each submission, and the changes that the store has yet to commit."""

from bisect import bisect_right, insort
from collections.abc import Callable, Hashable, Iterable
from copy import copy
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate
from operator import attrgetter
from sys import intern

from msgspec.structs import force_setattr

from roost.model import template
from roost.model.graph import Graph, GraphState, NodeState
from roost.model.job import FINAL, Event, JobId, Jobs, JobView, Standing, State, Submission
from roost.model.lease import Lease
from roost.model.mail import Interest, Letter
from roost.model.node import Machine, Pause, Reservation, Scope
from roost.model.parallel import total
from roost.model.spec import JobArray, JobSpec
from roost.policy.shares import Records

_stop = attrgetter("stop")
_MOSTLY_AS_THE_LAST = (
    "environment",
    "attributes",
    "script",
    "files",
    "wording",
    "stated",
    "aliases",
    "ulimits",
    "remedies",
    "on_exit",
    "arguments",
    "arch",
)


@dataclass(slots=True)
class Changes:
    submissions: list[Submission] = field(default_factory=list)
    #: The ids of those whose arrays and ranges the store has been given ahead.
    staged: set[int] = field(default_factory=set)
    #: Those whose time of submission has moved with the clock.
    redated: dict[int, Submission] = field(default_factory=dict)
    #: By submission and `stop`, which a range keeps when jobs are split off its front. None: finished.
    live: dict[tuple[int, int], Jobs | None] = field(default_factory=dict)
    finished: list[JobView] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    #: Of the jobs that have events.
    owners: set[str] = field(default_factory=set)
    #: Host, account, event number and job index: from where job logs are due, and up to where they are written.
    to_log: list[tuple[str, str, int, int]] = field(default_factory=list)
    logged: list[tuple[str, str, int, int]] = field(default_factory=list)
    machines: dict[str, Machine] = field(default_factory=dict)
    #: None: lifted.
    pauses: dict[Scope, Pause | None] = field(default_factory=dict)
    reservations: dict[str, Reservation | None] = field(default_factory=dict)
    usage: Records = field(default_factory=dict)
    #: By a request's token and the position of a selection in it: how many jobs that has changed.
    receipts: dict[tuple[str, int], int] = field(default_factory=dict)
    #: Of mail. None: done with.
    interests: dict[int, Interest | None] = field(default_factory=dict)
    letters: dict[str, Letter | None] = field(default_factory=dict)
    leases: dict[str, Lease] = field(default_factory=dict)
    #: By the submission of the graph's job. None: that has finished.
    graphs: list[tuple[int, Graph]] = field(default_factory=list)
    graph_states: dict[int, GraphState | None] = field(default_factory=dict)
    graph_nodes: dict[tuple[int, int], NodeState] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.graph_states or self.graph_nodes) or bool(
            self.live
            or self.staged
            or self.machines
            or self.logged
            or self.pauses
            or self.reservations
            or self.usage
            or self.interests
            or self.letters
            or self.leases
        )


@dataclass
class Snapshot:
    """What a store holds. Ranges come in order."""

    last_submission: int = 0
    last_event: int = 0
    submissions: Iterable[Submission] = ()
    ranges: Iterable[Jobs] = ()
    machines: dict[str, Machine] = field(default_factory=dict)
    pauses: dict[Scope, Pause] = field(default_factory=dict)
    reservations: dict[str, Reservation] = field(default_factory=dict)
    usage: Records = field(default_factory=dict)
    graphs: Iterable[tuple[int, Graph, GraphState, list[NodeState]]] = ()
    #: Of those jobs under an id that have finished.
    standing: Callable[[JobId], Standing] = lambda _: Standing()


def view(
    submission: Submission, spec: JobSpec, jobs: Jobs, values_of: Callable[[Jobs], dict[str, str]]
) -> JobView:
    """`spec` has the jobs' edits, and the placeholders that `values_of` fills in."""
    name = spec.name or spec.executable
    if template.MARK in name:
        values = values_of(jobs)
        if jobs.stop - jobs.first > 1:
            values = dict.fromkeys(values, "*") | {template.ID: values[template.ID]}
        name = template.readable(template.fill(name, values))
    name = name if spec.name else name.rpartition("/")[2]
    edited_since = jobs.edit and jobs.state in (State.WAITING, State.HELD) and not jobs.on_node
    chunks = spec.chunks if spec.is_parallel else ()
    request = jobs.grant if jobs.grant and not edited_since else total(chunks) if chunks else spec.chunks[0]
    return JobView(
        copy(jobs),
        submission.owner,
        name,
        submission.submitted,
        request,
        spec.walltime,
        spec.queue,
        spec.group,
        spec.licences,
        spec.reservation,
        chunks,
        spec.placement,
        grid=spec.grid,
        is_unplaced=spec.is_unplaced,
    )


class Entry:
    """A submission that has unfinished jobs."""

    __slots__ = ("firsts", "ranges", "submission")

    def __init__(self, submission: Submission) -> None:
        self.submission = submission
        #: The index of each array's first job, and last the number of jobs.
        self.firsts = [0, *accumulate(array.count for array in submission.arrays)]
        self.ranges: list[Jobs] = []

    def template(self, jobs: Jobs) -> JobSpec:
        spec = self.submission.arrays[jobs.array].spec
        return jobs.edit.apply(spec) if jobs.edit else spec

    def lingers(self, jobs: Jobs) -> bool:
        periodic = (jobs.edit and jobs.edit.periodic) or self.submission.arrays[jobs.array].spec.periodic
        return bool(periodic and periodic.linger_if)

    def values(self, jobs: Jobs) -> dict[str, str]:
        """What the placeholders stand for in the range's first job."""
        array = self.submission.arrays[jobs.array]
        row = array.rows[jobs.first - self.firsts[jobs.array]] if array.rows else ()
        return template.member_values(jobs.submission, jobs.first, row, array.spec.labels)

    def spec(self, jobs: Jobs) -> JobSpec:
        return template.fill(self.template(jobs), self.values(jobs))

    def view(self, jobs: Jobs) -> JobView:
        return view(self.submission, self.template(jobs), jobs, self.values)


class Shelf:
    """Ranges, by their submissions."""

    def __init__(self) -> None:
        self.entries: dict[int, Entry] = {}
        #: By owner, the ids of their entries.
        self.owned: dict[str, dict[int, None]] = {}

    def add(self, entry: Entry) -> None:
        self.entries[entry.submission.id] = entry
        self.owned.setdefault(entry.submission.owner, {})[entry.submission.id] = None

    def find(self, job: JobId) -> list[Jobs]:
        """The ranges that hold the job, or all the submission's."""
        entry = self.entries.get(job.submission)
        if entry is None:
            return []
        if job.index is None:
            return entry.ranges
        at = bisect_right(entry.ranges, job.index, key=_stop)
        return [jobs for jobs in entry.ranges[at : at + 1] if jobs.first <= job.index]

    def at(self, submission: int, index: int) -> Jobs | None:
        """The range that holds the job, or else the submission's next."""
        ranges = entry.ranges if (entry := self.entries.get(submission)) else []
        at = bisect_right(ranges, index, key=_stop)
        return ranges[at] if at < len(ranges) else None

    def remove(self, jobs: Jobs) -> None:
        entry = self.entries[jobs.submission]
        del entry.ranges[bisect_right(entry.ranges, jobs.first, key=_stop)]
        if not entry.ranges:
            self.drop(entry)

    def drop(self, entry: Entry) -> None:
        del self.entries[entry.submission.id], self.owned[entry.submission.owner][entry.submission.id]


class Ledger(Shelf):
    def __init__(self, last_submission: int = 0, last_event: int = 0) -> None:
        super().__init__()
        #: Finished jobs that have asked to stay in the queue's listing. They are in the history too.
        self.lingering = Shelf()
        self.changes = Changes()
        self.last_submission = last_submission
        self.last_event = last_event
        self._last_spec = JobSpec("", "")
        self._common: Callable[[Hashable], Hashable] = lru_cache(maxsize=4096)(lambda value: value)

    def add(self, entry: Entry, *, is_compact: bool = False) -> None:
        super().add(entry)
        one = entry.submission
        one.owner, one.files_account = intern(one.owner), intern(one.files_account)
        one.host, one.shared_domain = intern(one.host), intern(one.shared_domain)
        if not is_compact:
            self.compact(one.arrays)

    def compact(self, arrays: Iterable[JobArray]) -> None:
        """Separate jobs are mostly alike, so what they have in common is kept once."""
        for array in arrays:
            spec = array.spec
            for name in ("chunks", "folder", "executable", "requirements", "route"):
                force_setattr(spec, name, self._common(getattr(spec, name)))
            for name in _MOSTLY_AS_THE_LAST:
                if getattr(spec, name) == (last := getattr(self._last_spec, name)):
                    force_setattr(spec, name, last)
            self._last_spec = spec

    def next_id(self) -> int:
        self.last_submission += 1
        return self.last_submission

    def entry_of(self, jobs: Jobs) -> Entry:
        return (self.lingering if jobs.state in FINAL else self).entries[jobs.submission]

    def linger(self, jobs: Jobs) -> None:
        if jobs.submission not in self.lingering.entries:
            self.lingering.add(copy(self.entries[jobs.submission]))
            self.lingering.entries[jobs.submission].ranges = []
        insort(self.lingering.entries[jobs.submission].ranges, jobs, key=_stop)

    def split(self, jobs: Jobs, at: int) -> Jobs:
        """Move the jobs before `at` to a range of their own, and return that."""
        front = copy(jobs)
        front.stop = jobs.first = at
        ranges = self.entry_of(jobs).ranges
        ranges.insert(bisect_right(ranges, at, key=_stop), front)
        self.changes.live[jobs.submission, jobs.stop] = jobs
        self.changes.live[jobs.submission, at] = front
        return front

    def record(self, jobs: Jobs, cause: str, before: State | None) -> None:
        """Note a step that the range has just taken, and let go of it if that was its last."""
        entry = self.entries[jobs.submission]
        self.last_event += 1
        self.changes.events.append(Event(self.last_event, cause, before, copy(jobs)))
        self.changes.owners.add(entry.submission.owner)
        spec = entry.template(jobs)
        if spec.log or spec.shared_log:
            submission = entry.submission
            self.changes.to_log.append(
                (submission.host, submission.files_account, self.last_event, jobs.first)
            )
        if jobs.state not in FINAL:
            self.changes.live[jobs.submission, jobs.stop] = jobs
            return
        if lingers := entry.lingers(jobs):
            self.linger(jobs)
        self.changes.live[jobs.submission, jobs.stop] = jobs if lingers else None
        self.changes.finished.append(entry.view(jobs))
        self.remove(jobs)

    def take_changes(self) -> Changes:
        changes, self.changes = self.changes, Changes()
        return changes
