"""Shares a daemon's event loop and threads among users, however many requests each of them has."""

import asyncio
import time
import types
from collections.abc import Coroutine, Generator
from contextlib import AbstractAsyncContextManager, nullcontext
from contextvars import ContextVar
from heapq import heappop, heappush
from itertools import count
from typing import Any, TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")

#: How long all of one user's requests together go on before everything else has a turn.
TURN_SECONDS = 0.002
#: A turn that could not be cut short of this is followed by as long a rest, if anyone else has been about lately.
_LONG_SECONDS, _LONGEST_REST, _LATELY_SECONDS = 0.02, 1.0, 10
_WOKEN_AT_ONCE = 32


class _User:
    def __init__(self) -> None:
        self.spent, self.is_in_turn = 0.0, False
        #: A heap, by ticket.
        self.waiting: list[tuple[int, asyncio.Future[None]]] = []
        self.locks: dict[str, asyncio.Lock] = {}


_payer: ContextVar[_User | None] = ContextVar("payer", default=None)


def one_at_a_time(what: str) -> AbstractAsyncContextManager[object]:
    """Around the use of threads that all share, so that each user has one place in their queue."""
    user = _payer.get()
    if user is None:
        return nullcontext()
    return user.locks.get(what) or user.locks.setdefault(what, asyncio.Lock())


class Pacer:
    def __init__(self) -> None:
        self._users = WeakValueDictionary[str, _User]()
        self._tickets = count()
        #: The user of the latest step, and when the one before them was last served.
        self._latest: _User | None = None
        self._other_served = -float(_LATELY_SECONDS)

    def charge_to(self, name: str) -> None:
        """The rest of this task's `run` is on that user's behalf."""
        _payer.set(self._users.get(name) or self._users.setdefault(name, _User()))

    @types.coroutine
    def run(self, name: str, work: Coroutine[Any, Any, T]) -> Generator[Any, None, T]:
        """Await the work, taking each of its steps in one of the user's turns."""
        self.charge_to(name)
        interruption: BaseException | None = None
        while True:
            user = _payer.get()
            assert user
            if not interruption and (user.spent >= TURN_SECONDS or user.waiting):
                try:
                    yield from self._wait(user)
                except BaseException as error:
                    interruption = error
            began = time.monotonic()
            try:
                awaited = work.throw(interruption) if interruption else work.send(None)
            except StopIteration as end:
                result: T = end.value
                return result
            finally:
                interruption = None
                self._charge(user, began)
            try:
                yield awaited
            except BaseException as error:
                interruption = error

    def _wait(self, user: _User) -> Generator[Any, None, None]:
        ticket = next(self._tickets)
        while True:
            heappush(user.waiting, (ticket, turn := asyncio.get_running_loop().create_future()))
            self._begin_turn(user)
            yield from turn.__await__()
            if user.spent < TURN_SECONDS:
                return

    def _charge(self, user: _User, began: float) -> None:
        user.spent += time.monotonic() - began
        if user is not self._latest:
            self._other_served, self._latest = began if self._latest else self._other_served, user
        self._begin_turn(user)

    def _begin_turn(self, user: _User) -> None:
        if not user.is_in_turn:
            user.is_in_turn = True
            asyncio.get_running_loop().call_soon(self._end_turn, user)

    def _end_turn(self, user: _User, is_rested: bool = False) -> None:
        has_company = time.monotonic() - self._other_served < _LATELY_SECONDS
        if user.spent > _LONG_SECONDS and has_company and not is_rested:
            asyncio.get_running_loop().call_later(min(user.spent, _LONGEST_REST), self._end_turn, user, True)
            return
        user.spent, user.is_in_turn = 0.0, False
        for _ in range(min(len(user.waiting), _WOKEN_AT_ONCE)):
            if not (turn := heappop(user.waiting)[1]).done():
                turn.set_result(None)
        if user.waiting:
            self._begin_turn(user)
