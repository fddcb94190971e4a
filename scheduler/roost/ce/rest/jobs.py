"""`jobs`: list them, and act on many in one request."""

import asyncio
from http import HTTPStatus

from aiohttp import web

from roost.ce.identity.caller import Right
from roost.ce.information import Information
from roost.ce.intake import Intake
from roost.ce.lifecycle import Lifecycle
from roost.ce.rest import exchange
from roost.ce.rest.records import DIALECT, NO_SUCH_JOB, own_job, record_of, records_of, report
from roost.ce.rest.submission import Submission
from roost.dialects.arc import activity, documents
from roost.dialects.arc.documents import Tree
from roost.model.activity import Activity
from roost.model.errors import RoostError
from roost.web.errors import Refused, status_of

_RIGHTS: dict[str, Right] = {
    "new": "create",
    "info": "read",
    "status": "read",
    "delegations": "read",
    "kill": "cancel",
    "clean": "cancel",
    "restart": "modify",
}
#: How many jobs are dealt with before other requests get a turn.
_JOBS_PER_TURN = 200


class JobsResource:
    def __init__(self, lifecycle: Lifecycle, intake: Intake, information: Information) -> None:
        self._lifecycle, self._submission = lifecycle, Submission(lifecycle, intake, information)

    def routes(self) -> list[web.RouteDef]:
        path = f"{exchange.BASE}/{{_:jobs/?}}"
        return [web.get(path, self._list), web.post(path, self._act)]

    async def _list(self, request: web.Request) -> web.Response:
        exchange.caller().require("read")
        wanted = activity.states_in(request.query.getall("state", ()))
        owned = self._lifecycle.records.of(exchange.user().identity)
        jobs = [job for job in owned if job.dialect == DIALECT and not job.clean_asked]
        rows: list[Tree] = [{"id": job.id} for job in jobs]
        if wanted:
            rows = [
                {"id": job.id, "state": state} for job in jobs if (state := activity.state(job)) in wanted
            ]
        return await _reply(request, rows)

    async def _act(self, request: web.Request) -> web.Response:
        action = exchange.action(request, _RIGHTS)
        exchange.caller().require(_RIGHTS[action])
        data = await exchange.body(request)
        if action == "new":
            return await _reply(request, list(map(_created, await self._submission.take(request, data))))
        ids = await asyncio.to_thread(documents.job_ids, data, is_json=request.content_type == exchange.JSON)
        distinct, rows = list(dict.fromkeys(ids)), dict[str, Tree]()
        for first in range(0, len(distinct), _JOBS_PER_TURN):
            jobs = (own_job(self._lifecycle, job_id) for job_id in distinct[first : first + _JOBS_PER_TURN])
            rows |= await self._each(action, list(filter(None, jobs)))
        missing = _row(HTTPStatus.NOT_FOUND, {"reason": NO_SUCH_JOB})
        return await _reply(request, [{**rows.get(job_id, missing), "id": job_id} for job_id in ids])

    async def _each(self, action: str, jobs: list[Activity]) -> dict[str, Tree]:
        lifecycle = self._lifecycle
        match action:
            case "kill" | "clean":
                await lifecycle.stop([(job, None) for job in jobs], clean=action == "clean")
                return {job.id: _row(HTTPStatus.ACCEPTED, {}) for job in jobs}
            case "restart":
                outcomes = await asyncio.gather(*map(self._restart, jobs))
                return {job.id: outcome for job, outcome in zip(jobs, outcomes, strict=True)}
            case "status":
                return {job.id: _row(HTTPStatus.OK, {"state": activity.state(job)}) for job in jobs}
            case "delegations":
                return {job.id: _row(HTTPStatus.OK, {"delegation_id": job.delegations}) for job in jobs}
        records = await records_of(lifecycle, jobs)
        reports = (report(lifecycle, job, records[job.id]) for job in jobs if job.id in records)
        return {
            one.job.id: _row(HTTPStatus.OK, {"info_document": {"ComputingActivity": one.information()}})
            for one in reports
        }

    async def _restart(self, job: Activity) -> Tree:
        try:
            found = report(self._lifecycle, job, await record_of(self._lifecycle, job))
            if activity.state(job) == "FAILED" and not found.can_resume:
                raise Refused(HTTPStatus.CONFLICT, f"the job may be resumed {found.description.reruns} times")
            await self._lifecycle.restart(job)
        except RoostError as error:
            return _row(status_of(error), {"reason": str(error)})
        return _row(HTTPStatus.ACCEPTED, {})


def _created(job: Activity | RoostError) -> Tree:
    if isinstance(job, RoostError):
        return _row(status_of(job), {"reason": str(job)})
    return _row(HTTPStatus.CREATED, {"id": job.id, "state": activity.state(job)})


def _row(status: HTTPStatus, fields: Tree) -> Tree:
    return {"status-code": status.value, "reason": status.phrase, **fields}


async def _reply(request: web.Request, rows: list[Tree]) -> web.Response:
    if len(rows) < _JOBS_PER_TURN:
        return exchange.reply(request, "jobs", {"job": rows})
    return await asyncio.to_thread(exchange.reply, request, "jobs", {"job": rows})
