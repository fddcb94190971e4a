"""A store in a SQLite file."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from roost.model.errors import RoostError
from roost.store import damage
from roost.store.sql import Batch, Rows, StoreError, Unavailable, Values


class SqliteConnection:
    def __init__(self, database: sqlite3.Connection, path: Path) -> None:
        self._database, self._path = database, path

    def execute(self, query: str, values: Values = ()) -> Rows:
        try:
            return Rows(self._database.execute(query, values))
        except sqlite3.Error as error:
            raise self._failure(error) from None

    def stream(self, query: str) -> Iterator[Any]:
        try:
            yield from self._database.execute(query)
        except sqlite3.Error as error:
            raise self._failure(error) from None

    def commit(self, batch: Batch) -> None:
        with self.transaction():
            for statement, rows in batch:
                if rows:
                    self._database.executemany(statement, rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        try:
            if self._database.in_transaction:
                yield
            else:
                with self._database:
                    self._database.execute("BEGIN")
                    yield
        except sqlite3.Error as error:
            raise self._failure(error) from None

    def close(self) -> None:
        self._database.close()

    def _failure(self, error: sqlite3.Error) -> RoostError:
        if damage.is_damage(error):
            return damage.met(self._path, error)
        return (Unavailable if isinstance(error, sqlite3.OperationalError) else StoreError)(str(error))
