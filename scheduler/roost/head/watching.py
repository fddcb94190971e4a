"""Answers those who watch the site: the portal's pages, and Prometheus."""

import asyncio
import resource
import time
from contextlib import suppress
from typing import get_args

import roost
from roost.core import gauges
from roost.core.power import Power
from roost.head import occupancy, operations
from roost.head.access import Asker
from roost.head.engine import Engine
from roost.head.recorder import Recorder
from roost.model.errors import RoostError
from roost.model.occupancy import Condition, NodeFilter
from roost.model.readings import Readings
from roost.model.units import KIB
from roost.policy.shares import OTHERS
from roost.store import notes
from roost.wire.calls import Message
from roost.wire.watching import (
    AskNode,
    AskNodeMap,
    AskOverview,
    AskReadings,
    AskTrends,
    Overview,
    SiteReadings,
)

Request = AskReadings | AskTrends | AskOverview | AskNodeMap | AskNode
#: After a visit to every worker the next waits this many times as long, up to so many seconds.
_REST, _LONGEST_REST = 3, 0.05


class Watching:
    def __init__(self, engine: Engine, power: Power) -> None:
        self._engine, self._power, self._started = engine, power, time.time()
        self.recorder = Recorder(engine)
        self._turn, self._rested = asyncio.Lock(), 0.0

    async def answer(self, asker: Asker, request: Request) -> Message:
        """However many people watch, placement shares the head with one visit to the workers at a time."""
        if isinstance(request, AskTrends):
            return await self.recorder.read(request)
        if isinstance(request, AskNode):
            return occupancy.details(self._engine, self._power, asker, request.name)
        async with self._turn:
            await asyncio.sleep(max(self._rested - time.monotonic(), 0))
            began = time.monotonic()
            reply = await self._visit(request)
            now = time.monotonic()
            self._rested = now + min(_REST * (now - began), _LONGEST_REST)
        return reply

    async def _visit(self, request: AskReadings | AskNodeMap | AskOverview) -> Message:
        engine, power = self._engine, self._power
        if isinstance(request, AskReadings):
            return SiteReadings(await self._readings())
        if isinstance(request, AskNodeMap):
            return await occupancy.node_map(engine, power, request.wanted)
        spots, scheduler = await occupancy.spots(engine, power, NodeFilter()), engine.scheduler
        problems = list(operations.beyond_workers(engine))
        has_groups = bool(scheduler.settings.groups)
        return Overview(gauges.loads(scheduler), spots, problems, gauges.licences(scheduler), has_groups)

    async def _readings(self) -> Readings:
        engine, scheduler = self._engine, self._engine.scheduler
        backup = await self._last_backup()
        nodes = dict.fromkeys(get_args(Condition), (0, 0, 0))
        for spot in await occupancy.spots(engine, self._power, NodeFilter()):
            count, cpus, used = nodes[spot.condition]
            nodes[spot.condition] = count + 1, cpus + spot.cpus, used + spot.used_cpus
        members, leases, absent = engine.config.members, engine.leases, operations.absent_agents(engine)
        return Readings(
            version=roost.__version__,
            started=self._started,
            cpu_seconds=time.process_time(),
            peak_memory=resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * KIB,
            pace=engine.pace,
            loads=gauges.loads(scheduler),
            flows={name: scheduler.moves.flows.by_queue[name] for name in scheduler.settings.queues or [""]},
            nodes=nodes,
            shares={
                one.group: (one.target, one.usage)
                for one in (scheduler.shares(self._engine.clock.now()) if scheduler.settings.groups else ())
                if not one.user and one.name != OTHERS
            },
            licences=gauges.licences(scheduler),
            grid_jobs=gauges.grid_jobs(scheduler),
            pools={
                pool: (sum(map(bool, map(leases.use_of, leases.of_pool(pool)))), len(accounts))
                for pool, accounts in leases.pools.items()
            },
            absent_agents=len(absent),
            absent_ces=sum(bool(members[name].pools) for name in absent),
            is_paused=scheduler.board.gates.site_paused,
            is_mail_stuck=bool(engine.mail_trouble),
            expiry=min((when for name, when in engine.expiries.items() if name in members), default=0.0),
            backup=backup,
            heads=engine.tenure.heads,
            absent_standbys=len(engine.tenure.absent_standbys(engine.config)),
        )

    async def _last_backup(self) -> float:
        with suppress(RoostError):
            return float(await asyncio.to_thread(notes.read, self._engine.tenure.home, notes.BACKUP) or 0)
        return 0.0
