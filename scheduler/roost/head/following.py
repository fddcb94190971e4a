"""Tells users the events of their jobs, and a service those of the jobs that it has submitted for others."""

import asyncio
import time
from functools import cache, partial

from msgspec import msgpack
from msgspec.structs import replace

from roost.head import queries
from roost.head.access import Asker
from roost.head.engine import EVERY_JOB, Engine, jobs_of
from roost.model.errors import RoostError
from roost.model.job import Event, JobId
from roost.store.queue import QueueStore
from roost.wire.following import Bookmark, Follow, Followed, Watched, WatchJobs

_EVENTS_PER_PAGE = 2000
#: The least time between two readings, so that other people's jobs do not cause one for each commit.
_PAUSE_SECONDS = 0.02

_event = msgpack.Decoder(Event).decode


async def follow(engine: Engine, asker: Asker, request: Follow) -> Followed:
    deadline, after = time.monotonic() + request.patience, request.after
    while True:
        with engine.watching(EVERY_JOB) as changed:
            page = await engine.query(partial(_page, asker, after))
            if page.changes or page.more or not (after and page.reached) or time.monotonic() >= deadline:
                return page
            after = page.reached
            await asyncio.sleep(_PAUSE_SECONDS)
            await asyncio.wait([changed], timeout=deadline - time.monotonic())


def _page(asker: Asker, after: Bookmark | None, store: QueueStore) -> Followed:
    @cache
    def token(number: int) -> str | None:
        found = store.submission(number)
        is_ours = found and (found.host, found.files_account) == (asker.host, asker.caller.user)
        return found.token if found and is_ours else None

    if after is None:
        return Followed(_present(store))
    if _bookmark(store, after[0]) != after:
        return Followed(None)
    query = "SELECT number, submission, record FROM events WHERE number > ? ORDER BY number LIMIT ?"
    rows = store.reader.execute(query, (after[0], _EVENTS_PER_PAGE)).fetchall()
    tokens = {number: found for _, number, _ in rows if (found := token(number)) is not None}
    changes = [_event(record).jobs for _, number, record in rows if number in tokens]
    return Followed(
        _bookmark(store, rows[-1][0]) if rows else after, changes, tokens, len(rows) == _EVENTS_PER_PAGE
    )


async def watch(engine: Engine, asker: Asker, request: WatchJobs) -> Watched:
    deadline, job, after = time.monotonic() + request.patience, request.job, request.after
    if job:
        asker.check_control(await queries.owner_of(engine, job), job)
    while True:
        with engine.watching(job.submission if job else jobs_of(asker.caller.user)) as changed:
            # The reading comes later, so it has the last event of jobs that have ended by now.
            has_ended = bool(job and not engine.scheduler.ledger.find(job))
            page = await engine.query(partial(_watched, asker, job, after))
            page.is_over = has_ended and not page.more
            if page.events or page.more or has_ended or time.monotonic() >= deadline:
                return page
            after = page.reached
            await asyncio.sleep(_PAUSE_SECONDS)
            await asyncio.wait([changed], timeout=deadline - time.monotonic())


def _watched(asker: Asker, job: JobId | None, after: Bookmark | None, store: QueueStore) -> Watched:
    after = after or ((0, 0.0) if job else _present(store))
    if _bookmark(store, after[0]) != after:
        raise RoostError(
            "the head has no such event; it is older than the history, or another site's, or the head has been restored"
        )
    if job:
        read = store.events_after(job.submission, after[0], _EVENTS_PER_PAGE)
        reached = (read[-1].number, read[-1].jobs.since) if read else after
        if (index := job.index) is not None:
            own = (one for one in read if one.jobs.first <= index < one.jobs.stop)
            events = [replace(one, jobs=replace(one.jobs, first=index, stop=index + 1)) for one in own]
        return Watched(reached, read if index is None else events, len(read) == _EVENTS_PER_PAGE)
    rows = store.reader.execute(
        "SELECT number, CASE WHEN owner = ? AND id >= ? THEN events.record END FROM events "
        "CROSS JOIN submissions ON id = submission WHERE number > ? ORDER BY number LIMIT ?",
        (asker.caller.user, asker.first_submission, after[0], _EVENTS_PER_PAGE),
    ).fetchall()
    reached = (rows and _bookmark(store, rows[-1][0])) or after
    return Watched(reached, [_event(record) for _, record in rows if record], len(rows) == _EVENTS_PER_PAGE)


def _bookmark(store: QueueStore, number: int) -> Bookmark | None:
    row = store.reader.execute("SELECT record FROM events WHERE number = ?", (number,)).fetchone()
    return (number, _event(row[0]).jobs.since) if row else None if number else (0, 0.0)


def _present(store: QueueStore) -> Bookmark:
    row = store.reader.execute("SELECT number, record FROM events ORDER BY number DESC LIMIT 1").fetchone()
    return (row[0], _event(row[1]).jobs.since) if row else (0, 0.0)
