"""Answers CEs about pool accounts, and has an idle one wiped when a pool runs short."""

import asyncio
import logging
import os
import time

from msgspec.structs import replace

from roost import service
from roost.head.access import Asker
from roost.head.engine import Engine
from roost.model.errors import RoostError, Unreachable
from roost.model.lease import Holder, Lease
from roost.wire.calls import Message
from roost.wire.leases import Leased, LeaseList, ListLeases, Settled, SettleLeases, TakeLease, Wipe, Wiped

log = logging.getLogger(__name__)

#: How long a newcomer waits for a wipe, which goes on afterwards.
_PATIENCE_SECONDS = 10
_WIPE_SECONDS = 3600
#: An account that could not be wiped is left alone for this long.
_RETRY_SECONDS = 2


class Leasing:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._leases = engine, engine.leases
        #: The wipes under way: by account, and by the newcomer for whom each was begun.
        self._wiping: set[str] = set()
        self._awaited: dict[Holder, asyncio.Task[None]] = {}
        self._failed: dict[str, float] = {}
        self._confirmations: dict[tuple[str, str], asyncio.Future[str]] = {}

    async def answer(self, asker: Asker, request: TakeLease | SettleLeases | ListLeases) -> Message:
        leases = self._leases
        if isinstance(request, ListLeases):
            return self._list(asker)
        if not asker.is_ce:
            raise RoostError("only a compute element may lease pool accounts")
        if isinstance(request, TakeLease):
            return Leased((await self._take(asker.host, request.holder)).account)
        denied = leases.settle(
            asker.host, request.held, request.released, _ticket(), self._engine.clock.now()
        )
        claimed = (one for one in leases.by_account.values() if asker.host in one.claims)
        return Settled({one.account: one.claims[asker.host] for one in claimed}, denied)

    def confirmed(self, worker: str, answer: Wiped) -> None:
        if waiting := self._confirmations.pop((worker, answer.token), None):
            waiting.set_result(answer.problem)

    def _list(self, asker: Asker) -> LeaseList:
        """Root on a CE's host sees that CE's pools, for whose accounts it can speak anyway."""
        pools, own = self._leases.pools, self._engine.config.members[asker.host].pools
        if own and asker.caller.uid == 0 and not asker.is_operator:
            pools = {pool: pools[pool] for pool in own}
        else:
            asker.check_operator()
        known = [
            lease for names in pools.values() for lease in map(self._leases.by_account.get, names) if lease
        ]
        return LeaseList([replace(one, workers=set()) for one in known], pools, self._obstacles(known))

    async def _take(self, ce: str, holder: Holder) -> Lease:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while (lease := self._leases.take(ce, holder, _ticket(), self._engine.clock.now())) is None:
            wipe = self._awaited.get(holder) or self._begin_wipe(holder)
            if not (await asyncio.wait([wipe], timeout=deadline - time.monotonic()))[0]:
                raise Unreachable(
                    f"an account of the pool {holder.pool} is being wiped for you; try again later"
                )
        log.info("%s uses %s for %s", ce, lease.account, holder)
        return lease

    def _begin_wipe(self, newcomer: Holder) -> asyncio.Task[None]:
        idle = [one for one in self._leases.of_pool(newcomer.pool) if not self._leases.use_of(one)]
        if not idle:
            raise RoostError(
                f"every account of the pool {newcomer.pool} is taken; the site must raise its count"
            )
        recently, obstacles = time.monotonic() - _RETRY_SECONDS, self._obstacles(idle)
        ready = [
            one
            for one in idle
            if not obstacles[one.account] and self._failed.get(one.account, recently) <= recently
        ]
        if not ready:
            log.warning("%s gets no account: %s", newcomer, obstacles[idle[0].account] or idle[0].problem)
            raise Unreachable(
                f"the pool {newcomer.pool} has no free account, and none can be wiped now; try again later"
            )
        lease = min(ready, key=lambda one: (self._failed.get(one.account, 0), bool(one.holder), one.released))
        log.info("wiping %s, which %s had", lease.account, lease.holder or "nobody")
        self._leases.begin_wipe(lease)
        self._wiping.add(lease.account)
        self._awaited[newcomer] = service.spawn(self._wipe(lease, newcomer))
        return self._awaited[newcomer]

    def _obstacles(self, leases: list[Lease]) -> dict[str, str]:
        """By account, why it cannot be wiped now."""
        absent = self._leases.workers.difference(self._engine.workers)

        def obstacle(lease: Lease) -> str:
            if lease.account in self._wiping:
                return "being wiped"
            missed = min(lease.workers & absent, default="")
            return self._leases.use_of(lease) or (missed and f"{missed} must wipe it, and is absent")

        return {lease.account: obstacle(lease) for lease in leases}

    async def _wipe(self, lease: Lease, newcomer: Holder) -> None:
        try:
            await self._engine.committed()  # Or a crash could give it back to its holder, half wiped.
            workers = self._leases.workers_of(lease)
            problems = await asyncio.gather(*(self._wipe_on(worker, lease.account) for worker in workers))
            self._leases.end_wipe(lease, dict(zip(workers, problems, strict=True)), self._engine.clock.now())
            self._engine.wake()
        finally:
            self._wiping.discard(lease.account)
            del self._awaited[newcomer]
        if lease.problem:
            self._failed[lease.account] = time.monotonic()
            log.error("cannot wipe %s, so nobody gets it: %s", lease.account, lease.problem)
        else:
            self._failed.pop(lease.account, None)
            log.info("wiped %s on %d workers", lease.account, len(workers))

    async def _wipe_on(self, worker: str, account: str) -> str:
        token, link = _ticket(), self._engine.workers.get(worker)
        answer = self._confirmations[worker, token] = asyncio.get_running_loop().create_future()
        try:
            if link:
                link.send(Wipe(account, token))
            for _ in range(_WIPE_SECONDS):
                if not link or self._engine.workers.get(worker) is not link:
                    return "it left before it had finished"
                if (await asyncio.wait([answer], timeout=1))[0]:
                    return str(answer.result())
            return "it has not finished in an hour"
        finally:
            self._confirmations.pop((worker, token), None)


def _ticket() -> str:
    return os.urandom(8).hex()
