"""A daemon's memory of an attempt, from which a new worker or agent process carries on.

The record is a file of `key value` lines that only root can reach. The worker and the job's init append
to it.
"""

import logging
import os
import re
import shutil
from contextlib import suppress
from typing import TypeVar

from msgspec import DecodeError, Struct, json

from roost.isolation import linux
from roost.isolation.cgroups import Cgroup

log = logging.getLogger(__name__)

T = TypeVar("T")

#: The notes of an attempt's end fit in this.
_SPARE_BYTES = 1536
#: The first write claims this much. Setting more aside allocates blocks, and freeing those can wait for the disk.
_BLOCK = 4096


class Holding(Struct):
    """What the attempt has been given on this node."""

    boot: str
    volume: str
    device: str
    cgroup: Cgroup
    cores: tuple[int, ...] = ()
    gpus: tuple[str, ...] = ()
    #: The largest quota that the volume can have.
    room: int = 0
    #: When the cgroups were made, by the monotonic clock.
    began: float = 0.0


class Record:
    def __init__(self, path: str) -> None:
        self.path = path
        self.lifeline = f"{path}.alive"
        self.console = f"{path}.console"
        #: A folder of sockets, one for each further process that was started in the attempt.
        self.visitors = f"{path}.visitors"
        self.descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
        self._reserved = _BLOCK

    def write(self, key: str, value: object) -> None:
        """Also sets room aside, so that the attempt's end can be noted on a disk that has filled since."""
        line = b"%b %b\n" % (key.encode(), json.encode(value))
        if os.write(self.descriptor, line) < len(line):
            raise OSError(f"the disk that holds {self.path} is full")
        if (size := self.size()) + _SPARE_BYTES > self._reserved:
            linux.reserve(self.descriptor, size + 2 * _BLOCK)
            self._reserved = size + 2 * _BLOCK

    def note(self, key: str, value: object) -> None:
        """For what must go on although the disk is full. Only a later reader would miss the note."""
        try:
            self.write(key, value)
        except OSError as error:
            log.error("cannot write to %s: %s", self.path, error)

    def is_first_time(self, request: int) -> bool:
        """Of a request that must not be obeyed twice. Zero is one that is never repeated."""
        if request and f"obeyed-{request}" in self.read():
            return False
        self.note(f"obeyed-{request}", True)
        return True

    def size(self) -> int:
        return os.fstat(self.descriptor).st_size

    def read(self) -> dict[str, str]:
        """The latest value of each key. A torn last line is left out."""
        text = os.pread(self.descriptor, self.size(), 0).decode(errors="replace")
        return {key: value for key, _, value in (line.partition(" ") for line in text.split("\n")[:-1])}

    def remove(self) -> None:
        os.close(self.descriptor)
        if os.access(self.visitors, os.F_OK):
            shutil.rmtree(self.visitors)
        for path in (self.lifeline, self.console, self.path):
            with suppress(FileNotFoundError):
                os.unlink(path)


def names(folder: str | os.PathLike[str]) -> list[str]:
    """Of its records. None is synced, so a reboot may have left only the files beside one."""
    return sorted({found[0] for name in os.listdir(folder) if (found := re.match(r"\d+\.\d+\.\d+", name))})


def value(lines: dict[str, str], key: str, kind: type[T]) -> T | None:
    """What `Record.write` stored."""
    try:
        return json.decode(lines[key], type=kind)
    except (KeyError, DecodeError):
        return None
