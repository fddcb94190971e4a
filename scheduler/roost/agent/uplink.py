"""Requests to the head. Each is safe to repeat, so one that a broken link swallowed is sent again."""

import asyncio
from collections.abc import Callable
from itertools import count
from typing import TypeVar

from msgspec import Raw, msgpack

from roost.config.daemons import AgentConfig
from roost.model.errors import Unreachable
from roost.model.job import Caller
from roost.model.orders import Start
from roost.wire import calls, frames
from roost.wire.errands import Errand
from roost.wire.heads import silence
from roost.wire.link import Link
from roost.wire.messages import Abandon, AgentHello, Answer, Forward
from roost.wire.passes import LookUp

T = TypeVar("T")

#: Long enough for a head to restart.
PATIENCE_SECONDS = 30

_incoming = msgpack.Decoder(Answer | Errand | LookUp)


class Uplink:
    #: Whether the head may have this host read a user's files, or submit as them.
    runs_errands = True

    def __init__(self, config: AgentConfig) -> None:
        self._config = config
        self._link: Link | None = None
        self._numbers = count(1)
        self._pending: dict[int, tuple[Forward, asyncio.Future[Raw]]] = {}
        self._sessions = 0
        self.on_order: Callable[[Errand | LookUp], object] = lambda _: None

    async def session(self, link: Link) -> None:
        await link.greet(AgentHello(self._config.settings.sharing))
        self._link = link
        self._sessions += 1
        try:
            for forward, _ in self._pending.values():
                link.send(forward)
            async for answer in link.messages(_incoming):
                if not isinstance(answer, Answer):
                    self.on_order(answer)
                elif (pending := self._pending.get(answer.number)) and not pending[1].done():
                    pending[1].set_result(answer.reply)
        finally:
            self._link = None

    async def vouch(self, order: Start) -> Start:
        """The order for a local job, as far as it is to be believed. The site's own head is believed."""
        return order

    async def forward(self, caller: Caller | None, request: Raw, *, patient: bool = False) -> Raw:
        """A head that is there may take as long as it needs."""
        forward = Forward(next(self._numbers), caller, request, patient)
        answer: asyncio.Future[Raw] = asyncio.get_running_loop().create_future()
        self._pending[forward.number] = forward, answer
        unsent_in = None if self._link else self._sessions
        if self._link:
            self._link.send(forward)
        try:
            while not (await asyncio.wait([answer], timeout=None if patient else PATIENCE_SECONDS))[0]:
                if self._link is None:
                    doubt = (
                        "" if unsent_in == self._sessions else "; it may have carried out the request first"
                    )
                    raise Unreachable(silence(self._config.heads) + doubt)
            return answer.result()
        finally:
            del self._pending[forward.number]
            if self._link and not answer.done():
                self._link.send(Abandon(forward.number))

    async def ask(
        self, caller: Caller | None, request: calls.Message, reply: type[T], *, patient: bool = False
    ) -> T:
        return calls.decode_reply(
            await self.forward(caller, Raw(frames.encode(request)), patient=patient), reply
        )
