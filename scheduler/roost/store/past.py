"""Reads the history by submission."""

from bisect import bisect_left
from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from msgspec import msgpack

from roost.model.job import JobId, Jobs, JobView, State, Submission
from roost.model.spec import JobArray
from roost.store.queue import QueueStore
from roost.store.sql import Connection, marks

_view = msgpack.Decoder(JobView).decode
_array = msgpack.Decoder(JobArray).decode
#: How many indexes one reading goes through.
_WINDOW = 25_000


class Record(NamedTuple):
    """A submission that has ended. Its only array is that of the last of its ranges to do so."""

    submission: Submission
    array_first: int
    last: Jobs
    #: Empty for a single job.
    tally: dict[State, int]


def recent(reader: Connection, since: float, owners: Sequence[str], start: int, most: int) -> list[int]:
    """From an id on, the submissions of which some job has ended since that time. Without owners, anyone's."""

    def ended(position: int) -> float:
        query = "SELECT record FROM history WHERE position >= ? ORDER BY position LIMIT 1"
        return next((_view(record).jobs.since for (record,) in reader.execute(query, (position,))), inf)

    (last,) = reader.execute("SELECT coalesce(max(position), -1) FROM history").fetchone()
    position = bisect_left(range(last + 1), since, key=ended)
    # The sum keeps the planner from going through the whole history by id.
    query = "SELECT coalesce(min(submission + 0), ?1) FROM history WHERE position >= ?2"
    start = start if start > 1 else reader.execute(query, (1 << 62, position)).fetchone()[0]
    whose = f"AND owner IN ({marks(owners)})" if owners else ""
    query = (
        "SELECT DISTINCT submission FROM history INDEXED BY history_by_submission"
        f" WHERE submission >= ? AND position >= ? {whose} ORDER BY submission LIMIT ?"
    )
    return [number for (number,) in reader.execute(query, (start, position, *owners, most))]


def records(store: QueueStore, numbers: Sequence[int]) -> dict[int, Record]:
    query, found = "SELECT record FROM history WHERE submission = ? ORDER BY position DESC LIMIT 1", {}
    for number in numbers:
        row = store.reader.execute(query, (number,)).fetchone()
        if row and (submission := store.submission(number)):
            last = _view(row[0]).jobs
            array, first = store.array_of(number, last.first)
            submission.arrays = [array]
            is_array = submission.count > 1 or array.spec.labels
            found[number] = Record(submission, first, last, store.tally(JobId(number)) if is_array else {})
    return found


def members(store: QueueStore, number: int, start: int, most: int) -> list[tuple[JobArray, int, Jobs]]:
    """The finished ranges from an index on, each with its array and that array's first index."""
    views = store.finished(JobId(number), most, start)
    return [(*store.array_of(number, view.jobs.first), view.jobs) for view in views]


def failures(reader: Connection, number: int) -> list[tuple[int, int]]:
    """The spans of indexes that have ended without success."""
    query = "SELECT first, stop FROM history WHERE submission = ? AND state != 'completed' ORDER BY stop"
    spans: list[tuple[int, int]] = []
    for first, stop in reader.execute(query, (number,)):
        spans.append((spans.pop()[0] if spans and spans[-1][1] == first else first, stop))
    return spans


def spans(reader: Connection, number: int) -> list[tuple[int, int, str]]:
    """The finished ranges, each with its state."""
    return reader.execute("SELECT first, stop, state FROM history WHERE submission = ?", (number,)).fetchall()


def in_states(
    reader: Connection, number: int, start: int, states: Sequence[State], most: int
) -> tuple[list[int], int | None]:
    """From an index on, the first indexes of some finished ranges in those states, or any; and where to go on."""
    query = "SELECT min(stop) FROM history WHERE submission = ? AND stop > ?"
    if (nearest := reader.execute(query, (number, start)).fetchone()[0]) is None:
        return [], None
    query = "SELECT max(stop) FROM history WHERE submission = ? AND stop < ?"
    (end,) = reader.execute(query, (number, nearest + _WINDOW)).fetchone()
    which = f"AND state IN ({marks(states)})" if states else ""
    query = (
        f"SELECT first, stop FROM history WHERE submission = ? AND stop BETWEEN ? AND ? {which} ORDER BY stop"
    )
    rows = reader.execute(f"{query} LIMIT ?", (number, nearest, end, *states, most)).fetchall()
    return [first for first, _ in rows], rows[-1][1] if len(rows) == most else end


def several_arrays(reader: Connection, number: int, most: int) -> list[JobArray]:
    """A submission's first arrays, unless it has only one."""
    query = "SELECT record FROM arrays WHERE submission = ? ORDER BY first LIMIT ?"
    rows = reader.execute(query, (number, most)).fetchall()
    return [_array(record) for (record,) in rows] if len(rows) > 1 else []


def latest(store: QueueStore, job: JobId, most: int) -> list[JobView]:
    """The finished ranges under the id, latest first."""
    if job.index is not None:
        return store.finished(job, 1)
    query = "SELECT record FROM history WHERE submission = ? ORDER BY position DESC LIMIT ?"
    return [_view(record) for (record,) in store.reader.execute(query, (job.submission, most))]


def of_ce(reader: Connection, ce: str, start: int, most: int) -> list[tuple[int, JobView]]:
    """The finished ranges that came through a compute element, from a position on."""
    query = "SELECT position, record FROM history WHERE ce = ? AND position >= ? ORDER BY position LIMIT ?"
    return [(position, _view(record)) for position, record in reader.execute(query, (ce, start, most))]
