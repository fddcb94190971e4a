"""Adds up what a DAG's includes and splices come to, so that one past a limit is refused before it is built."""

import os
import re
from typing import NamedTuple

from roost.dialects.htcondor import limits
from roost.dialects.htcondor.dag.lines import lines
from roost.dialects.htcondor.sources import Host
from roost.model.errors import RoostError
from roost.model.limits import GRAPH_LINK_ENDS, GRAPH_NODES, SUBMIT_FILE_BYTES
from roost.model.units import format_size

TOO_MANY_NODES = f"a DAG is limited to {GRAPH_NODES:,} nodes"
TOO_MANY_NAMES = f"a DAG's PARENT lines are limited to {GRAPH_LINK_ENDS:,} nodes in all"
TOO_MANY_FILES = (
    "files include or splice each other in a circle, too deeply or too often; "
    f"the limits are {limits.INCLUDE_DEPTH} deep and {limits.DAG_FILES:,} in all"
)

_NODE = re.compile(r"(?ai)\n[ \t]*(?:JOB|NODE|FINAL|SUBDAG)[ \t]+[^\s=]")
_LINK = re.compile(r"(?ai)\n[ \t]*PARENT[ \t]+([^\n]*)")
_REFERENCE = re.compile(r"(?ai)\n[ \t]*((?:INCLUDE|SPLICE)[ \t]+[^\s=:][^\n]*)")


class _Size(NamedTuple):
    nodes: int = 0
    names: int = 0
    files: int = 0
    characters: int = 0


_MOST = _Size(GRAPH_NODES, GRAPH_LINK_ENDS, limits.DAG_FILES, SUBMIT_FILE_BYTES)
_REFUSALS = (
    *(TOO_MANY_NODES, TOO_MANY_NAMES, TOO_MANY_FILES),
    f"a DAG's files, each as often as it is used, are limited to {format_size(SUBMIT_FILE_BYTES)}",
)


class Census:
    """Each file is read once. Whatever else is wrong with one is left to the parser, which knows the line."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._texts: dict[str, str | RoostError] = {}
        self._sizes: dict[tuple[str, str], _Size] = {}

    def text(self, file: str) -> str:
        if isinstance(found := self._read(file), RoostError):
            raise found
        return found

    def check(self, file: str, folder: str) -> None:
        self._size(file, folder, 0)

    def _read(self, file: str) -> str | RoostError:
        if file not in self._texts:
            try:
                self._texts[file] = self._host.read(file)
            except ValueError as error:
                self._texts[file] = RoostError(str(error))
            except RoostError as error:
                self._texts[file] = error
        return self._texts[file]

    def _size(self, file: str, folder: str, depth: int) -> _Size:
        if known := self._sizes.get((file, folder)):
            return known
        self._sizes[file, folder] = _Size()  # For a circle.
        if depth > limits.INCLUDE_DEPTH or not isinstance(text := self._read(file), str):
            return _Size()
        text = f"\n{text}"
        names = sum(len(words.split()) - 1 for words in _LINK.findall(text))
        size = _checked(_Size(len(_NODE.findall(text)), names, 1, len(text) - 1), file)
        for reference in _REFERENCE.finditer(text):
            if found := _named(reference[1], folder):
                size = _checked(_Size(*map(sum, zip(size, self._size(*found, depth + 1), strict=True))), file)
        self._sizes[file, folder] = size
        return size


def _named(text: str, folder: str) -> tuple[str, str] | None:
    """The file that an INCLUDE or a SPLICE reads, and the folder of the names in it."""
    try:
        (line,) = lines(text, "")
        words = line.words
    except (RoostError, ValueError):
        return None
    if line.keyword == "INCLUDE":
        return (os.path.join(folder, words[0]), folder) if len(words) == 1 else None
    inner = os.path.join(folder, *words[3:4])
    return (os.path.join(inner, words[1]), inner) if len(words) in (2, 4) else None


def _checked(size: _Size, file: str) -> _Size:
    for count, most, refusal in zip(size, _MOST, _REFUSALS, strict=True):
        if count > most:
            raise RoostError(f"{file}: {refusal}")
    return size
