"""The agent for another site: `python -m roost.agent.envoy SITE CONFIG`. That site's head is not trusted."""

import asyncio
import logging
import signal
import sys
import time
from contextlib import suppress
from typing import NoReturn

from msgspec import Raw, Struct, msgpack
from msgspec.structs import replace

from roost import service
from roost.agent import server, sites
from roost.agent.mandates import Mandates
from roost.agent.uplink import PATIENCE_SECONDS, Uplink
from roost.config.daemons import AgentConfig
from roost.dialects.htcondor import path_edits
from roost.isolation import linux
from roost.model.errors import RoostError, Unreachable
from roost.model.job import Caller, JobId
from roost.model.orders import Start
from roost.model.spec import JobArray
from roost.store.mandates import Mandate
from roost.wire import calls, frames
from roost.wire.checkpoints import AskCheckpoints, CheckpointsInUse
from roost.wire.graphs import AskGraph, Conduct, Plan, SubmitGraph
from roost.wire.heads import LONGEST_PAUSE, silence
from roost.wire.link import Link
from roost.wire.messages import Authorise, Authorised, LogPage, NextLogPage
from roost.wire.surveys import Cards, SurveyJobs

log = logging.getLogger(__name__)

_SWEEP_SECONDS, _IDS_PER_QUESTION = 600, 2000
_LOG_SECONDS = 5


class _Tagged(Struct):
    type: str


_WATCHED = {
    message.__name__: msgpack.Decoder(message).decode
    for message in (
        *(calls.Submit, calls.EditJobs, calls.SetAttributes, calls.Describe),
        *(SubmitGraph, AskGraph, Conduct, SurveyJobs, Authorise, NextLogPage),
    )
}
_tagged = msgpack.Decoder(_Tagged).decode


class WaryUplink(Uplink):
    """Notes what users ask of the head, and corrects its answers by that."""

    runs_errands = False

    def __init__(self, config: AgentConfig, site: str) -> None:
        super().__init__(config)
        self._site, self._mandates = site, Mandates(config.name, config.state_dir)
        #: When the head was last there, and what it said if it has since turned this host away.
        self._seen, self._refusal = time.monotonic(), ""

    async def session(self, link: Link) -> None:
        try:
            await super().session(link)
        except Unreachable as error:
            self._refusal = str(error)
            raise
        self._seen, self._refusal = time.monotonic(), ""

    async def vouch(self, order: Start) -> Start:
        job = JobId(order.attempt.submission, order.attempt.index)
        own = await self._mandates.vouch(order.owner, job, order.spec)
        if not own.local:
            raise RoostError("it was not submitted as a job for this host")
        return replace(order, spec=replace(own, walltime=order.spec.walltime))

    async def forward(self, caller: Caller | None, request: Raw, *, patient: bool = False) -> Raw:
        if caller and not patient:
            await self._await_head()
        if not (decode := _WATCHED.get(_tagged(request).type)):
            return await super().forward(caller, request, patient=patient)

        async def send(message: calls.Message) -> Raw:
            return await Uplink.forward(self, caller, _raw(message), patient=patient)

        message, mandates, user = decode(request), self._mandates, caller.user if caller else ""
        match message:
            case calls.Submit(trial=False) if message.arrays:
                arrays = await mandates.grant(Mandate(user, message.token, message.arrays))
                reply = await self._settle(
                    arrays[0].spec.mandate, await send(replace(message, arrays=arrays))
                )
                # A log's readers wait only for their own site's records.
                if any(array.spec.log for array in arrays):
                    with suppress(TimeoutError, Unreachable):
                        async with asyncio.timeout(_LOG_SECONDS):
                            await send(calls.AwaitLogged())
                return reply
            case SubmitGraph():
                own = Mandate(user, message.token, [JobArray(message.spec)], message.graph)
                spec = (await mandates.grant(own))[0].spec
                return await self._settle(spec.mandate, await send(replace(message, spec=spec)))
            case Conduct():
                await self._grant_nodes(user, message)
            case AskGraph():
                return _raw(Plan(await mandates.graph(user, message.id)))
            case calls.EditJobs(job=JobId() as job):
                await mandates.amend(user, job.submission, message.edit)
            case calls.SetAttributes():
                if any(name.lower() in path_edits.ATTRIBUTES for name, _ in message.assignments):
                    raise RoostError(f"a job at the site {self._site} keeps its files; submit it again")
            case calls.Describe():
                told = calls.decode_reply(await send(message), calls.Description)
                shown = told.spec and await mandates.conductors(user, message.job.submission, told.spec)
                return _raw(replace(told, spec=shown))
            case SurveyJobs(detail="template"):
                survey = calls.decode_reply(await send(message), Cards)
                for card in survey.cards:
                    if details := card.details:
                        job = JobId(card.submission, details.jobs.first)
                        details.spec = await mandates.as_template(user, job, details.spec)
                return _raw(survey)
            case Authorise() if not caller:
                granted = calls.decode_reply(await send(message), Authorised)
                job = JobId(message.attempt.submission, message.attempt.index)
                return _raw(replace(granted, spec=await mandates.vouch(granted.account, job, granted.spec)))
            case NextLogPage() if not caller:
                page = calls.decode_reply(await send(message), LogPage)
                return _raw(await mandates.vouch_logs(message.account, page))
        return await send(message)

    async def keep_tidy(self) -> NoReturn:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            try:
                await self._mandates.sweep(await self._ended(await self._mandates.ids()))
            except RoostError as error:
                log.warning("cannot forget the finished jobs of the site %s now: %s", self._site, error)

    async def _ended(self, ids: list[int]) -> list[int]:
        ended = []
        for start in range(0, len(ids), _IDS_PER_QUESTION):
            some = ids[start : start + _IDS_PER_QUESTION]
            answer = await self.ask(None, AskCheckpoints([*map(JobId, some)]), CheckpointsInUse, patient=True)
            ended += [id for id, digest in zip(some, answer.digests, strict=False) if digest is None]
        return ended

    async def _grant_nodes(self, user: str, request: Conduct) -> None:
        """A node whose jobs cannot have a mandate fails, and the others go on."""
        for report in request.reports:
            if report.arrays:
                token = f"{request.id} {report.position} {report.retry}"
                try:
                    report.arrays = await self._mandates.grant(
                        Mandate(user, token, report.arrays, report.graph)
                    )
                except RoostError as error:
                    report.arrays, report.problem = [], str(error)

    async def _settle(self, name: str, reply: Raw) -> Raw:
        try:
            id = calls.decode_reply(reply, calls.Submitted).id
        except RoostError:
            id = None
        with suppress(
            RoostError
        ):  # The jobs are queued, and their first use of the mandate notes the id too.
            await self._mandates.settle(name, id)
        return reply

    async def _await_head(self) -> None:
        """Nobody is kept waiting for a head that has long been away, or that does not want this host."""
        if self._refusal or time.monotonic() - self._seen > PATIENCE_SECONDS:
            deadline = time.monotonic() + LONGEST_PAUSE + 1
            while not self._link:
                if time.monotonic() > deadline:
                    raise Unreachable(
                        f"cannot reach the site {self._site}: {self._refusal or silence(self._config.heads)}"
                    )
                await asyncio.sleep(0.05)


def _raw(message: calls.Message) -> Raw:
    return Raw(frames.encode(message))


def main() -> NoReturn:
    linux.signal_on_parent_death(signal.SIGTERM)
    site = sys.argv.pop(1)

    async def serve(home: AgentConfig) -> None:
        config = sites.envoys(home)[site]
        uplink = WaryUplink(config, site)
        host = replace(sites.describe(home), site=site, sharing=config.settings.sharing)
        await server.serve_site(config, host, uplink, uplink.keep_tidy)

    service.run(AgentConfig, serve, state_dir=lambda home: sites.envoys(home)[site].state_dir)


if __name__ == "__main__":
    main()
