"""Carries an attempt's checkpoints to and from its submit host. The digest is taken here, as root, on the way."""

import asyncio
import hashlib
import os
import re
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager, suppress
from pathlib import Path

from msgspec import DecodeError, msgpack

from roost.isolation.volume import Volume
from roost.model.checkpoint import Checkpoint
from roost.model.errors import RoostError, Unreachable
from roost.model.orders import Start
from roost.transfer import supervision, tasks
from roost.wire import frames
from roost.wire.calls import Done, decode_reply
from roost.wire.checkpoints import ALTERED, FRAME_BYTES, FetchCheckpoint, SaveCheckpoint
from roost.wire.streams import BROKEN, Stream
from roost.worker import staging
from roost.worker.node import Node

#: How long either end may make no progress.
_STALL_SECONDS = 120
#: In an image's part, a frame's first byte says whether it names the next file or holds more of it.
_NAME, _DATA = b"N", b"D"


class Vault:
    """Each method raises Unreachable if the agent is away, and RoostError if the checkpoint is at fault."""

    def __init__(self, node: Node, order: Start, volume: Volume) -> None:
        self._node, self._order, self._volume = node, order, volume
        self._digest, self._size = hashlib.sha256(), 0

    async def save(
        self, latest: Checkpoint | None, image: Path | None, check: Callable[[], None]
    ) -> tuple[str, int]:
        """Returns the digest and the size. `check` raises if the job has not kept still."""
        opening = SaveCheckpoint(self._order.attempt, latest.digest if latest else None)
        remote = await staging.connect(self._node, self._order.host, opening)
        with closing(remote), self._talking():
            task = tasks.PackCheckpoint(self._order.spec, self._node.root(self._volume))
            async with self._helper(task) as files:
                while chunk := await _next_chunk(files):
                    await self._put(chunk, remote)
            check()
            await self._put(b"", remote)  # Only now that the helper has vouched for it.
            if image:
                await self._send_image(image, remote)
            async with asyncio.timeout(5 * _STALL_SECONDS):
                decode_reply(await remote.receive(), Done)
        return self._digest.hexdigest(), self._size

    async def fetch(self, checkpoint: Checkpoint, image: Path | None) -> None:
        """The job's files go into its volume. Nothing is fit for use unless this returns."""
        remote = await staging.connect(self._node, self._order.host, FetchCheckpoint(self._order.attempt))
        with closing(remote), self._talking():
            async with self._helper(tasks.UnpackCheckpoint(self._node.root(self._volume))) as files:
                while chunk := await self._get(remote, checkpoint):
                    with suppress(OSError):  # The helper will say why it has gone.
                        if not files.writer.is_closing():
                            files.writer.write(chunk)
                            await files.writer.drain()
                if not files.writer.is_closing():
                    files.writer.write_eof()
                if image:
                    await self._receive_image(image, remote, checkpoint)
                if self._digest.hexdigest() != checkpoint.digest:
                    raise RoostError(ALTERED)

    async def _send_image(self, image: Path, remote: Stream) -> None:
        for path in image.iterdir():
            await self._put(_NAME + path.name.encode(), remote)
            with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW), "rb", buffering=0) as file:
                while data := await asyncio.to_thread(file.read, FRAME_BYTES - 1):
                    await self._put(_DATA + data, remote)
        await self._put(b"", remote)

    async def _receive_image(self, image: Path, remote: Stream, checkpoint: Checkpoint) -> None:
        with ExitStack() as opened:
            file = None
            while chunk := await self._get(remote, checkpoint):
                if file and chunk.startswith(_DATA):
                    await asyncio.to_thread(file.write, memoryview(chunk)[1:])
                elif re.fullmatch(_NAME + rb"\w[\w.-]{0,99}", chunk):
                    opened.close()
                    file = opened.enter_context((image / chunk[1:].decode()).open("wb"))
                else:
                    raise RoostError(ALTERED)

    async def _put(self, chunk: bytes, remote: Stream) -> None:
        if remote.writer.is_closing():
            raise ConnectionResetError
        remote.writer.write(self._counted(chunk))
        async with asyncio.timeout(_STALL_SECONDS):
            await remote.writer.drain()

    async def _get(self, remote: Stream, checkpoint: Checkpoint) -> bytes:
        """An altered length must not lead past the end, which would look like a broken connection."""
        left = checkpoint.size - self._size - frames.HEADER
        async with asyncio.timeout(_STALL_SECONDS):
            length = int.from_bytes(await remote.reader.readexactly(frames.HEADER)) if left >= 0 else 0
            if length > min(FRAME_BYTES, left):
                raise RoostError(ALTERED)
            self._counted(chunk := await remote.reader.readexactly(length))
        return chunk

    def _counted(self, chunk: bytes) -> bytes:
        self._digest.update(frame := frames.frame(chunk))
        self._size += len(frame)
        return frame

    @asynccontextmanager
    async def _helper(self, task: tasks.Task) -> AsyncIterator[Stream]:
        node, volume = self._node, self._volume
        account, view = await node.account(self._order.owner), node.view(volume)
        ours, theirs = socket.socketpair()
        with closing(await Stream.of(ours)) as archive:
            inside = (view, volume.root) if view else None
            with closing(await supervision.start(node.helpers, task, account, [theirs], inside)) as control:
                yield archive
                async with asyncio.timeout(_STALL_SECONDS):
                    report = await control.receive()
                if problem := msgpack.decode(report, type=tasks.Result).problem:
                    raise RoostError(problem)

    @contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except (*BROKEN, DecodeError) as error:
            raise Unreachable(f"the transfer with {self._order.host} broke off: {error!r}") from None


async def _next_chunk(stream: Stream) -> bytes:
    async with asyncio.timeout(_STALL_SECONDS):
        return await stream.reader.read(FRAME_BYTES)
