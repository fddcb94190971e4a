"""Answers the requests that agents forward. Whatever an answer says is on disk before it is sent."""

import asyncio
import logging

from msgspec import DecodeError, msgpack
from msgspec.structs import replace

from roost.core import description, matched
from roost.head import (
    browsing,
    checkpoints,
    controls,
    edits,
    errands,
    following,
    joblogs,
    listings,
    operations,
    queries,
    reports,
    scratch,
    watching,
)
from roost.head.access import Asker, identify
from roost.head.accounts import Accounts
from roost.head.auditing import Auditor
from roost.head.conducting import Conducting
from roost.head.engine import Engine
from roost.head.housekeeping import Housekeeper
from roost.head.intake import Intake
from roost.head.leasing import Leasing
from roost.head.members import Members
from roost.head.passes import Passes
from roost.head.surveys import Surveys
from roost.model.control import Command
from roost.model.errors import Denied, RoostError, Unreachable
from roost.model.job import JobId, State
from roost.model.node import Sharing
from roost.model.query import Selection
from roost.wire import calls, passes
from roost.wire.audit import ListDeeds
from roost.wire.calls import Message, Refusal
from roost.wire.checkpoints import AskCheckpoints
from roost.wire.errands import ArrangeErrand
from roost.wire.following import Follow, WatchJobs
from roost.wire.graphs import AskGraph, Conduct, SubmitGraph
from roost.wire.leases import ListLeases, SettleLeases, TakeLease
from roost.wire.messages import Authorise, Authorised, AwaitLogs, Connect, Dial, Forward, NextLogPage
from roost.wire.pacing import Pacer
from roost.wire.scratch import PURPOSES, KeptList, ListKept
from roost.wire.site import AskSite, SiteDescription
from roost.wire.surveys import SurveyJobs, SurveyQueues
from roost.wire.tasks import ConnectShare
from roost.wire.usage import AskEfficiency, AskRecords, AskUsage

log = logging.getLogger(__name__)

_DONE = {"cancel": "cancelled", "hold": "held"}

_decode = msgpack.Decoder(
    calls.Submit
    | calls.ReserveId
    | calls.Control
    | calls.ControlJobs
    | calls.ListJobs
    | calls.ListHistory
    | calls.QueryJobs
    | calls.QueryHistory
    | calls.AskTotals
    | calls.Describe
    | calls.Wait
    | calls.ListNodes
    | calls.SetPause
    | calls.AskStatus
    | calls.Wake
    | calls.EditJobs
    | calls.SetAttributes
    | calls.Depend
    | calls.AwaitLogged
    | calls.AskShares
    | calls.SetReservation
    | calls.ListReservations
    | SurveyJobs
    | SurveyQueues
    | browsing.Request
    | AskSite
    | watching.Request
    | AskUsage
    | AskEfficiency
    | AskRecords
    | SubmitGraph
    | AskGraph
    | Conduct
    | Follow
    | WatchJobs
    | ListKept
    | ListDeeds
    | TakeLease
    | SettleLeases
    | ListLeases
    | passes.MakePass
    | passes.Redeem
    | passes.Presented
    | passes.AskBearer
    | passes.SignOut
    | passes.ListPasses
    | passes.RevokePasses
    | passes.LookedUp
    | ArrangeErrand
    | Connect
    | ConnectShare
    | Authorise
    | AskCheckpoints
    | AwaitLogs
    | NextLogPage
).decode


class Requests:
    def __init__(self, engine: Engine, members: Members) -> None:
        self._engine, self._members = engine, members
        self._power = members.switchboard.power
        self._scheduler = engine.scheduler
        self.accounts = Accounts(engine)
        self._intake = Intake(engine, self.accounts)
        self._conducting = Conducting(engine, self._intake)
        self.leasing = Leasing(engine)
        self._surveys = Surveys(engine)
        self.watching = watching.Watching(engine, self._power)
        self._passes = Passes(engine)
        self.auditor, self.housekeeper = Auditor(engine), Housekeeper(engine)
        self._pacer = Pacer()
        self._impatient: set[asyncio.Timeout] = set()
        engine.on_trouble = self._give_up

    async def answer(self, host: str, sharing: Sharing, forward: Forward) -> Message:
        engine = self._engine
        if engine.trouble and not forward.patient:
            return calls.refusal(Unreachable(engine.trouble))
        try:
            async with asyncio.timeout(None) as patience:
                if not forward.patient:
                    self._impatient.add(patience)
                try:
                    reply = await self._reply(host, sharing, forward)
                    await engine.committed()
                finally:
                    self._impatient.discard(patience)
        except TimeoutError:
            return calls.refusal(Unreachable(f"{engine.trouble}; the request may take effect once it can"))
        except DecodeError as error:
            return Refusal(f"the head does not understand the request: {error}")
        except Exception:
            log.exception("a request from %s failed", host)
            return Refusal("the head failed on this request; its log has the details")
        return reply

    async def _reply(self, host: str, sharing: Sharing, forward: Forward) -> Message:
        """A refusal too may tell of a change, which a crash before its commit would undo."""
        work = self._dispatch(host, sharing, forward)
        try:
            return await (self._pacer.run(forward.caller.user, work) if forward.caller else work)
        except RoostError as error:
            return calls.refusal(error)

    def _give_up(self) -> None:
        while self._impatient:
            self._impatient.pop().reschedule(0)

    async def _dispatch(self, host: str, sharing: Sharing, forward: Forward) -> Message:
        request = _decode(forward.request)
        if forward.caller is None:
            return await self._for_agent(host, request)
        if isinstance(request, passes.Redeem):
            return await self._passes.redeem(request.secret, host)
        if isinstance(request, passes.Presented):
            return await self._for_bearer(host, sharing, request)
        first = self._engine.leases.first_submission(forward.caller.user)
        return await self._for_person(
            identify(self._engine.config, host, forward.caller, first), sharing, request
        )

    async def _for_bearer(self, via: str, sharing: Sharing, presented: passes.Presented) -> Message:
        request = _decode(presented.request)
        asker = await self._passes.bearer(presented.secret, request, via)
        self._pacer.charge_to(asker.caller.user)
        await asyncio.sleep(0)
        reply = await self._for_person(asker, sharing, request)
        if not isinstance(request, passes.SignOut | passes.RevokePasses):
            self._passes.confirm(presented.secret)
        return reply

    async def _for_agent(self, host: str, request: Message) -> Message:
        match request:
            case Authorise():
                return self._authorise(host, request)
            case ConnectShare():
                return self._connect_share(host, request)
            case AskCheckpoints():
                return checkpoints.in_use(self._scheduler.ledger, host, request)
            case passes.LookedUp():
                return self._passes.looked_up(host, request)
            case AwaitLogs():
                return await joblogs.due(self._engine, host, request)
            case NextLogPage():
                return await joblogs.next_page(self._engine, host, request)
        raise RoostError("the request names no caller")

    def _authorise(self, host: str, request: Authorise) -> Authorised:
        jobs = self._scheduler.placed.get(request.node, {}).get(request.attempt)
        entry = jobs and self._scheduler.ledger.entries[jobs.submission]
        if not jobs or not jobs.grant or not entry or entry.submission.host != host:
            raise RoostError(f"{request.attempt} is not a current attempt on {request.node}")
        if request.certificate and (
            reason := self._members.objection("worker", request.node, request.certificate)
        ):
            raise RoostError(f"{request.node} is not served: {reason}")
        submission = entry.submission
        return Authorised(
            submission.files_account,
            matched.spec(entry, jobs, self._scheduler.board.fleet)[0],
            submission.files_account != submission.owner,
            jobs.grant.disk,
            memory=jobs.grant.memory,
            checkpoint=jobs.checkpoint,
        )

    def _connect_share(self, host: str, request: ConnectShare) -> calls.Attached:
        reach, attempt = request.reach, request.asker.attempt
        self._authorise(host, request.asker)
        if attempt not in self._scheduler.placed.get(reach.node, {}):
            raise RoostError(f"{attempt} is not a current attempt on {reach.node}")
        if (link := self._engine.workers.get(reach.node)) is None:
            raise Unreachable(f"{reach.node} is absent")
        self._engine.introduce(link, host)
        link.send(Dial(attempt, host, request.token, reach.purpose, 0, reach.session))
        return calls.Attached(reach.node)

    async def _for_person(self, asker: Asker, sharing: Sharing, request: Message) -> Message:
        self.housekeeper.heard(asker, request)
        return await self.auditor.watch(asker, request, lambda: self._serve(asker, sharing, request))

    async def _serve(self, asker: Asker, sharing: Sharing, request: Message) -> Message:
        engine = self._engine
        if isinstance(request, Follow):  # A CE's own account is none of those that its host speaks for.
            return await following.follow(engine, asker, request)
        if asker.is_retired:
            await self._check_retired(asker, request)
        job = getattr(request, "job", None)
        if job and job.submission < asker.first_submission:
            await queries.check_not_predecessors(engine, asker, job)
        match request:
            case TakeLease() | SettleLeases() | ListLeases():
                return await self.leasing.answer(asker, request)
            case (
                passes.MakePass()
                | passes.AskBearer()
                | passes.SignOut()
                | passes.ListPasses()
                | passes.RevokePasses()
            ):
                return await self._passes.answer(asker, request)
            case ArrangeErrand() if asker.shown:
                return await errands.arrange(engine, self._power, asker, request)
            case calls.ReserveId():
                return self._intake.reserve_id(asker)
            case calls.Submit():
                return await self._intake.submit(asker, sharing, request)
            case SubmitGraph() | AskGraph() | Conduct():
                return await self._conducting.answer(asker, sharing, request)
            case calls.Control():
                return await self._control(asker, request)
            case calls.ControlJobs():
                reason = f"{request.command.reason} (by user {asker.caller.user})".lstrip()
                command = replace(request.command, reason=reason)
                return await controls.control(engine, asker, command, request.selections, request.token)
            case ListDeeds():
                return await self.auditor.listing(asker, request)
            case ListKept():
                return KeptList(scratch.kept_for(engine, asker, request.job))
            case Connect() if request.purpose in PURPOSES:
                return scratch.connect(engine, asker, request)
            case Connect():
                return await self._connect(asker, request)
            case WatchJobs():
                return await following.watch(engine, asker, request)
            case calls.Wait():
                return await queries.wait(engine, asker, request)
            case calls.ListJobs(job=JobId() as job):
                return await queries.jobs_of(engine, asker, job, request.cursor)
            case calls.ListJobs():
                return queries.unfinished(engine, asker, request)
            case calls.ListHistory():
                return await queries.history(engine, asker, request)
            case calls.QueryHistory():
                return await listings.finished(engine, asker, request)
            case calls.QueryJobs():
                return await listings.unfinished(engine, asker, request)
            case SurveyJobs():
                return await self._surveys.jobs(asker, request)
            case _ if isinstance(request, browsing.Request):
                return await browsing.answer(engine, asker, request)
            case SurveyQueues():
                return self._surveys.queues()
            case AskUsage() | AskEfficiency() | AskRecords():
                return await reports.answer(engine, asker, request)
            case _ if isinstance(request, watching.Request):
                return await self.watching.answer(asker, request)
            case AskSite():
                return SiteDescription(description.describe(self._scheduler, self._engine.clock.now()))
            case calls.AskTotals():
                return listings.totals(engine, asker)
            case calls.Describe():
                return await queries.describe(engine, self._power, asker, request.job)
            case calls.ListNodes():
                return queries.nodes(engine, self._power)
            case calls.SetPause():
                return operations.pause(engine, asker, request)
            case calls.Wake():
                return operations.wake(self._power, asker, request)
            case calls.EditJobs():
                return await edits.edit(engine, asker, request)
            case calls.SetAttributes():
                return await edits.set_attributes(engine, asker, sharing, request)
            case calls.Depend():
                return await self._intake.depend(asker, request)
            case calls.AwaitLogged():
                return await joblogs.written(engine, asker.host, asker.caller.user)
            case calls.AskShares():
                return calls.Shares(self._scheduler.shares(self._engine.clock.now()))
            case calls.SetReservation():
                return operations.reserve(engine, asker, request)
            case calls.ListReservations():
                return calls.Reservations(self._scheduler.board.reservations)
            case calls.AskStatus():
                return await operations.status(engine, self._power)
        raise RoostError("only an agent may ask that")

    async def _check_retired(self, asker: Asker, request: Message) -> None:
        """Someone who may no longer submit from a host may still list, wait for, hold and cancel what they did."""
        match request:
            case calls.QueryHistory():
                raise asker.refusal()
            case calls.ListJobs(job=None) | calls.QueryJobs() | calls.AskTotals() | SurveyJobs() | AskSite():
                return
            case calls.ControlJobs(command=Command(verb="cancel" | "purge" | "hold")):
                return
            case calls.ListJobs(job=job) | calls.Describe(job=job) | calls.Wait(job=job):
                pass
            case calls.Control(action="cancel" | "hold", job=job):
                pass
            case _:
                raise asker.refusal()
        assert job
        submission = await self._engine.query(lambda store: store.submission(job.submission))
        if not submission or not asker.has_sent(submission):
            raise asker.refusal()

    async def _control(self, asker: Asker, request: calls.Control) -> calls.Controlled:
        job, user, warning = request.job, asker.caller.user, ""
        owner = await queries.owner_of(self._engine, job)
        if not asker.is_retired:
            asker.check_control(owner, job)
        if request.action == "release":
            warning = await self._intake.check_release(asker, job)
        command = Command(
            request.action, f"{_DONE[request.action]} by {user}" if request.action in _DONE else ""
        )
        answer = await controls.control(self._engine, asker, command, [Selection((job,))], request.token)
        (tally,) = answer.tallies
        if tally.problem:
            raise RoostError(tally.problem)
        return calls.Controlled(tally.changed, warning)

    async def _connect(self, asker: Asker, request: Connect) -> calls.Attached:
        engine, job = self._engine, request.job
        asker.check_control(owner := await queries.owner_of(engine, job), job)
        if owner != asker.caller.user and request.purpose not in ("stdout", "stderr", "tail"):
            raise Denied(f"only {owner} may enter job {job}, or read its files")
        while True:
            found = self._scheduler.ledger.find(job)
            if not found or not (request.purpose == "console" and found[0].state is State.WAITING):
                break
            await engine.change_in(job.submission)
        if not found or not found[0].on_node:
            return calls.Attached()
        if self._scheduler.moves.spec(found[0]).local:
            raise RoostError(f"job {job} runs on its submit host, where its files are")
        node, attempt = found[0].node, found[0].attempt_id
        await engine.committed()  # The order to start goes first.
        link = engine.workers.get(node)
        if link is None:
            raise Unreachable(f"{node}, which has job {job}, is absent")
        engine.introduce(link, asker.via)
        link.send(Dial(attempt, asker.via, request.token, request.purpose, request.offset, request.session))
        return calls.Attached(node)
