"""Publishes each job to APEL once.

A message is first staged, then named in the transaction that puts its jobs on record, and then renamed into the
sender's folder. After a crash, a staged message is released if it is on record, and otherwise discarded.
"""

import fcntl
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from msgspec import msgpack

from roost.accounting import apel
from roost.accounting.spool import Spool
from roost.config.publishing import Apel, Detail
from roost.model.errors import RoostError
from roost.model.usage import UsageRecord
from roost.store import damage
from roost.store.database import Format, open_database
from roost.wire.usage import AskRecords, Records

FILE = "accounting.db"
_KEY = "user, vo, vo_group, role, unit, level, nodes, cpus"
# A restore can take jobs out of the head's history, or have them end again, so the CE keeps what it has published.
# APEL compares names without regard to case.
FORMAT = Format(f"""
CREATE TABLE jobs (
    submission INTEGER, job INTEGER, submitted REAL, month TEXT NOT NULL, ended INTEGER NOT NULL,
    record BLOB NOT NULL, UNIQUE (submission, job, submitted)
);
CREATE INDEX jobs_by_end ON jobs (month, ended);
CREATE TABLE summaries (
    month TEXT, user TEXT COLLATE NOCASE, vo TEXT COLLATE NOCASE, vo_group TEXT COLLATE NOCASE,
    role TEXT COLLATE NOCASE, unit TEXT, level REAL, nodes INTEGER, cpus INTEGER,
    jobs INTEGER, wall INTEGER, cpu INTEGER, earliest INTEGER, latest INTEGER, PRIMARY KEY (month, {_KEY})
) WITHOUT ROWID;
CREATE TABLE months (month TEXT PRIMARY KEY, detail TEXT NOT NULL, host TEXT NOT NULL, is_due INTEGER NOT NULL);
CREATE TABLE staged (name TEXT PRIMARY KEY);
CREATE TABLE cursor (position INTEGER NOT NULL, mark BLOB NOT NULL);
INSERT INTO cursor VALUES (0, x'');
""")
_ADD = f"""
INSERT INTO summaries VALUES ({"?, " * 9}1, ?10, ?11, ?12, ?12) ON CONFLICT (month, {_KEY}) DO UPDATE SET
jobs = jobs + 1, wall = wall + ?10, cpu = cpu + ?11, earliest = min(earliest, ?12), latest = max(latest, ?12)
"""
#: Their jobs have all been published, but can no longer be told from new ones.
_PRUNED = "SELECT month FROM months WHERE NOT EXISTS (SELECT 1 FROM jobs WHERE jobs.month = months.month)"
_record = msgpack.Decoder(UsageRecord).decode


class Month(NamedTuple):
    #: In UTC, as 2030-03.
    name: str
    detail: Detail
    jobs: int
    wall_seconds: int
    cpu_seconds: int
    #: The jobs whose workers had no benchmark.
    unrated: int


@contextmanager
def opened(state: Path, settings: Apel, source: apel.Source, machine: str) -> Iterator["Publisher"]:
    """Waits for any other process that is publishing."""
    with (state / "accounting.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with closing(open_database(path := state / FILE, FORMAT)) as database, damage.watching(path):
            yield Publisher(database, settings, source, machine)


class Publisher:
    def __init__(
        self, database: sqlite3.Connection, settings: Apel, source: apel.Source, machine: str
    ) -> None:
        self._database, self._spool = database, Spool(settings)
        self._detail, self._source, self._machine = settings.send, source, machine
        self._months_kept = settings.keep_months
        self._release()

    def question(self) -> AskRecords:
        return AskRecords(*self._database.execute("SELECT * FROM cursor").fetchone())

    def take(self, page: Records) -> int:
        """Returns how many of its jobs are new."""
        execute = self._database.execute
        fresh: dict[str, list[UsageRecord]] = {}
        pruned = {month for (month,) in execute(_PRUNED)}
        with self._publishing():
            for record in page.records:
                ended, month = int(record.ended), month_of(record.ended)
                if month in pruned or self._has(record):
                    continue
                row = record.submission, record.index, record.submitted, month, ended, msgpack.encode(record)
                if execute("INSERT OR IGNORE INTO jobs VALUES (?, ?, ?, ?, ?, ?)", row).rowcount:
                    used = round(record.wall_seconds), round(record.cpu_seconds)
                    execute(_ADD, (month, *apel.key_of(record), *used, ended))
                    fresh.setdefault(month, []).append(record)
            for month, records in fresh.items():
                execute(
                    "INSERT INTO months VALUES (?, ?, ?, 1) ON CONFLICT (month) DO UPDATE SET is_due = 1",
                    (month, self._detail, self._source.submit_host),
                )
                self._stage_jobs(month, records)
            execute("UPDATE cursor SET position = ?, mark = ?", (page.position, page.mark))
        return sum(map(len, fresh.values()))

    def close_round(self) -> None:
        """The summaries and the count of each month that has changed."""
        execute = self._database.execute
        with self._publishing():
            counts = []
            for (month,) in execute("SELECT month FROM months WHERE is_due").fetchall():
                detail, source = self._terms(month)
                rows = execute("SELECT * FROM summaries WHERE month = ?", (month,))
                sums = {apel.Key(*row[1:9]): apel.Summary(*row[9:]) for row in rows}
                if detail == "summaries":
                    self._stage(apel.SUMMARIES, (apel.summary(source, month, *one) for one in sums.items()))
                counts.append(apel.sync(source, month, sum(one.jobs for one in sums.values())))
            self._stage(apel.SYNC, counts)
            execute("UPDATE months SET is_due = 0 WHERE is_due")

    def prune(self) -> None:
        """Call when all is published. Months go by count, so a wrong clock erases next to nothing. Sums stay."""
        if self._months_kept:
            old = "SELECT month FROM months ORDER BY month DESC LIMIT -1 OFFSET ?"
            with self._database as database:
                database.execute(f"DELETE FROM jobs WHERE month IN ({old})", (self._months_kept,))

    def republish(self, start: int, end: int) -> int:
        """The jobs that ended in a span, or the summaries of the months that it touches. Returns how many jobs."""
        execute, count = self._database.execute, 0
        months = [month for month in self.months() if month_of(start) <= month.name <= month_of(end - 1)]
        if gone := {name for (name,) in execute(_PRUNED)} & {
            one.name for one in months if one.detail == "jobs"
        }:
            raise RoostError(f"the jobs of {max(gone)} are no longer kept (keep_months in roost_apel)")
        for month in months:
            with self._publishing():
                execute("UPDATE months SET is_due = 1 WHERE month = ?", (month.name,))
                within, values = (
                    "FROM jobs WHERE month = ? AND ended >= ? AND ended < ?",
                    (month.name, start, end),
                )
                rows = execute(f"SELECT record {within} ORDER BY ended", values)
                self._stage_jobs(month.name, (_record(record) for (record,) in rows))
                is_whole = month.detail == "summaries"
                count += (
                    month.jobs if is_whole else execute(f"SELECT count(*) {within}", values).fetchone()[0]
                )
        self.close_round()
        return count

    def months(self) -> list[Month]:
        query = (
            "SELECT month, detail, sum(jobs), sum(wall), sum(cpu), sum(jobs * (unit = 'custom'))"
            " FROM months JOIN summaries USING (month) GROUP BY month ORDER BY month"
        )
        return [Month(*row) for row in self._database.execute(query)]

    def _has(self, record: UsageRecord) -> bool:
        """A head that has lost its store uses its ids again, and a step of its clock moves its dates."""
        query = "SELECT record FROM jobs WHERE submission = ? AND job = ?"
        rows = self._database.execute(query, (record.submission, record.index))
        return any(_grid_id(_record(known)) == _grid_id(record) for (known,) in rows)

    def _terms(self, month: str) -> tuple[Detail, apel.Source]:
        """A month goes on as it began, since APEL would add up what it got in two forms or from two hosts."""
        query = "SELECT detail, host FROM months WHERE month = ?"
        detail, host = self._database.execute(query, (month,)).fetchone()
        return detail, self._source._replace(submit_host=host)

    def _stage_jobs(self, month: str, records: Iterable[UsageRecord]) -> None:
        detail, source = self._terms(month)
        if detail == "jobs":
            self._stage(apel.JOBS, (apel.job(source, self._machine, record) for record in records))

    def _stage(self, header: str, records: Iterable[apel.Fields]) -> None:
        for message in apel.messages(header, records):
            self._database.execute("INSERT INTO staged VALUES (?)", (self._spool.stage(message),))

    @contextmanager
    def _publishing(self) -> Iterator[None]:
        with self._database:
            yield
        self._release()

    def _release(self) -> None:
        on_record = {name for (name,) in self._database.execute("SELECT name FROM staged")}
        for name in self._spool.staged():
            (self._spool.release if name in on_record else self._spool.discard)(name)
        if on_record:
            with self._database:
                self._database.execute("DELETE FROM staged")


def _grid_id(record: UsageRecord) -> str:
    """The CE's id for the whole. A member's position follows it, as a number or as a placeholder."""
    return record.grid.job_id.partition("-")[0] if record.grid else ""


def month_of(moment: float) -> str:
    return time.strftime("%Y-%m", time.gmtime(moment))
