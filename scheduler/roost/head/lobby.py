"""A head's port, which is open whether or not it leads. Nodes that have two heads wait here until it does."""

import asyncio
from collections.abc import Awaitable, Callable

from msgspec import DecodeError, msgpack

from roost import service
from roost.model import limits
from roost.model.errors import RoostError, Unreachable
from roost.wire import tls
from roost.wire.calls import refusal
from roost.wire.heads import Attend, Leading
from roost.wire.streams import BROKEN, Stream

#: A host that has every daemon needs three.
_SEATS_PER_NODE = 32
_attend = msgpack.Decoder(Attend).decode


class Lobby:
    _term: int
    _serve: Callable[[Stream, bytes], Awaitable[None]]
    _confirm: Callable[[], Awaitable[object]]

    def __init__(self) -> None:
        self._opened = asyncio.Event()
        #: By certificate: each connection, and whether its daemon cannot reach the other head.
        self._waiting: dict[str, dict[Stream, bool]] = {}

    def open(
        self,
        term: int,
        serve: Callable[[Stream, bytes], Awaitable[None]],
        confirm: Callable[[], Awaitable[object]],
    ) -> None:
        """`serve` gets each node with its hello. `confirm` returns only if this head has led since it was called."""
        self._term, self._serve, self._confirm = term, serve, confirm
        self._opened.set()

    @property
    def stranded(self) -> list[str]:
        """The certificates of the hosts that wait here and cannot reach the other head."""
        return [node for node, seats in self._waiting.items() if all(seats.values())]

    async def accept(self, stream: Stream) -> None:
        try:
            async with asyncio.timeout(tls.HANDSHAKE_SECONDS):
                frame = await stream.receive(limits.GREETING_BYTES)
            hello = await self._seat(stream, frame) if _as_attend(frame) else frame
            if not self._opened.is_set():
                raise Unreachable("it does not lead at present")
        except BROKEN:
            return
        except RoostError as error:
            stream.send(refusal(error))
            return
        await self._serve(stream, hello)

    async def _seat(self, stream: Stream, frame: bytes) -> bytes:
        """Returns the hello with which the node answers the call."""
        node = tls.peer_certificate(stream).serial
        seats = self._waiting.setdefault(node, {})
        if len(seats) >= _SEATS_PER_NODE:
            raise RoostError(f"a node may have {_SEATS_PER_NODE} connections waiting at a head")
        call = service.spawn(self._call(stream))
        try:
            while attend := _as_attend(frame):
                seats[stream] = attend.is_alone
                frame = await stream.receive(limits.GREETING_BYTES)
            return frame
        finally:
            call.cancel()
            del seats[stream]
            if not seats:
                del self._waiting[node]

    async def _call(self, stream: Stream) -> None:
        await self._opened.wait()
        await self._confirm()
        stream.send(Leading(self._term))


def _as_attend(frame: bytes) -> Attend | None:
    try:
        return _attend(frame)
    except DecodeError:
        return None
