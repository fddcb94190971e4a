"""What a daemon may ask a helper process to do, and how it asks."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing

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
    #: For a service's files, which no user's quota bounds: the most bytes to accept. Links are then left out.
    allowance: int | None


class SendFrom(Task):
    """Send a file's raw bytes from an offset."""

    path: str
    offset: int


class AppendLogs(Task):
    #: The records for each file.
    logs: dict[str, list[bytes]]
    #: Some may have been written before.
    in_doubt: bool


class Console(Task):
    pass


AnyTask = SendInputs | ReceiveInputs | SendOutputs | ReceiveOutputs | SendFrom | AppendLogs | Console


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
    descriptors: Sequence[socket.socket | int] = (),
    inside: tuple[View, int] | None = None,
) -> Stream:
    """Start a helper as the account, and return its control connection. Sockets among `descriptors` are given away.

    `inside` is a job's view of the files, and the root of its volume.
    """
    ours, theirs = socket.socketpair()
    passed = [theirs, *descriptors, *(inside[1:] if inside else ())]
    request = {"identity": account.identity, "view": inside and inside[0], "task": frames.encode(task)}
    try:
        await spawner.spawn(request, [item if isinstance(item, int) else item.fileno() for item in passed])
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
) -> Result:
    """Run a helper to its end. Its traffic with a remote peer is relayed, so that it never holds the node's key."""
    connection, relaying = [], None
    if remote:
        ours, theirs = socket.socketpair()
        connection, relaying = [theirs], asyncio.create_task(relay(remote, await Stream.of(ours)))
    try:
        with closing(await start(spawner, task, account, connection, inside)) as control:
            while isinstance(report := _report(await control.receive()), MayCommit):
                control.send(bool(may_commit and await may_commit()))
        if relaying:
            await relaying
    except (*BROKEN, DecodeError, RoostError) as error:
        return Result(f"a helper process failed: {error}", broken=True)
    finally:
        if relaying:
            relaying.cancel()
    assert isinstance(report, Result)
    return report
