"""Takes in graphs, and serves their conductors."""

import asyncio
import secrets
from contextlib import suppress

from msgspec.structs import replace

from roost.core import graphs
from roost.core.graphs import Run
from roost.core.vetting import NotNow
from roost.head.access import Asker
from roost.head.engine import Engine
from roost.head.intake import Intake
from roost.model import limits
from roost.model.errors import RoostError
from roost.model.graph import Graph, Phase, Report
from roost.model.node import Sharing
from roost.model.spec import JobArray, JobSpec
from roost.wire import calls, pacing
from roost.wire.graphs import AskGraph, Conduct, News, Plan, SubmitGraph

_NODES_PER_PAGE = 5000
_PROBLEM_CHARACTERS = 1000


class Conducting:
    def __init__(self, engine: Engine, intake: Intake) -> None:
        self._engine, self._scheduler, self._intake = engine, engine.scheduler, intake
        self._epoch = 1 + secrets.randbits(62)

    async def answer(
        self, asker: Asker, sharing: Sharing, request: SubmitGraph | AskGraph | Conduct
    ) -> calls.Message:
        if isinstance(request, SubmitGraph):
            return await self._submit(asker, sharing, request.spec, request.graph, request.token, 1)
        run, entry = self._scheduler.graphs.get(request.id), self._scheduler.ledger.entries.get(request.id)
        if not run or not entry or not asker.has_sent(entry.submission):
            raise RoostError(f"{asker.caller.user} has no unfinished graph {request.id} from {asker.host}")
        if isinstance(request, AskGraph):
            return Plan(run.graph)
        taken, depth = 0, entry.submission.arrays[0].spec.graph_depth
        with suppress(NotNow):
            for report in request.reports:
                await self._take(asker, sharing, run, report, depth)
                taken += 1
                if not taken % 20:
                    self._engine.wake()
                    await asyncio.sleep(0)
        return await self._news(run, request, taken) if request.cursor else News(taken)

    async def _submit(
        self, asker: Asker, sharing: Sharing, spec: JobSpec, graph: Graph, token: str, depth: int
    ) -> calls.Submitted:
        if depth > limits.GRAPH_DEPTH:
            raise RoostError(f"graphs may be nested {limits.GRAPH_DEPTH} deep")
        async with pacing.one_at_a_time("thread"):
            await asyncio.to_thread(graphs.check, graph)
        request = calls.Submit([JobArray(replace(spec, graph_depth=depth))], token)
        return await self._intake.submit(asker, sharing, request, graph)

    async def _take(self, asker: Asker, sharing: Sharing, run: Run, report: Report, depth: int) -> None:
        """Nothing is awaited between a submission and the node's note of it, so they are committed together."""
        number = 0
        if report.phase is Phase.READY and report.arrays and run.is_due(report):
            token = f"node {run.number} {report.position} {report.retry}"
            try:
                if report.graph:
                    submitting = self._submit(
                        asker, sharing, report.arrays[0].spec, report.graph, token, depth + 1
                    )
                else:
                    submitting = self._intake.submit(
                        asker, sharing, calls.Submit(report.arrays, token, report.id)
                    )
                number = (await submitting).id
            except NotNow:
                raise
            except RoostError as error:
                report.problem = str(error)
        report.problem = report.problem[:_PROBLEM_CHARACTERS]
        run.take(report, number, self._engine.clock.now())

    async def _news(self, run: Run, request: Conduct, taken: int) -> News:
        assert request.cursor
        epoch, seen = request.cursor
        self._scheduler.dependencies.advance(self._engine.clock.now())
        self._engine.wake()
        with suppress(TimeoutError):
            async with asyncio.timeout(request.patience):
                while epoch == self._epoch and run.is_all_seen(seen) and run.state.code is None:
                    if _is_dismissed(run, request):
                        break
                    await self._engine.change_in(run.number)
        if _is_dismissed(run, request):
            return News(taken, dismissed=True)
        nodes, seen = run.news(seen if epoch == self._epoch else None, _NODES_PER_PAGE)
        state = replace(run.state, code=run.state.code if run.is_all_seen(seen) else None)
        return News(taken, False, (self._epoch, seen), nodes, state, dict(run.counts), run.held)


def _is_dismissed(run: Run, request: Conduct) -> bool:
    job = run.job
    return not job or run.is_paused or job.attempt != request.attempt or job.on_node != bool(job.attempt)
