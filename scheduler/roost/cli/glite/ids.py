"""Endpoints, job ids, and the files that list ids."""

import argparse
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple

from roost.cli.glite import common
from roost.client.reading import read_file
from roost.model.errors import InputError, RoostError
from roost.model.text import decode, printable

_ADDRESS = re.compile(
    r"(?:https://)?([a-z0-9_.-]+|\[[0-9a-f:.]+\])(?::([0-9]{1,5}))?(?:/(\S*))?", re.I | re.A
)
_CREAM = "CREAM"
_HEADERS = ("###Submitted Job Ids###", "##CREAMJOBS##")


class Endpoint(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"https://{self.host}:{self.port}"

    @classmethod
    def parse(cls, text: str) -> "Endpoint":
        """A path, such as a WMProxy's or a queue's, is left out."""
        if not (found := _ADDRESS.fullmatch(text.strip())) or not 0 < int(found[2] or 443) < 1 << 16:
            raise RoostError(f"{text[:200]!r} is not a CE's address; write https://HOST[:PORT]")
        return cls(found[1].lower(), int(found[2] or 443))


class JobId(NamedTuple):
    endpoint: Endpoint
    key: str

    def __str__(self) -> str:
        return f"{self.endpoint}/{_CREAM * common.is_cream()}{self.key}"

    @classmethod
    def parse(cls, text: str) -> "JobId":
        found = _ADDRESS.fullmatch(text := text.strip())
        if not (
            found and text.lower().startswith("https:") and re.fullmatch(r"[\w-]+", found[3] or "", re.A)
        ):
            raise RoostError(f"{text[:200]!r} is not a job id; ids look like https://HOST:PORT/ID")
        return cls(Endpoint.parse(text), found[3].removeprefix(_CREAM))


def lines_of(path: str) -> list[tuple[int, str]]:
    """Without comments and empty lines."""
    lines = enumerate(map(str.strip, decode(read_file(path), path).split("\n")), 1)
    return [(number, line) for number, line in lines if line and not line.startswith(("#", "*", "//"))]


def named(given: argparse.Namespace) -> list[JobId]:
    """The jobs on the command line, or those of `-i` that the user chooses."""
    if sum(map(bool, (given.ids, given.input, given.all))) != 1:
        raise RoostError(f"name the jobs either by their ids or with -i; see {common.program()} --help")
    if not given.input:
        return list(dict.fromkeys(map(JobId.parse, given.ids)))
    jobs: dict[JobId, None] = {}
    for number, line in lines_of(given.input):
        try:
            jobs[JobId.parse(line)] = None
        except RoostError as error:
            raise InputError(given.input, number, str(error)) from None
    if not jobs:
        raise RoostError(f"{given.input} lists no job")
    listed = list(jobs)
    if given.noint or len(listed) == 1 or common.program() in ("glite-ce-job-status", "glite-ce-job-output"):
        return listed
    return [listed[position] for position in choose([*map(str, listed)], "jobId(s)")]


def choose(items: list[str], what: str) -> list[int]:
    """Positions."""
    rule, count = "-" * 66, len(items)
    print(
        rule,
        *(f"{n} : {printable(item)}" for n, item in enumerate(items, 1)),
        "a : all",
        "q : quit",
        rule,
        "",
        sep="\n",
    )
    while True:
        answer = common.ask(
            f"Choose one or more {what} in the list - [1-{count}]all (use , as separator or - for a range): "
        )
        if answer in ("", "a", "all"):
            return list(range(count))
        if answer in ("q", "quit"):
            raise RoostError("nothing was chosen")
        spans = [re.fullmatch(r" *([0-9]{1,9}) *(?:- *([0-9]{1,9}) *)?", part) for part in answer.split(",")]
        ranges = [range(int(span[1]) - 1, int(span[2] or span[1])) for span in spans if span]
        if len(ranges) == len(spans) and all(0 <= span.start < span.stop <= count for span in ranges):
            return sorted({position for span in ranges for position in span})


@contextmanager
def appending(path: str) -> Iterator[BinaryIO]:
    """It is opened before the submission, so that no job is left without a record of its id."""
    with open(path, "ab+", buffering=0) as file:
        if file.seekable():
            file.seek(0)
            start = file.read(200).removeprefix(b"\xef\xbb\xbf").decode(errors="replace").strip()
            if start and not start.startswith((*_HEADERS, "https://")):
                raise RoostError(f"{path} is not a list of job ids; remove it, or name another file")
        yield file


def append(file: BinaryIO, job: JobId) -> None:
    """Several commands may be adding to one file."""
    import fcntl

    lead = ""
    if file.seekable():
        fcntl.lockf(file, fcntl.LOCK_EX)
        if not (size := file.seek(0, os.SEEK_END)):
            lead = f"{_HEADERS[common.is_cream()]}\n"
        elif os.pread(file.fileno(), 1, size - 1) != b"\n":
            lead = "\n"
    file.write(f"{lead}{job}\n".encode())
