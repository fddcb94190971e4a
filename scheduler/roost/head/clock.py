"""The head's time. It is the system's, but takes up a step in that only together with all the times in the queue."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

_LEAST_STEP = 1.0


def _uptime() -> float:
    """Unlike the monotonic clock, it goes on while the host sleeps."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class Clock:
    def __init__(self) -> None:
        self._booted = time.time() - _uptime()
        self._holders = 0

    def now(self) -> float:
        return self._booted + _uptime()

    @contextmanager
    def steady(self) -> Iterator[None]:
        """For work that keeps one reading while other things happen."""
        self._holders += 1
        try:
            yield
        finally:
            self._holders -= 1

    def follow(self) -> float:
        """Take up a step of the system's clock, if there has been one. Returns its seconds."""
        before, system, after = self.now(), time.time(), self.now()
        if self._holders or before - _LEAST_STEP < system < after + _LEAST_STEP:
            return 0.0
        self._booted += system - after
        return system - after
