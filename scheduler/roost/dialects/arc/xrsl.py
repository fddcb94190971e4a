"""Turns the xRSL that DIRAC and other REST clients post into ADL. As at any ARC CE, bare times are seconds."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple, NoReturn, TypeAlias
from xml.etree.ElementTree import Element, SubElement

from roost.dialects.arc.periods import seconds_in
from roost.model.errors import InputError, RoostError, did_you_mean
from roost.model.software import split
from roost.model.text import decode
from roost.model.typography import OPENING_QUOTES, slip
from roost.model.units import MIB

Value: TypeAlias = "str | list[Value]"

_TOKEN = re.compile(
    r"""(?P<blank>\s+|\(\*.*?\*\))|(?P<quoted>"(?:[^"]|"")*+"|'(?:[^']|'')*+')|\$\(\s*(?P<variable>[^()\s]+)\s*\)"""
    r"""|(?P<mark>[<>!]=|[&|+=<>#)]|\((?!\*))|(?P<word>[^\s&|+()=<>!"'^#$]+)""",
    re.DOTALL,
)
_DEPTH = 10
#: Those whose one value is an element's text.
_PLAIN = {
    "executable": "Application/Executable/Path",
    "stdin": "Application/Input",
    "stdout": "Application/Output",
    "stderr": "Application/Error",
    "gmlog": "Application/LoggingDirectory",
    "rerun": "Application/Rerun",
    "priority": "Application/Priority",
    "starttime": "Application/StartTime",
    "lifetime": "Application/WipeTime",
    "acl": "Application/AccessControl",
    "jobreport": "Application/RemoteLogging",
    "credentialserver": "Application/CredentialService",
    "jobname": "ActivityIdentification/Name",
    "queue": "Resources/QueueName",
    "architecture": "Resources/Platform",
    "nodeaccess": "Resources/NodeAccess",
    "count": "Resources/SlotRequirement/NumberOfSlots",
    "countpernode": "Resources/SlotRequirement/SlotsPerHost",
    "delegationid": "DataStaging/DelegationID",
}
_FLAGS = {
    "dryrun": "Application/DryRun",
    "exclusiveexecution": "Resources/SlotRequirement/ExclusiveExecution",
}
_TIMES = {"walltime": "Resources/WallTime", "cputime": "Resources/TotalCPUTime"}
_MEGABYTES = {"memory": "Resources/IndividualPhysicalMemory", "disk": "Resources/DiskSpaceRequirement"}
#: These are for a client's broker, or say which client it was.
_IDLE = ("action", "hostname", "clientxrsl", "clientsoftware", "savestate", "cache", "ftpthreads")
_STATES = {"b": "PREPROCESSING", "q": "PROCESSING", "f": "POSTPROCESSING", **dict.fromkeys("ecd", "TERMINAL")}


class _Token(NamedTuple):
    kind: str
    text: str
    start: int


class _Relation(NamedTuple):
    name: str
    operator: str
    values: list[Value]
    start: int


def is_xrsl(data: bytes) -> bool:
    return data.lstrip(b"\xef\xbb\xbf").lstrip().startswith((b"&", b"+", b"("))


def to_adl(data: bytes) -> list[Element | RoostError]:
    try:
        text = decode(data, "xRSL")
    except InputError as error:
        raise _on_line(error.line, error.problem) from None
    found: list[Element | RoostError] = []
    for relations in _Parser(text).jobs():
        job, relation = _Job(), None
        try:
            for relation in sorted(relations, key=lambda each: each.name in ("executables", "join")):
                job.add(relation)
            found.append(job.root)
        except RoostError as error:
            found.append(_located(text, relation.start if relation else 0, str(error)))
    return found


def _located(text: str, position: int, problem: str) -> RoostError:
    return _on_line(text.count("\n", 0, position) + 1, problem)


def _on_line(line: int, problem: str) -> RoostError:
    return RoostError(f"line {line} of the xRSL: {problem}")


class _Parser:
    def __init__(self, text: str) -> None:
        self._text, self._variables, self._size = text, dict[str, str](), 0
        self._tokens = self._scan()
        self._next = next(self._tokens)

    def jobs(self) -> list[list[_Relation]]:
        jobs = []
        if self._take("+"):
            while self._take("("):
                jobs.append(self._conjunction(0))
                self._expect(")")
        else:
            jobs.append(self._conjunction(0))
        if self._next.kind != "end" or not jobs:
            self._fail("expected (name=value)")
        return jobs

    def _conjunction(self, depth: int) -> list[_Relation]:
        if self._take("|"):
            self._fail("a choice with | is for a client's broker; send one job")
        self._take("&")
        relations = []
        while self._take("("):
            relations += (
                self._conjunction(self._deeper(depth)) if self._next.kind == "mark" else self._relation()
            )
            self._expect(")")
        return relations

    def _relation(self) -> list[_Relation]:
        start, name = self._next.start, self._literal().lower().replace("_", "")
        if not (operator := next(filter(self._take, ("=", "!=", "<", ">", "<=", ">=")), "")):
            self._fail(f"expected = after {name[:50]}")
        relation = _Relation(name, operator, self._values(0), start)
        if name == "rslsubstitution":
            self._variables |= {row[0]: "".join(row[1:]) for row in _rows(relation)}
            return []
        return [relation]

    def _values(self, depth: int) -> list[Value]:
        values: list[Value] = []
        while True:
            if self._take("("):
                values.append(self._values(self._deeper(depth)))
                self._expect(")")
            elif self._next.kind in ("mark", "end"):
                return values
            else:
                pieces = [self._literal()]
                while self._take("#") or self._next.kind.startswith("joined"):
                    pieces.append(self._literal())
                values.append("".join(pieces))

    def _literal(self) -> str:
        kind, text = self._next.kind.removeprefix("joined "), self._next.text
        if kind in ("mark", "end"):
            self._fail("expected a name or a value")
        if kind == "variable" and text not in self._variables:
            self._fail(f"no rsl_substitution defines {text[:50]}")
        text = self._variables[text] if kind == "variable" else text
        self._size += len(text)
        if self._size > 16 * MIB:
            self._fail("its substitutions are limited to 16MB")
        self._next = next(self._tokens)
        return text[1:-1].replace(text[0] * 2, text[0]) if kind == "quoted" else text

    def _scan(self) -> Iterator[_Token]:
        """A variable is joined to a value that it touches."""
        position, last = 0, ""
        while position < len(self._text):
            if not (found := _TOKEN.match(self._text, position)):
                raise _located(self._text, position, f"{self._text[position]} is out of place, or not closed")
            kind = found.lastgroup or ""
            if kind == "word" and found[0][0] in OPENING_QUOTES:
                raise _located(self._text, position, slip(found[0]))
            touches = "variable" in (kind, last) and {kind, last}.isdisjoint(("mark", "blank"))
            if kind != "blank":
                yield _Token(f"joined {kind}" if touches else kind, found[kind], position)
            position, last = found.end(), kind
        yield _Token("end", "", position)

    def _take(self, mark: str) -> bool:
        if is_next := self._next[:2] == ("mark", mark):
            self._next = next(self._tokens)
        return is_next

    def _expect(self, mark: str) -> None:
        if not self._take(mark):
            self._fail(f"expected {mark}")

    def _deeper(self, depth: int) -> int:
        if depth >= _DEPTH:
            self._fail(f"brackets may be nested {_DEPTH} deep")
        return depth + 1

    def _fail(self, problem: str) -> NoReturn:
        raise _located(self._text, self._next.start, problem)


class _Job:
    def __init__(self) -> None:
        self.root = Element("ActivityDescription")
        self._parents, self._inputs = {"": self.root}, dict[str, Element]()

    def add(self, relation: _Relation) -> None:
        name = relation.name
        others: dict[str, Callable[[_Relation], None]] = {
            "arguments": self._arguments,
            "environment": self._environment,
            "inputfiles": self._input_files,
            "outputfiles": self._output_files,
            "executables": self._executables,
            "runtimeenvironment": self._software,
            "opsys": self._software,
            "notify": self._notify,
            "join": self._join,
        }
        if relation.operator != "=":
            raise RoostError(f"{name[:50]}{relation.operator} is for a client's broker; use =")
        if name in _PLAIN:
            self._put(_PLAIN[name], _one(relation))
        elif name in _FLAGS:
            self._put(_FLAGS[name], str(_is_yes(relation)).lower())
        elif name in _TIMES:
            self._put(_TIMES[name], str(seconds_in(_one(relation), name)))
        elif name in _MEGABYTES:
            if not re.fullmatch("[0-9]{1,12}", megabytes := _one(relation)):
                raise RoostError(f"{name} must be a whole number of MB")
            self._put(_MEGABYTES[name], str(int(megabytes) * MIB))
        elif name in others:
            others[name](relation)
        elif name not in _IDLE:
            known = [*_PLAIN, *_FLAGS, *_TIMES, *_MEGABYTES, *others]
            raise RoostError(f"{name[:50]} is not supported{did_you_mean(name[:50], known)}")

    def _arguments(self, relation: _Relation) -> None:
        for word in _words(relation.name, relation.values):
            self._put("Application/Executable/Argument", word)

    def _environment(self, relation: _Relation) -> None:
        for name, *value in _rows(relation):
            _fill(self._put("Application/Environment"), Name=name, Value=" ".join(value))

    def _input_files(self, relation: _Relation) -> None:
        """The second value is a URL, the size and checksum of an upload, or the client's own path for one."""
        for name, source, *options in (row if row[1:] else [*row, ""] for row in _rows(relation)):
            file = self._inputs[name] = _fill(self._put("DataStaging/InputFile"), Name=name)
            if declared := re.fullmatch(r"([0-9]+)(?:\.([0-9]*))?", source):
                _fill(file, FileSize=declared[1], Checksum=declared[2] or "")
            elif _is_remote(source):
                _place(file, "Source", source, options)

    def _output_files(self, relation: _Relation) -> None:
        for name, *rest in _rows(relation):
            file = _fill(self._put("DataStaging/OutputFile"), Name=name)
            if rest and _is_remote(rest[0]):
                _place(file, "Target", rest[0], rest[1:])

    def _executables(self, relation: _Relation) -> None:
        for name in dict.fromkeys(_words(relation.name, relation.values)):
            if name not in self._inputs:
                raise RoostError(f"the executable {name[:100]!r} is not among the inputfiles")
            _fill(self._inputs[name], IsExecutable="true")

    def _software(self, relation: _Relation) -> None:
        (name, version), options = (
            split((words := _words(relation.name, relation.values) or [""])[0]),
            words[1:],
        )
        tag = "OperatingSystem" if relation.name == "opsys" else "RuntimeEnvironment"
        element = _fill(self._put(f"Resources/{tag}"), Name=name, Version=version)
        for option in options:
            _fill(element, Option=option)

    def _notify(self, relation: _Relation) -> None:
        for entry in _words(relation.name, relation.values):
            element = self._put("Application/Notification")
            for word in entry.split():
                if "@" in word:
                    _fill(element, Recipient=word)
                elif not set(word) <= _STATES.keys():
                    raise RoostError(f"notify takes the letters {''.join(_STATES)} and mail addresses")
                for letter in "" if "@" in word else set(word):
                    _fill(element, OnState=_STATES[letter])

    def _join(self, relation: _Relation) -> None:
        output = self.root.findtext("Application/Output", "")
        if _is_yes(relation) and self.root.findtext("Application/Error") != output:
            self._put("Application/Error", output)

    def _put(self, path: str, text: str = "") -> Element:
        parent, _, name = path.rpartition("/")
        if parent not in self._parents:
            self._parents[parent] = self._put(parent)
        element = SubElement(self._parents[parent], name)
        element.text = text
        return element


def _fill(element: Element, **children: str) -> Element:
    for name, text in children.items():
        SubElement(element, name).text = text
    return element


def _place(file: Element, tag: str, url: str, options: list[str]) -> None:
    place = _fill(SubElement(file, tag), URI=url)
    for name, _, value in (option.partition("=") for option in options):
        if name == "delegationid":
            _fill(place, DelegationID=value)
        else:
            _fill(SubElement(place, "Option"), Name=name, Value=value)


def _is_remote(text: str) -> bool:
    return "://" in text and not text.startswith("file:")


def _words(name: str, values: Value) -> list[str]:
    words = [value for value in values if isinstance(value, str)]
    if isinstance(values, str) or len(words) < len(values):
        raise RoostError(f"the values of {name} have too many brackets, or too few")
    return words


def _rows(relation: _Relation) -> list[list[str]]:
    return [_words(relation.name, row) for row in relation.values if row]


def _one(relation: _Relation) -> str:
    if len(words := _words(relation.name, relation.values)) != 1:
        raise RoostError(f"{relation.name} takes one value")
    return words[0]


def _is_yes(relation: _Relation) -> bool:
    if (word := _one(relation).lower()) not in ("yes", "true", "no", "false"):
        raise RoostError(f"{relation.name} must be yes or no")
    return word in ("yes", "true")
