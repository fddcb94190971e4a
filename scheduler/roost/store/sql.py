"""What the head's stores ask of a database, and how they write to it.

Schemas and statements are written once, in SQLite's spelling, and `store.spelling` has what PostgreSQL wants
otherwise. So they use no rowid, REPLACE, JSON or integer that stands for a truth. TEXT is for names; other
text belongs in a record.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from roost.model.errors import RoostError

#: For the placeholders ? and ?1, or else for :name.
Values = Sequence[object] | Mapping[str, object]
#: Statements, each with its rows.
Batch = list[tuple[str, Sequence[tuple[object, ...]]]]


class StoreError(RoostError):
    """The message is the database's own."""


class Unavailable(StoreError):
    """The same may succeed later: the disk is full, say, or the server is away."""


class Rows(list[Any]):
    def fetchone(self) -> Any:
        return self[0] if self else None

    def fetchall(self) -> list[Any]:
        return self


class Connection(Protocol):
    """For one thread at a time."""

    def execute(self, query: str, values: Values = ()) -> Rows:
        """Reads what has been committed."""

    def stream(self, query: str) -> Iterator[Any]:
        """For more rows than should be in memory at once. Other queries may come between them."""

    def commit(self, batch: Batch) -> None:
        """All or nothing, and on disk when it returns. After Unavailable, the same batch may be given again."""

    def transaction(self) -> AbstractContextManager[None]:
        """For tools. What is read and written within is one step, which others see when it ends."""

    def close(self) -> None: ...


def run_script(connection: Connection, script: str) -> None:
    """For schemas and migrations, within a transaction."""
    statement = ""
    for part in script.split(";"):
        if sqlite3.complete_statement(statement := f"{statement}{part};"):
            connection.execute(statement)
            statement = ""


def marks(values: Iterable[object]) -> str:
    return ", ".join("?" for _ in values)


def upsert(table: str, keys: str, others: str = "record") -> str:
    """A statement that adds a row, or replaces the one with its keys. Columns are separated by commas."""
    columns = f"{keys}, {others}"
    changes = ", ".join(f"{name} = excluded.{name}" for name in others.split(", "))
    return (
        f"INSERT INTO {table} ({columns}) VALUES ({marks(columns.split(','))})"
        f" ON CONFLICT ({keys}) DO UPDATE SET {changes}"
    )
