"""Requests that only look. Listings come in pages, so that none holds up placement."""

import time
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import islice
from operator import attrgetter

from msgspec.structs import replace

from roost.core import privacy
from roost.core.power import Power
from roost.core.scheduler import Scheduler
from roost.head.access import Asker
from roost.head.engine import Engine
from roost.model.errors import NoSuchJob
from roost.model.job import JobId, Jobs, JobView, State, Submission
from roost.model.node import NodeView, Scope
from roost.policy.fleet import GPU
from roost.store import retention
from roost.wire import calls

_PAGE = 2000
_FAILURES_SHOWN = 10
_EVENTS_SHOWN = 50
_stop = attrgetter("stop")


async def owner_of(engine: Engine, job: JobId) -> str:
    """Raises NoSuchJob if there has never been such a job, or if it has been pruned."""
    ledger = engine.scheduler.ledger
    if ledger.find(job):
        return ledger.entries[job.submission].submission.owner
    views = await engine.query(
        lambda store: [] if retention.is_gone(store.reader, job.submission) else store.finished(job, 1)
    )
    if not views:
        raise await missing(engine, job)
    return views[0].owner


async def missing(engine: Engine, job: JobId, purpose: str = "") -> NoSuchJob:
    is_gone = await engine.query(lambda store: retention.is_gone(store.reader, job.submission))
    why = "; finished jobs that old have been removed from the history (roost_keep_history)"
    return NoSuchJob(f"there is no job {job}{purpose}{why * is_gone}")


async def check_not_predecessors(engine: Engine, asker: Asker, job: JobId) -> None:
    if asker.is_predecessors(await owner_of(engine, job), job.submission):
        raise NoSuchJob(f"there is no job {job}")


def unfinished(engine: Engine, asker: Asker, request: calls.ListJobs) -> calls.JobPage:
    entries = engine.scheduler.ledger.entries
    first, index = request.cursor or (0, 0)

    def is_listed(submission: Submission) -> bool:
        if asker.is_retired:
            return asker.has_sent(submission)
        return request.everyone or submission.owner == asker.caller.user

    if asker.is_retired and not any(is_listed(entry.submission) for entry in entries.values()):
        raise asker.refusal()
    is_own = not (request.everyone or asker.is_retired)
    numbers = sorted(engine.scheduler.ledger.owned.get(asker.caller.user, ()) if is_own else entries)
    views = (
        view
        for number in islice(numbers, bisect_left(numbers, first), None)
        if is_listed(entries[number].submission)
        for view in _live_views(engine, number, index if number == first else 0)
    )
    return _page(asker, list(islice(views, _PAGE)))


async def jobs_of(engine: Engine, asker: Asker, job: JobId, cursor: tuple[int, int] | None) -> calls.JobPage:
    await owner_of(engine, job)
    if job.index is not None:
        return _page(asker, [await _view_of(engine, job)])
    start = cursor[1] if cursor else 0
    live = list(_live_views(engine, job.submission, start))
    finished = await engine.query(lambda store: store.finished(job, _PAGE, start))
    # A job that finished between the two readings is in both. The earlier reading stands.
    views: list[JobView] = []
    for view in sorted(live + finished, key=lambda view: view.jobs.first):
        if view.jobs.stop > start:
            views.append(_clip(view, start, view.jobs.stop))
            start = view.jobs.stop
    full = [page[-1].jobs.stop for page in (live, finished) if len(page) == _PAGE]
    if not full:
        return calls.JobPage([_as_seen_by(asker, view) for view in views])
    views = [_as_seen_by(asker, view) for view in views if view.jobs.first < min(full)]
    return calls.JobPage(views, (job.submission, views[-1].jobs.stop))


async def history(engine: Engine, asker: Asker, request: calls.ListHistory) -> calls.JobPage:
    owner = None if request.everyone else asker.caller.user
    before, most = request.cursor and request.cursor[0], min(request.most, _PAGE)
    rows = await engine.query(lambda store: store.history(owner, before, most))
    return calls.JobPage(
        [_as_seen_by(asker, v) for _, v in rows if not asker.is_predecessors(v.owner, v.jobs.submission)],
        (rows[-1][0], 0) if len(rows) == most else None,
    )


async def describe(engine: Engine, power: Power, asker: Asker, job: JobId) -> calls.Description:
    scheduler = engine.scheduler
    owner = await owner_of(engine, job)
    live = scheduler.ledger.find(job)
    index = job.index if job.index is not None else live[0].first if live else 0
    job = JobId(job.submission, index)
    explanation = None
    if live and live[0].state is State.WAITING and asker.may_control(owner):
        explanation = scheduler.explain(live[0], index, time.time())
        if starting := power.count_starting():
            explanation.reason += f"; workers being started: {starting}"
    view = await _view_of(engine, job)
    if not asker.may_control(owner):
        return calls.Description(_as_seen_by(asker, view), [])
    events, spec, submission = await engine.query(
        lambda store: (
            store.events(job, _EVENTS_SHOWN),
            store.spec(job.submission, index),
            store.submission(job.submission),
        )
    )
    spec = view.jobs.edit.apply(spec) if view.jobs.edit else spec
    return calls.Description(view, events, spec, submission.host if submission else "", explanation)


async def wait(engine: Engine, asker: Asker, request: calls.Wait) -> calls.Waited:
    job, ledger = request.job, engine.scheduler.ledger
    await owner_of(engine, job)
    while live := ledger.find(job):
        if request.until_held and live[0].state is State.HELD:
            return calls.Waited({}, [_as_seen_by(asker, ledger.entries[job.submission].view(live[0]))])
        await engine.change_in(job.submission)
    tally, failures = await engine.query(
        lambda store: (store.tally(job), store.failures(job, _FAILURES_SHOWN))
    )
    return calls.Waited(tally, [_as_seen_by(asker, view) for view in failures])


def nodes(engine: Engine, power: Power) -> calls.Nodes:
    return calls.Nodes([node(engine, power, name, time.time()) for name in engine.worker_names()])


def node(engine: Engine, power: Power, name: str, now: float) -> NodeView:
    view = _node_view(engine.scheduler, name, now)
    view.since = engine.presence[name]
    if view.state == "absent" and (switch := power.state.switches.get(name)):
        view.power = "" if switch.phase == "on" else switch.phase
        view.reason = view.reason or switch.problem
    return view


def _node_view(scheduler: Scheduler, name: str, now: float) -> NodeView:
    node, scope, attempts = (
        scheduler.board.fleet.node(name),
        Scope("node", name),
        scheduler.placed.get(name, {}),
    )
    found = NodeView(name, "up", node.kind.machine if node.kind else None, len(attempts), *node.used)
    found.active = sum(tenant.phase != "staying" for tenant in node.tenants.values())
    found.lost = sum(jobs.state is State.LOST for jobs in attempts.values())
    extras = [(key, count) for key, count in node.used_extras.items() if count]
    found.used_gpus = {key.removeprefix(GPU): count for key, count in extras if key.startswith(GPU)}
    found.used_resources = {key: count for key, count in extras if not key.startswith(GPU)}
    if node.kind:
        found.used_disk += node.kind.scratch_on_disk(node.used_extras)
        found.queues = tuple(filter(None, node.kind.queues))
        for claim in node.claims[:1]:
            jobs = scheduler.board.backlog.next_of(claim.line)
            found.reason = f"kept for job {jobs.submission}.{jobs.first}"
        for reservation, booking in node.kind.bookings:
            found.reason = f"reserved for {reservation}" if booking.start <= now else found.reason
    if node.desktop:
        found.desktop = node.desktop[0].after(now - node.desktop[1])
        if found.desktop.is_closed:
            found.reason = found.desktop.cause or "its policy starts no job now"
    if problem := scheduler.sick.get(name):
        found.state, found.reason = "unhealthy", problem
    if pause := scheduler.pauses.get(scope):
        found.state, found.reason = "draining" if found.active else "drained", pause.describe(scope)
    return found if node.up else replace(found, state="absent")


def _live_views(engine: Engine, submission: int, start: int) -> Iterator[JobView]:
    """At most a page of them."""
    if not (entry := engine.scheduler.ledger.entries.get(submission)):
        return iter(())
    at = start and bisect_right(entry.ranges, start, key=_stop)
    return map(entry.view, entry.ranges[at : at + _PAGE])


async def _view_of(engine: Engine, job: JobId) -> JobView:
    assert job.index is not None
    ledger = engine.scheduler.ledger
    if live := ledger.find(job):
        return ledger.entries[job.submission].view(_narrow(live[0], job.index, job.index + 1))
    views = await engine.query(lambda store: store.finished(job, 1))
    return _clip(views[0], job.index, job.index + 1)


def _narrow(jobs: Jobs, first: int, stop: int) -> Jobs:
    return replace(jobs, first=max(first, jobs.first), stop=stop)


def _clip(view: JobView, first: int, stop: int) -> JobView:
    return replace(view, jobs=_narrow(view.jobs, first, stop))


def _page(asker: Asker, views: list[JobView]) -> calls.JobPage:
    cursor = (views[-1].jobs.submission, views[-1].jobs.stop) if len(views) == _PAGE else None
    return calls.JobPage([_as_seen_by(asker, view) for view in views], cursor)


def _as_seen_by(asker: Asker, view: JobView) -> JobView:
    return view if asker.may_control(view.owner) else privacy.public(view)
