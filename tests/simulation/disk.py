"""Disks that fill up: beneath stores, records, job logs and delivered output. A commit can be cut short anywhere."""

import errno
import os
import sqlite3
from collections import Counter

from tests.simulation.patching import around
from tests.simulation.world import can_wait, sleep

from roost.isolation.record import Record
from roost.store import queue
from roost.store.sqlite import SqliteConnection
from roost.transfer import joblog
from roost.transfer.stream import Receiver


class Disk:
    def __init__(self, world):
        self._world = world
        #: By host.
        self.full_until = Counter()
        #: The second is only for the queue's.
        self.on_statement = self.on_commit = lambda: None
        around(SqliteConnection, "__init__", self._open)
        around(SqliteConnection, "commit", self._commit)
        for owner, name in ((Record, "write"), (joblog, "_append"), (Receiver, "copy_to")):
            around(owner, name, self._write)

    def is_full(self):
        """Some writes still find room."""
        world = self._world
        return world.now < self.full_until[world.current.host.name] and world.random.random() < 0.7

    def _write(self, real, *arguments, **options):
        if self.is_full():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return real(*arguments, **options)

    def _open(self, real, connection, *arguments):
        real(connection, *arguments)
        if self._world.current:
            self._world.current.at_end.append(connection.close)

    def _commit(self, real, connection, batch):
        real(connection, self._slowly(batch) if can_wait() else batch)
        if connection.execute("PRAGMA database_list")[0][2].endswith(queue.FILE):
            self.on_commit()

    def _slowly(self, batch):
        for statement, rows in batch:
            self.on_statement()
            if rows and self._world.random.random() < 0.1:
                sleep(self._world.random.random() / 100)
            if rows and self.is_full():
                error = sqlite3.OperationalError("database or disk is full")
                error.sqlite_errorcode = sqlite3.SQLITE_FULL
                raise error
            yield statement, rows
