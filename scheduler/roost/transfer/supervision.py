"""A daemon's side of a helper process."""

import asyncio
import errno
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, closing, suppress

from msgspec import DecodeError, msgpack

from roost.isolation.accounts import Account
from roost.isolation.cell import View
from roost.isolation.spawner import Spawner
from roost.model import limits
from roost.model.errors import RoostError
from roost.model.units import format_duration
from roost.transfer.tasks import MayCommit, Result, Task
from roost.wire import frames
from roost.wire.streams import BROKEN, Stream, relay

HELPER = "roost.transfer.helper"


_LAST_WORD_SECONDS = 10

_report = msgpack.Decoder(Result | MayCommit).decode
#: By uid, the watches on helpers that were given up on, each with the time by which its helper should have gone.
_leaving: dict[int, dict[asyncio.Task[None], float]] = {}


async def start(
    spawner: Spawner,
    task: Task,
    account: Account,
    descriptors: Sequence[socket.socket | int] = (),
    inside: tuple[View, int] | None = None,
    cgroups: Sequence[str] = (),
) -> Stream:
    """Start a helper as the account, and return its control connection. Sockets among `descriptors` are given away.

    `inside` is a job's view of the files, and the root of its volume. `cgroups` are entrances to join.
    """
    ours, theirs = socket.socketpair()
    passed = [theirs, *descriptors, *(inside[1:] if inside else ())]
    request = {"identity": account.identity, "view": inside and inside[0], "task": frames.encode(task)}
    try:
        await spawner.spawn(
            request | {"cgroups": list(cgroups)},
            [item if isinstance(item, int) else item.fileno() for item in passed],
        )
    except BaseException:
        ours.close()
        raise
    finally:
        for item in passed:
            if isinstance(item, socket.socket):
                item.close()
    return await Stream.of(ours)


async def perform(
    spawner: Spawner,
    task: Task,
    account: Account,
    remote: Stream | None = None,
    inside: tuple[View, int] | None = None,
    may_commit: Callable[[], Awaitable[bool]] | None = None,
    descriptors: Sequence[int] = (),
    cgroups: Sequence[str] = (),
    standstill: float | None = None,
) -> Result:
    """Run a helper to its end. Its traffic with a remote peer is relayed, so that it never holds the node's key.

    It is given up on once that traffic has stood still for `standstill` seconds.
    """
    try:
        check_stuck(account)
    except RoostError as error:
        return Result(str(error), errno=errno.EAGAIN)
    connection, relaying, patience = [], None, _Patience(standstill)
    if remote:
        ours, theirs = socket.socketpair()
        near = _Near(await Stream.of(ours), patience)
        connection, relaying = [theirs], asyncio.create_task(relay(remote, near))
        relaying.add_done_callback(lambda _: patience.run_out())
    try:
        control = await start(spawner, task, account, [*connection, *descriptors], inside, cgroups)
        try:
            async with patience.running():
                report = _report(await control.receive())
            while isinstance(report, MayCommit):
                control.send(bool(may_commit and await may_commit()))
                report = _report(await control.receive())
        except BaseException:
            _give_up(control, account)
            raise
        control.close()
        if relaying:
            await relaying
    except (*BROKEN, DecodeError, RoostError) as error:
        report = Result(f"a helper process failed: {error}", broken=True)
        if standstill and isinstance(error, TimeoutError) and not patience.is_alone:
            report = Result(f"the transfer of its files {stood_still(standstill)}", errno=errno.ETIMEDOUT)
    finally:
        if relaying:
            relaying.cancel()
    if relaying and not relaying.done():
        await asyncio.wait([relaying])  # The caller may go on to read from `remote`.
    return report


def stood_still(seconds: float) -> str:
    return f"stood still for {format_duration(seconds)}, the limit of roost_file_timeout; a file system may be hung"


def check_stuck(account: Account) -> None:
    """Those just given up on do not count, since stopping many jobs at once leaves many for a moment."""
    now = time.monotonic()
    if sum(due <= now for due in _leaving.get(account.uid, {}).values()) >= limits.STUCK_HELPERS:
        raise RoostError(
            f"{account.name} has {limits.STUCK_HELPERS} processes stuck on a file system, which is the limit"
        )


def _give_up(control: Stream, account: Account) -> None:
    async def outlast() -> None:
        with closing(control), suppress(OSError, RuntimeError):
            control.writer.write_eof()
            while await control.read():
                pass

    own, watch = _leaving.setdefault(account.uid, {}), asyncio.create_task(outlast())
    own[watch] = time.monotonic() + _LAST_WORD_SECONDS
    watch.add_done_callback(own.pop)


class _Patience:
    """How long a helper has left to report."""

    def __init__(self, standstill: float | None) -> None:
        self._standstill = standstill
        self._timeout: asyncio.Timeout | None = None
        self.is_alone = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(
                _LAST_WORD_SECONDS if self.is_alone else self._standstill
            ) as self._timeout:
                yield
        finally:
            self._timeout = None

    def renew(self) -> None:
        self._allow(self._standstill)

    def run_out(self) -> None:
        """With its peer gone, a helper that has not reported is stuck on the user's files."""
        self.is_alone = True
        self._allow(_LAST_WORD_SECONDS)

    def _allow(self, seconds: float | None) -> None:
        if seconds and self._timeout and not self._timeout.expired():
            self._timeout.reschedule(asyncio.get_running_loop().time() + seconds)


class _Near(Stream):
    """The daemon's end of a helper's traffic."""

    def __init__(self, stream: Stream, patience: _Patience) -> None:
        super().__init__(stream.reader, stream.writer)
        self._patience = patience

    async def read(self) -> bytes:
        data = await super().read()
        self._patience.renew()
        return data

    def write(self, data: bytes) -> None:
        self._patience.renew()
        super().write(data)
