"""How a node stays with the head that leads.

With two heads, it keeps an idle connection to the one that stands by, which speaks when it takes over. So no node
has to notice that the old leader has frozen, and a takeover costs no handshakes.
"""

import asyncio
import logging
import random
import ssl
from collections.abc import Awaitable, Callable, Sequence
from typing import NoReturn

from msgspec import DecodeError

from roost.model.errors import RoostError, Unreachable
from roost.model.node import Endpoint
from roost.wire import tls
from roost.wire.calls import Message, decode_reply
from roost.wire.link import Link
from roost.wire.streams import BROKEN, Stream

log = logging.getLogger(__name__)

#: Between two tries to reach a head.
LONGEST_PAUSE = 3.0

Session = Callable[[Link], Awaitable[None]]


class Attend(Message):
    """Before a hello, and again when it changes. The one answer is Leading, however long that takes."""

    #: The node has no connection to the other head.
    is_alone: bool = False


class Leading(Message):
    """The head has led, in this term, at some moment since it was asked."""

    term: int


async def stay_connected(heads: Sequence[Endpoint], context: ssl.SSLContext, session: Session) -> None:
    """Run a session with the head that leads, again and again, and never two at once."""
    follower = _Follower(context, session, has_choice=len(heads) > 1)
    await asyncio.gather(*map(follower.keep_trying, heads))


def silence(heads: Sequence[Endpoint]) -> str:
    """For a user whose request has found no leader."""
    if len(heads) == 1:
        return f"the head on {tls.described(heads[0])} is not answering"
    return f"neither the head on {' nor that on '.join(map(tls.described, heads))} is answering"


class _Follower:
    def __init__(self, context: ssl.SSLContext, session: Session, *, has_choice: bool) -> None:
        self._context, self._session, self._has_choice = context, session, has_choice
        self._one_at_a_time = asyncio.Lock()
        self._link: Link | None = None
        #: The connections to heads, and those of them on which it waits.
        self._streams: set[Stream] = set()
        self._waiting: set[Stream] = set()
        #: That of the head that was chosen last, and how often one has been.
        self._term, self._choices = 0, 0

    async def keep_trying(self, head: Endpoint) -> NoReturn:
        complaint, delay = "", 0.02
        loop = asyncio.get_running_loop()
        while True:
            began = loop.time()
            try:
                await self._visit(head)
            except Unreachable as error:
                if str(error) != complaint or loop.time() - began > 60:
                    log.warning("%s", complaint := str(error))
            delay = 0.02 if loop.time() - began > 5 else min(delay * 1.5, LONGEST_PAUSE)
            await asyncio.sleep(random.uniform(delay / 2, delay))

    async def _visit(self, head: Endpoint) -> NoReturn:
        stream = await tls.dial(head, "head", self._context)
        self._streams.add(stream)
        try:
            if self._has_choice:
                await self._await_lead(head, stream)
            await self._follow(Link(stream))
        finally:
            stream.close()
            self._streams.remove(stream)
            self._attend()
        raise Unreachable(f"lost the head on {head.name}")

    def _attend(self) -> None:
        for stream in self._waiting:
            stream.send(Attend(is_alone=len(self._streams) == 1))

    async def _await_lead(self, head: Endpoint, stream: Stream) -> None:
        choices = self._choices
        tls.watch_closely(stream)
        self._waiting.add(stream)
        self._attend()
        try:
            term = decode_reply(await stream.receive(), Leading).term
        except (*BROKEN, DecodeError):
            raise Unreachable(f"the head on {head.name} closed the connection without leading") from None
        except RoostError as error:
            raise Unreachable(f"the head on {head.name} refused this node: {error}") from None
        finally:
            self._waiting.remove(stream)
        # Terms start again with a restored store. So an older one counts if its head has led since the last was
        # chosen, which a deposed one cannot have, and if that last one has gone.
        if term <= self._term and (self._link or choices != self._choices):
            raise Unreachable(
                f"not following the head on {head.name}: its term is {term}, and another's was {self._term}"
            )
        self._term, self._choices = term, self._choices + 1
        log.info("the head on %s leads, in term %d", head.name, term)

    async def _follow(self, link: Link) -> None:
        if self._link:
            self._link.abort()
        self._link = link
        try:
            async with self._one_at_a_time:
                await self._session(link)
        finally:
            link.close()
            if self._link is link:
                self._link = None
