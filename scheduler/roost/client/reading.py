"""Reads a file that a user has named, which may be a pipe or a device without an end."""

from io import BufferedIOBase

from roost.model import limits
from roost.model.errors import RoostError
from roost.model.units import format_size

_PIECE_BYTES = 1 << 20


def read_file(path: str, most: int = limits.FILE_BYTES) -> bytes:
    with open(path, "rb") as source:
        return read_all(source, path, most)


def read_all(source: BufferedIOBase, name: str, most: int) -> bytes:
    pieces, size = [], 0
    while piece := source.read(_PIECE_BYTES):
        pieces.append(piece)
        if (size := size + len(piece)) > most:
            raise RoostError(f"{name} is larger than the limit for such a file, {format_size(most)}")
    return b"".join(pieces)
