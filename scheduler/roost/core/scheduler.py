"""The head's state, and the only code that changes it.

Each public method applies one event. What must be stored collects in `ledger.changes`, and what workers
must be told in `orders`; the caller sends those only once the changes are on disk.
"""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import Any

from msgspec.structs import replace

from roost.config.settings import HeadSettings
from roost.core import ads, endings
from roost.core.ledger import Entry, Ledger
from roost.core.transitions import TABLE, Trigger
from roost.model.job import Action, AttemptId, JobId, Jobs, Outcome, State, Submission, Usage
from roost.model.node import Machine, Pause, Scope
from roost.model.orders import Deliver, Forget, Order, Start, Stop
from roost.model.spec import Chunk
from roost.model.units import format_duration
from roost.policy.backlog import Backlog
from roost.policy.fleet import Fleet
from roost.policy.placement import Round

_DOUBT = "the job may still be writing shared files"
_SITE = Scope("site")
_INTENTS = {"cancel": State.CANCELLED, "hold": State.HELD, "release": State.WAITING}


class Scheduler:
    def __init__(self, settings: HeadSettings, last_submission: int = 0, last_event: int = 0) -> None:
        self.settings = settings
        self.ledger = Ledger(last_submission, last_event)
        self.fleet = Fleet()
        self.backlog = Backlog()
        self.running_cpus: Counter[str] = Counter()
        #: The attempts that each node has.
        self.placed: dict[str, dict[AttemptId, Jobs]] = {}
        self.pauses: dict[Scope, Pause] = {}
        #: What the nodes that are failing their checks say.
        self.sick: dict[str, str] = {}
        self.orders: list[tuple[str, Order]] = []
        #: For absent nodes that have attempts, how long this head has been serving without them.
        self._silence: dict[str, float] = {}

    def restore(
        self,
        submissions: Iterable[Submission],
        ranges: Iterable[Jobs],
        machines: dict[str, Machine],
        pauses: dict[Scope, Pause],
    ) -> None:
        """Take up what the store holds. Ranges come in order."""
        for name, machine in machines.items():
            self.fleet.describe(name, machine, up=False)
        self.ledger.entries = {submission.id: Entry(submission) for submission in submissions}
        for jobs in ranges:
            self.ledger.entries[jobs.submission].ranges.append(jobs)
            self._index(jobs)
        self._silence = dict.fromkeys(self.placed, 0.0)
        self.pauses = pauses
        for scope in pauses:
            self._enforce(scope)

    def submit(self, entry: Entry) -> None:
        """Queue what `admission.admit` has accepted."""
        self.ledger.entries[entry.submission.id] = entry
        self.ledger.changes.submissions.append(entry.submission)
        for jobs in entry.ranges:
            self._index(jobs)
            self.ledger.record(jobs, "submit", None)
        for jobs in [jobs for jobs in entry.ranges if entry.template(jobs).test_node]:
            spec = entry.template(jobs)
            self._start(jobs, spec.test_node, spec.chunks[0], entry.submission.submitted)

    def adopt(self, name: str, attempt: AttemptId, grant: Chunk, started: float) -> None:
        """After a restore: a node was given this attempt, and the store may not know."""
        found = self.ledger.find(JobId(attempt.submission, attempt.index))
        if found and found[0].attempt < attempt.number:
            job = self._single_out(found[0], attempt.index)
            if job.state is not State.WAITING:
                self._leave_node(job, "release" if job.state is State.HELD else "requeue", started, "")
            job.attempt = attempt.number - 1
            self._start(job, name, grant, started)

    def control(self, action: Action, job: JobId, reason: str, now: float) -> int:
        """Cancel, hold or release. Returns how many jobs that changed."""
        changed = 0
        for jobs in reversed(self.ledger.find(job)[:]):  # From the end, each removal is cheap.
            if self._applies(action, jobs):
                if job.index is not None:
                    jobs = self._single_out(jobs, job.index)
                changed += jobs.stop - jobs.first
                self._control(action, jobs, reason, now)
        return changed

    def place(self, now: float, most: int) -> bool:
        """Start up to `most` jobs. Returns whether there may be more to start."""
        if _SITE in self.pauses:
            return False
        return Round(self.backlog, self.fleet, self.running_cpus, partial(self._start, now=now), now).run(
            most
        )

    def node_joined(self, name: str, machine: Machine, attempts: Iterable[AttemptId], now: float) -> None:
        """A worker has connected, and lists every attempt that it has."""
        known = self.fleet.node(name).kind
        if known is None or known.machine != machine:
            self.ledger.changes.machines[name] = machine
            self.backlog.unpark()
        self.fleet.describe(name, machine, up=True)
        self._silence.pop(name, None)
        placed, present = dict(self.placed.get(name, {})), dict.fromkeys(attempts)
        self.orders += [(name, Forget(attempt)) for attempt in present if attempt not in placed]
        for attempt, jobs in placed.items():
            if attempt not in present:
                self._vanished(jobs, now)
            elif jobs.state is State.LOST:
                self._move(jobs, "find", now)
            elif jobs.state is State.STOPPING:
                self.orders.append((name, Stop(attempt)))
            elif jobs.state is State.RUNNING and jobs.kept:
                self.orders.append((name, Deliver(attempt)))

    def node_left(self, name: str) -> None:
        self.fleet.mark_absent(name)
        if name in self.placed:
            self._silence.setdefault(name, 0.0)

    def host_joined(self, name: str) -> None:
        self.backlog.present_hosts.add(name)
        self.backlog.unpark()

    def host_left(self, name: str) -> None:
        self.backlog.present_hosts.discard(name)

    def node_health(self, name: str, problem: str) -> None:
        self.sick.pop(name, None)
        if problem:
            self.sick[name] = problem
        self._enforce(Scope("node", name))

    def set_pause(self, scope: Scope, pause: Pause | None, now: float) -> None:
        """None lifts it."""
        self.pauses.pop(scope, None)
        if pause:
            self.pauses[scope] = pause
        self.ledger.changes.pauses[scope] = pause
        self._enforce(scope)
        self._evict_overdue(now)

    def progress(self, name: str, attempt: AttemptId, usage: Usage) -> None:
        """Running jobs' usage is shown but not stored."""
        if jobs := self.placed.get(name, {}).get(attempt):
            jobs.usage = usage

    def attempt_ended(self, name: str, attempt: AttemptId, outcome: Outcome, now: float) -> None:
        """A worker repeats this until it is told to forget the attempt."""
        jobs = self.placed.get(name, {}).get(attempt)
        if jobs is None:
            self.orders.append((name, Forget(attempt)))
        elif jobs.state is not State.HELD:
            self._end(jobs, outcome, now)
        elif outcome.kind != "undelivered":  # An old report of failure overtook the order to deliver again.
            self._move(jobs, "redeliver", now)
            self._end(jobs, outcome, now)

    def tick(self, served: float, now: float) -> None:
        """The head has been serving for `served` more seconds."""
        self._evict_overdue(now)
        for name in list(self._silence):
            self._silence[name] += served
            if self._silence[name] >= self.settings.lease:
                del self._silence[name]
                for jobs in list(self.placed.get(name, {}).values()):
                    self._expire(jobs, now)

    def take_orders(self) -> list[tuple[str, Order]]:
        orders, self.orders = self.orders, []
        return orders

    def _start(self, jobs: Jobs, node: str, grant: Chunk, now: float) -> None:
        """Start the first job of the range."""
        job = self._single_out(jobs, jobs.first)
        job.exit_code = job.signal = job.usage = None
        self._move(
            job, "start", now, attempt=job.attempt + 1, node=node, grant=grant, started=now, on_node=True
        )
        entry = self.ledger.entries[job.submission]
        submission = entry.submission
        origin = replace(submission, arrays=[], token=""), entry.firsts[-1]
        order = Start(job.attempt_id, submission.owner, submission.host, entry.spec(job), grant, origin)
        self.orders.append((node, order))

    def _is_test(self, jobs: Jobs) -> bool:
        return bool(self.ledger.entries[jobs.submission].template(jobs).test_node)

    def _enforce(self, scope: Scope) -> None:
        if scope.kind == "node":
            self.fleet.bar(scope.name, barred=scope in self.pauses or scope.name in self.sick)
        elif scope.kind == "user" and scope in self.pauses:
            self.backlog.paused_owners.add(scope.name)
        elif scope.kind == "user":
            self.backlog.paused_owners.discard(scope.name)
            self.backlog.unpark()

    def _evict_overdue(self, now: float) -> None:
        for scope, pause in self.pauses.items():
            if scope.kind == "node" and pause.deadline is not None and pause.deadline <= now:
                for jobs in list(self.placed.get(scope.name, {}).values()):
                    if jobs.state is State.RUNNING and not jobs.kept and not self._is_test(jobs):
                        self._stop(jobs, State.WAITING, f"{scope} was {pause.describe(scope)}", now)

    def _stop(self, jobs: Jobs, intent: State, reason: str, now: float) -> None:
        self._move(jobs, "stop", now, reason, intent=intent)
        self.orders.append((jobs.node, Stop(jobs.attempt_id)))
        if not self.fleet.node(jobs.node).up and jobs.node not in self._silence:
            self._expire(jobs, now)

    def _applies(self, action: Action, jobs: Jobs) -> bool:
        if action == "release":
            return jobs.state in (State.HELD, State.LOST) or jobs.intent is State.HELD
        if jobs.intent is State.CANCELLED:
            return False
        return action == "cancel" or State.HELD not in (jobs.state, jobs.intent)

    def _control(self, action: Action, jobs: Jobs, reason: str, now: float) -> None:
        if jobs.state is State.LOST:
            reason += f"; {jobs.node} is silent, and {_DOUBT}"
        if jobs.state in (State.RUNNING, State.STOPPING):
            self._stop(jobs, _INTENTS[action], reason, now)
        elif action == "release" and jobs.kept:
            self._move(jobs, "redeliver", now, "delivering its output")
            self.orders.append((jobs.node, Deliver(jobs.attempt_id)))
            if not self.fleet.node(jobs.node).up:
                self._silence.setdefault(jobs.node, 0.0)
        else:
            self._leave_node(jobs, action, now, "" if action == "release" else reason, interruptions=0)

    def _end(self, jobs: Jobs, outcome: Outcome, now: float) -> None:
        jobs.completions += outcome.kind == "exited"
        jobs.interruptions = jobs.interruptions + 1 if outcome.kind == "interrupted" else 0
        jobs.exit_code, jobs.signal, jobs.usage = outcome.exit_code, outcome.signal, outcome.usage
        trigger, reason = endings.judge(self.ledger.entries[jobs.submission], jobs, outcome, now)
        if outcome.kind == "undelivered" and trigger == "hold":
            self._move(jobs, trigger, now, reason, kept=True, intent=None)
        else:
            self._leave_node(jobs, trigger, now, reason)

    def _vanished(self, jobs: Jobs, now: float) -> None:
        """The node is back without the attempt, so it is certainly not running there."""
        if jobs.kept and jobs.intent is not State.CANCELLED:
            self._leave_node(jobs, "fail", now, f"{jobs.node} no longer has the output that it kept")
        else:
            self._end(jobs, Outcome("stopped", reason=f"{jobs.node} came back without the job"), now)

    def _expire(self, jobs: Jobs, now: float) -> None:
        silent = f"{jobs.node} has been silent for {format_duration(self.settings.lease)}"
        spec = self.ledger.entries[jobs.submission].template(jobs)
        if jobs.state in (State.HELD, State.LOST):
            return
        if jobs.kept and jobs.intent is not State.CANCELLED:
            self._move(jobs, "hold", now, f"{silent}, and has the job's output", intent=None)
        elif not spec.route.needs:
            self._end(jobs, Outcome("interrupted", reason=silent), now)
        elif spec.attached or jobs.intent in (State.HELD, State.CANCELLED):
            jobs.reason += f"; {silent}, and {_DOUBT}"
            self._end(jobs, Outcome("interrupted", reason=f"{silent}, and {_DOUBT}"), now)
        else:
            self._move(
                jobs, "lose", now, f"{silent}, and {_DOUBT}; `roost release` runs it again", intent=None
            )

    def _leave_node(self, jobs: Jobs, trigger: Trigger, now: float, reason: str, **fields: Any) -> None:
        if jobs.on_node:
            self.orders.append((jobs.node, Forget(jobs.attempt_id)))
        self._move(jobs, trigger, now, reason, on_node=False, kept=False, intent=None, **fields)

    def _single_out(self, jobs: Jobs, index: int) -> Jobs:
        if jobs.first < index:
            self._index(self.ledger.split(jobs, index))
        if index + 1 < jobs.stop:
            jobs = self.ledger.split(jobs, index + 1)
            self._index(jobs)
        return jobs

    def _move(self, jobs: Jobs, trigger: Trigger, now: float, reason: str = "", **fields: Any) -> None:
        before, after = jobs.state, TABLE[jobs.state][trigger]
        self._unindex(jobs)
        jobs.state, jobs.since, jobs.reason = after, now, reason
        for name, value in fields.items():
            setattr(jobs, name, value)
        self._index(jobs)
        self.ledger.record(jobs, trigger, before)

    def _index(self, jobs: Jobs) -> None:
        if jobs.state is State.WAITING:
            entry = self.ledger.entries[jobs.submission]
            self.backlog.add(
                jobs, entry.submission.owner, ads.demand(entry, jobs), entry.template(jobs).priority
            )
        elif jobs.on_node:
            self.placed.setdefault(jobs.node, {})[jobs.attempt_id] = jobs
            self._charge(jobs, 1)

    def _unindex(self, jobs: Jobs) -> None:
        if jobs.state is State.WAITING:
            self.backlog.remove(jobs)
        elif jobs.on_node:
            del self.placed[jobs.node][jobs.attempt_id]
            if not self.placed[jobs.node]:
                del self.placed[jobs.node]
            self._charge(jobs, -1)

    def _charge(self, jobs: Jobs, sign: int) -> None:
        grant = jobs.grant
        assert grant
        if self._is_test(jobs):
            return
        amount = (0, 0, grant.disk) if jobs.kept else (grant.cpus, grant.memory, grant.disk)
        self.fleet.charge(jobs.node, amount, sign)
        self.running_cpus[self.ledger.entries[jobs.submission].submission.owner] += sign * amount[0]
