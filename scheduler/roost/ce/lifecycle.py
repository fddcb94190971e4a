"""Carries grid jobs from acceptance to removal. Each step is recorded first and is safe to repeat."""

import asyncio
import errno
import logging
import time
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path

from msgspec import msgpack

from roost import service
from roost.ce.batch import Batch
from roost.ce.cancellations import Cancellations
from roost.ce.delegations import Delegations
from roost.ce.follower import Follower
from roost.ce.mapping import Mapper, User, bans
from roost.ce.orders import Order
from roost.ce.records import Records
from roost.ce.sessions import Sessions, remove_tree, tree_size
from roost.ce.submitter import Submitter
from roost.ce.uploads import Piece, Uploads
from roost.config.daemons import CeConfig
from roost.config.mapping import Ban
from roost.model.activity import Activity, Member, Phase, split_id
from roost.model.errors import RoostError, Unreachable
from roost.model.job import FINAL, HoldCode, JobId, Jobs, State
from roost.model.units import format_duration
from roost.web.errors import Refused
from roost.wire import calls

log = logging.getLogger(__name__)

#: A job, and the position of one member or None for the whole.
Target = tuple[Activity, int | None]

_RETRY_SECONDS = 1
#: How long a client waits to hear whether the head takes its job. After that a refusal fails the job.
_VERDICT_SECONDS = 3
#: A credential that ends sooner than this may have expired by a worker's clock.
_CLOCK_MARGIN_SECONDS = 300


class Lifecycle:
    def __init__(
        self,
        config: CeConfig,
        records: Records,
        sessions: Sessions,
        batch: Batch,
        mapper: Mapper,
        delegations: Delegations,
    ) -> None:
        self._name, self._settings, self._mapper = config.name, config.settings, mapper
        self.records, self.sessions, self.batch, self.delegations = records, sessions, batch, delegations
        self.uploads = Uploads(config.settings, records, sessions)
        self._submitter = Submitter(batch, delegations, sessions)
        self.member, self.changed = records.member, records.changed
        self._follower = Follower(
            records, batch, self._heard, self._lost, publishes=bool(config.settings.apel)
        )
        self._cancellations = Cancellations(batch)
        self._drivers: dict[str, asyncio.Task[None]] = {}
        self._accepting: dict[str, asyncio.Event] = {}
        delegations.on_change.append(self._renewed)

    async def recover(self) -> None:
        """Take up whatever the last process left half done."""
        jobs = self.records.all()
        await self._stop_banned(jobs)
        for stray in self.sessions.ids() - {job.id for job in jobs}:
            await asyncio.to_thread(self.sessions.remove, stray)
        for job in jobs:
            if job.phase is Phase.UPLOADING:
                self.uploads.expect(job, (await self.records.work(job.id)).uploads)
                self.records.resize(job, await asyncio.to_thread(self.sessions.size, job.id))
            for member in (
                self.members(job) if (roster := self.records.roster(job)) and roster.is_marked else ()
            ):
                self._settle(job, member)
            self._cancel(job)
            self._advance(job)

    async def run(self) -> None:
        await asyncio.gather(self._follower.run(), self._cancellations.run())

    async def accept(self, user: User, orders: Sequence[Order]) -> list[Activity | RoostError]:
        """Each is on disk on return, or has been refused."""
        while busy := next((self._accepting[o.id] for o in orders if o.id in self._accepting), None):
            await busy.wait()
        new, done = [order for order in orders if not self.records.get(order.id)], asyncio.Event()
        self._accepting |= {order.id: done for order in new}
        try:
            refusals = await self._accept(user, new) if new else {}
            await self.records.committed()
        finally:
            for order in new:
                del self._accepting[order.id]
            done.set()
        taken = RoostError("that id is in use")
        jobs = ((order.id, self.find(user.identity, order.id)) for order in orders)
        return [refusals.get(job_id) or (found[0] if found else taken) for job_id, found in jobs]

    def check_count(self, owner: str, more: int) -> None:
        if self.records.count(owner) + more > (most := self._settings.ce_max_jobs):
            raise Refused(HTTPStatus.TOO_MANY_REQUESTS, f"a user is limited to {most:,} jobs; clean some")

    async def _accept(self, user: User, orders: list[Order]) -> dict[str, RoostError]:
        keep, sizes = int(self._settings.ce_keep_sessions), {}
        self.check_count(user.identity, sum(order.work.count for order in orders))
        for order in orders:
            sizes[order.id] = await asyncio.to_thread(tree_size, order.sandbox) if order.sandbox else 0
            self.uploads.check_room(sizes[order.id] + sum(a.size or 0 for a in order.work.uploads.values()))
        account = await self._mapper.lease(user)

        def set_up() -> list[bytes]:
            self.sessions.create((order.id, order.work.folders, order.sandbox) for order in orders)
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
                await self._remove(job)
                return error
            log.info("accepted %s from %s as %s", job.id, job.owner, account)
            return None

        outcomes = await asyncio.gather(*map(take, orders, await asyncio.to_thread(set_up)))
        return {order.id: error for order, error in zip(orders, outcomes, strict=True) if error}

    async def _take(self, job: Activity, order: Order, work: bytes) -> None:
        """The head's verdict is awaited only if it is there to give one."""
        patience = _VERDICT_SECONDS if self._follower.is_current else 0
        if order.work.uploads or order.work.is_dry_run:
            with suppress(TimeoutError, Unreachable):
                async with asyncio.timeout(patience):
                    await self._submitter.try_out(job, order.work)
            self.records.add(job, order, work)
            self.uploads.expect(job, order.work.uploads, is_new=True)
            return self._advance(job)
        job.phase = Phase.SUBMITTING
        self.records.add(job, order, work)
        await self.records.committed()
        self._advance(job)
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                while job.phase is Phase.SUBMITTING:
                    await self.changed(job)
        if job.failure and not job.kill_asked:
            raise RoostError(job.failure)
        return None

    def find(self, owner: str, name: str) -> Target | None:
        """`name` is the id of a job or of a member."""
        job_id, position = split_id(name)
        job = self.records.get(job_id)
        if job and job.owner != owner:
            log.warning("refused %s the job %s, which is another user's", owner, job_id)
            return None
        return (job, position) if job and not job.clean_asked and (position or 0) < job.count else None

    def members(self, job: Activity) -> list[Member]:
        return [self.member(job, position) for position in range(job.count)]

    async def upload(
        self,
        job: Activity,
        name: str,
        chunks: AsyncIterable[bytes],
        announced: int,
        piece: Piece | None = None,
    ) -> None:
        """The job is queued once the last file that it awaits is whole."""
        await self.uploads.receive(job, name, chunks, announced, piece)
        self._advance(job)

    async def stop(
        self, targets: Iterable[Target], *, clean: bool, reason: str = "killed by its owner"
    ) -> None:
        """Kill those that have not ended. With `clean` a job is then removed, and of a member its folder."""
        for job, position in targets:
            if position is not None and self.records.roster(job):
                self.records.mark(job, position, "cleaned" if clean else "killed")
                self._settle(job, self.member(job, position))
                continue
            job.clean_asked |= clean
            job.kill_asked |= job.phase is not Phase.ENDED
            if job.phase is Phase.UPLOADING:
                self._fail(job, reason)
            self.records.save(job)
            self._cancel(job)
            self._advance(job)
        await self.records.committed()

    async def clear(self, job: Activity) -> None:
        """Remove the files of a job that has ended. Its record stays, and no longer counts against its owner."""
        if job.phase is not Phase.ENDED:
            raise Refused(HTTPStatus.CONFLICT, "the job has not ended")
        self.records.clear(job)
        await self.records.committed()
        await asyncio.to_thread(self.sessions.remove, job.id)

    async def discard(self, job: Activity, name: str) -> None:
        """Remove a file or folder of a job that has ended."""
        if job.phase is not Phase.ENDED or not name:
            raise Refused(HTTPStatus.CONFLICT, "only the files of a job that has ended can be removed")
        remove = remove_tree if self.sessions.item(job.id, name).is_folder else Path.unlink
        await asyncio.to_thread(remove, self.sessions.path(job.id, name))
        await self._measure(job)

    async def restart(self, job: Activity) -> None:
        """Release a lone job that is held, or run again one that has failed."""
        self.delegations.refuse_banned(job.delegations)
        if job.phase is Phase.SUBMITTED and job.jobs and job.jobs.state is State.HELD:
            await self.batch.ask(
                job.account, calls.Control("release", JobId(job.submission)), calls.Controlled
            )
            return
        work = await self.records.work(job.id)
        has_failed = job.phase is Phase.ENDED and not (job.jobs and job.jobs.state is State.COMPLETED)
        if not has_failed or job.kill_asked or job.clean_asked or job.cleared or self.records.roster(job):
            raise Refused(HTTPStatus.CONFLICT, "only a job that has failed, or is held, can be resumed")
        job.phase, job.jobs, job.submission, job.ended = Phase.UPLOADING, None, 0, 0.0
        job.failure, job.failed_in, job.is_measured = "", None, False
        job.restarts, job.restarted = job.restarts + 1, time.time()
        self.uploads.expect(job, work.uploads)
        self.records.save(job)
        self._advance(job)
        await self.records.committed()

    async def expire(self) -> None:
        """End the jobs whose inputs never came or that nobody has mended, and remove what has been kept long enough."""
        now, wait, jobs = time.time(), self._settings.ce_upload_wait, self.records.all()
        for job in jobs:
            job.keep = min(job.keep, int(self._settings.ce_keep_sessions))
            if job.phase is Phase.UPLOADING and now - (job.restarted or job.created) > wait:
                missing = ", ".join(self.uploads.awaited(job)[:10])
                self._fail(job, f"{missing} was not uploaded within {format_duration(wait)}")
        self.delegations.expire(self.records.delegations())
        await self.stop([target for job in jobs for target in self._abandoned(job, now)], clean=False)
        old = (job for job in jobs if job.ended and job.ended + job.keep <= now)
        await self.stop([(job, None) for job in old if not self._ban_on(job)], clean=True)

    def _abandoned(self, job: Activity, now: float) -> Iterator[Target]:
        """Held by a fault for as long as output is kept. Each ties up an account, and perhaps a worker's disk."""
        roster, keep = self.records.roster(job), self._settings.ce_keep_sessions
        views = roster.views if roster else [job.jobs]
        for position, jobs in enumerate(views if job.phase is Phase.SUBMITTED else ()):
            if jobs and _is_stuck(jobs) and now - jobs.since > keep and not self.member(job, position).killed:
                log.warning(
                    "killing %s, held for %s",
                    self.member(job, position).id if roster else job.id,
                    format_duration(keep),
                )
                yield job, position

    async def _stop_banned(self, jobs: list[Activity]) -> None:
        """Bans change only with a restart. Their records and files stay for as long as the ban does."""
        banned = []
        for job in jobs:
            if job.phase is not Phase.ENDED and (ban := self._ban_on(job)):
                log.warning("killing %s of %s, for %s", job.id, job.owner, bans.describe(ban))
                banned.append((job, None))
        await self.stop(banned, clean=False, reason="killed, as its owner is banned")

    def _ban_on(self, job: Activity) -> Ban | None:
        return self._mapper.bans.on(job.origin) or self.delegations.ban_on(job.delegations)

    def _heard(self, job: Activity, positions: range) -> None:
        """The head has news of the job, or of those members."""
        if (roster := self.records.roster(job)) and roster.is_marked:
            for position in positions:
                self._settle(job, self.member(job, position))
        positions = positions or range(1)
        if (jobs := self.member(job, positions[0]).jobs) and _awaits_credential(jobs):
            # The renewal may have come between the failure and the hold.
            given = filter(None, map(self.delegations.get, job.delegations))
            if job.delegations and all(each.expires > time.time() + _CLOCK_MARGIN_SECONDS for each in given):
                self._release_awaiting(job, positions)
        self._advance(job)

    def _lost(self, job: Activity) -> None:
        job.jobs = None
        self._fail(job, "the batch system has no record of the job")

    def _renewed(self, delegation: str) -> None:
        """Release the jobs that are held for want of a valid credential."""
        found = self.delegations.get(delegation)
        for job in self.records.of(found.owner) if found else ():
            if job.phase is Phase.SUBMITTED and delegation in job.delegations:
                self._release_awaiting(job, range(job.count))

    def _release_awaiting(self, job: Activity, positions: range) -> None:
        for position in positions:
            if (jobs := self.member(job, position).jobs) and _awaits_credential(jobs):
                request = calls.Control("release", JobId(job.submission, position))
                service.spawn(self.batch.call(job, request, calls.Controlled, patient=True))

    def _settle(self, job: Activity, member: Member) -> None:
        """Do what its owner has asked for a member."""
        if not (jobs := member.jobs) or job.clean_asked:
            return
        if member.killed and jobs.state not in (*FINAL, State.STOPPING):
            self._cancellations.add(job.account, JobId(job.submission, member.position))
        elif member.cleaned and jobs.state in FINAL:
            service.spawn(self._clean_member(job, self.sessions.member_path(job.id, member.position)))

    async def _clean_member(self, job: Activity, folder: Path) -> None:
        await self.records.committed()
        size = await asyncio.to_thread(tree_size, folder)
        await asyncio.to_thread(remove_tree, folder)
        if job.is_measured:
            self.records.resize(job, max(job.size - size, 0))
            self.records.save(job)

    def _cancel(self, job: Activity) -> None:
        if job.kill_asked and job.phase is Phase.SUBMITTED:
            self._cancellations.add(job.account, JobId(job.submission))

    def _fail(self, job: Activity, failure: str) -> None:
        job.failure, job.failed_in, job.phase, job.ended = failure, job.phase, Phase.ENDED, time.time()
        self.uploads.forget(job)
        self.records.save(job)
        self._advance(job)

    def _advance(self, job: Activity) -> None:
        if job.phase is Phase.UPLOADING and self.uploads.is_complete(job):
            job.phase = Phase.SUBMITTING
            self.uploads.forget(job)
            self.records.save(job)
        if job.id not in self._drivers and self._next_step(job):
            self._drivers[job.id] = service.spawn(self._drive(job))

    def _next_step(self, job: Activity) -> Callable[[Activity], Awaitable[None]] | None:
        if self.records.get(job.id) is not job:
            return None
        if job.phase is Phase.SUBMITTING:
            return self._submit
        if job.phase is Phase.ENDED:
            return self._remove if job.clean_asked else None if job.is_measured else self._measure
        return None

    async def _drive(self, job: Activity) -> None:
        delay = _RETRY_SECONDS
        try:
            while step := self._next_step(job):
                try:
                    await step(job)
                except (RoostError, OSError) as error:
                    if self._next_step(job) == step:
                        log.warning("job %s has to wait: %s", job.id, error)
                        await asyncio.sleep(delay)
                        delay = min(delay * 2, 10 * _RETRY_SECONDS)
        finally:
            del self._drivers[job.id]

    async def _submit(self, job: Activity) -> None:
        await self._follower.ready.wait()
        work = await self.records.work(job.id)
        if job.phase is not Phase.SUBMITTING:  # The head had it before this process started.
            self._cancel(job)
            return
        if work.is_dry_run:
            self._fail(job, "it was a dry run, so it was not queued")
            return
        try:
            receipt = await self._submitter.submit(job, work)
        except Unreachable:
            raise
        except RoostError as error:
            log.warning("the head refused %s: %s", job.id, error)
            if job.phase is Phase.SUBMITTING:
                self._fail(job, str(error))
            self._cancel(job)
            return
        log.info("%s is job %d", job.id, receipt.id)
        if job.phase is Phase.SUBMITTING:
            job.phase, job.submission = Phase.SUBMITTED, receipt.id
        job.warning, job.queues = receipt.warning, receipt.queues
        self.records.save(job)
        self._cancel(job)

    async def _measure(self, job: Activity) -> None:
        if (parts := self.sessions.parts(job.id)).exists():
            await asyncio.to_thread(remove_tree, parts)
        self.records.resize(job, await asyncio.to_thread(self.sessions.size, job.id))
        job.is_measured = job.phase is Phase.ENDED
        self.records.save(job)

    async def _remove(self, job: Activity) -> None:
        if self.records.get(job.id) is job:
            self.records.remove(job)
            with suppress(Unreachable):  # A full disk is when the files most need to go.
                await self.records.committed()
        await asyncio.to_thread(self.sessions.remove, job.id)


def _is_stuck(jobs: Jobs) -> bool:
    return jobs.state is State.HELD and bool(
        jobs.hold and jobs.hold.code not in (HoldCode.ASKED, HoldCode.AT_SUBMISSION)
    )


def _awaits_credential(jobs: Jobs) -> bool:
    return jobs.state is State.HELD and bool(jobs.hold and jobs.hold.subcode == errno.EKEYEXPIRED)
