"""The lasting connection between the head and another daemon. After the greeting, a frame is a list of messages."""

import asyncio
import logging
from collections.abc import AsyncIterator
from typing import Any

from msgspec import DecodeError, Raw, msgpack

from roost.model import limits
from roost.model.errors import RoostError, Unreachable
from roost.wire import frames
from roost.wire.calls import Refusal
from roost.wire.messages import Welcome
from roost.wire.streams import BROKEN, Stream

log = logging.getLogger(__name__)

BEAT_SECONDS = 15
_SILENT_BEATS = 4
_greeting = msgpack.Decoder(Welcome | Refusal).decode
_batch = msgpack.Decoder(list[Raw]).decode


class Link:
    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self._loop = asyncio.get_running_loop()
        self._outbox: list[Raw] = []
        self._outbox_bytes = 0
        self._silent_beats = 0
        self._aborted = False
        self._beat_timer = self._loop.call_later(BEAT_SECONDS, self._beat)

    def send(self, message: Any) -> None:
        """Messages sent in one turn of the event loop travel together. On a closed link they are dropped."""
        encoded = frames.encode(message)
        if self._outbox_bytes + len(encoded) > limits.MESSAGE_BYTES // 16:
            self._flush()
        if not self._outbox:
            self._loop.call_soon(self._flush)
        self._outbox.append(Raw(encoded))
        self._outbox_bytes += len(encoded)

    async def greet(self, hello: Any) -> None:
        """Open a session with the head, or raise Unreachable with its reason for refusing."""
        self.stream.send(hello)
        try:
            answer = _greeting(await self.stream.receive())
        except (*BROKEN, DecodeError, RoostError) as error:
            raise Unreachable(
                f"the head closed the connection; it may not trust this node's CA ({error})"
            ) from None
        if isinstance(answer, Refusal):
            raise Unreachable(f"the head refused this node: {answer.reason}")
        log.info("joined the head")

    async def messages(self, decoder: msgpack.Decoder[Any]) -> AsyncIterator[Any]:
        """Ends when the link does. A message that is not understood is skipped, as a newer peer may send one."""
        try:
            while True:
                batch = _batch(await self.stream.receive())
                self._silent_beats = 0
                for raw in batch:
                    if self._aborted:
                        return
                    try:
                        message = decoder.decode(raw)
                    except DecodeError as error:
                        log.warning("skipped a message: %s", error)
                    else:
                        yield message
        except (*BROKEN, DecodeError, RoostError) as error:
            log.debug("link closed: %r", error)

    def close(self) -> None:
        self._beat_timer.cancel()
        self._flush()
        self.stream.close()

    def abort(self) -> None:
        """No further message is delivered, not even one that has already arrived."""
        self._aborted = True
        self.stream.abort()

    def _flush(self) -> None:
        if self._outbox:
            self.stream.send(self._outbox)
            self._outbox, self._outbox_bytes = [], 0

    def _beat(self) -> None:
        # Beats are counted, not timed, so a daemon that was itself stopped does not blame its peers.
        self._silent_beats += 1
        if self._silent_beats > _SILENT_BEATS:
            self.abort()
        else:
            self.stream.send([])
            self._beat_timer = self._loop.call_later(BEAT_SECONDS, self._beat)
