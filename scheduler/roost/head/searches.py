"""Searches of the queue and the history. A page takes a bounded time, in turns with placement."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial

from msgspec.structs import replace

from roost.core import privacy
from roost.core.finding import Finder, Step
from roost.core.jobad import Job, getter
from roost.core.ledger import Entry
from roost.head import queries
from roost.head.access import Asker
from roost.head.engine import Engine
from roost.model.job import FINAL, JobId, JobView, State
from roost.model.search import Place, Search, Summary
from roost.model.spec import JobArray
from roost.store import catalogue, past
from roost.store.queue import QueueStore
from roost.wire.browsing import FindJobs, FindMembers, Found

PAGE = 50
#: For the queue, and again for the history.
_SECONDS = 0.04
_RANGES_PER_READ = 200
_ON_NODES = frozenset({State.RUNNING, State.SUSPENDED, State.STOPPING, State.LOST})
_name = getter("jobname")


class _Walk:
    """One source's part of a page."""

    def __init__(self, start: Place) -> None:
        self.reached = start
        self.found: list[Job] = []
        self.numbers: list[int] = []
        self._ends, self._work_ends = time.monotonic() + _SECONDS, time.thread_time() + _SECONDS

    @property
    def is_over(self) -> bool:
        return len(self.numbers) > PAGE or time.monotonic() > self._ends

    def take(self, steps: Iterable[Step], then: Place) -> Iterator[None]:
        """It takes at least one step. `then` is where it has got to if it takes them all."""
        for self.reached, job in steps:
            if job:
                self.found.append(job)
                self.numbers.append(job.submission.id)
            # By the time worked, so that waiting for the store does not waste what was read.
            if len(self.numbers) > PAGE or time.thread_time() > self._work_ends:
                return
            yield
        self.reached = then


def _order(place: Place) -> tuple[int, int]:
    return -place[0], place[1]


async def submissions(engine: Engine, asker: Asker, request: FindJobs) -> Found:
    search, scheduler = request.search, engine.scheduler
    ledger, finder = scheduler.ledger, _finder(asker, search, each=False)
    start = request.start or (ledger.last_submission, 0)
    numbers: Iterable[int] = ledger.owned.get(search.owner, ()) if search.owner else ledger.entries
    if search.states and (FINAL | _ON_NODES).issuperset(search.states):
        placed = () if FINAL.issuperset(search.states) else scheduler.placed.values()
        numbers = [
            number for number in {one.submission for some in placed for one in some} if number in numbers
        ]
    # The queue comes first, so that a job which ends meanwhile is in both and not in neither.
    live = _Walk(start)
    await engine.in_turns(live.take(finder.unfinished(ledger, sorted(numbers), start), (0, 0)))
    ended = await _history(engine, finder, search, start, live)
    reached = min(live.reached, ended.reached, key=_order)
    found = sorted({n for n in (*live.numbers, *ended.numbers) if n >= reached[0]}, reverse=True)
    if is_full := len(found) > PAGE:
        found, reached = found[:PAGE], (found[PAGE - 1] - 1, 0)
    elif found and found[-1] == reached[0]:
        reached = reached[0] - 1, 0
    return Found(await summaries(engine, asker, found), [], reached if reached[0] else None, is_full)


async def _history(engine: Engine, finder: Finder, search: Search, start: Place, live: _Walk) -> _Walk:
    """It goes no further than the queue's walk has."""
    walk = _Walk((0, 0) if search.states and FINAL.isdisjoint(search.states) else start)
    while walk.reached[0] and walk.reached[0] >= live.reached[0]:
        if search.constraint:
            ranges, then = await engine.query(partial(_ranges_from, search=search, start=walk.reached))
            await engine.in_turns(walk.take(_first_of_each(finder, ranges, walk.reached), then))
            if walk.numbers and walk.numbers[-1] == walk.reached[0]:
                walk.reached = walk.reached[0] - 1, 0
        else:
            numbers, highest = await engine.query(
                lambda store: catalogue.find(store.reader, search, walk.reached[0], PAGE + 1)
            )
            walk.numbers += numbers
            walk.reached = highest, 0
        if walk.is_over:
            break
    return walk


def _ranges_from(store: QueueStore, search: Search, start: Place) -> tuple[list[Job], Place]:
    """Some finished ranges that may pass, and the place after them."""
    numbers, highest = catalogue.find(store.reader, search, start[0], _RANGES_PER_READ)
    ranges: list[Job] = []
    for number in numbers:
        ranges += _ranges(
            store, number, start[1] if number == start[0] else 0, _RANGES_PER_READ - len(ranges)
        )
        if len(ranges) == _RANGES_PER_READ:
            return ranges, (number, ranges[-1].jobs.stop)
    return ranges, (highest, 0)


def _ranges(store: QueueStore, number: int, start: int, most: int) -> list[Job]:
    submission, now, found = store.submission(number), time.time(), []
    held: tuple[int, JobArray, int] | None = None
    for view in store.finished(JobId(number), most, start):
        assert submission
        if not held or held[0] != view.jobs.array:
            held = view.jobs.array, *store.array_of(number, view.jobs.first)
        found.append(Job(submission, held[1], held[2], view.jobs, now))
    return found


def _first_of_each(finder: Finder, ranges: list[Job], start: Place) -> Iterator[Step]:
    done = 0
    for job in ranges:
        if (number := job.submission.id) != done:
            for step in finder.within(job, start[1] if number == start[0] else 0):
                done = number if step[1] else done
                yield step


async def members(engine: Engine, asker: Asker, request: FindMembers) -> Found:
    number, search, ledger = request.submission, request.search, engine.scheduler.ledger
    if not (whole := await summaries(engine, asker, [number])):
        raise await queries.missing(engine, JobId(number))
    if search is None:
        return Found(whole)
    finder, start, end = _finder(asker, search, each=True), (number, request.start), (number - 1, 0)
    live = _Walk(start)
    await engine.in_turns(live.take(finder.unfinished(ledger, [number], start), end))
    ended = _Walk(end if search.states and FINAL.isdisjoint(search.states) else start)
    while ended.reached != end:
        read = partial(_next_ranges, number=number, start=ended.reached[1], states=search.states)
        ranges, index = await engine.query(read)
        steps = (step for job in ranges for step in finder.within(job, ended.reached[1]))
        await engine.in_turns(ended.take(steps, end if index is None else (number, index)))
        if ended.is_over:
            break
    reached = min(live.reached, ended.reached, key=_order)
    views: list[JobView] = []
    for job in sorted(live.found + ended.found, key=lambda job: job.jobs.first):
        is_new = not views or views[-1].jobs.stop <= job.jobs.first
        if is_new and _order((number, job.jobs.first)) < _order(reached):
            views.append(_seen_by(asker, _view(job)))
    if is_full := len(views) > PAGE:
        del views[PAGE:]
        reached = number, views[-1].jobs.stop
    elif views:
        reached = max(reached, (number, views[-1].jobs.stop), key=_order)
    is_last = reached == end or reached[1] >= sum(whole[0].tally.values())
    return Found(whole, views, None if is_last else reached, is_full)


def _next_ranges(
    store: QueueStore, number: int, start: int, states: tuple[State, ...]
) -> tuple[list[Job], int | None]:
    """It skips ranges in other states without decoding them. Also returns where to go on, if anywhere."""
    wanted, end = past.in_states(store.reader, number, start, states, PAGE + 1)
    return [job for first in wanted for job in _ranges(store, number, first, 1)], end


async def summaries(engine: Engine, asker: Asker, numbers: list[int]) -> list[Summary]:
    """Of those that exist, and that the asker may know of."""
    entries, live = engine.scheduler.ledger.entries, dict[int, Summary]()

    def count() -> Iterator[None]:
        for number in numbers:
            if entry := entries.get(number):
                ranges, tally = entry.ranges[:], Counter[State]()
                view = entry.view(replace(ranges[0], stop=ranges[0].first + min(entry.submission.count, 2)))
                live[number] = Summary(replace(view, jobs=replace(ranges[0])), tally)
                for at in range(0, len(ranges), 2000):
                    for jobs in ranges[at : at + 2000]:
                        tally[jobs.apparent] += jobs.stop - jobs.first
                    yield

    def complete(store: QueueStore) -> Iterator[Summary]:
        for number in numbers:
            ended, summary = catalogue.tally(store.reader, number), live.get(number)
            if summary and (submission := store.submission(number)):
                yield Summary(summary.view, _merged(summary.tally, ended, submission.count))
            elif ended:
                yield Summary(store.finished(JobId(number), 1)[0], ended)

    await engine.in_turns(count())
    return [
        Summary(_seen_by(asker, one.view), one.tally)
        for one in await engine.query(lambda store: list(complete(store)))
        if not asker.is_predecessors(one.view.owner, one.view.jobs.submission)
    ]


def _merged(live: dict[State, int], ended: dict[State, int], count: int) -> dict[State, int]:
    """Jobs that ended between the two readings are in both, and are taken from those that were likeliest to."""
    tally, twice = dict(ended), sum(ended.values()) + sum(live.values()) - count
    for state in sorted(live, key=lambda state: state not in _ON_NODES):
        gone = live[state] if state in FINAL else max(min(twice, live[state]), 0)
        twice -= gone
        if live[state] > gone:
            tally[state] = live[state] - gone
    return tally


def _finder(asker: Asker, search: Search, *, each: bool) -> Finder:
    return Finder(search, None if asker.is_operator else asker.caller.user, time.time(), each=each)


def _view(job: Job) -> JobView:
    """The job's submission may have come from the store, without its arrays."""
    job.at = job.jobs.first
    lone = Entry(replace(job.submission, arrays=[JobArray(replace(job.spec, name=str(_name(job))))]))
    return lone.view(replace(job.jobs, array=0, edit=None))


def _seen_by(asker: Asker, view: JobView) -> JobView:
    return view if asker.may_control(view.owner) else privacy.public(view)
