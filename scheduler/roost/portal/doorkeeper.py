"""Has the head say whose a secret is, and bounds what one address or one user can cost."""

import asyncio
import hashlib
import logging
import re
import time
from collections import Counter, OrderedDict
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import TypeVar

from aiohttp import web
from msgspec import Raw

from roost.client.connection import encode
from roost.config.daemons import PortalConfig
from roost.model import limits
from roost.model.errors import BadSecret, TooMany, Unreachable
from roost.model.units import MIB
from roost.portal.visitor import Visitor, ask
from roost.web.agent import Agent
from roost.wire.passes import AskBearer, Bearer, Issued, Presented, Redeem
from roost.wire.rations import Rate, Room

log = logging.getLogger(__name__)

K = TypeVar("K")
V = TypeVar("V")

_SECRET = re.compile(r"roost_[\w-]{43}", re.ASCII)
#: Wrong secrets from one address, after which it is tried with no unknown one until the period is over.
_FAILURES, _FAILURE_SECONDS = 20, 60
#: Requests at a time. Each takes one of the connections that the agent allows the portal.
_PER_USER, _IN_ALL = 50, limits.CONNECTIONS_PER_USER * 4 // 5
#: Secrets that are put to the head at a time, on some of the connections that are left.
_CHECKS = limits.CONNECTIONS_PER_USER // 10
#: Of large requests: one user's, and all.
_ROOM_BYTES = 16 * MIB, 256 * MIB
_REMEMBERED = 10_000


class Doorkeeper:
    def __init__(self, config: PortalConfig) -> None:
        self.config, self.agent = config, Agent(config.agent_socket)
        #: By address, when its period began and its failures since.
        self._failures = OrderedDict[str, tuple[float, int]]()
        #: Digests of secrets that were good, which someone else at the same address cannot lock out.
        self._good = OrderedDict[bytes, None]()
        self._busy, self._checks = Counter[str](), asyncio.Semaphore(_CHECKS)
        self._rate, self.room = Rate(config.settings.max_request_rate), Room(*_ROOM_BYTES)

    async def admit(self, secret: str, address: str) -> Visitor:
        async with self._checks, self._attempt(secret, address):
            bearer = await ask(self.agent, Presented(secret, Raw(encode(AskBearer()))), Bearer)
        return Visitor(self.agent, secret, bearer)

    async def redeem(self, link: str, address: str) -> Issued:
        async with self._checks, self._attempt(link, address):
            session = await ask(self.agent, Redeem(link), Issued)
        _remember(self._good, _digest(session.secret), None)
        log.info("%s signed in from %s, with session %s", session.made.user, address, session.made.id)
        return session

    @contextmanager
    def serving(self, user: str) -> Iterator[None]:
        self._rate.count(user)
        if self._busy[user] >= _PER_USER:
            raise TooMany(f"a user is limited to {_PER_USER} requests at a time")
        if self._busy.total() >= _IN_ALL:
            raise Unreachable(
                f"the portal is serving {_IN_ALL} requests, which is its limit; try again later"
            )
        self._busy[user] += 1
        try:
            yield
        finally:
            self._busy[user] -= 1

    @asynccontextmanager
    async def _attempt(self, secret: str, address: str) -> AsyncIterator[None]:
        if not _SECRET.fullmatch(secret):
            raise BadSecret("that is not a whole link or token; it may have been cut short")
        digest = _digest(secret)
        if digest not in self._good and self._period(address)[1] >= _FAILURES:
            raise TooMany("too many failed attempts from your address; wait a minute")
        try:
            yield
        except BadSecret:
            self._good.pop(digest, None)
            began, count = self._period(address)
            _remember(self._failures, address, (began, count + 1))
            if count + 1 == _FAILURES:
                log.warning(
                    "%d wrong or expired secrets have come from %s within a minute", _FAILURES, address
                )
            raise
        _remember(self._good, digest, None)

    def _period(self, address: str) -> tuple[float, int]:
        now, period = time.monotonic(), self._failures.get(address)
        return period if period and now - period[0] < _FAILURE_SECONDS else (now, 0)


DOORKEEPER = web.AppKey("doorkeeper", Doorkeeper)


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode()).digest()


def _remember(recent: OrderedDict[K, V], key: K, value: V) -> None:
    recent[key] = value
    recent.move_to_end(key)
    if len(recent) > _REMEMBERED:
        recent.popitem(last=False)
