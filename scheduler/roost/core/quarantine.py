"""Carries on after a fault in scheduling. To end the head would not help, as the next would meet the same job."""

from collections.abc import Callable, Iterator
from traceback import walk_tb

from roost.core.black_holes import BlackHoles
from roost.core.scheduler import Scheduler
from roost.model.job import FINAL, Hold, HoldCode, Jobs, State
from roost.model.node import Pause, Scope
from roost.policy.lines import Line
from roost.policy.matching import Matcher

#: A job's own policy neither releases it nor is looked at again.
_HOLD = Hold(HoldCode.BAD_POLICY)


def recover(scheduler: Scheduler, error: Exception, now: float, *, is_placing: bool) -> bool:
    """Hold the jobs that were being dealt with at `now`, or else pause the site. False if nothing is left to try."""

    def is_suspect(jobs: Jobs) -> bool:
        if is_placing:  # One that runs is at most a victim.
            return jobs.state is State.WAITING or _is_starting(jobs, now)
        return not jobs.intent and not (jobs.state is State.HELD and jobs.hold == _HOLD)

    what = _described(error)
    reason = f"the head failed while it scheduled this job: {what}"
    suspects = _suspects(scheduler, error, is_suspect)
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


def abandon(scheduler: Scheduler, error: Exception, now: float) -> bool:
    """After a fault over a worker's report or a tick: give up the attempts at hand. False if there were none."""
    suspects = _suspects(scheduler, error, lambda jobs: jobs.on_node and jobs.state is not State.HELD)
    if not suspects:
        return False
    attempts, reason = scheduler.attempts, f"the head failed while it followed this job: {_described(error)}"
    on_trial, scheduler.black_holes = scheduler.black_holes.on_trial, BlackHoles(scheduler)
    scheduler.rebuild(scheduler.settings, now)
    for jobs in suspects:
        if jobs.intent is State.CANCELLED:
            attempts.leave_node(jobs, "cancel", now, jobs.reason)
        else:
            attempts.leave_node(jobs, "hold", now, reason, hold=_HOLD)
    # What the fault has cut short begins again, as for a head that starts.
    for name in sorted(on_trial):
        scheduler.enforce(Scope("node", name))
    for name, placed in scheduler.placed.items():
        scheduler.black_holes.take_up(name, placed.values())
        if not attempts.is_up(name):
            attempts.miss(name)
    return True


def _described(error: Exception) -> str:
    return f"{error!r:.200}; its log has the details"


def _is_starting(jobs: Jobs, now: float) -> bool:
    return jobs.state is State.RUNNING and jobs.started == now


def _suspects(scheduler: Scheduler, error: Exception, fits: Callable[[Jobs], bool]) -> list[Jobs]:
    """Those of the innermost call that had any at hand. Keeping track as it goes would slow all placement."""

    def is_suspect(jobs: Jobs) -> bool:
        shelf = scheduler.ledger.lingering if jobs.state in FINAL else scheduler.ledger
        return shelf.at(jobs.submission, jobs.first) is jobs and fits(jobs)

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
