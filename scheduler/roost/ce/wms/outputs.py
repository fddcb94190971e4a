"""Sends the output of jobs that have ended, and the state that a checkpointable job has saved."""

import asyncio
import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from http import HTTPStatus

from aiohttp import web
from msgspec import msgpack

from roost.ce.lifecycle import Lifecycle
from roost.ce.rest import exchange
from roost.ce.wms import jobs, messages
from roost.ce.wms.bookkeeping import Bookkeeping
from roost.ce.wms.jobs import Found
from roost.dialects.jdl.document import STATE_FILE
from roost.model.activity import Activity
from roost.model.errors import RoostError, Unreachable
from roost.model.job import JobId
from roost.transfer import bundle
from roost.web.errors import Refused
from roost.wire import calls, frames, glite
from roost.wire.streams import BROKEN
from roost.wire.visits import Piece, Tail

log = logging.getLogger(__name__)

_STATE_BYTES = 1 << 20


class Outputs:
    def __init__(self, lifecycle: Lifecycle, bookkeeping: Bookkeeping) -> None:
        self._lifecycle, self._bookkeeping = lifecycle, bookkeeping

    def routes(self) -> list[web.RouteDef]:
        job = f"{glite.BASE}/jobs/{{id}}"
        handlers = {"files": self._list, "output": self._send, "state": self._state}
        return [web.get(f"{job}/{name}", handler, allow_head=False) for name, handler in handlers.items()]

    async def _list(self, request: web.Request) -> web.Response:
        return messages.reply((await self._gather(request))[0])

    async def _send(self, request: web.Request) -> web.StreamResponse:
        output, paths = await self._gather(request)
        head, chunks = (
            frames.frame(msgpack.encode(output)),
            bundle.pack(zip(paths, output.files, strict=True)),
        )
        response = web.StreamResponse(headers={"Content-Type": messages.TYPE})
        await response.prepare(request)
        try:
            await response.write(head)
            while chunk := await asyncio.to_thread(next, chunks, b""):
                await response.write(chunk)
        except (RoostError, ConnectionError) as error:  # The client finds the bundle incomplete.
            log.warning("cannot send the output of %s: %s", request.match_info["id"], error)
        return response

    async def _state(self, request: web.Request) -> web.Response:
        found = await self._find(request)
        if found.position is None:
            raise RoostError("a collection or DAG has no state; name one of its nodes")
        path = self._lifecycle.sessions.member_path(found.job.id, found.position) / STATE_FILE
        if (state := await self._live_state(found.job, found.position)) is None:
            if not path.is_file():
                raise Refused(HTTPStatus.NOT_FOUND, "the CE has no state of the job")
            with path.open("rb") as file:
                state = await asyncio.to_thread(file.read, _STATE_BYTES + 1)
        if len(state) > _STATE_BYTES:
            raise RoostError(f"the job's {STATE_FILE} is too large to be a state; fetch it as output")
        return messages.reply(glite.Saved(state))

    async def _live_state(self, job: Activity, position: int) -> bytes | None:
        """From the job's worker, if it is on one."""
        view, state = self._lifecycle.member(job, position).jobs, b""
        if not (view and view.on_node):
            return None
        if not (stream := await self._lifecycle.batch.attach(job, JobId(job.submission, position), "peek")):
            return None
        with closing(stream):
            try:
                stream.send(Tail((), (STATE_FILE.encode(),), _STATE_BYTES + 1, follow=False))
                while len(state) <= _STATE_BYTES:
                    if not (data := calls.decode_reply(await stream.receive(2 * _STATE_BYTES), Piece).data):
                        break
                    state += data
            except BROKEN:
                raise Unreachable("the job's worker is not answering; try again later") from None
        return state

    async def _find(self, request: web.Request) -> Found:
        exchange.caller().require("read")
        return await jobs.find(self._lifecycle, request.match_info["id"])

    async def _gather(self, request: web.Request) -> tuple[glite.Output, list[str]]:
        found = await self._find(request)
        if (stage := (await self._bookkeeping.status_of(found)).stage) not in glite.ENDED:
            raise Refused(HTTPStatus.CONFLICT, f"Output not yet ready: Current Job Status is {stage}")
        if found.job.cleared or stage == "Cleared":
            raise Refused(HTTPStatus.GONE, "Output not allowed: Output files already retrieved")
        job, names = found.job, found.outline.names
        members = self._lifecycle.members(job) if found.position is None else []
        folders = (
            {names[m.position]: m.position for m in members if not m.cleaned}
            if members
            else {"": found.position}
        )

        def files() -> Iterator[tuple[str, glite.File]]:
            path_of = self._lifecycle.sessions.member_path
            roots = {name: str(path_of(job.id, position or 0)) for name, position in folders.items()}
            _check_count(roots.values(), sum(map(bool, roots)))
            for name, root in roots.items():
                for parent, _, leaves in os.walk(root, onerror=_unless_missing):
                    for path in (f"{parent}/{leaf}" for leaf in sorted(leaves)):
                        yield path, bundle.describe(path, f"{name}{path.removeprefix(root)}".lstrip("/"))

        listed = await asyncio.to_thread(lambda: dict(files()))
        return glite.Output([*listed.values()], [(names[m.position], m.id) for m in members]), [*listed]


def _check_count(roots: Iterable[str], count: int) -> None:
    """By names alone, which is many times quicker than describing the files. `count` is of the nodes' folders."""
    folders = list(roots)
    while folders:
        with suppress(FileNotFoundError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                if (count := count + 1) > glite.OUTPUT_ENTRIES:
                    raise RoostError(
                        f"one fetch is limited to {glite.OUTPUT_ENTRIES:,} files and folders; fetch node by node"
                    )
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)


def _unless_missing(error: OSError) -> None:
    """A folder that cannot be read must not pass for an empty one, since the client then clears it."""
    if not isinstance(error, FileNotFoundError):
        raise error
