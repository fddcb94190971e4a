"""Frames on asyncio streams, and the relay that joins two streams."""

import asyncio
import socket
from contextlib import suppress
from typing import Any

from roost.model import limits
from roost.wire import frames

_RELAY_BYTES = 1 << 20
#: What a stream raises when its peer goes away.
BROKEN = (OSError, asyncio.IncompleteReadError)


class Stream:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer

    @classmethod
    async def of(cls, connection: socket.socket) -> "Stream":
        return cls(*await asyncio.open_unix_connection(sock=connection, limit=_RELAY_BYTES))

    def send(self, message: Any) -> None:
        if not self.writer.is_closing():
            self.writer.write(frames.frame(frames.encode(message)))

    async def receive(self, most: int = limits.MESSAGE_BYTES) -> bytes:
        return await self.reader.readexactly(await self.next_length(most))

    async def next_length(self, most: int = limits.MESSAGE_BYTES) -> int:
        return frames.length(await self.reader.readexactly(frames.HEADER), most)

    async def read(self) -> bytes:
        """Whatever has arrived; nothing at the end."""
        return await self.reader.read(_RELAY_BYTES)

    def write(self, data: bytes) -> None:
        self.writer.write(data)

    def close(self) -> None:
        self.writer.close()

    def abort(self) -> None:
        self.writer.transport.abort()


async def relay(one: Stream, other: Stream) -> Stream:
    """Copy bytes both ways until either side ends, then close both. Returns that side."""
    copies = [asyncio.create_task(_copy(one, other)), asyncio.create_task(_copy(other, one))]
    try:
        ended = (await asyncio.wait(copies, return_when=asyncio.FIRST_COMPLETED))[0].pop().result()
    finally:
        for copy in copies:
            copy.cancel()
        one.close()
        other.close()
    await asyncio.wait(
        copies
    )  # Until they have gone, nothing else can read from a connection that stays open.
    return ended


async def _copy(source: Stream, sink: Stream) -> Stream:
    with suppress(OSError):
        while data := await source.read():
            if sink.writer.is_closing():
                return sink
            sink.write(data)
            try:
                await sink.writer.drain()
            except OSError:
                return sink
    return source
