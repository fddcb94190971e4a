"""Clients that visit a running attempt: to start a process inside it, or to read the ends of its files."""

import asyncio
import os
import socket
from contextlib import suppress
from typing import Any

from msgspec import DecodeError, msgpack

from roost.isolation import lifeline
from roost.isolation.accounts import Account
from roost.isolation.record import Record
from roost.isolation.volume import Volume
from roost.model.errors import RoostError
from roost.model.orders import Start
from roost.transfer import supervision, tasks
from roost.wire import calls
from roost.wire.messages import Dial
from roost.wire.streams import BROKEN, Stream
from roost.wire.tasks import StartTasks
from roost.wire.unix import listen_unix
from roost.wire.visits import Started, StartProcess
from roost.worker import launch, login, parallel
from roost.worker.allotment import Allotment
from roost.worker.console import Console, offer_display
from roost.worker.node import Node

PURPOSES = ("process", "hangup", "tail", "peek", "task")
_LAST_READ_SECONDS = 3


class Visits:
    def __init__(self, node: Node, order: Start, stored: Record, allotment: Allotment) -> None:
        self._node, self._order, self._record, self._allotment = node, order, stored, allotment
        self._tails: set[asyncio.Task[tasks.Result]] = set()

    async def let_finish(self) -> None:
        """The job has ended. Those who follow its files get the last of them before its volume goes."""
        if self._tails:
            for late in (await asyncio.wait(self._tails, timeout=_LAST_READ_SECONDS))[1]:
                late.cancel()

    async def serve(self, remote: Stream, dial: Dial) -> None:
        """The head has checked that the caller may."""
        # A session's socket stays until the attempt is dropped, so its process cannot start twice.
        path = f"{self._record.visitors}/session-{dial.session}"
        try:
            if dial.purpose == "hangup":
                await self._hang_up(path)
            elif dial.purpose == "process":
                await self._join(remote, path, msgpack.decode(await remote.receive(), type=StartProcess))
            elif dial.purpose == "task":
                await self._join(remote, path, msgpack.decode(await remote.receive(), type=StartTasks))
            else:
                await self._tail(remote, may_name_files=dial.purpose == "peek")
        except RoostError as error:
            remote.send(calls.refusal(error))
        except (*BROKEN, DecodeError) as error:
            remote.send(calls.Refusal(f"{self._node.config.name} could not do that: {error}"))

    async def _hang_up(self, path: str) -> None:
        if os.path.exists(path):
            await Console(path).quit()
        elif self._is_alive():
            self._listen(path).close()

    async def _join(self, remote: Stream, path: str, request: StartProcess | StartTasks) -> None:
        lines = await self._started()
        # Its caller may have been continued a moment earlier.
        while isinstance(request, StartTasks) and self._allotment.is_suspended and self._is_alive():
            await asyncio.sleep(0.1)
        if not os.path.exists(path):
            await self._start(path, request, lines)
        if not await Console(path).attach(remote, Started(int(lines["started"]))):
            raise RoostError("the process in the job has ended")

    async def _start(self, path: str, request: StartProcess | StartTasks, lines: dict[str, str]) -> None:
        account, volume, job = await self.job()
        if os.path.exists(path):  # Another connection of the session has overtaken this one.
            return
        if not self._is_alive():
            raise RoostError("the job has ended")
        if self._allotment.is_suspended:
            raise RoostError("the job is suspended")
        tasks_asked = request if isinstance(request, StartTasks) else None
        copies = (
            parallel.of_tasks(self._order, self._node.config.name, tasks_asked.places)
            if tasks_asked
            else [{}]
        )
        if isinstance(request, StartTasks):
            request = StartProcess(request.arguments, folder=request.folder)
        folder = os.path.normpath(os.path.join(job["folder"], request.folder))
        own = {"PWD": folder, "ROOST_JOB_PID": lines["started"], "_CONDOR_JOB_PIDS": lines["started"]}
        display = offer_display(volume, self._node.root(volume), account) if request.display else None
        task = tasks.Visitor(
            int(lines["pid"]),
            job["cgroups"],
            folder,
            job["umask"],
            request.arguments,
            job["environment"] | own | request.environment | (display.variables if display else {}),
            request.terminal,
            display.cookie if display else b"",
            job["guest"],
            tasks_asked.environment if tasks_asked else {},
            copies,
            is_task=bool(tasks_asked),
            ulimits=job["ulimits"],
            soft_limits=job["soft_limits"],
            no_new_privileges=job["no_new_privileges"],
        )
        watcher = lifeline.watch(self._record.lifeline)
        try:
            passed: list[socket.socket | int] = [self._listen(path), watcher]
            passed += [display.listener] if display else []
            (await supervision.start(self._node.helpers, task, account, passed)).close()
        finally:
            os.close(watcher)

    async def _tail(self, remote: Stream, *, may_name_files: bool) -> None:
        await self._started()
        account, volume, job = await self.job()
        streams = dict(zip(("stdout", "stderr"), job["streams"][1:], strict=True))
        view, watcher = self._node.view(volume), lifeline.watch(self._record.lifeline)
        try:
            task = tasks.SendTails(job["folder"], streams, may_name_files)
            inside = (view, volume.root) if view else None
            work = supervision.perform(
                self._node.helpers, task, account, remote, inside, descriptors=[watcher]
            )
            self._tails.add(reading := asyncio.create_task(work))
            reading.add_done_callback(self._tails.discard)
            await asyncio.wait([reading])
        finally:
            os.close(watcher)

    async def job(self) -> tuple[Account, Volume, dict[str, Any]]:
        """With what its init was told."""
        account = await login.account(self._node, self._order)
        volume, holding = self._allotment.volume, self._allotment.holding
        if not volume or not holding:
            raise RoostError("the job has ended")
        return (
            account,
            volume,
            launch.request(self._node, self._order, account, volume, holding, pid_namespace=False),
        )

    async def _started(self) -> dict[str, str]:
        """The record, once init has set everything up."""
        while os.path.exists(self._record.lifeline):
            is_alive = self._is_alive()
            if "started" in (lines := self._record.read()):
                return lines
            if not is_alive:
                break
            await asyncio.sleep(0.01)
        raise RoostError("the job has ended")

    def _is_alive(self) -> bool:
        with suppress(FileNotFoundError), open(lifeline.watch(self._record.lifeline), "rb") as watcher:
            return lifeline.is_held(watcher.fileno())
        return False

    def _listen(self, path: str) -> socket.socket:
        os.makedirs(self._record.visitors, exist_ok=True)
        return listen_unix(path, 0o600)
