"""The grid jobs on disk. A change is committed when its method returns."""

import sqlite3
from collections.abc import Iterable

from msgspec import msgpack

from roost.dialects.arc.activity import Activity
from roost.dialects.arc.description import Description

SCHEMA = """
CREATE TABLE jobs (id TEXT NOT NULL UNIQUE, owner TEXT NOT NULL, ended REAL NOT NULL, activity BLOB NOT NULL);
CREATE INDEX jobs_by_owner ON jobs (owner);
CREATE INDEX jobs_by_end ON jobs (ended);
CREATE TABLE descriptions (id TEXT PRIMARY KEY, description BLOB NOT NULL);
"""

_activity = msgpack.Decoder(Activity).decode


class Records:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def add(self, jobs: Iterable[tuple[Activity, Description]]) -> None:
        with self._database as database:
            for job, description in jobs:
                database.execute(
                    "INSERT INTO jobs VALUES (?, ?, 0, ?)", (job.id, job.owner, msgpack.encode(job))
                )
                database.execute(
                    "INSERT INTO descriptions VALUES (?, ?)", (job.id, msgpack.encode(description))
                )

    def save(self, *jobs: Activity) -> None:
        with self._database as database:
            rows = ((job.ended, msgpack.encode(job), job.id) for job in jobs)
            database.executemany("UPDATE jobs SET ended = ?, activity = ? WHERE id = ?", rows)

    def remove(self, job_id: str) -> None:
        with self._database as database:
            database.execute("DELETE FROM jobs WHERE id = ?", (job_id,))
            database.execute("DELETE FROM descriptions WHERE id = ?", (job_id,))

    def get(self, job_id: str) -> Activity | None:
        return next(iter(self._select("id = ?", job_id)), None)

    def description(self, job_id: str) -> Description:
        found = self._database.execute("SELECT description FROM descriptions WHERE id = ?", (job_id,))
        return msgpack.decode(found.fetchone()[0], type=Description)

    def of(self, owner: str) -> list[Activity]:
        return self._select("owner = ?", owner)

    def count(self, owner: str) -> int:
        return int(
            self._database.execute("SELECT count(*) FROM jobs WHERE owner = ?", (owner,)).fetchone()[0]
        )

    def ended_by(self, time: float) -> list[Activity]:
        return self._select("ended > 0 AND ended <= ?", time)

    def unfinished(self) -> list[Activity]:
        return self._select("ended = ?", 0)

    def _select(self, condition: str, value: str | float) -> list[Activity]:
        rows = self._database.execute(f"SELECT activity FROM jobs WHERE {condition} ORDER BY rowid", (value,))
        return [_activity(activity) for (activity,) in rows]
