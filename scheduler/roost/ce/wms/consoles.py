"""Relays an interactive job's streams between its worker and a WebSocket."""

import asyncio
from contextlib import suppress

from aiohttp import WSCloseCode, web

from roost.ce.lifecycle import Lifecycle
from roost.ce.rest import exchange
from roost.ce.wms import jobs, messages
from roost.ce.wms.jobs import Found
from roost.model.activity import Phase
from roost.model.errors import RoostError
from roost.model.job import FINAL, JobId
from roost.wire import glite
from roost.wire.websocket import relay

#: While a job waits, its client is sent away this often, so that one which has gone is forgotten.
_LOOK_SECONDS = 20
_RETRY_SECONDS = 1


class Consoles:
    def __init__(self, lifecycle: Lifecycle) -> None:
        self._lifecycle = lifecycle
        #: A job has one client, the latest.
        self._relays: dict[tuple[str, int | None], asyncio.Task[int]] = {}

    def routes(self) -> list[web.RouteDef]:
        job = f"{glite.BASE}/jobs/{{id}}"
        return [web.get(f"{job}/listener", self._check), web.get(f"{job}/console", self._console)]

    async def _find(self, request: web.Request) -> Found:
        exchange.caller().require("read")
        exchange.caller().require("create", "modify")
        found = await jobs.find(self._lifecycle, request.match_info["id"])
        if found.position not in found.outline.interactive:
            raise RoostError("the job is not interactive")
        return found

    async def _check(self, request: web.Request) -> web.Response:
        await self._find(request)
        return messages.reply(glite.Controlled({}))

    async def _console(self, request: web.Request) -> web.WebSocketResponse:
        found, line = await self._find(request), web.WebSocketResponse(compress=False, max_msg_size=4 << 20)
        await line.prepare(request)
        if earlier := self._relays.get(key := (found.job.id, found.position)):
            earlier.cancel()
        own = self._relays[key] = asyncio.create_task(self._relay(found, line))
        try:
            await asyncio.wait([own])
        finally:
            own.cancel()
            if self._relays.get(key) is own:
                del self._relays[key]
        await line.close(code=glite.TAKEN_OVER if own.cancelled() else own.result())
        return line

    async def _relay(self, found: Found, line: web.WebSocketResponse) -> int:
        """Returns the code to close with. On any but its own two, the client comes again."""
        lifecycle, job, position = self._lifecycle, found.job, found.position or 0
        while not ((view := lifecycle.member(job, position).jobs) and view.on_node):
            if job.phase is Phase.ENDED or (view and view.state in FINAL):
                return glite.JOB_ENDED
            try:
                async with asyncio.timeout(_LOOK_SECONDS):
                    await lifecycle.changed(job)
            except TimeoutError:
                return WSCloseCode.TRY_AGAIN_LATER
        stream = None
        with suppress(RoostError):
            stream = await lifecycle.batch.attach(job, JobId(job.submission, position), "console")
        await (relay(line, stream) if stream else asyncio.sleep(_RETRY_SECONDS))
        return WSCloseCode.TRY_AGAIN_LATER
