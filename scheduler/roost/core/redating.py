"""When the clock is set, the queue's times move with it, so that no age, usage or grace changes.

What people have named by the calendar stays: a job's earliest start, and reservations.
"""

from itertools import chain

from msgspec.structs import replace

from roost.core.ledger import Entry
from roost.core.moves import Moves
from roost.core.timetables import deferred_until
from roost.model.job import Jobs
from roost.model.node import Pause, Scope


def latest(moves: Moves) -> float:
    """The last time that the queue knows to have come."""
    steps = (jobs.since for entry in moves.ledger.entries.values() for jobs in entry.ranges)
    return max(chain(steps, (user.stamp for user in moves.board.shares.users.values())), default=0.0)


def shift(moves: Moves, pauses: dict[Scope, Pause], seconds: float, now: float) -> None:
    """`now` is by the new clock. The board must then be built afresh."""
    ledger = moves.ledger
    for entry in (*ledger.entries.values(), *ledger.lingering.entries.values()):
        for jobs in entry.ranges:
            _shift_jobs(entry, jobs, seconds, now)
            ledger.changes.live[jobs.submission, jobs.stop] = jobs
    for number, entry in (ledger.lingering.entries | ledger.entries).items():
        entry.submission.submitted += seconds
        ledger.changes.redated[number] = entry.submission
    for scope, pause in pauses.items():
        deadline, ends = (time and time + seconds for time in (pause.deadline, pause.ends))
        pauses[scope] = replace(pause, since=pause.since + seconds, deadline=deadline, ends=ends)
        ledger.changes.pauses[scope] = pauses[scope]
    for user in moves.board.shares.users.values():
        user.stamp += seconds
    for node in moves.board.fleet.nodes.values():
        node.idle_since = node.idle_since and node.idle_since + seconds


def _shift_jobs(entry: Entry, jobs: Jobs, seconds: float, now: float) -> None:
    for name in ("since", "started", "entered", "suspended_at", "paused_until"):
        if time := getattr(jobs, name):
            setattr(jobs, name, time + seconds)
    if jobs.past and jobs.past.first_started:
        jobs.past = replace(jobs.past, first_started=jobs.past.first_started + seconds)
    if jobs.deferred_until and seconds < 0 and (spec := entry.template(jobs)).timetable:
        jobs.deferred_until = deferred_until(spec, now)
