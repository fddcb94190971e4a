"""A listening port, at which those who have not shown who they are cannot keep anyone else out."""

import asyncio
import logging
import resource
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from roost.model import limits

log = logging.getLogger(__name__)

#: Makes a connection's protocol. It gets what to call once the peer is known, or has gone.
Factory = Callable[[Callable[[], None]], asyncio.Protocol]

_ACCEPTED_AT_ONCE = 16
_PAUSE_SECONDS = 0.1


def listeners(address: str | None, port: int) -> list[socket.socket]:
    """On each of the host's addresses, if none is given."""
    found = socket.getaddrinfo(address, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
    return [
        socket.create_server(at, family=family, backlog=socket.SOMAXCONN)
        for family, at in {(family, at) for family, _, _, _, at in found}
        if address or family == socket.AF_INET or socket.has_dualstack_ipv6()
    ]


class Door:
    """Past a limit it is the oldest stranger who goes, so a peer that is quick always gets in."""

    def __init__(
        self, sockets: list[socket.socket], factory: Factory, tls: ssl.SSLContext | None, seconds: float
    ) -> None:
        self.sockets, self._factory, self._tls, self._seconds = sockets, factory, tls, seconds
        self._loop = asyncio.get_running_loop()
        self._most = min(limits.STRANGERS, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2)
        #: By address, oldest first, with the timer that ends each.
        self._strangers: dict[str, dict[socket.socket, asyncio.TimerHandle]] = {}
        self._count = 0
        #: When each kind of trouble was last logged.
        self._complained: dict[str, float] = {}
        self._openings: set[asyncio.Task[None]] = set()
        for listener in sockets:
            listener.setblocking(False)
            self._listen(listener)

    def close(self) -> None:
        while self.sockets:
            self._loop.remove_reader((listener := self.sockets.pop()).fileno())
            listener.close()

    def _listen(self, listener: socket.socket) -> None:
        if listener in self.sockets:
            self._loop.add_reader(listener.fileno(), self._accept, listener)

    def _accept(self, listener: socket.socket) -> None:
        for _ in range(_ACCEPTED_AT_ONCE):
            try:
                connection, (address, *_) = listener.accept()
            except (BlockingIOError, ConnectionAbortedError):
                return
            except OSError as error:  # Out of descriptors or memory.
                self._complain("cannot take a connection: %s", error.strerror)
                self._loop.remove_reader(listener.fileno())
                self._loop.call_later(_PAUSE_SECONDS, self._listen, listener)
                return
            self._make_way(address)
            timer = self._loop.call_later(self._seconds, self._time_out, address, connection)
            self._strangers.setdefault(address, {})[connection] = timer
            self._count += 1
            self._openings.add(opening := self._loop.create_task(self._open(address, connection)))
            opening.add_done_callback(self._openings.discard)

    async def _open(self, address: str, connection: socket.socket) -> None:
        settle = partial(self._settle, address, connection)
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await self._loop.connect_accepted_socket(
                partial(self._factory, settle), connection, ssl=self._tls
            )
        except OSError:
            settle()

    def _make_way(self, address: str) -> None:
        if len(self._strangers.get(address, ())) >= limits.STRANGERS_PER_ADDRESS:
            limit = f"an address is limited to {limits.STRANGERS_PER_ADDRESS:,}"
        elif self._count >= self._most:
            limit = f"a port is limited to {self._most:,}"
            address = max(self._strangers, key=lambda known: len(self._strangers[known]))
        else:
            return
        self._complain(
            "closing the oldest from %s: %s connections that have not authenticated", address, limit
        )
        self._turn_away(address, next(iter(self._strangers[address])))

    def _time_out(self, address: str, connection: socket.socket) -> None:
        self._complain(
            "closing a connection from %s: it has not authenticated within %d seconds",
            address,
            self._seconds,
            level=logging.INFO,
        )
        self._turn_away(address, connection)

    def _turn_away(self, address: str, connection: socket.socket) -> None:
        self._settle(address, connection)
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)

    def _settle(self, address: str, connection: socket.socket) -> None:
        if timer := self._strangers.get(address, {}).pop(connection, None):
            timer.cancel()
            self._count -= 1
            if not self._strangers[address]:
                del self._strangers[address]

    def _complain(self, form: str, *values: object, level: int = logging.WARNING) -> None:
        if self._loop.time() - self._complained.get(form, -float("inf")) > self._seconds:
            self._complained[form] = self._loop.time()
            log.log(level, form, *values)
