"""A database whose writes are committed in groups, and which never holds up the event loop."""

import asyncio
import logging
import sqlite3
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NoReturn, TypeVar

from roost.model.errors import Unreachable
from roost.store import damage
from roost.store.database import Format, open_database, open_reader

log = logging.getLogger(__name__)

T = TypeVar("T")
Statement = tuple[str, Sequence[object]]

_RETRY_SECONDS = 1


class Store:
    def __init__(self, path: Path, format: Format) -> None:
        #: To be used directly only before `run`.
        self.database = open_database(path, format)
        self._path, self._reader = path, open_reader(path)
        self._writing, self._reading = ThreadPoolExecutor(1, "commit"), ThreadPoolExecutor(1, "query")
        self._queued: list[Statement] = []
        self._waiters: list[asyncio.Future[None]] = []
        self._is_committing = False
        self._damage: damage.Unusable | None = None
        self._work = asyncio.Event()

    def close(self) -> None:
        self._writing.shutdown()
        self._reading.shutdown()
        self._reader.close()
        self.database.close()

    def write(self, statement: str, *values: object) -> None:
        """What is written with no `await` between is committed together."""
        self._queued.append((statement, values))
        self._work.set()

    async def committed(self) -> None:
        """Returns once all that has been written is on disk. If that fails it is still tried again."""
        if self._queued or self._is_committing:
            self._waiters.append(waiter := asyncio.get_running_loop().create_future())
            self._work.set()
            await waiter

    async def read(self, query: Callable[[sqlite3.Connection], T]) -> T:
        """Sees what has been committed, and waits for nothing else."""
        try:
            with damage.watching(self._path):
                return await asyncio.get_running_loop().run_in_executor(self._reading, query, self._reader)
        except damage.Unusable as error:
            self._damage = error
            self._work.set()
            raise

    async def run(self) -> NoReturn:
        """Raises Unusable once the store is found to be damaged."""
        while True:
            await self._work.wait()
            self._work.clear()
            if self._damage:
                raise self._damage
            statements, waiters, self._queued, self._waiters = self._queued, self._waiters, [], []
            self._is_committing, trouble = bool(statements), ""
            try:
                if statements:
                    await asyncio.get_running_loop().run_in_executor(self._writing, self._commit, statements)
            except sqlite3.OperationalError as error:
                log.error("%s", trouble := f"the CE cannot write to its store: {error}")
                self._queued[:0] = statements
                asyncio.get_running_loop().call_later(_RETRY_SECONDS, self._work.set)
            self._is_committing = False
            for waiter in waiters:
                if not waiter.done():
                    waiter.set_exception(Unreachable(trouble)) if trouble else waiter.set_result(None)

    def _commit(self, statements: list[Statement]) -> None:
        with damage.watching(self._path), self.database:
            for statement, values in statements:
                self.database.execute(statement, values)
