"""Stores a submission of many ranges a part at a time, ahead of the one small commit that makes it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from roost.core.ledger import Entry
from roost.head.engine import Engine
from roost.store import changes

#: So many ranges go in one commit.
RANGES = 1000


@asynccontextmanager
async def staged(engine: Engine, entry: Entry) -> AsyncIterator[None]:
    """Call `Scheduler.submit_staged` last within this. After an exception, nothing is left in the store."""
    number, done = entry.submission.id, 0
    try:
        for at in range(0, len(entry.ranges), RANGES):
            ranges = entry.ranges[at : at + RANGES]
            for jobs in ranges:
                jobs.arriving = True
            arrays = entry.submission.arrays[done : ranges[-1].array + 1]
            engine.scheduler.ledger.compact(arrays)
            engine.write(changes.stage(number, entry.firsts[done], arrays, ranges))
            done += len(arrays)
            await engine.committed()
        yield
    except BaseException:
        engine.write(changes.unstage([number]))
        raise
