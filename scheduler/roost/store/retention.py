"""Finds what has been kept for long enough, and gives the statements that remove it, a little at a time.

A submission goes whole or not at all. It is first doomed, from when it counts as gone, and then swept.
"""

from collections.abc import Callable, Collection, Mapping
from math import inf
from typing import NamedTuple

from msgspec import DecodeError, Struct, msgpack

from roost.model.job import Submission
from roost.store.sql import Batch, Connection, upsert

SCHEMA = """
CREATE TABLE marks (name TEXT PRIMARY KEY, value REAL NOT NULL);
CREATE TABLE doomed (submission INTEGER PRIMARY KEY);
"""
#: The mark with the highest id that has been doomed.
_HIGHEST = "id"
_ROWS_READ, _ROWS_DELETED = 200, 500
#: A record from this far ahead was made by a wrong clock, and has the age of those after it.
_AHEAD_SECONDS = 86400

#: In order. Each has the column that names the submission, and the rest of its key.
_SWEPT = {
    "history": ("submission", "stop"),
    "catalogue": ("submission", "state, digest, queue, share_group"),
    "events": ("submission", "number"),
    "graph_nodes": ("submission", "position"),
    "graphs": ("submission", "submission"),
    "arrays": ("submission", "first"),
    "awaited": ("waiter", "subject"),
    "submissions": ("id", "id"),
}
_IS_AWAITED = "SELECT 1 FROM awaited CROSS JOIN live ON live.submission = waiter WHERE subject = ?1"
_LAST = """
SELECT submissions.record, position, ce, (SELECT max(number) FROM events WHERE submission = ?1)
FROM submissions CROSS JOIN history ON submission = id WHERE id = ?1 AND submission = ?1
AND NOT EXISTS (SELECT 1 FROM live WHERE submission = ?1) AND NOT EXISTS (SELECT 1 FROM interests WHERE submission = ?1)
ORDER BY position DESC LIMIT 1
"""
_submission = msgpack.Decoder(Submission).decode


class _Ended(Struct):
    since: float = 0.0


class _View(Struct):
    jobs: _Ended


class _Deed(Struct):
    time: float


_view, _deed = msgpack.Decoder(_View).decode, msgpack.Decoder(_Deed).decode


class Needs(NamedTuple):
    """What others have yet to read."""

    #: This event, and all later ones.
    event: float
    #: By compute element: its jobs from this position of the history on.
    records: Mapping[str, float]
    #: The ids of the unfinished graphs, whose nodes stay.
    graphs: Collection[str]


class Walk:
    """Goes through a table in order of position, as far as its records are old."""

    def __init__(self, table: str, column: str, time_of: Callable[[bytes], float]) -> None:
        self._query = (
            f"SELECT position, {column}, record FROM {table} WHERE position > ? ORDER BY position LIMIT ?"
        )
        self._time_of = time_of
        #: How far it has come, and the position of the latest record that is known to be old.
        self.cursor = self.ripe = 0

    def step(self, reader: Connection, now: float, keep: float) -> tuple[list[int], bool]:
        """The column's values in the next old records, and whether there may be more."""
        rows, found = reader.execute(self._query, (self.cursor, _ROWS_READ)), list[int]()
        for position, value, record in rows:
            if position > self.ripe:
                if now - keep <= (made := self._made(record)) < now + _AHEAD_SECONDS:
                    return found, False
                self.ripe = position if made < now else self.ripe
            self.cursor = position
            found += [value] * (position <= self.ripe)
        return found, len(rows) == _ROWS_READ

    def _made(self, record: bytes) -> float:
        """A damaged one too has the age of those after it."""
        try:
            return self._time_of(record)
        except (DecodeError, UnicodeDecodeError):
            return inf


def history_walk() -> Walk:
    return Walk("history", "submission", lambda record: _view(record).jobs.since)


def audit_walk() -> Walk:
    return Walk("audit", "position", lambda record: _deed(record).time)


def drop_deeds(up_to: int) -> Batch:
    oldest = f"SELECT position FROM audit WHERE position <= ? ORDER BY position LIMIT {_ROWS_DELETED}"
    return [(f"DELETE FROM audit WHERE position IN ({oldest})", [(up_to,)])]


def marks(reader: Connection) -> dict[str, float]:
    return dict(reader.execute("SELECT name, value FROM marks"))


def set_marks(values: Mapping[str, float | None]) -> Batch:
    return [
        ("DELETE FROM marks WHERE name = ?", [(name,) for name, value in values.items() if value is None]),
        (upsert("marks", "name", "value"), [(name, float(v)) for name, v in values.items() if v is not None]),
    ]


def is_free(reader: Connection, number: int, ripe: int, needs: Needs) -> bool:
    """Whether all its jobs had ended by that position of the history, and nothing needs them."""
    if not (row := reader.execute(_LAST, (number,)).fetchone()):
        return False
    record, position, ce, event = row
    submission = _submission(record)
    unlogged = "SELECT 1 FROM to_log WHERE host = ? AND account = ? AND event <= ? LIMIT 1"
    kind, _, graph = submission.token.partition(" ")
    return not (
        position > ripe
        or position >= needs.records.get(ce, ripe + 1)
        or (event or 0) >= needs.event
        or (kind == "node" and graph.partition(" ")[0] in needs.graphs)
        or reader.execute(unlogged, (submission.host, submission.files_account, event or 0))
    )


def doom(numbers: Collection[int]) -> Batch:
    """Whether a job waits for one is asked in the commit itself, since it may have been submitted just now."""
    highest = "(SELECT max(submission) FROM doomed)"
    return [
        (
            f"INSERT INTO doomed SELECT id FROM submissions WHERE id = ?1 AND NOT EXISTS ({_IS_AWAITED})"
            " ON CONFLICT DO NOTHING",
            [(number,) for number in numbers],
        ),
        (f"UPDATE site SET ids_from = {highest} WHERE ids_from < {highest}", [()]),
        (
            f"INSERT INTO marks SELECT '{_HIGHEST}', submission FROM doomed WHERE submission = {highest}"
            " ON CONFLICT (name) DO UPDATE SET value = excluded.value WHERE marks.value < excluded.value",
            [()],
        ),
    ]


def sweep(reader: Connection) -> Batch:
    """The next step, or none. It is of one table, so that no reader finds a record whose parts have gone."""
    for table, (column, rest) in _SWEPT.items():
        doomed = f"FROM {table} WHERE {column} IN (SELECT submission FROM doomed"
        query = f"SELECT {column}, {rest} {doomed}) ORDER BY {column}, {rest} LIMIT {_ROWS_DELETED}"
        if rows := reader.execute(query):
            bound = ", ".join("?" for _ in rest.split(","))
            return [
                (f"DELETE {doomed} WHERE submission < ?)", [rows[-1][:1]]),
                (f"DELETE FROM {table} WHERE {column} = ? AND ({rest}) <= ({bound})", [rows[-1]]),
            ]
    return [("DELETE FROM doomed", [()])] if reader.execute("SELECT 1 FROM doomed LIMIT 1") else []


def is_gone(reader: Connection, number: int) -> bool:
    """An id that was never used counts too, if a later one has gone."""
    query = (
        "SELECT 1 FROM doomed WHERE submission = ?1 UNION ALL SELECT 1 FROM marks WHERE name = ?2"
        " AND value >= ?1 AND NOT EXISTS (SELECT 1 FROM submissions WHERE id = ?1)"
    )
    return bool(reader.execute(query, (number, _HIGHEST)))
