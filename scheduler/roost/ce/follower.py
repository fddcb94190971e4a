"""Keeps the records in step with the head, from one feed of its events."""

import asyncio
import logging
from collections.abc import Callable
from typing import NoReturn

from roost.ce.batch import Batch
from roost.ce.records import Records
from roost.model.activity import Activity, Phase
from roost.model.errors import RoostError
from roost.model.job import FINAL, Jobs
from roost.wire.following import Follow, Followed

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 30
_RETRY_SECONDS = 0.5


class Follower:
    def __init__(
        self,
        records: Records,
        batch: Batch,
        on_change: Callable[[Activity, range], None],
        on_lost: Callable[[Activity], None],
        *,
        publishes: bool = False,
    ) -> None:
        """`on_change` gets the positions of the members that an event is about, if it is not about the whole."""
        self._records, self._batch, self._on_change, self._on_lost = records, batch, on_change, on_lost
        self._publishes = publishes
        #: While the history of a restored head is read, the jobs that have yet to show up in it.
        self._unseen: set[str] = set()
        #: It is recorded only while no job is unseen, so that a crash has the reading begin again.
        self._reached = records.bookmark
        #: Set once all that happened before this process started is known, and so what is still to be submitted.
        self.ready = asyncio.Event()
        #: The head is answering, and all that it has said has been heard.
        self.is_current = False

    async def run(self) -> NoReturn:
        trouble = ""
        while True:
            request = Follow(self._reached, _PATIENCE_SECONDS if self.is_current else 0, self._publishes)
            try:
                news = await self._batch.call_as("", request, Followed, patient=True)
                self._take(news)
                await self._records.committed()
            except RoostError as error:
                if trouble != (trouble := str(error)):
                    log.warning("cannot follow the jobs: %s", trouble)
                self.is_current = False
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            trouble, self.is_current = "", bool(news.reached) and not (news.more and self._unseen)
            if news.reached and not news.more:
                self.ready.set()

    def _take(self, news: Followed) -> None:
        records = self._records
        if not news.reached:
            log.warning("the head's history has changed, as after a restore; reading it from the start")
            self._unseen = {job.id for job in records.all() if job.phase is Phase.SUBMITTED}
            self._reached = (0, 0.0)
            return
        for jobs in news.changes:
            self._note(jobs, news.tokens[jobs.submission])
        while self._unseen and not news.more:
            if (lost := records.get(self._unseen.pop())) and lost.phase is Phase.SUBMITTED:
                self._on_lost(lost)
        self._reached = news.reached
        if not self._unseen:
            records.note_bookmark(news.reached)

    def _note(self, jobs: Jobs, token: str) -> None:
        records, positions = self._records, range(0)
        job = records.get(token.partition("/")[0])
        if not job or job.token != token or job.phase is Phase.ENDED:
            return
        self._unseen.discard(job.id)
        before, job.phase, job.submission = job.phase, Phase.SUBMITTED, jobs.submission
        if roster := records.roster(job):
            records.note_members(job, jobs)
            has_ended, positions = not roster.unfinished, range(jobs.first, jobs.stop)
        else:
            job.jobs, has_ended = jobs, jobs.state in FINAL
        if has_ended:
            job.phase, job.ended = Phase.ENDED, jobs.since
        if not positions or job.phase is not before:
            records.save(job)
        self._on_change(job, positions)
