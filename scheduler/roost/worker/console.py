"""The worker's side of an attached job's console process, which outlives the worker as the job does."""

import os
import time
from contextlib import suppress

from roost.isolation.accounts import Account
from roost.transfer import console, supervision, tasks
from roost.wire.streams import Stream, relay
from roost.wire.unix import connect_unix, listen_unix
from roost.worker.node import Node

#: A job whose client has been away this long, while the head was not, is stopped.
_CLIENT_SECONDS = 600


class Console:
    def __init__(self, path: str) -> None:
        self._path = path
        self._clients = 0
        self._last_attended = time.monotonic()

    async def start(self, node: Node, account: Account) -> list[int]:
        """Returns the job's three streams, for the caller to close."""
        (stdin, feed), (drain_out, stdout), (drain_err, stderr) = os.pipe(), os.pipe(), os.pipe()
        streams, ends = [stdin, stdout, stderr], [feed, drain_out, drain_err]
        try:
            if account.identity:
                for descriptor in streams:  # Or the job could not open /dev/stdout.
                    os.fchown(descriptor, account.uid, account.gid)
            listener = listen_unix(self._path, 0o600)
            (await supervision.start(node.helpers, tasks.Console(), account, [listener, *ends])).close()
        except BaseException:
            ends += streams
            raise
        finally:
            for descriptor in ends:
                os.close(descriptor)
        return streams

    async def attach(self, remote: Stream) -> None:
        if local := await self._open(console.CLIENT):
            self._clients += 1
            try:
                await relay(remote, local)
            finally:
                self._clients -= 1

    @property
    def has_client(self) -> bool:
        return self._clients > 0

    def is_deserted(self, *, connected: bool) -> bool:
        """Call this every second or so."""
        if self._clients or not connected:
            self._last_attended = time.monotonic()
        return time.monotonic() - self._last_attended > _CLIENT_SECONDS

    async def finished(self) -> None:
        """Returns once the client has all the output."""
        if local := await self._open(console.WATCH):
            try:
                with suppress(OSError):
                    await local.reader.read()
            finally:
                local.close()

    async def quit(self) -> None:
        if local := await self._open(console.QUIT):
            local.close()

    async def _open(self, role: bytes) -> Stream | None:
        try:
            connection = connect_unix(self._path)
            connection.send(role)
        except OSError:
            return None  # The console has ended.
        return await Stream.of(connection)
