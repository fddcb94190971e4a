"""An attempt's transfers: with the agent on its submit host, and with URLs."""

import asyncio
import errno
import os
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, Literal

from msgspec import DecodeError
from msgspec.structs import replace

from roost import service
from roost.isolation.accounts import Account
from roost.isolation.folders import SANDBOX, TMP
from roost.isolation.volume import Volume
from roost.model.errors import RoostError, Unreachable
from roost.model.files import Ending
from roost.model.orders import Start
from roost.model.outcome import Outcome, Transferred
from roost.model.spec import JobSpec
from roost.model.units import format_size
from roost.transfer import layout, supervision, tasks
from roost.transfer.stream import TransferError
from roost.wire import tls
from roost.wire.calls import Done, Message, decode_reply
from roost.wire.messages import InTurns, Transfer
from roost.wire.streams import BROKEN, Stream
from roost.wire.turns import Turn
from roost.worker import launch, login, software
from roost.worker.node import Node

#: How long a submit host may be away, while the head is not, before the job is held or sent elsewhere.
PATIENCE_SECONDS = 900
_STREAM_POLL_SECONDS, _STREAM_RETRY_SECONDS = 0.5, 30
_ANSWER: Any = Done | InTurns


async def connect(node: Node, host: str, opening: Message) -> Stream:
    if host not in node.agents:
        raise Unreachable(f"the head has not said where {host} is")
    return await _open(await tls.dial(node.agents[host], "agent", node.tls), host, opening)


async def _open(stream: Stream, host: str, opening: Message) -> Stream:
    try:
        stream.send(opening)
        async with asyncio.timeout(120):
            answer: Message = decode_reply(await stream.receive(), _ANSWER)
    except BaseException as error:
        stream.abort()
        if isinstance(error, (*BROKEN, DecodeError)):
            raise Unreachable(f"the agent on {host} did not answer") from None
        raise
    return Turn(stream) if isinstance(answer, InTurns) else stream


class Staging:
    """Each method raises Unreachable if the agent stays away, and TransferError if the files are at fault."""

    def __init__(
        self, node: Node, order: Start, account: Account, volume: Volume, stopping: asyncio.Event
    ) -> None:
        self._node, self._order, self._account, self._volume = node, order, account, volume
        self._stopping, self._root = stopping, node.root(volume)
        spec, self._stage = order.spec, None
        if spec.files.staged_in or spec.files.staged_out:
            folder = login.folder(spec, account, f"{self._root}/{SANDBOX}")
            self._stage = tasks.Stage(spec, self._root, folder, login.stand_in(node, spec))

    async def fetch(self) -> Transferred:
        spec, began, size = self._order.spec, time.time(), 0
        if "executable" in spec.route.moved or layout.copies(spec) or spec.files.staged_in:
            size += (await self._exchange("in", tasks.ReceiveInputs(self._root, self._stage))).size
        if layout.downloads(spec) or spec.files.downloads:
            size += (await self._move_urls([])).size
        return Transferred(size, began, time.time())

    async def deliver(
        self, *, streams_only: bool, limited: bool, ending: Ending | None = None
    ) -> tuple[Transferred, tasks.Result]:
        """The result's note complains of outputs that the job did not make properly.

        URLs come last: that the agent has taken the rest shows that this attempt is not a stale one.
        """
        spec, began, size = self._order.spec, time.time(), 0
        if layout.streamed(spec):
            size += (await self._exchange("stream", tasks.SendStreams(spec, self._root, follow=False))).size
        if not limited:
            spec = replace(spec, files=replace(spec.files, max_output=None))
        result = await self._exchange("out", tasks.SendOutputs(spec, self._root, streams_only, self._stage))
        if result.uploads or layout.uploads(spec, ending):
            try:
                moved = await self._move_urls(result.uploads, ending)
            except TransferError as error:
                if not (
                    ending == "cancel" or (spec.files.returns_unsent and error.errno != errno.EKEYEXPIRED)
                ):
                    raise
                await self._exchange("out", tasks.SendOutputs(layout.with_salvage(spec), self._root, False))
                moved = tasks.Result(note=f"its output was returned, as it {error}")
            size += moved.size
            result.note = "; ".join(filter(None, (result.note, moved.note)))
        return Transferred(size + result.size, began, time.time()), result

    async def discard(self) -> None:
        """The streams that a job which has succeeded does not want."""
        spec, moved = self._order.spec, layout.output_streams(self._order.spec)
        paths = [
            f"{self._root}/{moved[name]}"
            if name in moved
            else layout.on_submit_host(spec, getattr(spec.files, name))
            for name in spec.files.discarded
        ]
        await self._run(None, tasks.Discard(paths))

    async def unstage(self) -> None:
        if self._stage:
            await self._run(None, tasks.Unstage(self._stage))

    async def keep_streaming(self) -> None:
        """While the job runs. What cannot be written now is tried again, at the latest by `deliver`."""
        spec, sent = self._order.spec, None
        while True:
            await asyncio.sleep(_STREAM_POLL_SECONDS)
            try:
                if sent != sum(map(self._size, layout.streamed(spec))):
                    sent = (
                        await self._exchange("stream", tasks.SendStreams(spec, self._root, follow=True))
                    ).size
            except RoostError:
                await asyncio.sleep(_STREAM_RETRY_SECONDS)

    async def show(self, remote: Stream, stream: str, offset: int) -> None:
        """Send what the job has so far written to a transferred stream."""
        if name := layout.output_streams(self._order.spec).get(stream):
            await self._run(remote, tasks.SendFrom(f"{self._root}/{name}", offset))

    def _size(self, name: str) -> int:
        try:
            return os.lstat(name, dir_fd=self._volume.root).st_size
        except OSError:
            return 0

    async def _move_urls(
        self, uploads: list[tuple[bytes, str]], ending: Ending | None = None
    ) -> tasks.Result:
        node, order, settings = self._node, self._order, self._node.settings
        variables = launch.default_environment(node, self._account, self._volume) | order.variables
        task = tasks.MoveUrls(
            order.spec,
            self._root,
            str(order.attempt),
            uploads,
            variables | software.defaults(settings, order.spec) | {"TMPDIR": f"{self._root}/{TMP}"},
            node.url_commands,
            settings.url_tries,
            int(settings.url_timeout),
            {each.variable: f"{self._root}/{each.name}" for each in layout.credentials(order.spec)},
            ending,
            order.terms.disk if settings.forward else 0,
        )
        async with self._limited() as cgroups:
            return _checked(await self._run(None, task, cgroups))

    @asynccontextmanager
    async def _limited(self) -> AsyncIterator[list[str]]:
        """The job's variables steer a site's command, so that gets the job's limits, and leaves no process behind."""
        node, limits = self._node, launch.transfer_limits(self._node, self._order)
        cgroup = node.hierarchy.cgroup(f"urls-{self._order.attempt}-{os.urandom(4).hex()}")
        try:
            node.hierarchy.create(cgroup, limits)
            yield cgroup.entrances()
        except OSError as error:
            raise Unreachable(f"cannot limit the transfer: {error}") from None
        except RoostError:
            if limits.memory and cgroup.sample(limits.memory).over_memory:
                problem = f"the transfer of its URLs needed more than {format_size(limits.memory)} of memory"
                raise TransferError(problem, errno.ENOMEM) from None
            raise
        finally:
            await asyncio.shield(service.spawn(cgroup.remove()))

    async def _exchange(self, direction: Literal["in", "out", "stream"], task: tasks.Task) -> tasks.Result:
        opening, delay, waited = Transfer(self._order.attempt, direction, in_turns=True), 0.05, 0.0
        while True:
            try:
                return _checked(await self._take_turn(opening, task))
            except Unreachable:
                if waited > PATIENCE_SECONDS or self._stopping.is_set():
                    raise
                with suppress(TimeoutError):
                    async with asyncio.timeout(delay):
                        await self._stopping.wait()
                waited += delay * self._node.connected
                delay = min(delay * 1.5, 10)

    async def _take_turn(self, opening: Transfer, task: tasks.Task) -> tasks.Result:
        node, host, remote = self._node, self._order.host, None
        if spare := node.spares.take(host):
            with suppress(Unreachable):  # The agent may have restarted.
                remote = await _open(spare, host, opening)
        remote = remote or await connect(node, host, opening)
        whole = Stream(remote.reader, remote.writer)
        try:
            result = await self._run(remote, task)
            if isinstance(remote, Turn) and not result.problem and await remote.end():
                node.spares.keep(host, whole)
            else:
                whole.close()
        except BaseException:
            whole.abort()
            raise
        return result

    async def _run(
        self, remote: Stream | None, task: tasks.Task, cgroups: Sequence[str] = ()
    ) -> tasks.Result:
        node, volume = self._node, self._volume
        view = node.view(volume)
        if view and isinstance(task, tasks.MoveUrls):  # file:///tmp is the worker's, not the job's own.
            view = (*view[:2], False)
        is_timed = isinstance(
            task, tasks.ReceiveInputs | tasks.SendOutputs | tasks.Discard | tasks.Unstage
        ) or (isinstance(task, tasks.SendStreams) and not task.follow)
        return await supervision.perform(
            node.helpers,
            task,
            self._account,
            remote,
            (view, volume.root) if view else None,
            cgroups=cgroups,
            standstill=node.settings.file_timeout if is_timed else None,
        )


def _checked(result: tasks.Result) -> tasks.Result:
    if result.problem:
        raise Unreachable(result.problem) if result.broken else TransferError(result.problem, result.errno)
    return result


def ending(spec: JobSpec, outcome: Outcome, *, is_cancelled: bool) -> Ending | None:
    """None for a job that is to run again."""
    if outcome.kind == "stopped":
        return "cancel" if is_cancelled else None
    return (
        "success" if (outcome.kind, outcome.exit_code) == ("exited", spec.on_exit.success_code) else "failure"
    )


def has_output(order: Start, volume: Volume, *, streams_only: bool, ending: Ending | None = None) -> bool:
    spec = order.spec
    if layout.output_streams(spec) or spec.files.staged_out or layout.uploads(spec, ending):
        return True
    if streams_only or spec.route.in_place:
        return False
    return bool(spec.files.outputs or spec.files.patterns or spec.files.listings) or (
        spec.files.collect != "none" and not volume.sandbox_is_empty()
    )
