"""The head's stores in a PostgreSQL database: a schema for each, with a table that has its format."""

import secrets
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, Protocol, TypeVar

from roost.config.database import Database
from roost.model.errors import RoostError
from roost.store.damage import Unusable, damaged
from roost.store.database import Format
from roost.store.session import Disconnected, Session, Wanted
from roost.store.sql import Batch, Connection, Rows, StoreError, Unavailable, Values, run_script

T = TypeVar("T")

#: PostgreSQL 13 has the last of the functions that are used.
_OLDEST_SERVER = 13
_ROWS_PER_FETCH = 2000
_RETRY_SECONDS, _PATIENCE_SECONDS = 0.1, 10
_SOCKET = {
    "connect_timeout": 3,
    "keepalives_idle": 5,
    "keepalives_interval": 1,
    "tcp_user_timeout": 10_000,
    "client_encoding": "UTF8",
}
#: Whatever the server's defaults are.
_SETTINGS = {
    "synchronous_commit": "on",
    "default_transaction_isolation": r"read\ committed",
    "statement_timeout": "0",
    "lock_timeout": "0",
    "idle_in_transaction_session_timeout": "10min",
    "tcp_keepalives_idle": "30",
    "tcp_user_timeout": "1min",
    "client_min_messages": "error",
    # Every query has an index made for it. A plan from when a table was empty, or from stale statistics, must use it.
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "enable_sort": "off",
    "jit": "off",
}
#: Once the database is Roost's, a table that an administrator adds elsewhere must not stop a takeover.
_FOREIGN = """
SELECT nspname || '.' || relname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE relkind IN ('r', 'p') AND nspname !~ '^(pg_|information_schema$)'
AND relnamespace NOT IN (SELECT relnamespace FROM pg_class WHERE relname = 'roost_format')
AND (nspname ~ '^roost_' OR NOT EXISTS (SELECT FROM pg_class WHERE relname = 'roost_format'))
AND pg_class.oid NOT IN (SELECT objid FROM pg_depend WHERE deptype = 'e') LIMIT 1
"""
#: A server refuses a connection whose options name a setting that it is too old to have.
_LIFT_NEWER_TIMEOUTS = """
SELECT set_config(name, '0', false) FROM pg_settings WHERE name IN ('idle_session_timeout', 'transaction_timeout')
"""
_END_EARLIER = """
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE application_name = current_setting('application_name') AND usename = user AND pid != pg_backend_pid()
"""
#: Null once another leads. A takeover changes the key, so it waits for this lock, which a renewal does not.
_TERM = "SELECT term FROM roost_heads.leader WHERE term = ?1 FOR KEY SHARE"
#: Fails the transaction, by a null, unless the term is current and the commit is the store's next.
_FENCE = f"""
INSERT INTO roost_heads.commits VALUES (?2, ({_TERM}), ?3) ON CONFLICT (store)
DO UPDATE SET term = excluded.term, serial = CASE WHEN commits.serial + 1 = excluded.serial THEN excluded.serial END
"""
_STANDING = "SELECT term, coalesce((SELECT serial FROM roost_heads.commits WHERE store = ?), 0) FROM roost_heads.leader"


class Lease(Protocol):
    term: int

    def holds(self) -> bool: ...

    def forfeit(self, why: str) -> None: ...


@dataclass(frozen=True)
class Server:
    database: Database
    #: With one, each write is fenced, and a lost connection is made again while it holds.
    lease: Lease | None = None

    def __truediv__(self, file: str) -> "Schema":
        return Schema(self, f"roost_{Path(file).stem}")

    def __str__(self) -> str:
        return str(self.database)

    def connect(self, label: str, is_wanted: Wanted, **settings: str) -> Session:
        """Ends any earlier session with the label, which the server may think is still there."""
        options: dict[str, Any] = _SOCKET | self.database.options
        if self.database.tls != "disable":
            options.setdefault("sslrootcert", ssl.get_default_verify_paths().cafile or "system")
        if file := self.database.password_file:
            try:
                options["password"] = Path(file).read_text()
            except OSError as error:
                raise Unavailable(f"cannot read {file}: {error.strerror}") from None
        options["options"] = " ".join(f"-c {name}={value}" for name, value in (_SETTINGS | settings).items())
        session = Session(options | {"application_name": label}, is_wanted)
        try:
            session.query(_LIFT_NEWER_TIMEOUTS)
            session.query(_END_EARLIER)
        except StoreError:
            session.close()
            raise
        return session

    def vet(self, connection: Connection) -> str:
        """Raises RoostError if the database is not for Roost. Returns a warning, if there is cause."""
        version, encoding, fsync = connection.execute(
            "SELECT current_setting('server_version_num')::int / 10000,"
            " current_setting('server_encoding'), current_setting('fsync')"
        ).fetchone()
        if version < _OLDEST_SERVER:
            raise RoostError(f"{self} is PostgreSQL {version}, and Roost needs {_OLDEST_SERVER} or later")
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise RoostError(f"{self} has the encoding {encoding}, and Roost needs UTF8")
        for (table,) in connection.execute(_FOREIGN):
            raise Unusable(
                self, f"was not written by Roost: it has the table {table}", "Name an empty database"
            )
        return "" if fsync == "on" else "its server has fsync off, so a crash of that host can lose jobs"


@dataclass(frozen=True)
class Schema:
    server: Server
    name: str

    def __str__(self) -> str:
        return f"{self.name} in {self.server}"

    def reader(self) -> Connection:
        return PostgresConnection(self)

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Reads one instant. It has no fence, whose query would come before the isolation level is set."""
        with (
            closing(Schema(Server(self.server.database), self.name).reader()) as connection,
            connection.transaction(),
        ):
            connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield connection

    def writer(self, format: Format) -> Connection:
        connection = PostgresConnection(self)
        try:
            self.server.vet(connection)
            if not self.version(connection, format):
                with connection.transaction():
                    self.create(connection, format)
        except BaseException:
            connection.close()
            raise
        return connection

    def exists(self) -> bool:
        with closing(self.reader()) as connection:
            return self._is_there(connection)

    def version(self, connection: Connection, format: Format) -> int:
        """Zero for a store that has yet to be made."""
        if not self._is_there(connection):
            return 0
        (found,) = connection.execute(f"SELECT max(version) FROM {self.name}.roost_format").fetchone()
        if found is None:
            raise damaged(self, "it does not say what format it has")
        format.check(self, found)
        tables = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = ?", (self.name,))
        format.check_tables(self, found, {name for (name,) in tables})
        return int(found)

    def create(self, connection: Connection, format: Format) -> None:
        """Within a transaction. Of two that try at once, the second does nothing."""
        connection.execute("SELECT 1 FROM pg_advisory_xact_lock(hashtext(?))", (self.name,))
        if not self._is_there(connection):
            run_script(
                connection,
                f"CREATE SCHEMA {self.name}; {format.schema};"
                f" CREATE TABLE roost_format AS SELECT {format.latest} AS version",
            )

    def _is_there(self, connection: Connection) -> bool:
        query = "SELECT 1 FROM pg_tables WHERE schemaname = ? AND tablename = 'roost_format'"
        return bool(connection.execute(query, (self.name,)))


class PostgresConnection:
    """Each statement of a transaction sees the latest commits; `Schema.snapshot` is for one instant."""

    def __init__(self, schema: Schema, is_wanted: Wanted | None = None, **settings: str) -> None:
        self._schema, self._lease, self._settings = schema, schema.server.lease, settings
        self._is_wanted = is_wanted or (lambda _: not self._lease or self._lease.holds())
        self._label = f"{schema.name} {secrets.token_hex(8)}"
        self._session: Session | None = None
        self._is_in_transaction = False
        self._cursors = count()
        #: The number of the store's latest commit, once known.
        self._serial: int | None = None
        #: A batch that may have become the next, and one that did, though its caller has yet to be told.
        self._doubtful: Batch | None = None
        self._applied: Batch | None = None

    def execute(self, query: str, values: Values = ()) -> Rows:
        return self._persist(lambda session: session.query(query, values))

    def stream(self, query: str) -> Iterator[Any]:
        cursor = f"rows_{next(self._cursors)}"
        self.execute(f"DECLARE {cursor} NO SCROLL CURSOR WITH HOLD FOR {query}")
        session = self._session
        while rows := self._fetch(cursor, session):
            yield from rows
        self.execute(f"CLOSE {cursor}")

    def commit(self, batch: Batch) -> None:
        if (lease := self._lease) and not self._is_in_transaction:
            self._persist(lambda session: self._write_fenced(session, lease, batch))
        else:
            self._use(lambda session: session.write(batch))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.execute("BEGIN")
        self._is_in_transaction = True
        try:
            if self._lease and not self.execute(_TERM, (self._lease.term,)):
                raise self._deposed(self._lease, "another head has taken over")
            yield
            self.execute("COMMIT")
        except BaseException:
            with suppress(StoreError):
                self.execute("ROLLBACK")
            raise
        finally:
            self._is_in_transaction = False

    def close(self) -> None:
        if self._session:
            self._session.close()
            self._session = None

    def _fetch(self, cursor: str, its_session: Session | None) -> Rows:
        if self._session is not its_session:
            raise Disconnected("the connection was lost during a long read")
        return self._use(lambda session: session.query(f"FETCH {_ROWS_PER_FETCH} FROM {cursor}"))

    def _write_fenced(self, session: Session, lease: Lease, batch: Batch) -> None:
        if self._serial is None:
            self._serial = int(session.query(_STANDING, (self._schema.name,))[0][1])
        fence = _FENCE, [(lease.term, self._schema.name, self._serial + 1)]
        try:
            # For one that is applied already, an empty commit waits until any synchronous replica has it too.
            session.write([fence] if batch is self._applied else [fence, *batch])
        except Disconnected:
            if self._doubtful is None:
                self._doubtful = batch
            elif self._doubtful is not batch:
                self._doubtful = []  # Either may have gone through, so neither can count on it.
            raise
        except Unavailable:
            raise
        except StoreError:
            term, serial = session.query(_STANDING, (self._schema.name,)).fetchone()
            if term != lease.term:
                raise self._deposed(lease, "another head has taken over") from None
            if serial == self._serial:
                raise
            if self._doubtful is None or serial != self._serial + 1:
                raise self._deposed(lease, "the database has other commits than this head made") from None
            self._serial, self._doubtful, self._applied = serial, None, self._doubtful
            self._write_fenced(session, lease, batch)
        else:
            self._serial, self._doubtful, self._applied = self._serial + 1, None, None

    def _deposed(self, lease: Lease, why: str) -> Unavailable:
        lease.forfeit(why)
        return Unavailable(why)

    def _persist(self, work: Callable[[Session], T]) -> T:
        """So a leader's users notice nothing of a short restart of the server."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                return self._use(work)
            except Disconnected:
                is_late = time.monotonic() > deadline
                if is_late or self._is_in_transaction or not (self._lease and self._lease.holds()):
                    raise
            time.sleep(_RETRY_SECONDS)

    def _use(self, work: Callable[[Session], T]) -> T:
        if not self._session:
            if self._is_in_transaction or not self._is_wanted(0):
                raise Disconnected("the connection was lost")
            self._session = self._schema.server.connect(
                self._label, self._is_wanted, search_path=self._schema.name, **self._settings
            )
        try:
            return work(self._session)
        except Disconnected:
            self.close()
            raise
