"""Answers requests to cancel, hold, release or evict jobs, in turns with placement."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, starmap

from msgspec.structs import replace

from roost.core.controlling import Controller
from roost.core.selection import Selector
from roost.head import listings
from roost.head.access import Asker
from roost.head.engine import Engine
from roost.model.control import Command, Tally
from roost.model.job import JobId, State, Submission
from roost.model.query import Selection
from roost.store.queue import QueueStore
from roost.wire import calls

#: How long a release waits for jobs that are still stopping to be held, so that the hold is on record.
_STOPPING_SECONDS = 2


async def control(
    engine: Engine, asker: Asker, command: Command, selections: Sequence[Selection], token: str
) -> calls.Tallies:
    scheduler, user = engine.scheduler, asker.caller.user

    def may(submission: Submission) -> bool:
        return asker.has_sent(submission) if asker.is_retired else asker.may_control(submission.owner)

    def selector(selection: Selection) -> Selector:
        # The count of denials would tell a host what a constraint had found in the jobs of any user that it named.
        if asker.is_retired:
            return Selector(selection, "", engine.clock.now())
        return listings.selector(asker, selection)

    selections = [own_by_default(asker, selection) for selection in selections]
    if command.verb == "release":
        await _let_stop(engine, selections)
    caller = None if asker.is_operator else asker.caller
    controller = Controller(scheduler.moves, scheduler.attempts, command, caller, may, token)
    # A signal is not on disk, so a receipt could not show that it was sent. Its worker knows a repeat.
    token = f"{user} {token}" if token and command.verb != "signal" else ""
    earlier = await engine.query(lambda store: store.receipts(token)) if token else {}
    tallies = [Tally(earlier.get(position, 0)) for position in range(len(selections))]

    def steps(position: int, tally: Tally) -> Iterator[None]:
        if (noted := tally.changed) and command.verb in ("evict", "kill"):
            return  # The jobs may be running again by now.
        for _ in controller.steps(selector(selections[position]), tally, engine.clock.now()):
            if token and tally.changed > noted:
                noted = scheduler.ledger.changes.receipts[token, position] = tally.changed
            yield
        tally.unfit = max(tally.unfit - earlier.get(position, 0), 0)

    queue_is_empty = not scheduler.ledger.entries and not scheduler.ledger.lingering.entries
    await engine.change_in_turns(chain.from_iterable(starmap(steps, enumerate(tallies))))
    if command.verb == "purge":
        for selection, tally in zip(selections, tallies, strict=True):
            if tally == Tally():
                await _count_gone(engine, asker, selection, tally)
    return calls.Tallies(tallies, controller.warning, queue_is_empty and not earlier)


def own_by_default(asker: Asker, selection: Selection) -> Selection:
    if asker.is_operator or selection.ids or selection.owners:
        return selection
    return replace(selection, owners=(asker.caller.user,))


async def _let_stop(engine: Engine, selections: Sequence[Selection]) -> None:
    ledger = engine.scheduler.ledger
    numbers = {job.submission for selection in selections for job in selection.ids}
    owners = {owner for selection in selections for owner in selection.owners}
    stopping = [
        jobs
        for attempts in engine.scheduler.placed.values()
        for jobs in attempts.values()
        if jobs.intent is State.HELD
        if jobs.submission in numbers
        or ledger.entries[jobs.submission].submission.owner in owners
        or not (numbers or owners)
    ]
    with suppress(TimeoutError):
        async with asyncio.timeout(_STOPPING_SECONDS):
            for jobs in stopping:
                while jobs.intent is State.HELD:
                    await engine.change_in(jobs.submission)


async def _count_gone(engine: Engine, asker: Asker, selection: Selection, tally: Tally) -> None:
    """Cancelled jobs leave the queue so soon that a purge which follows often finds its work done."""

    def owner(job: JobId, store: QueueStore) -> str:
        return next((view.owner for view in store.finished(job, 1)), "")

    for job in selection.ids:
        if found := await engine.query(partial(owner, job)):
            tally.changed += asker.may_control(found)
            tally.denied += not asker.may_control(found)
