"""Takes clients' connections, bounds them, and acknowledges at once what they send."""

import asyncio
import socket
import ssl
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from aiohttp import web

from roost.model import limits
from roost.model.errors import TooMany
from roost.web.errors import server_log
from roost.wire.door import Door

_IDLE_SECONDS = 75
#: How long a connection may last without a request that is authenticated.
_STRANGER_SECONDS = 60


class _Connection(web.RequestHandler):
    """ARC's clients write a request in parts, each held back until the last is acknowledged.

    The kernel would put that off for 40 ms, in the hope of a reply to send it with.
    """

    def __init__(
        self, server: web.Server, users: Counter[str], settle: Callable[[], None], **how: Any
    ) -> None:
        super().__init__(server, **how)
        self._users, self._settle, self._user = users, settle, ""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._acknowledge()

    def data_received(self, data: bytes) -> None:
        self._acknowledge()
        super().data_received(data)

    def connection_lost(self, exc: BaseException | None) -> None:
        self._settle()
        self._let_go()
        super().connection_lost(exc)

    def belong_to(self, user: str) -> None:
        if user == self._user or not self.transport:
            return
        if self._users[user] >= limits.CONNECTIONS_PER_USER:
            raise TooMany(f"a user is limited to {limits.CONNECTIONS_PER_USER:,} connections")
        self._settle()
        self._let_go()
        self._user = user
        self._users[user] += 1

    def _let_go(self) -> None:
        if user := self._user:
            self._user = ""
            self._users[user] -= 1
            if not self._users[user]:
                del self._users[user]

    def _acknowledge(self) -> None:
        if self.transport and (connection := self.transport.get_extra_info("socket")):
            with suppress(OSError):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)


def authenticated(request: web.Request, user: str) -> None:
    """The request's connection is now that user's. Raises TooMany if they have their fill."""
    assert isinstance(request.protocol, _Connection)
    request.protocol.belong_to(user)


def serve(
    runner: web.AppRunner, sockets: list[socket.socket], tls: ssl.SSLContext | None, **how: Any
) -> Door:
    """`how` is for aiohttp's RequestHandler."""
    assert runner.server
    how |= {
        "access_log": None,
        "logger": server_log,
        "auto_decompress": False,
        "keepalive_timeout": _IDLE_SECONDS,
    }
    factory = partial(_Connection, runner.server, Counter(), loop=asyncio.get_running_loop(), **how)
    return Door(sockets, factory, tls, _STRANGER_SECONDS)
