"""What users have sent to another site from this host, kept for as long as their jobs may need it."""

import hashlib
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate
from pathlib import Path

from msgspec import Struct, msgpack

from roost.model import limits
from roost.model.edit import Edit
from roost.model.errors import RoostError
from roost.model.graph import Graph
from roost.model.spec import JobArray
from roost.model.units import format_size
from roost.store.database import Format, open_database

FILE = "mandates.db"
FORMAT = Format("""
    CREATE TABLE mandates (
        name TEXT PRIMARY KEY, account TEXT NOT NULL, id INTEGER NOT NULL, ended REAL, record BLOB NOT NULL
    );
    CREATE INDEX by_id ON mandates (id);
""")


class Mandate(Struct, omit_defaults=True, dict=True):
    """A submission, or a change to one."""

    account: str
    #: Tells apart two submissions of the same jobs.
    token: str = ""
    arrays: Sequence[JobArray] = ()
    graph: Graph | None = None
    edit: Edit | None = None

    @cached_property
    def firsts(self) -> list[int]:
        """The index of each array's first job, and then the number of jobs."""
        return [0, *accumulate(array.count for array in self.arrays)]


_mandate = msgpack.Decoder(Mandate).decode


class MandateStore:
    """For one thread at a time. A mandate's id is that of its submission, or zero until that is known."""

    def __init__(self, path: Path) -> None:
        self._database = open_database(path, FORMAT)
        self._read = lru_cache(64)(self._decode)
        self._used = Counter[str]()
        self._count()

    def add(self, mandate: Mandate, id: int = 0) -> str:
        """Returns its name, which is the same each time."""
        record, account = msgpack.encode(mandate), mandate.account
        if self._used[account] + len(record) > limits.MANDATE_BYTES:
            raise RoostError(
                f"a user's recent jobs at another site are limited to {format_size(limits.MANDATE_BYTES)} "
                "of descriptions; let some finish"
            )
        row = hashlib.sha256(record).hexdigest()[:32], account, id, record
        with self._database as database:
            added = database.execute("INSERT OR IGNORE INTO mandates VALUES (?, ?, ?, NULL, ?)", row).rowcount
        self._used[account] += added * len(record)
        return row[0]

    def get(self, name: str, id: int) -> Mandate | None:
        """A mandate is good only for the first id that it is asked for under."""
        row = self._database.execute("SELECT id FROM mandates WHERE name = ?", (name,)).fetchone()
        if row == (0,):
            self.assign(name, id)
        return self._read(name) if row in ((0,), (id,)) else None

    def assign(self, name: str, id: int) -> None:
        with self._database as database:
            database.execute("UPDATE mandates SET id = ?, ended = NULL WHERE name = ?", (id, name))

    def under(self, id: int, account: str) -> list[Mandate]:
        """Latest first."""
        query = "SELECT name FROM mandates WHERE id = ? AND account = ? ORDER BY rowid DESC"
        return [self._read(name) for (name,) in self._database.execute(query, (id, account)).fetchall()]

    def withdraw(self, name: str) -> None:
        """Unless it has become a submission."""
        query = "SELECT account, length(record) FROM mandates WHERE name = ? AND id = 0"
        for account, size in self._database.execute(query, (name,)).fetchall():
            with self._database as database:
                database.execute("DELETE FROM mandates WHERE name = ?", (name,))
            self._used[account] -= size

    def ids(self) -> list[int]:
        return [id for (id,) in self._database.execute("SELECT DISTINCT id FROM mandates")]

    def sweep(self, ended: Collection[int], now: float, grace: float) -> None:
        """Remove those whose submissions had already ended `grace` seconds ago."""
        with self._database as database:
            for id in ended:
                database.execute("UPDATE mandates SET ended = ? WHERE id = ? AND ended IS NULL", (now, id))
                database.execute("DELETE FROM mandates WHERE id = ? AND ended <= ?", (id, now - grace))
        self._count()

    def _count(self) -> None:
        query = "SELECT account, sum(length(record)) FROM mandates GROUP BY account"
        self._used = Counter(dict(self._database.execute(query)))

    def _decode(self, name: str) -> Mandate:
        query = "SELECT record FROM mandates WHERE name = ?"
        return _mandate(self._database.execute(query, (name,)).fetchone()[0])
