"""Sends the ends of a job's files to a client, as the job's owner and with its view of them."""

import os
import select
import stat

from msgspec import msgpack

from roost.isolation import lifeline
from roost.model.errors import RoostError
from roost.transfer import tasks
from roost.transfer.stream import describe
from roost.wire import calls
from roost.wire.frames import Channel
from roost.wire.visits import Piece, Tail

_CHUNK = 1 << 20
_POLL_SECONDS = 0.2


def serve(task: tasks.SendTails, channel: Channel, job: int | None = None) -> None:
    """`job` is the job's lifeline. Its submit host, where the files of a finished job are, has none."""
    try:
        _send(task, msgpack.decode(channel.receive(), type=Tail), channel, job)
    except ConnectionError:
        raise
    except OSError as error:
        channel.send(calls.Refusal(f"cannot read {describe(error).removeprefix(f'{task.folder}/')}"))
    except RoostError as error:
        channel.send(calls.refusal(error))
    else:
        channel.send(Piece())


def _send(task: tasks.SendTails, request: Tail, channel: Channel, job: int | None) -> None:
    if request.files and not task.may_name_files:
        raise RoostError("only the job's owner may read its files")
    paths = [task.streams[name] for name in request.streams]
    for name, path in zip(request.streams, paths, strict=True):
        if path == os.devnull:
            raise RoostError(f"the job names no file for its {name}")
    paths += [os.path.join(task.folder, os.fsdecode(name)) for name in request.files]
    files = {path: _open(path) for path in dict.fromkeys(paths)}.values()
    offsets = {
        n: max(os.fstat(file).st_size - request.last, 0) for n, file in enumerate(files)
    } | request.offsets
    while True:
        goes_on = job is not None and request.follow and lifeline.is_held(job)
        for number, file in enumerate(files):
            size = os.fstat(file).st_size
            if size < offsets[number]:
                offsets[number] = 0
            end = size if request.follow else min(size, offsets[number] + request.last)
            while data := os.pread(file, min(_CHUNK, end - offsets[number]), offsets[number]):
                offsets[number] += len(data)
                channel.send(Piece(number, offsets[number], data, size))
        if job is None or not goes_on:
            return
        select.select([job], [], [], _POLL_SECONDS)


def _open(path: str) -> int:
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        raise OSError(0, "it is not a plain file", path)
    return descriptor
