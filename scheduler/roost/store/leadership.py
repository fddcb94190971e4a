"""Which head leads. One row in the database decides, and the term in it fences every write.

The leader adds to the row's `beat` twice a second. Another may take the row once it has seen the same beat for a whole
lease, and the leader stops by itself sooner than that after its last beat began. Each measures on its own
monotonic clock, so setting any host's time, the database's too, can neither make two leaders nor delay a takeover.
"""

import math
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from msgspec import msgpack

from roost.model.errors import RoostError
from roost.model.readings import Heads
from roost.store import queue
from roost.store.database import Format
from roost.store.postgres import PostgresConnection, Server
from roost.store.session import Blocked
from roost.store.sql import Connection, StoreError, Unavailable

LEASE_SECONDS = 5.5
POLL_SECONDS = 0.2
_HOLD_SECONDS = 5.0
_BEAT_SECONDS = 0.5
#: Leaves time for a second try, on a new connection, within one lease.
_ANSWER_SECONDS = 2.5
#: A leader whose event loop has not run for this long gives way to a standby.
_STUCK_SECONDS = 120

FILE = "heads"
_FORMAT = Format("""
CREATE TABLE leader (term INTEGER PRIMARY KEY, name TEXT NOT NULL, seat TEXT NOT NULL, beat INTEGER NOT NULL);
INSERT INTO leader VALUES (0, '', '', 0);
CREATE TABLE standbys (name TEXT PRIMARY KEY, seen TIMESTAMPTZ NOT NULL, stranded BLOB NOT NULL);
CREATE TABLE commits (store TEXT PRIMARY KEY, term INTEGER NOT NULL, serial INTEGER NOT NULL);
""")
#: A beat need not wait for a disk that is slow. A crash that forgets some also ends every watch.
_SETTINGS = {
    "synchronous_commit": "off",
    "lock_timeout": "300ms",
    "idle_in_transaction_session_timeout": "5s",
}
_STAND_BY = """
INSERT INTO standbys VALUES (?, now(), ?)
ON CONFLICT (name) DO UPDATE SET seen = excluded.seen, stranded = excluded.stranded
"""
_STANDBYS = f"""
SELECT name, stranded FROM standbys WHERE name != (SELECT name FROM leader)
AND abs(extract(epoch FROM now() - seen)) < {_ANSWER_SECONDS} ORDER BY name
"""
_TAKE = """
UPDATE leader SET term = term + 1, name = ?, seat = ?, beat = beat + 1 WHERE term = ? AND beat = ?
RETURNING term, set_config('synchronous_commit', 'on', true)
"""
#: Whoever is inside a fenced transaction, or a beat.
_EVICT = """
SELECT pg_terminate_backend(pid) FROM pg_locks
WHERE relation = 'leader'::regclass AND mode IN ('RowShareLock', 'RowExclusiveLock') AND pid != pg_backend_pid()
AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""


def _now() -> float:
    """Unlike CLOCK_MONOTONIC, it runs on while the machine is suspended."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def seat_of(name: str, folder: Path) -> str:
    """For a process that has locked the folder. Any other that had this seat has ended, so its lease is free."""
    status, boot = folder.stat(), Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return f"{name} {boot} {status.st_dev} {status.st_ino}"


class Leadership:
    """One process's bid, and then its one term."""

    def __init__(self, server: Server, name: str, seat: str) -> None:
        self.term, self.has_seen_a_beat = 0, False
        #: For the stores, once this leads.
        self.server = replace(server, lease=self)
        #: What is wrong with the database's settings, and why the lease has ended, if so.
        self.warning = self.ending = ""
        #: Those that are alive, each with the certificates of the nodes that reach only it.
        self.standbys: dict[str, list[str]] = {}
        #: If set, a head does not bid while the database has no queue, and this says what to do about it.
        self.if_no_queue = ""
        #: When the leader's event loop last ran, once it serves.
        self.pulse = math.inf
        self._name, self._seat, self._schema = name, seat, server / FILE
        self._deadline = 0.0
        self._connection = PostgresConnection(
            self._schema, lambda silent: silent < _ANSWER_SECONDS, **_SETTINGS
        )
        #: The term and beat that were last seen, and since when.
        self._watched: tuple[tuple[int, int], float] | None = None
        self._turn, self._is_released = threading.Lock(), False

    def holds(self) -> bool:
        """Once false, false for good."""
        if self._is_released or not self.term:
            return False
        if not self.ending and _now() >= self._deadline:
            self.ending = f"the database has not renewed its lease for {_HOLD_SECONDS:.0f} seconds"
        return not self.ending

    def forfeit(self, why: str) -> None:
        if self.holds():
            self.ending = why

    def bid(self, stranded: Iterable[str] | None) -> str:
        """Take the lead if it is free. Returns who has it. A tool gives None, as it is no standby."""
        try:
            with self._turn:
                return self._bid(self._connection, stranded)
        except StoreError:
            self._watched = None
            raise

    def release(self) -> None:
        """Lets another take over at once. Nothing may be sent after this."""
        self._is_released = True
        with suppress(StoreError), self._turn, closing(self._connection) as connection:
            if self.term:
                connection.execute(
                    "UPDATE leader SET name = '', beat = beat + 1 WHERE term = ?", (self.term,)
                )
            connection.execute("DELETE FROM standbys WHERE name = ?", (self._name,))

    def _bid(self, connection: Connection, stranded: Iterable[str] | None) -> str:
        if not self._watched:
            self._vet(connection, is_head=stranded is not None)
        term, beat, name, seat = connection.execute("SELECT term, beat, name, seat FROM leader").fetchone()
        if not self._watched or self._watched[0] != (term, beat):
            self.has_seen_a_beat = bool(self._watched and name)
            self._watched = (term, beat), _now()
        is_free = not name or seat == self._seat
        if not self._is_released and (is_free or _now() - self._watched[1] >= LEASE_SECONDS):
            self._vet(connection, is_head=stranded is not None)
            self._take(connection, term, beat)
        elif stranded is not None:
            with suppress(Blocked):
                connection.execute(_STAND_BY, (self._name, msgpack.encode(list(stranded))))
        return self._name if self.term else str(name)

    def _vet(self, connection: Connection, *, is_head: bool) -> None:
        self.warning = self._schema.server.vet(connection)
        # A tool may be about to replace the queue.
        if (
            is_head
            and not (self._schema.server / queue.FILE).version(connection, queue.FORMAT)
            and self.if_no_queue
        ):
            raise Unavailable(self.if_no_queue)
        if not self._schema.version(connection, _FORMAT):
            with connection.transaction():
                self._schema.create(connection, _FORMAT)

    def _take(self, connection: Connection, term: int, beat: int) -> None:
        began = _now()
        try:
            taken = connection.execute(_TAKE, (self._name, self._seat, term, beat))
        except Blocked:
            connection.execute(_EVICT)
            return
        if taken:
            self._deadline, self.term = began + _HOLD_SECONDS, taken[0][0]
            threading.Thread(target=self._renew, name="lease", daemon=True).start()

    def _renew(self) -> None:
        """In a thread, so that a long load or a busy loop does not cost the lease."""
        while self.holds():
            pause = _BEAT_SECONDS
            if self.standbys and time.monotonic() - self.pulse > _STUCK_SECONDS:
                self.forfeit(f"it has been stuck for {_STUCK_SECONDS} seconds")
            try:
                self._beat()
            except Unavailable:
                pause = POLL_SECONDS
            except StoreError as error:
                self.forfeit(f"its lease cannot be renewed: {error}")
            time.sleep(pause)

    def _beat(self) -> None:
        connection, began = self._connection, _now()
        with self._turn:
            query = "UPDATE leader SET beat = beat + 1 WHERE term = ? AND name != '' RETURNING 1"
            if not connection.execute(query, (self.term,)):
                self.forfeit("another head has taken over")
            elif self.holds():
                self._deadline = began + _HOLD_SECONDS
                self.standbys = {name: msgpack.decode(nodes) for name, nodes in connection.execute(_STANDBYS)}


@contextmanager
def alone(server: Server, tool: str, seat: str) -> Iterator[Server]:
    """For a tool that replaces stores: no head leads meanwhile. Raises RoostError if one does now."""
    leadership = Leadership(server, tool, seat)
    try:
        while (leader := leadership.bid(None)) != tool or not leadership.term:
            if leadership.has_seen_a_beat:
                raise RoostError(
                    f"{leader or 'a head'} is using {server}; stop roost-head on every head first"
                )
            time.sleep(POLL_SECONDS)
        yield leadership.server
    finally:
        leadership.release()


def heads(server: Server) -> Heads:
    """As the database has it. A leader counts only if it beats within a lease, so this may take as long."""
    schema, query = server / FILE, "SELECT name, term, beat FROM leader"
    with closing(schema.reader()) as connection:
        server.vet(connection)
        if not schema.version(connection, _FORMAT):
            return Heads()
        deadline = _now() + LEASE_SECONDS
        first = latest = connection.execute(query).fetchone()
        while latest == first and latest[0] and _now() < deadline:
            time.sleep(POLL_SECONDS)
            latest = connection.execute(query).fetchone()
        standbys = tuple(name for name, _ in connection.execute(_STANDBYS))
        return Heads("" if latest == first else latest[0], latest[1], standbys)
