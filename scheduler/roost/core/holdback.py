"""Keeps waiting jobs from placement until they have arrived, their time has come and their throttle allows."""

from datetime import datetime

from roost.core.moves import Moves
from roost.core.throttles import limits_of
from roost.model.job import Jobs


def advance(moves: Moves, now: float, most: int) -> None:
    """Deals with up to `most` ranges of each kind."""
    for arrival in moves.arrivals.take(most):
        moves.arrive(arrival)
    for _ in range(most):
        if not (key := moves.deferrals.take(now)):
            break
        jobs = moves.ledger.at(key[0], key[1] - 1)
        assert jobs
        moves.amend(jobs, now, deferred_until=0.0)
    stirred = moves.throttles.stirred
    while stirred and most > 0:
        most -= 1
        if found := moves.throttles.next(stirred.popitem()[0]):
            jobs, count = found
            moves.amend(moves.carve(jobs, jobs.first, jobs.first + count), now, throttled=False, entered=now)


def is_behind(moves: Moves, now: float) -> bool:
    return bool(moves.throttles.stirred or moves.arrivals.pending) or moves.deferrals.first <= now


def reason(moves: Moves, jobs: Jobs) -> str:
    if jobs.arriving:
        return "its submission is still being queued"
    if jobs.deferred_until:
        return f"it may not start before {datetime.fromtimestamp(jobs.deferred_until):%Y-%m-%d %H:%M:%S}"
    limits = limits_of(moves.ledger.entries[jobs.submission], jobs)
    named = ((limits.idle, "waiting or held"), (limits.unfinished, "unfinished"), (limits.running, "running"))
    return "its submission lets jobs through in turn, with at most " + " and ".join(
        f"{most:,} {what}" for most, what in named if most
    )
