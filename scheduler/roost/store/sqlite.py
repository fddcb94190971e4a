"""A store in a SQLite file."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from roost.store.sql import Batch, Rows, StoreError, Unavailable, Values


def _failure(error: sqlite3.Error) -> StoreError:
    return (Unavailable if isinstance(error, sqlite3.OperationalError) else StoreError)(str(error))


class SqliteConnection:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def execute(self, query: str, values: Values = ()) -> Rows:
        try:
            return Rows(self._database.execute(query, values))
        except sqlite3.Error as error:
            raise _failure(error) from None

    def stream(self, query: str) -> Iterator[Any]:
        try:
            yield from self._database.execute(query)
        except sqlite3.Error as error:
            raise _failure(error) from None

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
            raise _failure(error) from None

    def close(self) -> None:
        self._database.close()
