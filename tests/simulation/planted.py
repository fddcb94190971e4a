"""Faults to put into the product, which the simulation must catch."""

import asyncio
from unittest.mock import patch

from tests.simulation.patching import around, replace

from roost.core.attempts import Attempts
from roost.core.scheduler import Scheduler
from roost.head.engine import Engine
from roost.head.intake import Intake
from roost.head.requests import Requests
from roost.isolation.record import Record
from roost.store.leadership import Leadership


def _reply_before_commit():
    async def committed(engine):
        engine.wake()
        await asyncio.sleep(0)

    replace(Engine, committed=committed)


def _no_token_check():
    def submit(real, intake, *arguments):
        intake._tokens.clear()
        return real(intake, *arguments)

    around(Intake, "_submit", submit)


def _stale_attempt_accepted():
    """A report of any attempt of a job is taken for one of its current attempt."""

    def ended(real, scheduler, name, attempt, outcome, now):
        jobs = scheduler.ledger.at(attempt.submission, attempt.index)
        if jobs and jobs.first == attempt.index and jobs.on_node and jobs.attempt_id != attempt:
            real(scheduler, jobs.node, jobs.attempt_id, outcome, now)
        real(scheduler, name, attempt, outcome, now)

    around(Scheduler, "attempt_ended", ended)


def _stale_output_accepted():
    """The files of any attempt of an unfinished job are served."""

    def authorise(real, requests, host, request):
        scheduler, attempt = requests._scheduler, request.attempt
        jobs = scheduler.ledger.at(attempt.submission, attempt.index)
        with patch.object(scheduler, "placed", {request.node: {attempt: jobs}}):
            return real(requests, host, request)

    around(Requests, "_authorise", authorise)


def _short_lease():
    around(Attempts, "tick", lambda real, attempts, served, now: real(attempts, 2 * served, now))


def _jump_ignored():
    replace(Scheduler, clock_stepped=lambda *_: None)


def _signal_repeated():
    replace(Record, is_first_time=lambda *_: True)


def _leader_never_stops():
    replace(Leadership, holds=lambda leadership: bool(leadership.term))


#: Each with the kinds of trouble that bring it out soonest.
FAULTS = {
    "reply-before-commit": (_reply_before_commit, ()),
    "no-token-check": (_no_token_check, ()),
    "stale-attempt-accepted": (_stale_attempt_accepted, ("strand",)),
    "stale-output-accepted": (_stale_output_accepted, ("strand",)),
    "short-lease": (_short_lease, ("strand",)),
    "jump-ignored": (_jump_ignored, ("jump",)),
    "signal-repeated": (_signal_repeated, ("reset",)),
    "leader-never-stops": (_leader_never_stops, ("isolate",)),
}
