"""Follows the jobs that others wait for, and lets those others go on. Graphs of jobs are followed here too.

It reads the ledger's events before they are committed, so that a cause and its effect reach the disk together.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Protocol

from roost.core.attempts import Attempts
from roost.core.ledger import Entry, Ledger
from roost.core.moves import Moves
from roost.model import limits
from roost.model.errors import RoostError
from roost.model.job import Event, JobId, Jobs, Standing, State
from roost.model.spec import Dependency

_AWAITED = {"start": "start", "success": "succeed", "failure": "fail", "end": "end"}
_NEVER = {"start": "ended without starting", "success": "did not succeed", "failure": "succeeded"}
_SHOWN = 10


class Follower(Protocol):
    def see(self, event: Event) -> None:
        """Take note, and change no job: later events have already happened."""

    def settle(self, now: float) -> None:
        """Act on what was seen."""


class Dependencies:
    def __init__(self, moves: Moves, attempts: Attempts) -> None:
        self.moves, self.attempts, self.ledger = moves, attempts, moves.ledger
        #: By submission, and by index or None for all its jobs.
        self._followers: dict[int, dict[int | None, dict[Follower, None]]] = {}
        self._unsettled: dict[Follower, None] = {}
        self._seen = self.ledger.last_event
        self._subjects: dict[JobId, _Subject] = {}
        #: By submission and array.
        self._waiters: dict[tuple[int, int], _Waiter] = {}

    def follow(self, job: JobId, follower: Follower) -> None:
        self._followers.setdefault(job.submission, {}).setdefault(job.index, {})[follower] = None

    def unfollow(self, job: JobId, follower: Follower) -> None:
        by_index = self._followers[job.submission]
        del by_index[job.index][follower]
        if not by_index[job.index]:
            del by_index[job.index]
        if not by_index:
            del self._followers[job.submission]

    def is_followed(self, submission: int) -> bool:
        return submission in self._followers

    def stir(self, follower: Follower) -> None:
        """Have it settle at the next `advance`."""
        self._unsettled[follower] = None

    def advance(self, now: float) -> bool:
        """Act on all that has happened, and on what follows from that. Returns whether anything was concerned."""
        concerned = False
        while self.read_events():
            concerned = True
            unsettled, self._unsettled = self._unsettled, {}
            for follower in unsettled:
                self.read_events()
                follower.settle(now)
        return concerned

    def cancel(self, submission: int, reason: str, now: float) -> None:
        for jobs in self.ledger.find(JobId(submission))[::-1]:
            if jobs.intent is not State.CANCELLED:
                self.attempts.control("cancel", jobs, reason, now)

    @contextmanager
    def awaiting(self, jobs: list[JobId]) -> Iterator[Callable[[JobId, Standing], None]]:
        """Submit within this, after giving it the store's record of each job. No ending is missed meanwhile."""
        with ExitStack() as stack:
            for job in jobs:
                subject = self._subject(job)
                subject.pins += 1
                stack.callback(subject.unpin)
            yield lambda job, standing: self._subjects[job].learn(standing)

    def add(self, entry: Entry, recorded: Callable[[JobId], Standing] | None = None) -> None:
        """Take on the submission's blocked jobs. `recorded` is for a head that starts."""
        submission = entry.submission
        for jobs in {jobs.array: jobs for jobs in entry.ranges if jobs.blocked}.values():
            self._take_on(entry, jobs, recorded)
        for later in () if recorded else dict.fromkeys(d for a in submission.arrays for d in a.spec.before):
            if follower := self._waiters.get((later.submission, 0)):
                self._link(follower, Dependency(later.when, submission.id), submission.submitted)

    def alter(self, entry: Entry, after: tuple[Dependency, ...], now: float) -> None:
        """The jobs that have yet to start get these in place of those with the same conditions. See `awaiting`."""
        number, arrays = entry.submission.id, entry.submission.arrays
        if len(arrays) > 1 or arrays[0].spec.awaits or arrays[0].spec.graph_depth or arrays[0].spec.test_node:
            raise RoostError(f"the dependencies of job {number} cannot change; submit it again")
        if not (ranges := [jobs for jobs in entry.ranges if not jobs.on_node]):
            raise RoostError("it has started, so it can wait for no other job")
        old, conditions = self._waiters.get((number, 0)), {dependency.when for dependency in after}
        kept = old.left if old and old.ranges(self.ledger) else ()
        needs = (*(one for one in kept if one.when not in conditions), *after)
        if len(needs) > limits.DEPENDENCIES:
            raise RoostError(f"a job is limited to {limits.DEPENDENCIES:,} dependencies")
        if self._leads_to(number, after):
            raise RoostError(f"job {number} would then wait for itself")
        for jobs in ranges:
            self.moves.amend(jobs, now, blocked=True, needs=needs)
        self._take_on(entry, ranges[0], None)

    def _leads_to(self, number: int, after: tuple[Dependency, ...]) -> bool:
        ahead = [*(seen := {dependency.submission for dependency in after})]
        while ahead and number not in seen:
            if (waiter := self._waiters.get((ahead.pop(), 0))) and waiter.ranges(self.ledger):
                ahead += (further := {dependency.submission for dependency in waiter.left} - seen)
                seen |= further
        return number in seen

    def _take_on(self, entry: Entry, jobs: Jobs, recorded: Callable[[JobId], Standing] | None) -> None:
        waiter = self._waiters[jobs.submission, jobs.array] = _Waiter(self, entry, jobs)
        if waiter.needed:
            self.follow(JobId(jobs.submission), waiter)
        for dependency in waiter.left:
            self._await(waiter, dependency, recorded)

    def check_before(self, entry: Entry, *, is_operator: bool) -> None:
        """That the jobs which are to wait for a new submission can be made to."""
        for later in (d for array in entry.submission.arrays for d in array.spec.before):
            waiter = self._waiters.get((later.submission, 0))
            if not waiter or waiter.needed <= 0 or later.index is not None:
                raise RoostError(
                    f"job {JobId(later.submission, later.index)} is not waiting for jobs to come before it; "
                    "submit it first, with -W depend=on:COUNT"
                )
            if not is_operator and waiter.entry.submission.owner != entry.submission.owner:
                raise RoostError(f"job {later.submission} belongs to {waiter.entry.submission.owner}")

    def _link(self, waiter: "_Waiter", dependency: Dependency, now: float) -> None:
        waiter.left[dependency] = None
        waiter.linked.add(dependency)
        for jobs in waiter.ranges(self.ledger):
            self.moves.amend(jobs, now, forerunners=(*jobs.forerunners, dependency))
        self._await(waiter, dependency, None)

    def _await(
        self, waiter: "_Waiter", dependency: Dependency, recorded: Callable[[JobId], Standing] | None
    ) -> None:
        job = JobId(dependency.submission, dependency.index)
        is_new, subject = job not in self._subjects, self._subject(job)
        if recorded and is_new:
            subject.learn(recorded(job))
        subject.waiters.setdefault(dependency, []).append(waiter)
        self.stir(subject)

    def explain(self, jobs: Jobs) -> str:
        waiter = self._waiters.get((jobs.submission, jobs.array))
        left = list(waiter.left) if waiter else []
        shown = [f"job {JobId(d.submission, d.index)} to {_AWAITED[d.when]}" for d in left[:_SHOWN]]
        more = f", and {len(left) - _SHOWN:,} more" if len(left) > _SHOWN else ""
        if waiter and (unnamed := waiter.needed - len(waiter.linked)) > 0:
            shown.append(f"{unnamed:,} {'job' if unnamed == 1 else 'jobs'} to be submitted to come before it")
        return f"it needs {', '.join(shown)}{more}"

    def _subject(self, job: JobId) -> "_Subject":
        if job not in self._subjects:
            self._subjects[job] = _Subject(self, job)
            self.follow(job, self._subjects[job])
        return self._subjects[job]

    def read_events(self) -> bool:
        """Returns whether any follower has yet to settle."""
        events, fresh = self.ledger.changes.events, self.ledger.last_event - self._seen
        self._seen += fresh
        for event in events[-fresh:] if fresh and self._followers else ():
            if by_index := self._followers.get(event.jobs.submission):
                span = range(event.jobs.first, event.jobs.stop)
                named = (index for index in by_index if index is not None and index in span)
                for index in (None, *(span if len(span) < len(by_index) else named)):
                    for follower in by_index.get(index, ()):
                        follower.see(event)
                        self.stir(follower)
        return bool(self._unsettled)

    def decide(self, waiter: "_Waiter", dependency: Dependency, is_met: bool, now: float) -> None:
        del waiter.left[dependency]
        key = waiter.entry.submission.id, waiter.array
        if dependency in waiter.linked:
            is_met = is_met or waiter.needed <= 0
            waiter.linked.remove(dependency)
            waiter.needed -= 1
        if (is_met and (waiter.needed > 0 or len(waiter.left) > len(waiter.linked))) or not self.drop(waiter):
            return
        for jobs in waiter.ranges(self.ledger)[::-1]:
            if is_met:
                self.moves.unblock(jobs, now)
            else:
                job = JobId(dependency.submission, dependency.index)
                reason = (
                    f"it needed job {job} to {_AWAITED[dependency.when]}, and that {_NEVER[dependency.when]}"
                )
                self.attempts.control("cancel", jobs, reason, now)
        for follower in self._followers.get(key[0], {}).get(
            None, ()
        ):  # No event tells a graph that it is free.
            self.stir(follower)

    def drop(self, waiter: "_Waiter") -> bool:
        """Returns whether it was still waiting."""
        submission = waiter.entry.submission
        if self._waiters.get((submission.id, waiter.array)) is not waiter:
            return False
        del self._waiters[submission.id, waiter.array]
        if submission.arrays[waiter.array].spec.awaits:
            self.unfollow(JobId(submission.id), waiter)
        return True

    def forget(self, subject: "_Subject") -> None:
        if self._subjects.get(subject.job) is subject:
            del self._subjects[subject.job]
            self.unfollow(subject.job, subject)


class _Waiter:
    """The jobs of one array, and what they still wait for."""

    def __init__(self, engine: Dependencies, entry: Entry, jobs: Jobs) -> None:
        spec, linked = entry.submission.arrays[jobs.array].spec, jobs.forerunners
        self._engine, self.entry, self.array = engine, entry, jobs.array
        own = (Dependency("success", jobs.submission, index) for index in spec.follows)
        self.left = dict.fromkeys((*(jobs.needs or spec.after), *own, *linked))
        #: Those of `left` that came from other jobs' `before`, and how many such have yet to be met.
        self.linked, self.needed = {*linked}, spec.awaits

    def see(self, event: Event) -> None:
        """It follows its own jobs if it `awaits` others, since those may never come."""

    def settle(self, now: float) -> None:
        if not self._engine.ledger.find(JobId(self.entry.submission.id)):
            self._engine.drop(self)

    def ranges(self, ledger: Ledger) -> list[Jobs]:
        ranges = ledger.find(JobId(self.entry.submission.id))
        low, high = (
            bisect_right(ranges, index, key=lambda jobs: jobs.stop)
            for index in self.entry.firsts[self.array : self.array + 2]
        )
        return [jobs for jobs in ranges[low:high] if jobs.blocked]


class _Subject:
    """A job, or all of a submission's, that others wait for."""

    def __init__(self, engine: Dependencies, job: JobId) -> None:
        self._engine, self.job = engine, job
        self._started, self._failed = any(jobs.starts for jobs in engine.ledger.find(job)), False
        self.waiters: dict[Dependency, list[_Waiter]] = {}
        #: Submissions that are on their way in.
        self.pins = 0

    def learn(self, standing: Standing) -> None:
        self._started |= standing.started
        self._failed |= standing.failed

    def see(self, event: Event) -> None:
        self.learn(Standing(event.jobs.starts > 0, event.jobs.state in (State.FAILED, State.CANCELLED)))

    def unpin(self) -> None:
        self.pins -= 1
        self._engine.stir(self)

    def settle(self, now: float) -> None:
        for dependency in list(self.waiters):
            if (is_met := self._verdict(dependency.when)) is not None:
                for waiter in self.waiters.pop(dependency):
                    self._engine.decide(waiter, dependency, is_met, now)
        if not self.waiters and not self.pins:
            self._engine.forget(self)

    def _verdict(self, when: str) -> bool | None:
        """None while it is open."""
        if when == "start" and self._started:
            return True
        if when == "success" and self._failed:
            return False
        if self._engine.ledger.find(self.job):
            return None
        return self._failed if when == "failure" else when != "start"
