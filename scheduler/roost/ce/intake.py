"""Accepts a user's orders as grid jobs, or refuses them."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from http import HTTPStatus

from msgspec import msgpack

from roost.ce.lifecycle import Lifecycle
from roost.ce.mapping import Mapper, User
from roost.ce.orders import Order
from roost.ce.sessions import tree_size
from roost.config.daemons import CeConfig
from roost.model.activity import Activity, Phase
from roost.model.errors import RoostError, Unreachable
from roost.web.errors import Refused

log = logging.getLogger(__name__)

#: How long a client waits to hear whether the head takes its job. After that a refusal fails the job.
_VERDICT_SECONDS = 3


class Intake:
    def __init__(self, config: CeConfig, lifecycle: Lifecycle, mapper: Mapper) -> None:
        self._name, self._settings, self._mapper = config.name, config.settings, mapper
        self._lifecycle, self._driver, self._uploads = lifecycle, lifecycle.driver, lifecycle.uploads
        self._records, self._sessions = lifecycle.records, lifecycle.sessions
        self._accepting: dict[str, asyncio.Event] = {}

    async def accept(self, user: User, orders: Sequence[Order]) -> list[Activity | RoostError]:
        """Each is on disk on return, or has been refused."""
        while busy := next((self._accepting[o.id] for o in orders if o.id in self._accepting), None):
            await busy.wait()
        new, done = [order for order in orders if not self._records.get(order.id)], asyncio.Event()
        self._accepting |= {order.id: done for order in new}
        try:
            refusals = await self._accept(user, new) if new else {}
            await self._records.committed()
        finally:
            for order in new:
                del self._accepting[order.id]
            done.set()
        taken = RoostError("that id is in use")
        jobs = ((order.id, self._lifecycle.find(user.identity, order.id)) for order in orders)
        return [refusals.get(job_id) or (found[0] if found else taken) for job_id, found in jobs]

    def check_count(self, owner: str, more: int) -> None:
        if self._records.count(owner) + more > (most := self._settings.ce_max_jobs):
            raise Refused(HTTPStatus.TOO_MANY_REQUESTS, f"a user is limited to {most:,} jobs; clean some")

    async def _accept(self, user: User, orders: list[Order]) -> dict[str, RoostError]:
        keep, sizes = int(self._settings.ce_keep_sessions), {}
        self.check_count(user.identity, sum(order.work.count for order in orders))
        for order in orders:
            sizes[order.id] = await asyncio.to_thread(tree_size, order.sandbox) if order.sandbox else 0
            self._uploads.check_room(sizes[order.id] + sum(a.size or 0 for a in order.work.uploads.values()))
        account = await self._mapper.lease(user)

        def set_up() -> list[bytes]:
            self._sessions.create((order.id, order.work.folders, order.sandbox) for order in orders)
            return [msgpack.encode(order.work) for order in orders]

        async def take(order: Order, work: bytes) -> RoostError | None:
            job = Activity(
                order.id,
                order.dialect,
                user.identity,
                account,
                time.time(),
                user.origin(self._name, order.id),
                user.identities,
                order.work.count,
                order.delegations,
                min(order.keep or keep, keep),
                size=sizes[order.id],
            )
            try:
                await self._take(job, order, work)
            except RoostError as error:
                log.warning("refused a job from %s: %s", job.owner, error)
                await self._driver.remove(job)
                return error
            log.info("accepted %s from %s as %s", job.id, job.owner, account)
            return None

        outcomes = await asyncio.gather(*map(take, orders, await asyncio.to_thread(set_up)))
        return {order.id: error for order, error in zip(orders, outcomes, strict=True) if error}

    async def _take(self, job: Activity, order: Order, work: bytes) -> None:
        """The head's verdict is awaited only if it is there to give one."""
        patience = _VERDICT_SECONDS if self._driver.follower.is_current else 0
        if order.work.uploads or order.work.is_dry_run:
            with suppress(TimeoutError, Unreachable):
                async with asyncio.timeout(patience):
                    await self._driver.submitter.try_out(job, order.work)
            self._records.add(job, order, work)
            self._uploads.expect(job, order.work.uploads, is_new=True)
            return self._driver.advance(job)
        job.phase = Phase.SUBMITTING
        self._records.add(job, order, work)
        await self._records.committed()
        self._driver.advance(job)
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                while job.phase is Phase.SUBMITTING:
                    await self._records.changed(job)
        if job.failure and not job.kill_asked:
            raise RoostError(job.failure)
        return None
