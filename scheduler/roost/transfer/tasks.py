"""What a daemon may ask a helper process to do, and how it asks."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Sequence

from msgspec import DecodeError, Struct, msgpack

from roost.isolation.accounts import Account
from roost.isolation.cell import View
from roost.isolation.spawner import Spawner
from roost.model.errors import RoostError
from roost.model.spec import JobSpec
from roost.wire import frames
from roost.wire.streams import BROKEN, Stream, relay

HELPER = "roost.transfer.helper"


class Task(Struct, tag=True):
    pass


class SendInputs(Task):
    spec: JobSpec


class ReceiveInputs(Task):
    root: str


class SendOutputs(Task):
    spec: JobSpec
    root: str
    streams_only: bool


class ReceiveOutputs(Task):
    spec: JobSpec
    label: str
    links: bool


class SendFrom(Task):
    """Send a file's raw bytes from an offset."""

    path: str
    offset: int


class Console(Task):
    pass


class Result(Struct, tag=True):
    """A helper's last word."""

    problem: str = ""
    #: The connection or the helper broke, through no fault of the job's.
    broken: bool = False
    #: A remark on a task that succeeded.
    note: str = ""


class MayCommit(Struct, tag=True):
    """A helper's question. The answer is a bool."""


_report = msgpack.Decoder(Result | MayCommit).decode


async def start(
    spawner: Spawner,
    task: Task,
    account: Account,
    view: View | None,
    descriptors: Sequence[int],
    volume: int = -1,
) -> Stream:
    """Start a helper as the account, with the job's view of the files, and return its control connection."""
    ours, theirs = socket.socketpair()
    with theirs:
        request = {"identity": account.identity, "view": view, "task": frames.encode(task)}
        try:
            await spawner.spawn(request, [theirs.fileno(), *descriptors, *([volume] if view else [])])
        except BaseException:
            ours.close()
            raise
    return await Stream.of(ours)


async def over(
    remote: Stream,
    spawner: Spawner,
    task: Task,
    account: Account,
    view: View | None = None,
    volume: int = -1,
    may_commit: Callable[[], Awaitable[bool]] | None = None,
) -> Result:
    """Run a helper to its end, relaying between it and the remote peer so that it never holds the node's key."""
    ours, theirs = socket.socketpair()
    relaying = asyncio.create_task(relay(remote, await Stream.of(ours)))
    try:
        with theirs:
            control = await start(spawner, task, account, view, [theirs.fileno()], volume)
        try:
            while isinstance(report := _report(await control.receive()), MayCommit):
                control.send(bool(may_commit and await may_commit()))
        finally:
            control.close()
        await relaying
    except (*BROKEN, DecodeError, RoostError) as error:
        return Result(f"the transfer process failed: {error}", broken=True)
    finally:
        relaying.cancel()
    assert isinstance(report, Result)
    return report
