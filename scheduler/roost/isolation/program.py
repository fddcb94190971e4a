"""A daemon's hold on a job's init, which need not be its child or even younger than it."""

import asyncio
import os
import signal
from contextlib import suppress
from typing import Self

from roost.isolation import init, lifeline
from roost.isolation.record import Record

#: How long init gets to do as it is told, beyond the program's grace.
_PATIENCE_SECONDS = 10
#: And how long to start the program. Until then there is nothing that needs a grace.
_START_SECONDS = 1


class Program:
    def __init__(self, record: Record) -> None:
        self._record = record
        self._lifeline = lifeline.watch(record.lifeline)
        self._stopper: asyncio.Task[None] | None = None
        self._killing = False

    @classmethod
    def expect(cls, record: Record) -> tuple[Self, int]:
        """Also returns the end of the lifeline that init is to hold."""
        os.mkfifo(record.lifeline, 0o600)
        return cls(record), os.open(record.lifeline, os.O_WRONLY)

    @classmethod
    def adopt(cls, record: Record) -> Self | None:
        return cls(record) if os.path.exists(record.lifeline) else None

    async def ends_within(self, seconds: float) -> bool:
        if self._is_alive():
            loop, news = asyncio.get_running_loop(), asyncio.Event()
            loop.add_reader(self._lifeline, news.set)
            timer = loop.call_later(seconds, news.set)
            try:
                await news.wait()
            finally:
                timer.cancel()
                loop.remove_reader(self._lifeline)
        return not self._is_alive()

    def stop(self, grace: float) -> None:
        self._stopper = self._stopper or asyncio.create_task(self._escalate(init.STOP, grace))

    def kill(self) -> None:
        if not self._killing:
            if self._stopper:
                self._stopper.cancel()
            self._stopper, self._killing = asyncio.create_task(self._escalate(init.KILL, 0)), True

    def alert(self) -> None:
        """The clock has changed. An init that has not yet noted its pid will see that by itself."""
        if pid := self._record.read().get("pid"):
            self._signal(int(pid), init.NEWS)

    def send(self, number: int) -> None:
        """A signal, for all the program's processes."""
        self._record.note("send", number)
        self.alert()

    def close(self) -> None:
        if self._stopper:
            self._stopper.cancel()
        os.close(self._lifeline)

    async def _escalate(self, request: int, grace: float) -> None:
        """Init itself is killed if it hangs on the user's files."""
        while not (pid := self._record.read().get("pid")):
            await asyncio.sleep(0.01)
        self._signal(int(pid), request)
        await asyncio.sleep(_START_SECONDS)
        if "started" in self._record.read():
            await asyncio.sleep(grace + _PATIENCE_SECONDS)
        self._signal(int(pid), signal.SIGKILL)

    def _signal(self, pid: int, number: int) -> None:
        if self._is_alive():
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def _is_alive(self) -> bool:
        return lifeline.is_held(self._lifeline)
