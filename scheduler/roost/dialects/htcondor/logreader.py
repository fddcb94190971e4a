"""Reads the records of a job event log as it grows."""

import re
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from roost.model.errors import RoostError
from roost.model.limits import FILE_BYTES
from roost.model.units import format_size

SUBMITTED, EXECUTING, TERMINATED, ABORTED = 0, 1, 5, 9

_BLOCK = 1 << 20
#: A record ends with a line of three dots. One that a crash has torn is passed over.
_END = re.compile(rb"\n\.\.\.\r?\n")
_HEADER = re.compile(rb"(\d{3}) \((\d{1,18})\.(\d{1,18})\.(\d{1,18})\) ")


class Record(NamedTuple):
    code: int
    #: Cluster, process and subprocess.
    job: tuple[int, int, int]
    #: Without its last line.
    text: bytes


class Reader:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._rest = file, b""
        self._since_record = 0

    def records(self) -> Iterator[Record]:
        """Those that have become complete since the last call."""
        while block := self._file.read(_BLOCK):
            *whole, rest = _END.split(self._rest + block)
            self._rest = rest[-_BLOCK:]
            self._since_record = 0 if whole else self._since_record + len(block)
            if self._since_record > FILE_BYTES:
                raise RoostError(
                    f"this is no job log: it has no record in {format_size(FILE_BYTES)}, the limit"
                )
            for text in whole:
                if header := _HEADER.search(text):
                    code, cluster, process, subprocess = map(int, header.groups())
                    yield Record(code, (cluster, process, subprocess), text[header.start() :])
