"""A stand-in for PostgreSQL, beneath the real leadership, fencing and repeating of commits.

Each schema is a SQLite file. A request is one step on the host `db`, so no session ever waits for another's locks.
"""

import sqlite3
from pathlib import Path
from types import SimpleNamespace

from tests.simulation.patching import replace
from tests.simulation.world import Host, Waiter, can_wait, sleep

from roost.head import server, succession
from roost.store import leadership, postgres
from roost.store.database import open_database
from roost.store.session import Disconnected
from roost.store.sql import Rows, StoreError, Unavailable

HOST = "db"
_SPELLINGS = {" FOR KEY SHARE": "", "extract(epoch FROM now() - seen)": "(now() - seen)"}


class Database:
    def __init__(self, world, folder, disk):
        self.world, self.host = world, Host(world, HOST, ())
        self._folder, self._disk = Path(folder, HOST), disk
        self._folder.mkdir()
        self._schemas = {}
        #: By label, the one session that may be served.
        self.sessions = {}

    def install(self):
        world = self.world

        def connect(_server, label, is_wanted, search_path, **_):
            return _Session(self, search_path, label, is_wanted)

        def thread(target, **_):
            loop = world.current.loop
            return SimpleNamespace(start=lambda: loop.call_soon(loop.thread(target).switch))

        replace(postgres.Server, connect=connect, vet=lambda *_: "")
        replace(postgres.Schema, exists=lambda schema: schema.name in self._schemas)
        replace(postgres.Schema, version=lambda schema, _, format: self._create(schema.name, format))
        replace(postgres.PostgresConnection, stream=lambda connection, query: iter(connection.execute(query)))
        replace(leadership, threading=SimpleNamespace(Thread=thread, Lock=_Lock))
        replace(succession, seat_of=lambda name, folder: f"{name} {world.current.host.boots}")
        replace(server, _latest=lambda config: config)
        self._create("roost_heads", leadership._FORMAT)

    @property
    def term(self):
        return self._schemas["roost_heads"].execute("SELECT term FROM leader").fetchone()[0]

    def restart(self, seconds):
        self.sessions.clear()
        self.host.power_off()
        self.world.after(seconds, self.host.power_on)

    def perform(self, schema, batch):
        """Returns the rows of the last statement."""
        connection, rows = self._schemas[schema], []
        is_queue = schema == "roost_queue" and len(batch) > 1
        if is_queue:
            self._disk.on_statement()
            if self._disk.is_full():
                return Unavailable("could not extend file: No space left on device")
        try:
            with connection:
                for statement, each in batch:
                    for theirs, ours in _SPELLINGS.items():
                        statement = statement.replace(theirs, ours)
                    for values in each:
                        rows = connection.execute(statement, values).fetchall()
        except sqlite3.IntegrityError as error:
            return StoreError(str(error))
        if is_queue:
            self._disk.on_commit()
        return Rows(rows)

    def _create(self, name, format):
        if name not in self._schemas:
            open_database(path := self._path(name), format).close()
            connection = self._schemas[name] = sqlite3.Connection(path)
            connection.create_function("now", 0, self.host.time)
            connection.create_function("set_config", 3, lambda *_: "")
            connection.execute("ATTACH ? AS roost_heads", (str(self._path("roost_heads")),))
        return format.latest

    def _path(self, schema):
        return self._folder / f"{schema.removeprefix('roost_')}.db"


class _Session:
    def __init__(self, database, schema, label, is_wanted):
        self._database, self._world, self._process = database, database.world, database.world.current
        self._schema, self._label, self._is_wanted = schema, label, is_wanted
        if not (self._is_heard() and self._hears()):
            sleep(3 * (can_wait() and database.host.is_up))
            raise Disconnected("connection failed")
        database.sessions[label] = self

    def close(self):
        pass

    def query(self, query, values=()):
        return self._exchange([(query, [values])])

    def write(self, batch):
        self._exchange(batch)

    def _is_heard(self):
        return self._database.host.is_up and self._world.network.passes(
            self._process.host, self._database.host
        )

    def _hears(self):
        return self._world.network.passes(self._database.host, self._process.host)

    def _exchange(self, batch):
        """A request on its way may still be carried out when the head has given up on it, or died."""
        answers, waiter, began = [], Waiter(), self._world.now
        if can_wait():
            self._world.after(self._world.network.delay(), self._arrive, batch, answers, waiter)
            while not (answers and self._hears()) and self._is_wanted(self._world.now - began):
                waiter.wait(0.1)
        elif self._is_heard():
            self._arrive(batch, answers, waiter)
        if not (answers and self._hears()):
            raise Disconnected("the server does not answer")
        if isinstance(answers[0], Exception):
            raise answers[0]
        return answers[0]

    def _arrive(self, batch, answers, waiter):
        world, database = self._world, self._database
        if database.sessions.get(self._label) is not self:
            answers.append(Disconnected("the server closed the connection"))
        elif not self._is_heard():
            world.after(0.5, self._arrive, batch, answers, waiter)
            return
        else:
            with world.acting_as(self._process):
                answers.append(database.perform(self._schema, batch))
            if len(batch) > 1 and world.random.random() < world.network.lateness:
                del database.sessions[self._label]
                answers[0] = Disconnected("the connection was lost before the answer")
        waiter.notify()


class _Lock:
    """An event loop cannot wait here, so it goes ahead."""

    _is_held = False

    def __enter__(self):
        while self._is_held and can_wait():
            sleep(0.01)
        self._is_held = True

    def __exit__(self, *_):
        self._is_held = False
