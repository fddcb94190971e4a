"""The grid jobs that the CE has, and what their owners may do with them."""

import asyncio
import logging
import time
from collections.abc import AsyncIterable, Iterable
from http import HTTPStatus
from pathlib import Path

from roost.ce.batch import Batch
from roost.ce.delegations import Delegations
from roost.ce.driver import Driver
from roost.ce.records import Records
from roost.ce.sessions import Sessions, remove_tree
from roost.ce.uploads import Piece, Uploads
from roost.config.daemons import CeConfig
from roost.model.activity import Activity, Member, Phase, split_id
from roost.model.job import JobId, State
from roost.web.errors import Refused
from roost.wire import calls

log = logging.getLogger(__name__)

#: A job, and the position of one member or None for the whole.
Target = tuple[Activity, int | None]


class Lifecycle:
    def __init__(
        self, config: CeConfig, records: Records, sessions: Sessions, batch: Batch, delegations: Delegations
    ) -> None:
        self.records, self.sessions, self.batch, self.delegations = records, sessions, batch, delegations
        self.member, self.changed = records.member, records.changed
        self.uploads = Uploads(config.settings, records, sessions)
        self.driver = Driver(
            records, sessions, self.uploads, batch, delegations, publishes=bool(config.settings.apel)
        )

    async def recover(self) -> None:
        """Take up whatever the last process left half done."""
        jobs = self.records.all()
        for stray in self.sessions.ids() - {job.id for job in jobs}:
            await asyncio.to_thread(self.sessions.remove, stray)
        for job in jobs:
            if job.phase is Phase.UPLOADING:
                self.uploads.expect(job, (await self.records.work(job.id)).uploads)
                self.records.resize(job, await asyncio.to_thread(self.sessions.size, job.id))
            for member in (
                self.members(job) if (roster := self.records.roster(job)) and roster.is_marked else ()
            ):
                self.driver.settle(job, member)
            self.driver.cancel(job)
            self.driver.advance(job)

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
        self.driver.advance(job)

    async def stop(
        self, targets: Iterable[Target], *, clean: bool, reason: str = "killed by its owner"
    ) -> None:
        """Kill those that have not ended. With `clean` a job is then removed, and of a member its folder."""
        for job, position in targets:
            if position is not None and self.records.roster(job):
                self.records.mark(job, position, "cleaned" if clean else "killed")
                self.driver.settle(job, self.member(job, position))
                continue
            job.clean_asked |= clean
            job.kill_asked |= job.phase is not Phase.ENDED
            if job.phase is Phase.UPLOADING:
                self.driver.fail(job, reason)
            self.records.save(job)
            self.driver.cancel(job)
            self.driver.advance(job)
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
        await self.driver.measure(job)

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
        self.driver.advance(job)
        await self.records.committed()
