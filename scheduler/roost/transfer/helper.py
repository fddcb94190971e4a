"""The fork server whose children become a user, and only then touch that user's files.

All that they need is imported here, since the user may not be able to read Roost's own files.
"""

import fcntl
import gc
import os
import select
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec import DecodeError, msgpack

from roost.isolation import cell, forkserver
from roost.model.errors import RoostError
from roost.model.text import printable
from roost.transfer import (
    console,
    credentials,
    delivery,
    feed,
    inputs,
    joblog,
    mirror,
    outputs,
    snapshot,
    staged,
    tail,
    tasks,
)
from roost.transfer.stream import describe
from roost.transfer.tasks import MayCommit, Result
from roost.wire.frames import Channel, expect_bulk

_task = msgpack.Decoder(tasks.AnyTask).decode
#: These leave nothing to tidy up, so they die when given up on. Only that ends a wait for a file server.
_EXPENDABLE = (
    *(tasks.AppendLogs, tasks.Discard, tasks.ReadCredentials, tasks.Unstage),
    *(tasks.SendFeed, tasks.SendFolder, tasks.SendFrom, tasks.SendInputs, tasks.SendTails),
)


def run(request: dict[str, Any], descriptors: list[int]) -> None:
    control = Channel(socket.socket(fileno=descriptors.pop(0)))
    os.setsid()
    os.umask(0o022)
    task = _task(request["task"])
    # These would make every fork dearer.
    if isinstance(task, tasks.MoveUrls):
        from roost.transfer import remote

        if task.spec.files.delegated:
            from roost.transfer import delegated
    elif isinstance(task, tasks.Console) and task.cookie:
        from roost.transfer import x11
    elif isinstance(task, tasks.Submit):
        from roost.transfer import submitting
    elif isinstance(task, tasks.Visitor):
        from roost.transfer import visitor

        return visitor.run(task, request["identity"], descriptors)
    try:
        cell.join(request.get("cgroups", []))
        if request["view"]:
            cell.enter(request["view"])
            os.close(descriptors.pop())
    except OSError as error:  # As when a job is cancelled meanwhile, and its volume has been emptied.
        return _report(control, Result(f"a helper process failed: {describe(error)}", broken=True))
    cell.become(request["identity"], for_good=True)
    if isinstance(task, tasks.Feed):
        return feed.serve(socket.socket(fileno=descriptors[0]), descriptors[1])
    if isinstance(task, tasks.Console):
        tunnel = x11.beside_job(descriptors.pop(1), task.cookie) if task.cookie else None
        return console.serve(socket.socket(fileno=descriptors[0]), *descriptors[1:], tunnel=tunnel)
    if isinstance(task, _EXPENDABLE):
        _when_given_up(control, signal.SIG_DFL)
    try:
        if isinstance(task, tasks.AppendLogs):
            result = Result(note=joblog.append_all(task.logs, in_doubt=task.in_doubt))
        elif isinstance(task, tasks.Unstage):
            result = staged.clear(task.stage)
        elif isinstance(task, tasks.Discard):
            result = staged.discard(task.paths)
        elif isinstance(task, tasks.MoveUrls):
            _when_given_up(control, lambda *_: os.killpg(0, signal.SIGKILL))
            result = remote.perform(task, delegated.read if task.spec.files.delegated else None)
        elif isinstance(task, tasks.Submit):
            submitting.serve(task, Channel(socket.socket(fileno=descriptors[0]), buffered=True))
            result = Result()
        elif isinstance(task, tasks.ReadCredentials):
            result = Result(copies=credentials.read_changed(task.stamps))
        else:
            result = _transfer(
                task, Channel(socket.socket(fileno=descriptors[0]), buffered=True), control, descriptors[1:]
            )
    except (ConnectionError, DecodeError):
        result = Result("the connection broke", broken=True)
    except OSError as error:
        result = Result(describe(error), errno=error.errno or 0)
    except RoostError as error:
        result = Result(str(error), errno=getattr(error, "errno", 0))
    return _report(control, result)


def _report(control: Channel, result: Result) -> None:
    signal.signal(signal.SIGIO, signal.SIG_IGN)
    result.problem, result.note = printable(result.problem), printable(result.note)
    with suppress(ConnectionError):  # The daemon has given up on this task.
        control.send(result)


def _when_given_up(control: Channel, handler: Callable[..., None] | signal.Handlers) -> None:
    """The daemon says nothing unasked, so any news from it is that it has given up. That ends a blocked call."""
    signal.signal(signal.SIGIO, handler)
    fcntl.fcntl(control.socket, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(control.socket, fcntl.F_SETFL, os.O_ASYNC)
    if select.select([control.socket], [], [], 0)[0]:
        signal.raise_signal(signal.SIGIO)


def _transfer(task: tasks.Task, channel: Channel, control: Channel, descriptors: list[int]) -> Result:
    def may_commit() -> None:
        signal.signal(signal.SIGIO, signal.SIG_IGN)
        control.send(MayCommit())
        if not msgpack.decode(control.receive(), type=bool):
            raise ConnectionAbortedError

    def abandon(*_: object) -> None:
        signal.signal(signal.SIGIO, signal.SIG_IGN)
        raise ConnectionAbortedError

    if not isinstance(task, _EXPENDABLE):
        _when_given_up(control, abandon)
    match task:
        case tasks.SendInputs():
            inputs.send(task.spec, channel)
        case tasks.ReceiveInputs():
            return Result(size=inputs.receive(task.root, channel, task.stage))
        case tasks.SendOutputs():
            return outputs.send(task.spec, task.root, channel, task.stage, streams_only=task.streams_only)
        case tasks.ReceiveOutputs():
            delivery.receive(task.spec, task.label, channel, may_commit, task.allowance)
        case tasks.SendStreams():
            return Result(size=mirror.send(task.spec, task.root, channel, follow=task.follow))
        case tasks.ReceiveStreams():
            mirror.receive(task.spec, channel)
        case tasks.PackCheckpoint():
            snapshot.pack(task.spec, task.root, channel.socket.fileno())
        case tasks.UnpackCheckpoint():
            snapshot.unpack(task.root, channel.socket.fileno())
        case tasks.SendFeed():
            feed.send(task.path, channel)
        case tasks.SendTails():
            tail.serve(task, channel, *descriptors)
        case tasks.SendFolder():
            inputs.send_folder(task.folder, channel)
        case tasks.SendFrom():
            with open(task.path, "rb") as file:
                channel.socket.sendfile(file, task.offset)
    return Result()


if __name__ == "__main__":
    gc.freeze()
    expect_bulk()
    forkserver.serve(run)
