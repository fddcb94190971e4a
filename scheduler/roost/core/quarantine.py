"""Carries on after a fault in scheduling. To end the head would not help, as the next would meet the same job."""

from collections.abc import Iterator
from traceback import walk_tb

from roost.core.scheduler import Scheduler
from roost.model.job import FINAL, Hold, HoldCode, Jobs, State
from roost.model.node import Pause, Scope
from roost.policy.lines import Line
from roost.policy.matching import Matcher

#: A job's own policy neither releases it nor is looked at again.
_HOLD = Hold(HoldCode.BAD_POLICY)


def recover(scheduler: Scheduler, error: Exception, now: float, *, is_placing: bool) -> bool:
    """Hold the jobs that were being dealt with at `now`, or else pause the site. False if nothing is left to try."""
    what = f"{error!r:.200}; its log has the details"
    reason = f"the head failed while it scheduled this job: {what}"
    suspects = _suspects(scheduler, error, now, is_placing=is_placing)
    for jobs in suspects:
        if _is_starting(jobs, now):
            _take_back(scheduler, jobs, reason, now)
    scheduler.rebuild(scheduler.settings, now)
    for jobs in suspects:
        if jobs.state in FINAL:
            scheduler.moves.dismiss(jobs)
        elif jobs.state is not State.HELD:
            scheduler.attempts.control("hold", jobs, reason, now, _HOLD)
        elif jobs.hold != _HOLD:
            scheduler.moves.move(jobs, "edit", now, reason, hold=_HOLD)
    if suspects:
        return True
    if Scope("site") in scheduler.pauses:
        return False
    scheduler.set_pause(Scope("site"), Pause(f"it failed while it placed jobs: {what}", "the head", now), now)
    return True


def _is_starting(jobs: Jobs, now: float) -> bool:
    return jobs.state is State.RUNNING and jobs.started == now


def _suspects(scheduler: Scheduler, error: Exception, now: float, *, is_placing: bool) -> list[Jobs]:
    """Those of the innermost call that had any at hand. Keeping track as it goes would slow all placement."""

    def is_suspect(jobs: Jobs) -> bool:
        shelf = scheduler.ledger.lingering if jobs.state in FINAL else scheduler.ledger
        if shelf.at(jobs.submission, jobs.first) is not jobs:
            return False
        if is_placing:  # One that runs is at most a victim.
            return jobs.state is State.WAITING or _is_starting(jobs, now)
        return not jobs.intent and not (jobs.state is State.HELD and jobs.hold == _HOLD)

    for frame, _ in reversed(list(walk_tb(error.__traceback__))):
        at_hand = (jobs for value in frame.f_locals.values() for jobs in _jobs_of(scheduler, value))
        if found := {(jobs.submission, jobs.stop): jobs for jobs in at_hand if is_suspect(jobs)}:
            return list(found.values())
    return []


def _jobs_of(scheduler: Scheduler, value: object) -> Iterator[Jobs]:
    backlog = scheduler.board.backlog
    if isinstance(value, Jobs):
        yield value
    elif isinstance(value, Line | Matcher):
        for line in backlog.lines():
            if value is line or value is line.shape:
                yield from backlog.members(line).values()


def _take_back(scheduler: Scheduler, jobs: Jobs, reason: str, now: float) -> None:
    """No worker has heard of the attempt, and any of the steps that start it may be missing."""
    ledger, attempts, attempt = scheduler.ledger, scheduler.attempts, jobs.attempt_id
    attempts.orders = [(node, order) for node, order in attempts.orders if order.attempt != attempt]
    for node, placed in list(scheduler.placed.items()):
        if placed.pop(attempt, None) and not placed:
            del scheduler.placed[node]
    is_recorded = any(event.jobs.attempt_id == attempt for event in ledger.changes.events)
    jobs.state, jobs.reason, jobs.hold = State.HELD, reason, _HOLD
    jobs.on_node = jobs.gathering = jobs.staging = False
    ledger.record(jobs, "hold", State.RUNNING if is_recorded else State.WAITING)
