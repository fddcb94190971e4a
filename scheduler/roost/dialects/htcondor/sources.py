"""What a submit file can read on the submit host: files, file names, programs' output and variables."""

import os
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import IO, NamedTuple

from roost.model import limits, template
from roost.model.text import decode
from roost.model.typography import Slips
from roost.model.units import format_size


class Site(NamedTuple):
    """What the site adds to the language."""

    universe: str = "vanilla"
    templates: Mapping[str, str] = MappingProxyType({})
    #: Gives the id of a submission that is yet to be made.
    reserve_id: Callable[[], int] | None = None


NO_SITE = Site()


class Host:
    """Relative names start at `folder`, from which the file is submitted. Failures are ValueErrors."""

    def __init__(self, folder: str, environ: Mapping[str, str], site: Site, stdin: IO[bytes] | None) -> None:
        self.folder, self.environ, self.site, self._stdin = folder, environ, site, stdin
        self.arch = os.uname().machine.replace("x86_64", "X86_64")
        self._bytes_left = limits.SUBMIT_FILE_BYTES
        self.slips = Slips()
        #: What can be had only once, for this reading of the file and from an earlier one.
        self._heard: list[tuple[str, str]] = []
        self._earlier: dict[str, list[str]] = {}

    def start_again(self) -> None:
        self._bytes_left = limits.SUBMIT_FILE_BYTES
        for source, text in reversed(self._heard):
            self._earlier.setdefault(source, []).append(text)

    def _once(self, source: str, fetch: Callable[[], str]) -> str:
        text = earlier.pop() if (earlier := self._earlier.get(source)) else fetch()
        self._heard.append((source, text))
        return text

    def standard_input(self) -> str:
        if (stdin := self._stdin) is None:
            raise ValueError("standard input is not free to give the items; write queue VARIABLES from FILE")
        return self._once("", lambda: self._drain(stdin, "stdin"))

    def path(self, name: str) -> str:
        return os.path.join(self.folder, _known(name))

    def text(self, data: bytes, name: str) -> str:
        """Decodes what was read, and counts it towards the limit that all sources share."""
        self._bytes_left -= len(data)
        if self._bytes_left < 0:
            limit = format_size(limits.SUBMIT_FILE_BYTES)
            raise ValueError(f"a submit file, with everything that it reads, is limited to {limit}")
        self.slips.look_at(text := decode(data, name), name)
        return text

    def _drain(self, stream: IO[bytes], name: str) -> str:
        return self.text(stream.read(self._bytes_left + 1), name)

    def read(self, name: str) -> str:
        try:
            with open(self.path(name), "rb") as stream:
                return self._drain(stream, name)
        except OSError as error:
            raise ValueError(f"cannot read {name}: {error.strerror}") from None

    def write(self, name: str, text: str) -> None:
        try:
            with open(self.path(name), "w", encoding="utf-8") as stream:
                stream.write(text)
        except OSError as error:
            raise ValueError(f"cannot write {name}: {error.strerror}") from None

    def output(self, command: str) -> str:
        """What a command prints. It runs as the caller, without a shell."""
        return self._once(f"{command}|", lambda: self._run(command))

    def _run(self, command: str) -> str:
        import shlex
        import subprocess

        if not (words := shlex.split(_known(command))):
            raise ValueError("a command is missing")
        try:
            process = subprocess.Popen(words, cwd=self.folder, env=self.environ, stdout=subprocess.PIPE)
        except OSError as error:
            raise ValueError(f"cannot run {words[0]}: {error.strerror}") from None
        with process:
            assert process.stdout
            text = self._drain(process.stdout, command)
        if process.returncode:
            raise ValueError(f"{command} failed with status {process.returncode}")
        return text

    def matching(self, pattern: str) -> list[str]:
        """The names that match, in order. A folder's ends in a slash."""
        from glob import glob

        names = sorted(glob(pattern, root_dir=self.folder))
        return [
            os.path.join(name, "") if os.path.isdir(self.path(name)) else name for name in map(utf8, names)
        ]

    def variable(self, name: str) -> str | None:
        value = self.environ.get(name)
        return value and utf8(value)


def is_utf8(text: str) -> bool:
    """False for a name or a variable in which the system found bytes that are not UTF-8."""
    return text.isascii() or not any("\ud800" <= character <= "\udfff" for character in text)


def utf8(text: str) -> str:
    if not is_utf8(text):
        raise ValueError(f"{text} is not UTF-8 text")
    return text


def _known(text: str) -> str:
    if template.MARK in text:
        raise ValueError("a file or command that a submit file reads cannot be named after a job's id")
    return text
