"""One connection to PostgreSQL, in pipeline mode: a whole transaction is one round trip.

It uses psycopg's libpq layer. Its cursors wait for ever on a server that has gone silent, and give up the
interpreter after each row, which would make a commit of a thousand rows wait for the event loop as often.
"""

import select
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import psycopg
from psycopg import pq
from psycopg.abc import Buffer
from psycopg.adapt import Loader, Transformer
from psycopg.types.numeric import NumericBinaryLoader

from roost.store import spelling
from roost.store.sql import Batch, Rows, StoreError, Unavailable, Values

_TYPES = {bytes: 17, int: 20, str: 25, float: 701}
_POLL_MILLISECONDS = 100
#: Classes of SQLSTATE that say nothing against the statement: see "PostgreSQL Error Codes" in its manual.
_PASSING = ("40", "42501", "53", "55", "57", "58")
#: The server is going away, has become a replica, or has changed a table under a prepared statement.
_BREAKING = ("08", "57P", "25006", "0A000")

#: Given the seconds for which the server has been silent: whether to go on waiting.
Wanted = Callable[[float], bool]


class Disconnected(Unavailable):
    """What was being committed may have been."""


class Blocked(Unavailable):
    """Another session has held a lock for longer than `lock_timeout`."""


class _Name(Loader):
    format = pq.Format.BINARY

    def load(self, data: Buffer) -> str:
        return spelling.restored(bytes(data))


class _Sum(NumericBinaryLoader):
    def load(self, data: Buffer) -> Any:
        return int(super().load(data))


def _encoded(values: Iterable[Any]) -> tuple[list[bytes | None], list[bool]]:
    """With whether each is binary."""
    data: list[bytes | None] = []
    binary = []
    for value in values:
        binary.append(is_bytes := type(value) is bytes)
        if is_bytes or value is None:
            data.append(value)
        elif isinstance(value, str):
            data.append(spelling.stored(value))
        else:
            data.append(b"%d" % value if isinstance(value, int) else b"%r" % value)
    return data, binary


def _failure(result: pq.abc.PGresult) -> StoreError:
    state = (result.error_field(pq.DiagnosticField.SQLSTATE) or b"08").decode()
    text = result.error_field(pq.DiagnosticField.MESSAGE_PRIMARY) or result.error_message
    message = " ".join(text.decode(errors="replace").split())
    if state.startswith(_BREAKING):
        return Disconnected(message)
    if state == "55P03":
        return Blocked(message)
    return (Unavailable if state.startswith(_PASSING) else StoreError)(message)


class Session:
    def __init__(self, options: Mapping[str, Any], is_wanted: Wanted) -> None:
        try:
            self._connection = psycopg.connect(autocommit=True, **options)
        except psycopg.Error as error:
            raise Disconnected(" ".join(str(error).split())) from None
        self._connection.adapters.register_loader("text", _Name)
        self._connection.adapters.register_loader("numeric", _Sum)
        self._link, self._is_wanted = self._connection.pgconn, is_wanted
        self._link.enter_pipeline_mode()
        self._prepared: dict[str, bytes] = {}

    def close(self) -> None:
        self._connection.close()

    def query(self, query: str, values: Values = ()) -> Rows:
        """Planned for these values."""
        text, names = spelling.statement(query)
        given = [values[name] for name in names] if isinstance(values, Mapping) else values
        data, binary = _encoded(given)
        types = [_TYPES.get(type(value), 0) for value in given]
        result = self._exchange(lambda: self._link.send_query_params(text, data, types, binary, 1))
        if not result or not result.ntuples:
            return Rows()
        loader = Transformer(self._connection)
        loader.set_pgresult(result)
        return Rows(loader.load_rows(0, result.ntuples, tuple))

    def write(self, batch: Batch) -> None:
        """Outside a transaction, the statements are one."""
        for statement, rows in batch:
            if rows and statement not in self._prepared:
                self._prepare(statement)

        calls = [(self._prepared[statement], *_encoded(row)) for statement, rows in batch for row in rows]

        def send() -> None:
            for call in calls:
                self._link.send_query_prepared(*call)

        self._exchange(send)

    def _prepare(self, statement: str) -> None:
        name = b"s%d" % len(self._prepared)
        self._exchange(lambda: self._link.send_prepare(name, spelling.statement(statement)[0]))
        self._prepared[statement] = name

    def _exchange(self, send: Callable[[], None]) -> pq.abc.PGresult | None:
        try:
            send()
            self._link.pipeline_sync()
            return self._collect()
        except psycopg.Error as error:
            raise Disconnected(" ".join(str(error).split())) from None

    def _collect(self) -> pq.abc.PGresult | None:
        """Returns the last result, or raises the first failure."""
        link, last, failure = self._link, None, None
        while link.flush():
            self._wait(select.POLLIN | select.POLLOUT)
        while True:
            while link.is_busy():
                self._wait(select.POLLIN)
            if (result := link.get_result()) is None:
                if link.status != pq.ConnStatus.OK:
                    raise Disconnected(str(failure or "the server closed the connection"))
            elif (status := result.status) == pq.ExecStatus.PIPELINE_SYNC:
                break
            elif status == pq.ExecStatus.FATAL_ERROR:
                failure = failure or _failure(result)
            else:
                last = result
        if failure:
            raise failure
        return last

    def _wait(self, events: int) -> None:
        poll, began = select.poll(), time.monotonic()
        poll.register(self._link.socket, events)
        while not poll.poll(_POLL_MILLISECONDS):
            if not self._is_wanted(time.monotonic() - began):
                raise Disconnected("the server does not answer")
        self._link.consume_input()
