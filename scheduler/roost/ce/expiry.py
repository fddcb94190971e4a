"""Ends the grid jobs that have waited too long or whose owners are banned, and removes old ones."""

import logging
import time
from collections.abc import Iterator

from roost.ce.lifecycle import Lifecycle, Target
from roost.ce.mapping import bans
from roost.config.mapping import Ban
from roost.config.settings import CeSettings
from roost.model.activity import Activity, Phase
from roost.model.job import HoldCode, Jobs, State
from roost.model.units import format_duration

log = logging.getLogger(__name__)


class Expiry:
    def __init__(self, settings: CeSettings, lifecycle: Lifecycle, banned: bans.Bans) -> None:
        self._settings, self._lifecycle, self._bans = settings, lifecycle, banned
        self._records, self._delegations = lifecycle.records, lifecycle.delegations
        self._uploads, self._driver = lifecycle.uploads, lifecycle.driver

    async def expire(self) -> None:
        """End the jobs whose inputs never came or that nobody has mended, and remove what has been kept long enough."""
        now, wait, jobs = time.time(), self._settings.ce_upload_wait, self._records.all()
        for job in jobs:
            job.keep = min(job.keep, int(self._settings.ce_keep_sessions))
            if job.phase is Phase.UPLOADING and now - (job.restarted or job.created) > wait:
                missing = ", ".join(self._uploads.awaited(job)[:10])
                self._driver.fail(job, f"{missing} was not uploaded within {format_duration(wait)}")
        self._delegations.expire(self._records.delegations())
        await self._lifecycle.stop(
            [target for job in jobs for target in self._abandoned(job, now)], clean=False
        )
        old = (job for job in jobs if job.ended and job.ended + job.keep <= now)
        await self._lifecycle.stop([(job, None) for job in old if not self._ban_on(job)], clean=True)

    async def stop_banned(self) -> None:
        """Bans change only with a restart. Their records and files stay for as long as the ban does."""
        banned = []
        for job in self._records.all():
            if job.phase is not Phase.ENDED and (ban := self._ban_on(job)):
                log.warning("killing %s of %s, for %s", job.id, job.owner, bans.describe(ban))
                banned.append((job, None))
        await self._lifecycle.stop(banned, clean=False, reason="killed, as its owner is banned")

    def _abandoned(self, job: Activity, now: float) -> Iterator[Target]:
        """Held by a fault for as long as output is kept. Each ties up an account, and perhaps a worker's disk."""
        roster, keep = self._records.roster(job), self._settings.ce_keep_sessions
        views = roster.views if roster else [job.jobs]
        for position, jobs in enumerate(views if job.phase is Phase.SUBMITTED else ()):
            if (
                jobs
                and _is_stuck(jobs)
                and now - jobs.since > keep
                and not self._records.member(job, position).killed
            ):
                log.warning(
                    "killing %s, held for %s",
                    self._records.member(job, position).id if roster else job.id,
                    format_duration(keep),
                )
                yield job, position

    def _ban_on(self, job: Activity) -> Ban | None:
        return self._bans.on(job.origin) or self._delegations.ban_on(job.delegations)


def _is_stuck(jobs: Jobs) -> bool:
    return jobs.state is State.HELD and bool(
        jobs.hold and jobs.hold.code not in (HoldCode.ASKED, HoldCode.AT_SUBMISSION)
    )
