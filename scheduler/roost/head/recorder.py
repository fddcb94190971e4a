"""Takes samples of the site. A thread of its own stores and reads them, and a fault there stops nothing else."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NoReturn, TypeVar

from msgspec import DecodeError

from roost.core import gauges
from roost.head.engine import Engine
from roost.model.errors import RoostError
from roost.model.trends import Sample
from roost.store.trends import FILE, TrendStore
from roost.wire.watching import AskTrends, Trends

log = logging.getLogger(__name__)

T = TypeVar("T")

_SAMPLE_SECONDS, _SHARES_SECONDS = 15, 60


class Recorder:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._place = engine, engine.tenure.home / FILE
        self._thread = ThreadPoolExecutor(1, "trends")
        self._store: TrendStore | None = None

    async def run(self) -> NoReturn:
        """The first sample comes after a whole interval, in which workers have had time to rejoin."""
        shared, is_failing = 0.0, False
        while True:
            await asyncio.sleep(_SAMPLE_SECONDS)
            now, scheduler = self._engine.clock.now(), self._engine.scheduler
            sample = gauges.sample_loads(scheduler)
            if now // _SHARES_SECONDS != shared:
                shared = now // _SHARES_SECONDS
                sample |= gauges.sample_shares(scheduler.shares(now))
            try:
                await self._add(now, sample)
                is_failing = False
            except RoostError as error:
                if not is_failing:
                    log.error("%s", error)
                is_failing = True

    async def read(self, request: AskTrends) -> Trends:
        now = time.time()
        try:
            return Trends(
                await self._use(lambda store: [store.read(request.span, one, now) for one in request.topics])
            )
        except RoostError as error:
            return Trends([], str(error))

    async def _add(self, now: float, sample: Sample) -> None:
        await self._use(lambda store: store.add(now, sample))

    async def _use(self, work: Callable[[TrendStore], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._with_store, work)

    def _with_store(self, work: Callable[[TrendStore], T]) -> T:
        try:
            self._store = self._store or TrendStore(self._place)
            return work(self._store)
        except (DecodeError, OSError, RoostError) as error:
            if self._store:
                self._store.close()
            self._store = None
            raise RoostError(
                f"the head cannot use its figures over time ({error}); if {self._place} is damaged, delete it"
            ) from None
