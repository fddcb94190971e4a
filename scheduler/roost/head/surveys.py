"""Listings by submission, of unfinished and finished jobs together. Each page is made in turns with placement."""

import asyncio
import time
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from copy import copy
from functools import partial
from operator import attrgetter
from typing import Any

from msgspec import Raw, structs

from roost.config.policy import Limits
from roost.core.cards import Dealer, Reasons, is_array, labels_of
from roost.core.forecast import Forecast
from roost.core.jobad import Job
from roost.core.ledger import Entry
from roost.head import listings
from roost.head.access import Asker
from roost.head.engine import Engine
from roost.model.cards import ENDED, Card, Phase, QueueCard, phase_of
from roost.model.job import RUNNING, SUSPENDED, State, Submission
from roost.model.node import Scope
from roost.model.query import Selection
from roost.policy.shapes import LICENCE
from roost.store import past
from roost.wire import frames
from roost.wire.pacing import TURN_SECONDS
from roost.wire.surveys import Cards, QueueCards, SurveyJobs

_PAGE_BYTES = 1 << 20
_HISTORY_SECONDS = 14 * 86400
_RECORDS_PER_READ = 200
_RANGES_PER_STEP = 5000
#: A forecast is used again for this many times as long as it took, which bounds its share of the head's time.
_FORECAST_LIFE = 20
_END = 1 << 62
_stop = attrgetter("stop")


class Surveys:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._forecast, self._stale_at = Forecast(), 0.0
        self._forecasting = asyncio.Lock()

    async def jobs(self, asker: Asker, request: SurveyJobs) -> Cards:
        forecast = await self._foresee() if request.estimates else Forecast()
        reasons = Reasons(self._engine.scheduler, time.time()) if request.reasons else None
        viewer = None if asker.is_operator else asker.caller.user
        dealer = Dealer(viewer, request.detail, reasons, forecast.starts)
        page = _Page(self._engine, asker, request, dealer)
        return await (
            page.sift() if (request.constraint or request.statuses) and not request.ended else page.fill()
        )

    def queues(self) -> QueueCards:
        scheduler = self._engine.scheduler
        board = scheduler.board
        cards = {name: QueueCard(name, {}) for name in board.rules.queues or ("",)}
        for (name, phase), count in scheduler.moves.census.items():
            if count:
                cards.setdefault(name, QueueCard(name, {})).tally[phase] = count
        for name, queue in board.rules.queues.items():
            card = cards[name]
            card.is_paused, card.is_default = Scope("queue", name) in scheduler.pauses, queue.default
            card.priority, card.users, card.unix_groups = queue.priority, queue.users, queue.unix_groups
            card.limits, card.per_user = _given(queue), _given(queue.per_user)
        licences = {
            quota.measure.removeprefix(LICENCE): (quota.limit, quota.used)
            for quota in board.shares.root.quotas
            if quota.measure.startswith(LICENCE)
        }
        return QueueCards(list(cards.values()), board.gates.site_paused, licences)

    async def _foresee(self) -> Forecast:
        async with self._forecasting:
            if (began := time.monotonic()) >= self._stale_at:
                forecast = Forecast()
                await self._engine.in_turns(forecast.steps(self._engine.scheduler, time.time()))
                self._forecast, self._stale_at = forecast, began + (time.monotonic() - began) * _FORECAST_LIFE
        return self._forecast


def _given(limits: Limits) -> dict[str, int]:
    return {
        name: int(value)
        for name, value in structs.asdict(limits).items()
        if name.startswith(("max_", "min_", "default_")) and value is not None
    }


class _Page:
    def __init__(self, engine: Engine, asker: Asker, request: SurveyJobs, dealer: Dealer) -> None:
        self._engine, self._asker, self._request, self._dealer = engine, asker, request, dealer
        self._ledger, self._now = engine.scheduler.ledger, time.time()
        self._owners = frozenset(request.owners)
        #: Encoded at once, since only their size tells when the page is full.
        self._cards: list[Any] = []
        self._room, self._turn_ends = _PAGE_BYTES, time.monotonic() + TURN_SECONDS

    async def fill(self) -> Cards:
        request, entries, now = self._request, self._ledger.entries, self._now
        start, index = request.cursor or (0, None)
        numbers, records, beyond = await self._candidates(start)
        for number in numbers:
            if self._room <= 0:
                return Cards(self._cards, (number, None))
            if time.monotonic() > self._turn_ends:
                await self._give_way()
            if entry := entries.get(number):
                job = Job.of(entry, entry.ranges[0], now)
            elif not request.ended:
                continue
            elif record := records.get(number) or (await self._read([number])).get(number):
                job = Job(
                    record.submission, record.submission.arrays[0], record.array_first, record.last, now
                )
            else:
                continue
            if not self._is_listed(job.submission):
                continue
            if not is_array(job.submission):
                if request.queue in (None, job.spec.queue):
                    self._add(self._dealer.card(job))
                continue
            resumed = index if number == start else None
            if resumed is None and not request.members_only:
                await self._add_whole(job, entry, record.tally if not entry and record else {})
            if request.members != "none":
                async for card, end in self._members(job, entry, resumed or 0):
                    self._add(card)
                    if self._room <= 0:
                        return Cards(self._cards, (number, end))
        return Cards(self._cards, None if beyond is None else (beyond, None))

    async def sift(self) -> Cards:
        request, asker = self._request, self._asker
        start, index = request.cursor or (0, None)
        selection = Selection((), request.owners, request.constraint, request.statuses)
        last = None if index is None else start
        among = (
            self._placed() if request.statuses and {RUNNING, SUSPENDED}.issuperset(request.statuses) else None
        )
        for found in listings.selector(asker, selection).unfinished(self._ledger, (start, index or 0), among):
            job, first, stop = found or (None, 0, 0)
            if job and request.queue in (None, job.spec.queue) and self._is_listed(job.submission):
                number, is_lone = job.submission.id, not is_array(job.submission)
                if self._room <= 0:
                    return Cards(self._cards, (number, first if number == last else None))
                job.jobs = job.jobs if is_lone else copy(job.jobs)
                if is_lone:
                    self._add(self._dealer.card(job))
                elif number != last and not request.members_only:
                    await self._add_whole(job, self._ledger.entries[number], {})
                last = number
                for card, end in (
                    () if is_lone or request.members == "none" else self._dealer.members(job, first, stop)
                ):
                    self._add(card)
                    if self._room <= 0:
                        return Cards(self._cards, (number, end))
            if time.monotonic() > self._turn_ends:
                await self._give_way()
        return Cards(self._cards)

    def _placed(self) -> set[int]:
        return {
            attempt.submission for attempts in self._engine.scheduler.placed.values() for attempt in attempts
        }

    def _is_listed(self, submission: Submission) -> bool:
        if self._owners and submission.owner not in self._owners:
            return False
        if self._asker.is_predecessors(submission.owner, submission.id):
            return False
        return not self._asker.is_retired or self._asker.has_sent(submission)

    async def _candidates(self, start: int) -> tuple[Sequence[int], dict[int, past.Record], int | None]:
        """Submissions to look at, the records of those that have ended, and the id at which to look for more."""
        request, ledger = self._request, self._ledger
        if request.submissions:
            numbers = sorted(set(request.submissions))
        elif request.placed:
            numbers = sorted(self._placed())
        elif self._owners:
            numbers = sorted([number for owner in self._owners for number in ledger.owned.get(owner, ())])
        else:
            numbers = sorted(ledger.entries)
        numbers = numbers[bisect_left(numbers, start) :]
        if not request.ended:
            return numbers, {}, None
        if request.submissions:
            ended = [number for number in numbers if number not in ledger.entries][:_RECORDS_PER_READ]
        else:
            since = self._now - _HISTORY_SECONDS
            ended = await self._engine.query(
                lambda store: past.recent(store.reader, since, request.owners, start, _RECORDS_PER_READ)
            )
        beyond = ended[-1] + 1 if len(ended) == _RECORDS_PER_READ else None
        numbers = sorted({*numbers[: bisect_left(numbers, beyond or _END)], *ended})
        return numbers, await self._read([number for number in ended if number not in ledger.entries]), beyond

    async def _read(self, numbers: list[int]) -> dict[int, past.Record]:
        return await self._engine.query(partial(past.records, numbers=numbers)) if numbers else {}

    async def _add_whole(self, job: Job, entry: Entry | None, ended: dict[State, int]) -> None:
        tally = Counter[Phase]({phase_of(structs.replace(job.jobs, state=s)): n for s, n in ended.items()})
        if entry:
            ranges = entry.ranges[:]
            for at in range(0, len(ranges), _RANGES_PER_STEP):
                if at:
                    await self._give_way()
                for jobs in ranges[at : at + _RANGES_PER_STEP]:
                    tally[phase_of(jobs)] += jobs.stop - jobs.first
            tally["ended"] = max(job.submission.count - tally.total(), 0)
            job = Job.of(entry, next((jobs for jobs in ranges if not jobs.on_node), ranges[0]), self._now)
        if self._request.queue not in (None, job.spec.queue):
            return
        card = self._dealer.whole(job, dict(+tally))
        if card.details and self._request.detail != "sizes" and ENDED & (+tally).keys() - {"completed"}:
            card.details.jobs = copy(card.details.jobs)
            spans = await self._engine.query(lambda store: past.failures(store.reader, card.submission))
            card.details.failed = ",".join(labels_of(job, *span) for span in spans)
        self._add(card)

    async def _members(self, job: Job, entry: Entry | None, start: int) -> AsyncIterator[tuple[Card, int]]:
        request = self._request
        low, high = request.span or (0, _END)
        index, high = max(low, start), min(high, job.submission.count)
        while index < high:
            live = self._live(entry, index, high) if entry else []
            bound = min(live[-1].jobs.stop, high) if len(live) == _RECORDS_PER_READ else high
            covered = sum(min(one.jobs.stop, bound) - max(one.jobs.first, index) for one in live)
            if request.members == "all" and covered < bound - index:
                read = partial(past.members, number=job.submission.id, start=index, most=_RECORDS_PER_READ)
                ended = [Job(job.submission, *found, self._now) for found in await self._engine.query(read)]
                bound = min(bound, ended[-1].jobs.stop) if len(ended) == _RECORDS_PER_READ else bound
                # A job that finished between the two readings is in both. The earlier reading stands.
                live = sorted(live + ended, key=lambda one: one.jobs.first)
            for one in live:
                first, stop = max(one.jobs.first, index), min(one.jobs.stop, bound)
                index = max(index, stop)
                if request.queue in (None, one.spec.queue) and (one.jobs.on_node or not request.placed):
                    for found in self._dealer.members(one, first, stop):
                        yield found
                        if time.monotonic() > self._turn_ends:
                            await self._give_way()
            index = bound
            if time.monotonic() > self._turn_ends:
                await self._give_way()

    def _live(self, entry: Entry, start: int, stop: int) -> list[Job]:
        at = bisect_right(entry.ranges, start, key=_stop)
        ranges = entry.ranges[at : at + _RECORDS_PER_READ]
        return [Job.of(entry, copy(jobs), self._now) for jobs in ranges if jobs.first < stop]

    def _add(self, card: Card) -> None:
        encoded = frames.encode(card)
        self._cards.append(Raw(encoded))
        self._room -= len(encoded)

    async def _give_way(self) -> None:
        await asyncio.sleep(0)
        self._turn_ends = time.monotonic() + TURN_SECONDS
