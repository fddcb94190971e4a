"""A job's time limits, and its time: which stands still while it is suspended.

The worker notes each change in the attempt's record, where the job's init reads it.
"""

import time

#: Seconds. Longer waits overflow the system calls that take them.
FOREVER = 10**8


class Clock:
    def __init__(self, walltime: float, grace: float, *turns: float) -> None:
        #: Zero is no limit.
        self.walltime = walltime
        #: From the job's stop signal to SIGKILL.
        self.grace = grace
        #: When the job was suspended, continued, suspended and so on, by the host's monotonic clock.
        self.turns = list(turns)

    @property
    def numbers(self) -> list[float]:
        """The arguments that make an equal clock."""
        return [self.walltime, self.grace, *self.turns]

    @property
    def is_suspended(self) -> bool:
        return len(self.turns) % 2 == 1

    def turn(self) -> None:
        self.turns.append(time.monotonic())

    def elapsed(self, began: float) -> float:
        now = time.monotonic()
        turns = [max(turn, began) for turn in (*self.turns, now)]
        return now - began - sum(stop - start for start, stop in zip(turns[::2], turns[1::2], strict=False))

    def left(self, began: float) -> float:
        if self.is_suspended or not self.walltime:
            return FOREVER
        return min(self.walltime - self.elapsed(began), FOREVER)
