"""Finds a node that fails every job, drains it for a while, and sends those jobs elsewhere.

A quick failure counts against its node until a job that started there no sooner does better. While the job's
kin give reason to doubt it, the failure is not final: the attempt stays with the node, and holds nothing.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from msgspec.structs import replace

from roost.core.kinship import Kin
from roost.model.job import AttemptId, JobId, Jobs, State
from roost.model.node import Pause, Scope
from roost.model.outcome import Outcome
from roost.model.units import format_duration

if TYPE_CHECKING:
    from roost.core.scheduler import Scheduler

#: A job that ran for this many seconds shows that the node can run jobs.
_QUICK = 30
#: For how many seconds after a node's latest failure more evidence is awaited.
_PATIENCE = 5
#: The failures of this many owners need no comparison with other nodes.
_OWNERS = 3
#: A longer run of failures that has shown nothing is forgotten.
_REMEMBERED = 1000
_MOST_DOUBLINGS = 5


class _Failure(NamedTuple):
    attempt: AttemptId
    owner: str
    kin: Kin
    started: float
    ended: float
    outcome: Outcome


@dataclass(slots=True)
class _Case:
    """A node's failures in a row."""

    #: How many put it on trial. That doubles with each trial that shows nothing.
    needed: int
    failures: list[_Failure] = field(default_factory=list)
    doubted: list[Jobs] = field(default_factory=list)
    #: Seconds of the head's service until it is given up.
    patience: float = 0.0

    @property
    def began(self) -> float:
        return self.failures[0].started

    @property
    def lasting(self) -> float:
        """A job that runs for this long has done better than these."""
        return 2 * max(one.ended - one.started for one in self.failures) + 1


class BlackHoles:
    def __init__(self, scheduler: "Scheduler") -> None:
        self._scheduler, self._moves, self._attempts = scheduler, scheduler.moves, scheduler.attempts
        self._kinship = scheduler.attempts.kinship
        self._cases: dict[str, _Case] = {}
        #: The cases that have jobs in doubt, or whose node is on trial.
        self._open: dict[str, _Case] = {}
        #: Nodes that get no job until the evidence is in.
        self.on_trial: set[str] = set()
        #: How often each node has been drained since a job last succeeded there.
        self._convictions = Counter[str]()
        #: By drained node, the jobs that it failed. If one fails on a sound node too, the node was not to blame.
        self._accusers: dict[str, set[JobId]] = {}

    def take_up(self, name: str, attempts: Iterable[Jobs]) -> None:
        """For a head that starts. The evidence was not stored, so a doubted failure stands."""
        for jobs in attempts:
            if jobs.doubted:
                self._open.setdefault(name, self._case(name)).doubted.append(jobs)
            else:
                self._kinship.note_start(jobs)

    def ended(self, name: str, attempt: AttemptId, outcome: Outcome, now: float) -> None:
        jobs = self._moves.placed.get(name, {}).get(attempt)
        if jobs and jobs.doubted:
            return
        if jobs and self._is_evidence(jobs, outcome):
            if self._is_quick_failure(jobs, outcome):
                self._failed(name, jobs, outcome, now)
                return
            if outcome.kind == "exited":
                self._passed(name, jobs, outcome, now)
        self._attempts.ended(name, attempt, outcome, now)

    def tick(self, served: float, now: float) -> None:
        for name, case in list(self._open.items()):
            case.patience -= served
            self._review(name, case, now)
        for scope, pause in list(self._scheduler.pauses.items()):
            if pause.ends is not None and pause.ends <= now:
                self._scheduler.set_pause(scope, None, now)
        self._accusers = {name: jobs for name, jobs in self._accusers.items() if self._is_drained(name)}

    def adjourn(self, name: str, now: float) -> None:
        """The node's doubted failures stand, and it gets jobs again."""
        if case := self._open.pop(name, None):
            doubted, case.doubted = case.doubted, []
            for jobs in doubted:
                if jobs.doubted:
                    self._attempts.end(jobs, jobs.doubted, now)
            if len(case.failures) >= case.needed:
                case.needed = 2 * len(case.failures)
            if case.needed > _REMEMBERED:
                del self._cases[name]
            if name in self.on_trial:
                self._set_trial(name, is_on=False)

    def forget(self, now: float) -> None:
        """All evidence, whose times are no longer those of the clock."""
        for name in list(self._open):
            self.adjourn(name, now)
        self._cases.clear()

    def _case(self, name: str) -> _Case:
        if name not in self._cases:
            self._cases[name] = _Case(self._scheduler.settings.black_hole_jobs)
        return self._cases[name]

    def _is_evidence(self, jobs: Jobs, outcome: Outcome) -> bool:
        if not self._scheduler.settings.black_hole_jobs or jobs.kept or jobs.intent or jobs.remote:
            return False
        return not self._moves.spec(jobs).is_unplaced and (not jobs.is_spread or _is_admitted(outcome))

    def _is_quick_failure(self, jobs: Jobs, outcome: Outcome) -> bool:
        if outcome.kind == "exited":
            return not self._has_succeeded(jobs, outcome) and outcome.usage.wall_seconds < _QUICK
        return outcome.kind == "undelivered" or _is_admitted(outcome) or _is_refusal(outcome)

    def _has_succeeded(self, jobs: Jobs, outcome: Outcome) -> bool:
        return outcome.signal is None and outcome.exit_code == self._moves.spec(jobs).on_exit.success_code

    def _passed(self, name: str, jobs: Jobs, outcome: Outcome, now: float) -> None:
        if self._has_succeeded(jobs, outcome):
            self._kinship.of(jobs).succeed(name, now)
        if self._accusers and (accused := self._accused_by(jobs.attempt_id)):
            del self._accusers[accused]
        case = self._cases.get(name)
        if case is None or (case.failures and jobs.started >= case.began):
            self._acquit(name, now)

    def _failed(self, name: str, jobs: Jobs, outcome: Outcome, now: float) -> None:
        kin, attempt = self._kinship.of(jobs), jobs.attempt_id
        kin.fail(name)
        is_second = name not in self._cases and self._exonerate(attempt, kin, now)
        has_hope, is_erratic = self._has_hope(kin, now), kin.own_failures and not _is_admitted(outcome)
        if is_second or (not has_hope and (is_erratic or len(kin.failing) > 1)):
            self._attempts.ended(name, attempt, outcome, now)
            return
        case, owner = self._case(name), self._moves.ledger.entries[jobs.submission].submission.owner
        case.failures.append(_Failure(attempt, owner, kin, jobs.started, now, outcome))
        is_doubted = has_hope and self._may_run_again(jobs, outcome)
        if is_doubted:
            self._kinship.note_end(jobs)
            self._moves.amend(jobs, now, doubted=outcome)
            case.doubted.append(jobs)
        else:
            self._attempts.ended(name, attempt, outcome, now)
        if self._is_drained(name):
            self._excuse(name, case, now)  # It was on its way when the node was drained.
        elif is_doubted or len(case.failures) >= case.needed:
            self._open[name], case.patience = case, max(case.patience, _PATIENCE)
            self._review(name, case, now)

    def _may_run_again(self, jobs: Jobs, outcome: Outcome) -> bool:
        spec = self._moves.spec(jobs)
        may_repeat = _is_refusal(outcome) or (outcome.kind == "exited" and spec.rerunnable)
        return may_repeat and not (spec.attached or jobs.portions)

    def _has_hope(self, kin: Kin, now: float) -> bool:
        return kin.is_unlikely(self._scheduler.settings.black_hole_jobs) and kin.thrives(
            succeeded_since=now - _PATIENCE, started_by=now
        )

    def _review(self, name: str, case: _Case, now: float) -> None:
        if not case.failures:  # It was taken up from the store.
            self.adjourn(name, now)
            return
        placed = self._moves.placed.get(name, {}).values()
        later = [j.started for j in placed if j.started >= case.began and not (j.doubted or j.kept)]
        if later and min(later) <= now - case.lasting:
            self._acquit(name, now)
        elif len(case.failures) < case.needed or not self._can_spare(name):
            if case.patience <= 0 or len(case.failures) > _REMEMBERED or not self._is_hopeful(case, now):
                self.adjourn(name, now)
        elif name not in self.on_trial and not self._fail_everywhere(case, now):
            case.patience = _PATIENCE + 1 + min(case.lasting, 2 * _QUICK)
            self._set_trial(name, is_on=True)
        elif case.patience <= _PATIENCE and not later and self._is_guilty(case, now):
            self._convict(name, case, now)  # Its jobs' kin have had time to fail elsewhere.
        elif case.patience <= 0 or self._fail_everywhere(case, now):
            self.adjourn(name, now)

    def _is_hopeful(self, case: _Case, now: float) -> bool:
        return any(self._has_hope(kin, now) for kin in {one.kin for one in case.failures})

    def _fail_everywhere(self, case: _Case, now: float) -> bool:
        return all(len(one.kin.failing) > 1 for one in case.failures) and not self._is_hopeful(case, now)

    def _is_guilty(self, case: _Case, now: float) -> bool:
        started_by, began = now - case.lasting, {one.kin: one.started for one in reversed(case.failures)}
        thriving = {
            kin
            for kin, run in Counter(one.kin for one in case.failures).items()
            if kin.is_unlikely(run) and kin.thrives(succeeded_since=began[kin], started_by=started_by)
        }
        only_here = [one for one in case.failures if len(one.kin.failing) == 1]
        # One job's retries say no more than its first failure.
        telling = {replace(one.attempt, number=0) for one in case.failures if one.kin in thriving}
        telling.update(one.attempt for one in only_here if _is_admitted(one.outcome))
        return (
            len(telling) >= self._scheduler.settings.black_hole_jobs
            or len({one.owner for one in only_here}) >= _OWNERS
        )

    def _can_spare(self, name: str) -> bool:
        """Never the last worker, and never more than half of them."""
        fleet, pauses = self._moves.board.fleet, self._scheduler.pauses
        if Scope("node", name) in pauses or not fleet.node(name).up:
            return False
        drained = sum(pause.ends is not None for pause in pauses.values())
        others = (node.takes_jobs for node in fleet.nodes.values() if node.name != name)
        return 2 * (drained + len(self.on_trial - {name}) + 1) <= fleet.known and any(others)

    def _convict(self, name: str, case: _Case, now: float) -> None:
        rest = self._scheduler.settings.black_hole_rest << min(self._convictions[name], _MOST_DOUBLINGS)
        self._convictions[name] += 1
        last = case.failures[-1]
        reason = (
            f"{len(case.failures)} jobs in a row failed there, the last being "
            f"{JobId(last.attempt.submission, last.attempt.index)}; it is tried again after {format_duration(rest)}"
        )
        self._scheduler.set_pause(Scope("node", name), Pause(reason, "the head", now, ends=now + rest), now)
        self._set_trial(name, is_on=False)
        self._excuse(name, case, now)

    def _excuse(self, name: str, case: _Case, now: float) -> None:
        """The jobs that are not over get back what the node has cost them."""
        del self._cases[name]
        self._open.pop(name, None)
        for failure in case.failures:
            job = JobId(failure.attempt.submission, failure.attempt.index)
            for jobs in self._moves.ledger.find(job):
                self._accusers.setdefault(name, set()).add(job)
                self._restore(name, jobs, failure, now)

    def _restore(self, name: str, jobs: Jobs, failure: _Failure, now: float) -> None:
        outcome, is_latest = failure.outcome, jobs.attempt == failure.attempt.number
        excused, is_refusal = excuse(name, outcome), _is_refusal(outcome)
        if is_latest and jobs.doubted:
            self._attempts.end(jobs, outcome if jobs.intent else excused, now)
        elif is_refusal and is_latest and (jobs.state, jobs.since) == (State.HELD, failure.ended):
            self._attempts.leave_node(jobs, "release", now, excused.reason, excused=jobs.excused + 1)
        elif is_refusal or outcome.kind == "exited":
            completions = jobs.completions - (not is_refusal)
            self._moves.amend(jobs, now, completions=completions, excused=jobs.excused + 1)

    def _acquit(self, name: str, now: float) -> None:
        self._convictions.pop(name, None)
        self.adjourn(name, now)
        for one in case.failures if (case := self._cases.pop(name, None)) else ():
            one.kin.own_failures += not _is_admitted(one.outcome)
            one.kin.failing.discard(name)
            self._exonerate(one.attempt, one.kin, now)

    def _exonerate(self, attempt: AttemptId, kin: Kin, now: float) -> bool:
        """The job has failed on a sound node. Returns whether another had been drained for it."""
        if accused := self._accused_by(attempt):
            kin.own_failures += len(self._accusers.pop(accused))
            self._convictions.pop(accused, None)
            if self._is_drained(accused):
                self._scheduler.set_pause(Scope("node", accused), None, now)
        return bool(accused)

    def _is_drained(self, name: str) -> bool:
        pause = self._scheduler.pauses.get(Scope("node", name))
        return bool(pause and pause.ends)

    def _accused_by(self, attempt: AttemptId) -> str:
        job = JobId(attempt.submission, attempt.index)
        return next((name for name, accusers in self._accusers.items() if job in accusers), "")

    def _set_trial(self, name: str, *, is_on: bool) -> None:
        (self.on_trial.add if is_on else self.on_trial.discard)(name)
        self._scheduler.enforce(Scope("node", name))


def excuse(name: str, outcome: Outcome) -> Outcome:
    """What a failure counts as when that node is to blame."""
    reason = f"{name} fails every job, and this one {_how(outcome)}"
    cause: Literal["start", ""] = "start" if _is_refusal(outcome) else ""
    return Outcome("interrupted", reason=reason, usage=outcome.usage, cause=cause)


def _is_admitted(outcome: Outcome) -> bool:
    """Whether the worker says that it could not start the job."""
    return outcome.kind == "interrupted" and outcome.cause == "start"


def _is_refusal(outcome: Outcome) -> bool:
    """Whether the program never began."""
    return outcome.kind == "refused" and outcome.cause in ("", "account", "input")


def _how(outcome: Outcome) -> str:
    if outcome.kind != "exited":
        return f"could not start: {outcome.reason}"
    return (
        f"exited with code {outcome.exit_code}" if outcome.signal is None else f"got signal {outcome.signal}"
    )
