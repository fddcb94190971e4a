"""What each user gets of a server: requests in a minute, and memory for the large ones."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from roost.model.errors import TooMany
from roost.model.units import KIB

#: A request of up to this size needs no room.
SMALL_BYTES = 256 * KIB
_MINUTE = 60


class Rate:
    def __init__(self, per_minute: int) -> None:
        self._most, self._began = per_minute, time.monotonic()
        self._counts = Counter[str]()

    def count(self, user: str) -> None:
        if (now := time.monotonic()) - self._began >= _MINUTE:
            self._began, self._counts = now, Counter()
        if self._counts[user] >= self._most:
            raise TooMany(
                f"a user is limited to {self._most:,} requests a minute, by roost_max_request_rate; "
                f"wait {_MINUTE - int(now - self._began)} seconds"
            )
        self._counts[user] += 1


class Room:
    """A request waits while its user holds `each`, or all hold `in_all`. So one request may go beyond either."""

    def __init__(self, each: int, in_all: int) -> None:
        self._each, self._left = each, in_all
        self._held = Counter[str]()
        self._waiting: list[tuple[str, int, asyncio.Future[None]]] = []

    @asynccontextmanager
    async def taken(self, user: str, size: int) -> AsyncIterator[None]:
        if size <= SMALL_BYTES:
            yield
            return
        self._waiting.append((user, size, granted := asyncio.get_running_loop().create_future()))
        self._grant()
        try:
            await granted
            yield
        finally:
            if not granted.cancelled():
                self._held -= Counter({user: size})
                self._left += size
            self._grant()

    def _grant(self) -> None:
        """First to those who hold least."""
        for user, size, granted in sorted(self._waiting, key=lambda wish: self._held[wish[0]]):
            if not granted.done() and self._left > 0 and self._held[user] < self._each:
                self._held[user] += size
                self._left -= size
                granted.set_result(None)
        self._waiting = [wish for wish in self._waiting if not wish[2].done()]
