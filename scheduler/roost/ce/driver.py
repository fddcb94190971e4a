"""Takes each grid job through its next step. Each step is recorded first and is safe to repeat."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from roost import service
from roost.ce.batch import Batch
from roost.ce.cancellations import Cancellations
from roost.ce.delegations import Delegations
from roost.ce.follower import Follower
from roost.ce.records import Records
from roost.ce.renewals import Renewals
from roost.ce.sessions import Sessions, remove_tree, tree_size
from roost.ce.submitter import Submitter
from roost.ce.uploads import Uploads
from roost.model.activity import Activity, Member, Phase
from roost.model.errors import RoostError, Unreachable
from roost.model.job import FINAL, JobId, State

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1


class Driver:
    def __init__(
        self,
        records: Records,
        sessions: Sessions,
        uploads: Uploads,
        batch: Batch,
        delegations: Delegations,
        *,
        publishes: bool,
    ) -> None:
        self._records, self._sessions, self._uploads = records, sessions, uploads
        self.submitter = Submitter(batch, delegations, sessions)
        self.follower = Follower(records, batch, self._heard, self._lost, publishes=publishes)
        self._cancellations, self._renewals = Cancellations(batch), Renewals(records, batch, delegations)
        self._tasks: dict[str, asyncio.Task[None]] = {}

    async def run(self) -> None:
        await asyncio.gather(self.follower.run(), self._cancellations.run())

    def advance(self, job: Activity) -> None:
        if job.phase is Phase.UPLOADING and self._uploads.is_complete(job):
            job.phase = Phase.SUBMITTING
            self._uploads.forget(job)
            self._records.save(job)
        if job.id not in self._tasks and self._next_step(job):
            self._tasks[job.id] = service.spawn(self._drive(job))

    def cancel(self, job: Activity) -> None:
        if job.kill_asked and job.phase is Phase.SUBMITTED:
            self._cancellations.add(job.account, JobId(job.submission))

    def settle(self, job: Activity, member: Member) -> None:
        """Do what its owner has asked for a member."""
        if not (jobs := member.jobs) or job.clean_asked:
            return
        if member.killed and jobs.state not in (*FINAL, State.STOPPING):
            self._cancellations.add(job.account, JobId(job.submission, member.position))
        elif member.cleaned and jobs.state in FINAL:
            service.spawn(self._clean_member(job, self._sessions.member_path(job.id, member.position)))

    def fail(self, job: Activity, failure: str) -> None:
        job.failure, job.failed_in, job.phase, job.ended = failure, job.phase, Phase.ENDED, time.time()
        self._uploads.forget(job)
        self._records.save(job)
        self.advance(job)

    async def measure(self, job: Activity) -> None:
        if (parts := self._sessions.parts(job.id)).exists():
            await asyncio.to_thread(remove_tree, parts)
        self._records.resize(job, await asyncio.to_thread(self._sessions.size, job.id))
        job.is_measured = job.phase is Phase.ENDED
        self._records.save(job)

    async def remove(self, job: Activity) -> None:
        if self._records.get(job.id) is job:
            self._records.remove(job)
            with suppress(Unreachable):  # A full disk is when the files most need to go.
                await self._records.committed()
        await asyncio.to_thread(self._sessions.remove, job.id)

    def _heard(self, job: Activity, positions: range) -> None:
        """The head has news of the job, or of those members."""
        if (roster := self._records.roster(job)) and roster.is_marked:
            for position in positions:
                self.settle(job, self._records.member(job, position))
        self._renewals.heard(job, positions or range(1))
        self.advance(job)

    def _lost(self, job: Activity) -> None:
        job.jobs = None
        self.fail(job, "the batch system has no record of the job")

    def _next_step(self, job: Activity) -> Callable[[Activity], Awaitable[None]] | None:
        if self._records.get(job.id) is not job:
            return None
        if job.phase is Phase.SUBMITTING:
            return self._submit
        if job.phase is Phase.ENDED:
            return self.remove if job.clean_asked else None if job.is_measured else self.measure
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
            del self._tasks[job.id]

    async def _submit(self, job: Activity) -> None:
        await self.follower.ready.wait()
        work = await self._records.work(job.id)
        if job.phase is not Phase.SUBMITTING:  # The head had it before this process started.
            self.cancel(job)
            return
        if work.is_dry_run:
            self.fail(job, "it was a dry run, so it was not queued")
            return
        try:
            receipt = await self.submitter.submit(job, work)
        except Unreachable:
            raise
        except RoostError as error:
            log.warning("the head refused %s: %s", job.id, error)
            if job.phase is Phase.SUBMITTING:
                self.fail(job, str(error))
            self.cancel(job)
            return
        log.info("%s is job %d", job.id, receipt.id)
        if job.phase is Phase.SUBMITTING:
            job.phase, job.submission = Phase.SUBMITTED, receipt.id
        job.warning, job.queues = receipt.warning, receipt.queues
        self._records.save(job)
        self.cancel(job)

    async def _clean_member(self, job: Activity, folder: Path) -> None:
        await self._records.committed()
        size = await asyncio.to_thread(tree_size, folder)
        await asyncio.to_thread(remove_tree, folder)
        if job.is_measured:
            self._records.resize(job, max(job.size - size, 0))
            self._records.save(job)
