"""The table of macros, and their expansion for one job or for all the jobs of a queue statement at once."""

import re
import time
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import NamedTuple

from roost.dialects.htcondor import limits
from roost.dialects.htcondor.evaluation import NeedsCluster
from roost.dialects.htcondor.macro_functions import FUNCTIONS, NAMES, FunctionError, file_parts
from roost.dialects.htcondor.places import Place
from roost.dialects.htcondor.sources import Host
from roost.model import template
from roost.model.limits import JOB_BYTES
from roost.model.units import format_size

# $$(...) belongs to the moment of matching, and is left alone.
_MARKS = re.compile(rf"\$\$|\$({NAMES})?\(|[()]")
_NAME = re.compile(r"[\w./\0]*")
_NOTHING: Mapping[str, str] = {}
_SYSTEM = {name.lower(): name for name in ("OpSysAndVer", "OpSysMajorVer", "OpSysVer")}
#: A placeholder whose value differs from job to job, $(Process) aside.
COLUMN = re.compile("\0#[0-9]+\0")


class Definition(NamedTuple):
    #: As it was spelled.
    name: str
    text: str
    place: Place


class Reference(NamedTuple):
    #: Empty for a plain $(name).
    function: str
    body: str

    def __str__(self) -> str:
        return f"${self.function}({self.body})"


@lru_cache(maxsize=1024)
def _pieces(text: str) -> tuple[str | Reference, ...]:
    """The text as literal parts and outermost references. One that is never closed is literal."""
    opened: list[re.Match[str]] = []
    spans: list[tuple[re.Match[str], int]] = []
    for mark in _MARKS.finditer(text):
        if mark[0].endswith("("):
            opened.append(mark)
        elif mark[0] == ")" and opened and (opener := opened.pop())[0] != "(":
            while spans and spans[-1][0].start() > opener.start():
                spans.pop()
            spans.append((opener, mark.start()))
    pieces: list[str | Reference] = []
    end = 0
    for opener, closer in spans:
        pieces += [text[end : opener.start()], Reference(opener[1] or "", text[opener.end() : closer])]
        end = closer + 1
    return tuple(piece for piece in (*pieces, text[end:]) if piece)


class Macros:
    """Definitions by their lower-case names. Their text is kept unexpanded until a queue statement."""

    def __init__(self, file: str, host: Host) -> None:
        self.host = host
        self.definitions: dict[str, Definition] = {}
        self.used: set[str] = set()
        self._reserve = limits.EXPANSIONS
        now = time.localtime()
        self.built_in = {
            "cluster": template.ID,
            "clusterid": template.ID,
            "jobid": "$(ClusterId).$(ProcId)",
            "procid": "$(Process)",
            "itemindex": "$(Row)",
            "process": "0",
            "row": "0",
            "step": "0",
            "dollar": "$",
            "request_cpus": "$(RequestCpus)",
            "request_memory": "$(RequestMemory)",
            "submit_file": file,
            "submit_time": str(int(time.mktime(now))),
            "year": str(now.tm_year),
            "month": f"{now.tm_mon:02}",
            "day": f"{now.tm_mday:02}",
            "arch": host.arch,
            "opsys": "LINUX",
            "islinux": "true",
            "iswindows": "false",
        }

    def define(self, name: str, text: str, place: Place) -> None:
        """A reference to the macro itself takes its former text at once."""
        key = name.lower()
        if f"$({key}" in text.lower():
            former = self.definitions[key].text if key in self.definitions else ""
            parts = re.split(rf"(?i)(?<!\$)\$\({re.escape(key)}(?::((?:[^()]|\([^()]*\))*))?\)", text)
            parts[1::2] = [former or default or "" for default in parts[1::2]]
            text = self.join(parts)
        self.definitions[key] = Definition(name, text, place)

    def join(self, parts: list[str]) -> str:
        length = sum(map(len, parts))
        if length > JOB_BYTES:
            raise ValueError(f"this expands to more than {format_size(JOB_BYTES)}")
        self._reserve -= len(parts) + (length >> 10)
        if self._reserve < 0:
            raise ValueError(
                f"this takes too many macro expansions; the limit is {limits.EXPANSIONS:,}, with one for each KB"
            )
        return "".join(parts)

    def replenish(self) -> None:
        self._reserve = min(limits.EXPANSIONS, self._reserve + limits.EXPANSIONS_PER_JOB)


def _system(key: str) -> str:
    from platform import freedesktop_os_release

    from roost.model.node import system_attributes

    try:
        return str(system_attributes(freedesktop_os_release()).get(_SYSTEM[key], ""))
    except OSError:
        return ""


class _Varies(Exception):
    """A function needs a value that differs from job to job."""


class Expansion:
    """Expands text. `items` are a queue statement's variables, and `counters` Process, Step and Row.

    If they hold placeholders, a reference that needs their values goes to `defer`, which works it out for
    each job and returns a new placeholder.
    """

    def __init__(
        self,
        macros: Macros,
        items: Mapping[str, str] = _NOTHING,
        counters: Mapping[str, str] = _NOTHING,
        defer: Callable[[str], str] | None = None,
    ) -> None:
        self.macros, self.items, self.counters, self.defer = macros, items, counters, defer
        self._depth = 0

    def expand(self, text: str) -> str:
        if "$" not in text:
            return text
        self._depth += 1
        try:
            if self._depth > limits.MACRO_DEPTH:
                raise ValueError(
                    f"macros refer to each other in a circle, or more than {limits.MACRO_DEPTH} deep, at {text}"
                )
            parts = [piece if isinstance(piece, str) else self._reference(piece) for piece in _pieces(text)]
            return self.macros.join(parts)
        finally:
            self._depth -= 1

    def lookup(self, name: str) -> str | None:
        key = name.lower()
        text: str | None
        if key in self.items:
            text = self.items[key]
        elif definition := self.macros.definitions.get(key):
            self.macros.used.add(key)
            text = definition.text
        elif key in self.counters:
            text = self.counters[key]
        else:
            text = _system(key) if key in _SYSTEM else self.macros.built_in.get(key)
        return text and self.expand(text)

    def _known(self, text: str) -> str:
        if self.defer and (template.INDEX in text or COLUMN.search(text)):
            raise _Varies
        return text

    def _known_value(self, name: str) -> str | None:
        value = self.lookup(name)
        return value and self._known(value)

    def _reference(self, reference: Reference) -> str:
        try:
            return self._call(reference) if reference.function not in ("", "ENV") else self._macro(reference)
        except _Varies:
            assert self.defer
            return self.defer(str(reference))

    def _macro(self, reference: Reference) -> str:
        name, colon, default = reference.body.partition(":")
        if "$" in name:
            name, colon, default = self._known(self.expand(reference.body)).partition(":")
        if not _NAME.fullmatch(name):
            return f"${reference.function}({self.expand(reference.body)})"
        if reference.function:
            value = self.macros.host.variable(name)
            return value if value is not None else self.expand(default) if colon else "UNDEFINED"
        value = self.lookup(name) or ""
        if colon and value != template.INDEX and not COLUMN.sub("", value):
            self._known(value)
        return value or self.expand(default)

    def _call(self, reference: Reference) -> str:
        if self.defer and reference.function.startswith("RANDOM"):
            raise _Varies
        body = self._known(self.expand(reference.body))
        if function := FUNCTIONS.get(reference.function):
            try:
                return function(body, self._known_value)
            except NeedsCluster:
                raise
            except ValueError as error:
                raise FunctionError(error) from None

        def lookup(name: str) -> str | None:
            # $(Process) holds no slash, dot or quote, so a name around it can be cut without its value.
            value = self.lookup(name)
            return self._known(value) if value and COLUMN.search(value) else value

        letters = reference.function[1:].lower()
        return file_parts(body, lookup, letters=letters, folder=self.macros.host.folder)
