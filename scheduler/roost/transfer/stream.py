"""Files over a socket: for each an Entry and frames of its contents, then End, answered by a Receipt."""

import os
import stat
from collections.abc import Iterator
from typing import BinaryIO, Literal

from msgspec import Struct, msgpack

from roost.model.errors import RoostError
from roost.model.text import printable
from roost.model.units import format_size
from roost.wire import frames

_CHUNK = 1 << 20
_FLUSH = 1 << 16
_DEEPEST = 200


class Entry(Struct, tag=True, array_like=True):
    #: Relative to the volume's root. Bytes, as a file's name need not be text.
    name: bytes
    kind: Literal["file", "folder", "link"]
    mode: int = 0o600
    modified_ns: int = 0
    target: bytes = b""

    @property
    def path(self) -> str:
        """The name, which is refused if it could lead out of its folder."""
        if b"\0" in self.name or any(part in (b"", b".", b"..") for part in self.name.split(b"/")):
            raise RoostError(f"{self.name!r} is not a plain relative path")
        return os.fsdecode(self.name)


class End(Struct, tag=True, array_like=True):
    """The sender has finished, or has given up."""

    problem: str = ""


class Receipt(Struct):
    problem: str = ""


_next = msgpack.Decoder(Entry | End).decode


def describe(error: OSError) -> str:
    name = error.filename2 or error.filename
    return (
        f"{os.fsdecode(name)}: {error.strerror}"
        if isinstance(name, str | bytes)
        else str(error.strerror or error)
    )


class Sender:
    def __init__(self, channel: frames.Channel) -> None:
        self._channel = channel
        self._buffer = bytearray()

    def tree(self, source: str, name: str, *, follow: bool, depth: int = 0) -> None:
        """Send a file or a folder. Links to files are followed; other links only at the top, if `follow`."""
        if depth > _DEEPEST:
            raise RoostError(f"{source} is more than {_DEEPEST} folders deep")
        if os.path.islink(source) and not follow and not os.path.isfile(source):
            self._frame(
                frames.encode(Entry(os.fsencode(name), "link", target=os.fsencode(os.readlink(source))))
            )
            return
        status = os.stat(source)
        if stat.S_ISDIR(status.st_mode):
            self._frame(frames.encode(Entry(os.fsencode(name), "folder", status.st_mode & 0o777)))
            self.contents(source, name, depth + 1)
        elif stat.S_ISREG(status.st_mode):
            self.file(source, name)

    def contents(self, folder: str, name: str, depth: int = 0) -> None:
        for child in os.listdir(folder):
            self.tree(os.path.join(folder, child), f"{name}/{child}", follow=False, depth=depth)

    def file(self, source: str, name: str, extra_mode: int = 0) -> None:
        with open(source, "rb", buffering=0) as file:
            status = os.fstat(file.fileno())
            entry = Entry(os.fsencode(name), "file", status.st_mode & 0o777 | extra_mode, status.st_mtime_ns)
            self._frame(frames.encode(entry))
            try:
                while chunk := file.read(min(_CHUNK, status.st_size + 4096)):
                    self._frame(chunk)
            finally:
                self._frame(b"")

    def finish(self, problem: str = "") -> str:
        """Returns the receiver's problem, if it had one."""
        self._frame(frames.encode(End(printable(problem))))
        self._flush()
        return msgpack.decode(self._channel.receive(), type=Receipt).problem

    def _frame(self, payload: bytes) -> None:
        self._buffer += frames.frame(payload)
        if len(self._buffer) >= _FLUSH:
            self._flush()

    def _flush(self) -> None:
        self._channel.socket.sendall(self._buffer)
        self._buffer.clear()


class Receiver:
    def __init__(self, channel: frames.Channel, allowance: int | None = None) -> None:
        self._channel = channel
        self._allowance, self._received = allowance, 0
        self._in_file = self._ended = False

    def entries(self) -> Iterator[Entry]:
        """Raises RoostError if the sender gave up."""
        while not self._ended:
            while self._in_file:
                self._chunk()
            message = _next(self._channel.receive())
            if isinstance(message, Entry):
                self._in_file = message.kind == "file"
                yield message
            else:
                self._ended = True
                if message.problem:
                    raise RoostError(message.problem)

    def copy_to(self, file: BinaryIO) -> None:
        while chunk := self._chunk():
            self._received += len(chunk)
            if self._allowance is not None and self._received > self._allowance:
                raise RoostError(f"it is larger than the job's disk limit of {format_size(self._allowance)}")
            file.write(chunk)
        file.flush()

    def answer(self, problem: str = "") -> None:
        """The sender reads this only once it has sent everything."""
        for _ in self.entries():
            pass
        self._channel.send(Receipt(printable(problem)))

    def _chunk(self) -> bytes:
        chunk = self._channel.receive()
        self._in_file = bool(chunk)
        return chunk
