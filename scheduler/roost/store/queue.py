"""The head's store: queue, history and events. Records are MessagePack; columns are what is searched.

One thread may call `commit` while another reads. What is read has been committed.
"""

import os
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from itertools import groupby, repeat
from operator import itemgetter

from msgspec import msgpack
from msgspec.structs import replace

from roost.core.ledger import Snapshot
from roost.model import template
from roost.model.job import Event, JobId, Jobs, JobView, Standing, State, Submission
from roost.model.mail import Interest, Letter
from roost.model.node import Machine, Pause, Reservation, Scope
from roost.model.query import Selection
from roost.model.spec import JobArray, JobSpec
from roost.store import audit, catalogue, changes, graphs, leases, migrations, places, retention, rollups
from roost.store.database import Format
from roost.store.sql import Batch, Connection

_SCHEMA = """
CREATE TABLE submissions (id INTEGER PRIMARY KEY, owner TEXT NOT NULL, token TEXT NOT NULL, record BLOB NOT NULL);
CREATE TABLE arrays (
    submission INTEGER NOT NULL, first INTEGER NOT NULL, record BLOB NOT NULL, PRIMARY KEY (submission, first)
);
CREATE TABLE live (
    submission INTEGER, stop INTEGER, record BLOB NOT NULL, PRIMARY KEY (submission, stop)
) WITHOUT ROWID;
CREATE TABLE history (
    position INTEGER PRIMARY KEY AUTOINCREMENT, submission INTEGER NOT NULL, first INTEGER NOT NULL,
    stop INTEGER NOT NULL, owner TEXT NOT NULL, state TEXT NOT NULL, record BLOB NOT NULL, ce TEXT,
    UNIQUE (submission, stop)
);
CREATE INDEX history_by_owner ON history (owner, position);
CREATE INDEX history_by_ce ON history (ce, position) WHERE ce IS NOT NULL;
CREATE INDEX history_by_submission ON history (submission, position);
CREATE TABLE events (
    number INTEGER PRIMARY KEY, submission INTEGER NOT NULL, first INTEGER NOT NULL, stop INTEGER NOT NULL,
    record BLOB NOT NULL
);
CREATE INDEX events_by_submission ON events (submission, number);
CREATE TABLE to_log (
    host TEXT, account TEXT, event INTEGER, first INTEGER NOT NULL, PRIMARY KEY (host, account, event)
) WITHOUT ROWID;
CREATE TABLE machines (name TEXT PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE pauses (kind TEXT, name TEXT, record BLOB NOT NULL, PRIMARY KEY (kind, name));
CREATE TABLE reservations (name TEXT PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE usage (
    share_group TEXT, owner TEXT, amount REAL NOT NULL, time REAL NOT NULL, PRIMARY KEY (share_group, owner)
) WITHOUT ROWID;
CREATE TABLE interests (submission INTEGER PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE letters (position INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, record BLOB NOT NULL);
CREATE TABLE receipts (
    position INTEGER PRIMARY KEY AUTOINCREMENT, token TEXT, selection INTEGER, changed INTEGER NOT NULL,
    UNIQUE (token, selection)
);
CREATE TABLE site (seal_key BLOB NOT NULL, ids_from INTEGER NOT NULL);
INSERT INTO site VALUES (randomblob(32), 0);
"""
FILE = "queue.db"
FORMAT = Format(
    _SCHEMA + "".join(part.SCHEMA for part in (graphs, leases, rollups, catalogue, audit, retention)),
    migrations.QUEUE,
    migrations.OLDEST,
    lambda old, new: audit.by_hand("migrate", f"format {old} to {new}"),
)

#: A finished range: its position in the history, its submission, its array and that array's first index.
Ended = tuple[int, Submission, JobArray, int, Jobs]

_submission = msgpack.Decoder(Submission).decode
_array = msgpack.Decoder(JobArray).decode
_jobs = msgpack.Decoder(Jobs).decode
_view = msgpack.Decoder(JobView).decode
_event = msgpack.Decoder(Event).decode
_END = 1 << 62


def _log_path(folder: str, log: str) -> str:
    return log and os.path.join(folder, log)


def _overlapping(job: JobId) -> tuple[str, tuple[int, int, int]]:
    low, high = (0, _END) if job.index is None else (job.index, job.index)
    return "submission = ? AND stop > ? AND first <= ?", (job.submission, low, high)


class QueueStore:
    def __init__(self, place: places.Place) -> None:
        self._writer = places.writer(place, FORMAT)
        self._reader = places.reader(place)
        self._array_at = lru_cache(maxsize=64)(self._read_array)

    @property
    def reader(self) -> Connection:
        return self._reader

    def close(self) -> None:
        self._reader.close()
        self._writer.close()

    def commit(self, batch: Batch) -> None:
        """All or nothing, and on disk when it returns."""
        self._writer.commit(batch)

    def unmade(self) -> set[int]:
        """The submissions that are only staged. Other jobs without a submission are damage."""
        query = "SELECT record FROM live WHERE NOT EXISTS (SELECT 1 FROM submissions WHERE id = submission)"
        ranges = (_jobs(record) for (record,) in self._reader.stream(query))
        return {jobs.submission for jobs in ranges if jobs.arriving}

    def discard_unmade(self) -> None:
        """Before `load`. Their ids may be given again."""
        if unmade := self.unmade():
            self.commit(changes.unstage(sorted(unmade)))

    def load(self) -> Snapshot:
        execute = self._reader.execute
        return Snapshot(
            self.last_submission(),
            execute("SELECT coalesce(max(number), 0) FROM events").fetchone()[0],
            self._live_submissions(),
            (
                _jobs(record)
                for (record,) in self._reader.stream("SELECT record FROM live ORDER BY submission, stop")
            ),
            {
                name: msgpack.decode(record, type=Machine)
                for name, record in execute("SELECT * FROM machines")
            },
            {
                Scope(kind, name): msgpack.decode(record, type=Pause)
                for kind, name, record in execute("SELECT * FROM pauses")
            },
            {name: msgpack.decode(r, type=Reservation) for name, r in execute("SELECT * FROM reservations")},
            {(group, owner): (amount, time) for group, owner, amount, time in execute("SELECT * FROM usage")},
            graphs=graphs.load(self._reader),
            standing=self._standings(),
        )

    def last_submission(self) -> int:
        query = "SELECT ids_from, coalesce((SELECT max(id) FROM submissions), 0) FROM site"
        return int(max(self._reader.execute(query).fetchone()))

    def _standings(self) -> Callable[[JobId], Standing]:
        """As `standing`. A chain of waiting jobs must not cost a takeover round trips for each link."""
        query = (
            "SELECT submission FROM live"
            " WHERE NOT EXISTS (SELECT 1 FROM catalogue WHERE catalogue.submission = live.submission)"
        )
        unfinished = cache(lambda: {number for (number,) in self._reader.stream(query)})
        return lambda job: Standing() if job.submission in unfinished() else self.standing(job)

    def seal_key(self) -> bytes:
        return bytes(self._reader.execute("SELECT seal_key FROM site").fetchone()[0])

    def skip_ids(self, up_to: int) -> None:
        """No later submission gets this id or a lower one."""
        self.commit([("UPDATE site SET ids_from = ?1 WHERE ids_from < ?1", [(up_to,)])])

    def recent_tokens(self, most: int) -> list[tuple[tuple[str, str], int]]:
        """Owner and token with the submission's id, oldest first."""
        rows = self._reader.execute(
            "SELECT owner, token, id FROM submissions ORDER BY id DESC LIMIT ?", (most,)
        )
        return [((owner, token), number) for owner, token, number in rows if token][::-1]

    def receipts(self, token: str) -> dict[int, int]:
        """How many jobs a recent request has changed, by the position of each of its selections."""
        return dict(self._reader.execute("SELECT selection, changed FROM receipts WHERE token = ?", (token,)))

    def submission(self, number: int) -> Submission | None:
        """Without its arrays."""
        row = self._reader.execute("SELECT record FROM submissions WHERE id = ?", (number,)).fetchone()
        return _submission(row[0]) if row else None

    def spec(self, submission: int, index: int) -> JobSpec:
        """Of a job that is known to exist, as it was submitted."""
        array, values = self._member(submission, index)
        return template.fill(array.spec, values)

    def finished(self, job: JobId, most: int, start: int = 0) -> list[JobView]:
        """The ranges that overlap the id, in order, from those that hold index `start`."""
        condition, (submission, low, high) = _overlapping(job)
        query = f"SELECT record FROM history WHERE {condition} ORDER BY stop LIMIT ?"
        most = most if job.index is None else 1
        return [_view(r) for (r,) in self._reader.execute(query, (submission, max(low, start), high, most))]

    def tally(self, job: JobId) -> dict[State, int]:
        """How many of the id's jobs have finished in each state."""
        if job.index is not None:
            return {view.jobs.state: 1 for view in self.finished(job, 1)}
        return catalogue.tally(self._reader, job.submission)

    def failures(self, job: JobId, most: int) -> list[JobView]:
        condition, values = _overlapping(job)
        query = f"SELECT record FROM history WHERE {condition} AND state != 'completed' ORDER BY stop LIMIT ?"
        return [_view(record) for (record,) in self._reader.execute(query, (*values, most))]

    def standing(self, job: JobId) -> Standing:
        """Of those jobs under the id that have finished."""
        if retention.is_gone(self._reader, job.submission):
            return Standing()
        if State.COMPLETED in (tally := self.tally(job)):
            return Standing(started=True, failed=len(tally) > 1)
        return Standing(any(view.jobs.starts for view in self.finished(job, _END)), bool(tally))

    def history(self, owner: str | None, before: int | None, most: int) -> list[tuple[int, JobView]]:
        """Finished ranges with their positions, latest first."""
        condition, values = ("", ()) if owner is None else ("owner = ? AND", (owner,))
        query = f"SELECT position, record FROM history WHERE {condition} position < ? ORDER BY position DESC LIMIT ?"
        rows = self._reader.execute(query, (*values, before or _END, most))
        return [(position, _view(record)) for position, record in rows]

    def ended(self, scope: Selection, start: int | None, most: int, *, forwards: bool) -> list[Ended]:
        """Those of the scope's ids and owners, or else all, from a position on."""
        execute, sign = self._reader.execute, 1 if forwards else -1
        start = (0 if forwards else _END) if start is None else start
        order = "position >= ? ORDER BY position" if forwards else "position <= ? ORDER BY position DESC"
        keys: list[tuple[str, tuple[object, ...]]] = [("owner = ? AND", (owner,)) for owner in scope.owners]
        keys += [("submission = ? AND", (job.submission,)) for job in scope.ids if job.index is None]
        found: dict[int, bytes] = {}
        for key, values in keys if scope.ids or scope.owners else [("", ())]:
            found.update(
                execute(
                    f"SELECT position, record FROM history WHERE {key} {order} LIMIT ?",
                    (*values, start, most),
                )
            )
        query = "SELECT position, record FROM history WHERE submission = ? AND stop > ? ORDER BY stop LIMIT 1"
        for job in scope.ids:
            rows = () if job.index is None else execute(query, (job.submission, job.index))
            found.update(row for row in rows if (row[0] - start) * sign >= 0)
        submission_of, page = cache(self.submission), []
        for position in sorted(found, reverse=not forwards)[:most]:
            jobs = _view(found[position]).jobs
            first = self._first_of_array(jobs.submission, jobs.first) if jobs.array else 0
            submission = submission_of(jobs.submission)
            assert submission
            page.append((position, submission, self._array_at(jobs.submission, first), first, jobs))
        return page

    def events(self, job: JobId, most: int) -> list[Event]:
        """The latest events of one job, oldest first."""
        condition, values = _overlapping(job)
        query = f"SELECT record FROM events WHERE {condition} ORDER BY number DESC LIMIT ?"
        return [_event(record) for (record,) in self._reader.execute(query, (*values, most))][::-1]

    def events_after(self, submission: int, number: int, most: int) -> list[Event]:
        query = "SELECT record FROM events WHERE submission = ? AND number > ? ORDER BY number LIMIT ?"
        return [_event(record) for (record,) in self._reader.execute(query, (submission, number, most))]

    def array_of(self, submission: int, index: int) -> tuple[JobArray, int]:
        """The array that holds the job, and its first index."""
        first = self._first_of_array(submission, index)
        return self._array_at(submission, first), first

    def mail(self) -> tuple[dict[int, Interest], list[Letter]]:
        execute = self._reader.execute
        return (
            {id: msgpack.decode(record, type=Interest) for id, record in execute("SELECT * FROM interests")},
            [
                msgpack.decode(record, type=Letter)
                for (record,) in execute("SELECT record FROM letters ORDER BY position")
            ],
        )

    def accounts_to_log(self, host: str) -> list[str]:
        return [
            name
            for (name,) in self._reader.execute("SELECT DISTINCT account FROM to_log WHERE host = ?", (host,))
        ]

    def owes_log(self, host: str, account: str, event: int) -> bool:
        """Whether that event, or an earlier one, is still due."""
        query = "SELECT 1 FROM to_log WHERE host = ? AND account = ? AND event <= ? LIMIT 1"
        return bool(self._reader.execute(query, (host, account, event)).fetchall())

    def to_log(self, host: str, account: str, most: int) -> list[tuple[Event, int, list[str]]]:
        """The oldest events that are due, each with a first job index and the log of each job from there."""
        query = (
            "SELECT record, to_log.first FROM to_log JOIN events ON number = event"
            " WHERE host = ? AND account = ? ORDER BY event LIMIT ?"
        )
        page = []
        for record, first in self._reader.execute(query, (host, account, most)).fetchall():
            event = _event(record)
            number, indexes = event.jobs.submission, range(first, min(event.jobs.stop, first + most))
            array, start = self.array_of(number, first)
            place = template.fill((array.spec.folder, array.spec.log), {template.ID: str(number)})
            if template.MARK in "".join(place):
                rows = [array.rows[index - start] if array.rows else () for index in indexes]
                members = map(template.member_values, repeat(number), indexes, rows)
                paths = [_log_path(*template.fill(place, values)) for values in members]
            else:
                paths = [_log_path(*place)] * len(indexes)
            page.append((event, first, paths))
            if not (most := most - len(paths)):
                break
        return page

    def _member(self, submission: int, index: int) -> tuple[JobArray, dict[str, str]]:
        array, first = self.array_of(submission, index)
        return array, template.member_values(
            submission, index, array.rows[index - first] if array.rows else (), array.spec.labels
        )

    def _first_of_array(self, submission: int, index: int) -> int:
        query = "SELECT max(first) FROM arrays WHERE submission = ? AND first <= ?"
        return int(self._reader.execute(query, (submission, index)).fetchone()[0])

    def _read_array(self, submission: int, first: int) -> JobArray:
        query = "SELECT record FROM arrays WHERE submission = ? AND first = ?"
        return _array(self._reader.execute(query, (submission, first)).fetchone()[0])

    def _live_submissions(self) -> Iterator[Submission]:
        rows = self._reader.stream(
            "SELECT id, submissions.record, arrays.record FROM submissions JOIN arrays ON submission = id"
            " WHERE id IN (SELECT submission FROM live) ORDER BY id, first"
        )
        for (_, record), arrays in groupby(rows, itemgetter(0, 1)):
            yield replace(_submission(record), arrays=[_array(row[2]) for row in arrays])
