"""Carries grid jobs from acceptance to removal. Each step is recorded first and is safe to repeat."""

import asyncio
import logging
import secrets
import time
from collections import defaultdict
from collections.abc import AsyncIterable, AsyncIterator, Iterable
from http import HTTPStatus
from weakref import WeakValueDictionary

from msgspec.structs import replace

from roost import service
from roost.ce.batch import Batch
from roost.ce.errors import Refused
from roost.ce.records import Records
from roost.ce.sessions import Sessions
from roost.config.settings import CeSettings
from roost.dialects.arc import paths
from roost.dialects.arc.activity import Activity, Phase
from roost.dialects.arc.description import Description, translate
from roost.model.errors import RoostError, Unreachable
from roost.model.job import FINAL, Jobs
from roost.model.units import format_duration, format_size

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1


class Lifecycle:
    """A record is changed only in the step that read it, with no `await` between."""

    def __init__(self, settings: CeSettings, records: Records, sessions: Sessions, batch: Batch) -> None:
        self._settings, self._records, self._sessions, self._batch = settings, records, sessions, batch
        self._driven: set[str] = set()
        self._uploading: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def recover(self) -> None:
        """Take up whatever the last process left half done."""
        for job_id in self._sessions.ids():
            if job := self._records.get(job_id):
                self._advance(job)
            else:
                self._sessions.remove(job_id)

    async def accept(self, owner: str, account: str, descriptions: list[Description]) -> list[Activity]:
        most = self._settings.ce_max_jobs
        if self._records.count(owner) + len(descriptions) > most:
            raise Refused(HTTPStatus.TOO_MANY_REQUESTS, f"a user is limited to {most:,} jobs; clean some")
        described = {secrets.token_hex(12): description for description in descriptions}
        await asyncio.to_thread(self._sessions.create, described)
        jobs = [
            Activity(
                job_id, owner, account, time.time(), Phase.UPLOADING if job.uploads else Phase.SUBMITTING
            )
            for job_id, job in described.items()
        ]
        self._records.add(zip(jobs, descriptions, strict=True))
        for job in jobs:
            log.info("accepted %s from %s as %s", job.id, owner, account)
            self._advance(job)
        return jobs

    def find(self, owner: str, job_id: str) -> Activity | None:
        job = self._records.get(job_id)
        if job and job.owner != owner:
            log.warning("refused %s the job %s, which is another user's", owner, job_id)
            return None
        return job if job and not job.clean_asked else None

    def awaited(self, job: Activity) -> list[str]:
        """The inputs that have yet to be uploaded."""
        if job.phase is not Phase.UPLOADING:
            return []
        description = self._records.description(job.id)
        arrived = self._sessions.uploaded(job.id, description)
        return [name for name in description.uploads if name not in arrived]

    async def upload(self, job_id: str, name: str, chunks: AsyncIterable[bytes], announced: int) -> None:
        """A job's uploads take turns, so that together they cannot pass its limit."""
        name, most = paths.confined(name), self._settings.ce_max_upload
        async with self._uploading.setdefault(job_id, asyncio.Lock()):
            self._still_uploading(job_id)
            description = self._records.description(job_id)
            if name not in description.uploads:
                raise Refused(HTTPStatus.CONFLICT, f"{name!r} is not an InputFile of the job")
            others = self._sessions.uploaded(job_id, description) | {name: 0}
            room = most - sum(others.values())

            def check(size: int) -> None:
                if size > room:
                    raise Refused(
                        HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
                        f"the uploads of one job are limited to {format_size(most)}",
                    )

            async def counted() -> AsyncIterator[bytes]:
                size = 0
                async for chunk in chunks:
                    check(size := size + len(chunk))
                    yield chunk

            check(announced)
            async with self._sessions.receive(counted(), executable=description.uploads[name]) as received:
                job = self._still_uploading(job_id)
                self._sessions.install(received, job_id, name)
                self._advance(job)

    def stop(self, jobs: list[Activity], *, clean: bool) -> None:
        """Kill those that have not ended, and with `clean` remove them all afterwards."""
        changed = []
        for job in jobs:
            job = replace(job, clean_asked=clean, kill_asked=job.kill_asked or job.phase is not Phase.ENDED)
            changed.append(_ended(job, "killed by its owner") if job.phase is Phase.UPLOADING else job)
        self._records.save(*changed)
        for job in changed:
            self._advance(job)

    async def refresh(self, jobs: list[Activity]) -> list[Activity]:
        """Those that still exist, with the head's present view. Only an ending is recorded."""
        views: dict[int, Jobs | None] = {}
        for account, own in _by_account(job for job in jobs if job.phase is Phase.SUBMITTED).items():
            views |= await self._batch.look(account, [job.submission for job in own])
        fresh, ended = [], []
        for job in filter(None, (self._records.get(job.id) for job in jobs)):
            if job.phase is Phase.SUBMITTED and job.submission in views:
                view = views[job.submission]
                if view is None:
                    ended.append(job := _ended(job, "the batch system has no record of the job"))
                elif view.state in FINAL:
                    ended.append(job := replace(job, jobs=view, phase=Phase.ENDED, ended=view.since))
                else:
                    job = replace(job, jobs=view)
            fresh.append(job)
        self._records.save(*ended)
        return fresh

    async def expire(self) -> None:
        """End the jobs whose inputs never came, and remove the sessions that have been kept long enough."""
        now, wait = time.time(), self._settings.ce_upload_wait
        unfinished = self._records.unfinished()
        for job in unfinished:
            if job.phase is Phase.UPLOADING and now - job.created > wait:
                missing = ", ".join(self.awaited(job)[:10])
                self._records.save(_ended(job, f"{missing} was not uploaded within {format_duration(wait)}"))
            else:
                self._advance(job)  # In case a fault, such as a full disk, cut its last step short.
        self.stop(self._records.ended_by(now - self._settings.ce_keep_sessions), clean=True)
        for jobs in _by_account(unfinished).values():
            try:
                await self.refresh(jobs)
            except Refused as error:
                log.warning("cannot follow the jobs of %s: %s", jobs[0].account, error)

    def _still_uploading(self, job_id: str) -> Activity:
        job = self._records.get(job_id)
        if not job or job.phase is not Phase.UPLOADING:
            raise Refused(HTTPStatus.CONFLICT, "the job is no longer waiting for uploads")
        return job

    def _advance(self, job: Activity) -> None:
        if job.phase is Phase.UPLOADING and not self.awaited(job):
            self._records.save(job := replace(job, phase=Phase.SUBMITTING))
        if _needs_work(job) and job.id not in self._driven:
            self._driven.add(job.id)
            service.spawn(self._drive(job.id))

    async def _drive(self, job_id: str) -> None:
        delay: float = 0.05
        try:
            while (job := self._records.get(job_id)) and _needs_work(job):
                try:
                    if await self._step(job):
                        continue
                except (RoostError, OSError) as error:
                    log.warning("job %s has to wait: %s", job_id, error)
                    delay = max(delay, _RETRY_SECONDS)
                await asyncio.sleep(delay)
                delay = min(delay * 2, 10 * _RETRY_SECONDS)
        finally:
            self._driven.discard(job_id)

    async def _step(self, job: Activity) -> bool:
        """Returns whether the next step can follow at once."""
        if job.phase is Phase.SUBMITTING:
            await self._submit(job)
        elif job.phase is Phase.ENDED:
            self._records.remove(job.id)
            await asyncio.to_thread(self._sessions.remove, job.id)
        elif (await self.refresh([job]))[0].phase is Phase.SUBMITTED:
            await self._batch.cancel(job.account, job.submission)
            return False
        return True

    async def _submit(self, job: Activity) -> None:
        """A job that is to be killed goes too, on hold: only the token can tell whether the head has it."""
        spec = translate(self._records.description(job.id), str(self._sessions.path(job.id)))
        try:
            receipt = await self._batch.submit(
                job.account, job.owner, replace(spec, hold=job.kill_asked), job.id
            )
        except Unreachable:
            raise
        except RoostError as error:
            log.warning("the head refused %s: %s", job.id, error)
            self._records.save(_ended(self._records.get(job.id) or job, str(error)))
            return
        log.info("%s is job %d", job.id, receipt.id)
        job = self._records.get(job.id) or job
        self._records.save(
            replace(job, phase=Phase.SUBMITTED, submission=receipt.id, warning=receipt.warning)
        )


def _by_account(jobs: Iterable[Activity]) -> dict[str, list[Activity]]:
    grouped: defaultdict[str, list[Activity]] = defaultdict(list)
    for job in jobs:
        grouped[job.account].append(job)
    return grouped


def _needs_work(job: Activity) -> bool:
    if job.phase is Phase.ENDED:
        return job.clean_asked
    return job.phase is Phase.SUBMITTING or job.kill_asked


def _ended(job: Activity, failure: str) -> Activity:
    return replace(job, phase=Phase.ENDED, ended=time.time(), failure=failure)
