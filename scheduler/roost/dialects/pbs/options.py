"""Reads the options of qsub, which qalter shares, into job attributes under PBS's names."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from roost.dialects.pbs import values
from roost.dialects.pbs.errors import BAD_VALUE, USAGE, PbsError
from roost.model.errors import RoostError, did_you_mean

RESOURCE, VARIABLE = "Resource_List.", "Variable_List."

#: The attribute that each option with a value sets. Those from `b` on are Torque's.
_VALUED = {
    "a": "Execution_Time",
    "A": "Account_Name",
    "c": "Checkpoint",
    "C": "prefix",
    "e": "Error_Path",
    "j": "Join_Path",
    "J": "array_indices_submitted",
    "k": "Keep_Files",
    "m": "Mail_Points",
    "M": "Mail_Users",
    "N": "Job_Name",
    "o": "Output_Path",
    "p": "Priority",
    "P": "project",
    "q": "destination",
    "r": "Rerunable",
    "R": "Remove_Files",
    "S": "Shell_Path_List",
    "u": "User_List",
    "b": "retry_seconds",
    "d": "init_work_dir",
    "F": "job_arguments",
    "i": "idle_slot_limit",
    "K": "kill_delay",
    "t": "job_array_request",
    "w": "work_dir",
}
_FLAGS = {
    "f": ("foreground", "True"),
    "h": ("Hold_Types", "u"),
    "I": ("interactive", "True"),
    "n": ("node_exclusive", "True"),
    "V": ("export_all", "True"),
    "x": ("run_script", "True"),
    "X": ("forward_x11", "True"),
    "z": ("quiet", "True"),
}
_REFUSED = {
    "D": "a job cannot have another root folder; run it in a container",
    "G": "it is for Windows; use -I -X",
    "L": "ask for resources with -l select or -l nodes",
    "T": "the site's roost_prologue and roost_epilogue run for every job; put your own steps in the script",
}
#: What -W sets.
_FURTHER = (
    *("block", "depend", "group_list", "interactive", "max_run_subjobs", "sandbox", "stagein", "stageout"),
    *("umask", "release_nodes_on_stageout", "run_count", "tolerate_node_failures", "x"),
)
#: Either replaces the other.
_ARRAYS = ("array_indices_submitted", "job_array_request")
_NAME = re.compile(r"(?a)[A-Za-z_][\w-]{0,99}")
#: A name, and then a value whose quotes or backslashes protect its commas.
_VARIABLE = re.compile(
    r"""\s*([^=,]*)(?:=(?:"([^"]*)"(?=,|\Z)|'([^']*)'(?=,|\Z)|((?:\\,|[^,])*+)))?(?:,|\Z)"""
)


class Options:
    def __init__(self, *, of_directives: bool = False) -> None:
        """Among directives, a repeated resource keeps its first value."""
        self._of_directives = of_directives
        #: As typed. Each resource is `Resource_List.NAME`.
        self.attributes: dict[str, str] = {}
        #: Of -v. None takes the submitter's value.
        self.variables: dict[str, str | None] = {}
        self.operands: list[str] = []
        #: What follows `--`.
        self.command: list[str] | None = None
        #: The `file:line` of each attribute, and each `Variable_List.NAME`, that a directive gave.
        self.places: dict[str, str] = {}

    def get(self, name: str) -> str:
        return self.attributes.get(name, "")

    def is_set(self, name: str) -> bool:
        with self.about(name):
            return values.truth(self.attributes.get(name, "false"))

    @property
    def resources(self) -> dict[str, str]:
        given = self.attributes.items()
        return {name.removeprefix(RESOURCE): text for name, text in given if name.startswith(RESOURCE)}

    def add(self, later: "Options") -> None:
        """The later ones win, but variables add up, as do the staged files of directives."""
        for name, text in later.attributes.items():
            if not self._keeps(name):
                self.set(name, text, adds_up=later._of_directives)
                self.places[name] = later.places.get(name, "")
        self.variables |= later.variables
        self.places |= {VARIABLE + name: later.places.get(VARIABLE + name, "") for name in later.variables}

    def set(self, name: str, text: str, *, adds_up: bool = True) -> None:
        if self._keeps(name):
            return
        if adds_up and name in ("stagein", "stageout") and self.get(name):
            text = f"{self.get(name)},{text}"
        for other in _ARRAYS if name in _ARRAYS else ():
            self.attributes.pop(other, None)
        self.attributes[name] = text

    def _keeps(self, name: str) -> bool:
        return self._of_directives and name.startswith(RESOURCE) and name in self.attributes

    def said(self, name: str) -> str:
        """How a message about the attribute starts."""
        option = next((f"-{letter}" for letter, known in _VALUED.items() if known == name), f"-W {name}")
        option = next((f"-{letter}" for letter, (known, _) in _FLAGS.items() if known == name), option)
        option = f"-l {name.removeprefix(RESOURCE)}" if name.startswith(RESOURCE) else option
        return f"{place}: {option}" if (place := self.places.get(name)) else option

    @contextmanager
    def about(self, name: str) -> Iterator[str]:
        """Gives the attribute's text, and makes a failure within name the option, and its file and line."""
        try:
            yield self.get(name)
        except RoostError as error:
            raise PbsError(f"{self.said(name)}: {error}", getattr(error, "code", BAD_VALUE)) from None


def parse(
    words: Sequence[str], valued: dict[str, str] | None = None, *, of_directives: bool = False
) -> Options:
    """Options may follow operands. `valued` gives a command's own options, each with the attribute that it sets."""
    found, rest, named = Options(of_directives=of_directives), iter(words), _VALUED | (valued or {})
    for word in words:
        if not word.isascii() and any("\ud800" <= character <= "\udfff" for character in word):
            raise PbsError(f"{word[:100]!a} is not UTF-8 text", USAGE)
    for word in rest:
        if word == "--":
            found.command = list(rest)
        elif word == "-" or not word.startswith("-"):
            found.operands.append(word)
        elif word.startswith("--"):
            raise PbsError(f"there is no option {word[:40]}", USAGE)
        else:
            _take_word(found, word, rest, named)
    return found


def _take_word(found: Options, word: str, rest: Iterator[str], named: dict[str, str]) -> None:
    for position, letter in enumerate(word[1:], 2):
        if letter in named or letter in _LISTS:
            if (text := word[position:] or next(rest, None)) is None:
                raise PbsError(f"-{letter} needs a value", USAGE)
            return found.set(named[letter], text) if letter in named else _LISTS[letter](found, text)
        if letter in _REFUSED:
            raise PbsError(f"-{letter} is not supported: {_REFUSED[letter]}", USAGE)
        if letter not in _FLAGS:
            raise PbsError(f"there is no option -{letter}", USAGE)
        found.set(*_FLAGS[letter])
    return None


def _resources(found: Options, text: str) -> None:
    for item in values.items(text) or [""]:
        name, equals, value = map(str.strip, item.partition("="))
        if not (equals and _NAME.fullmatch(name)):
            raise PbsError(f"-l takes NAME=VALUE, with commas between, and not {item[:100]!r}", USAGE)
        found.set(RESOURCE + name.lower(), values.unquoted(value))


def _further(found: Options, text: str) -> None:
    """A comma starts another attribute only if a name and an equals sign follow it."""
    pairs: list[tuple[str, list[str]]] = []
    for item in values.items(text) or [""]:
        name, equals, value = map(str.strip, item.partition("="))
        if equals and _NAME.fullmatch(name):
            pairs.append((name.lower(), [value]))
        elif pairs:
            pairs[-1][1].append(item)
        else:
            raise PbsError(f"-W takes NAME=VALUE, and not {item[:100]!r}", USAGE)
    for name, parts in pairs:
        if name not in _FURTHER:
            choice = did_you_mean(name, list(_FURTHER)) or f"; there are {', '.join(_FURTHER[:9])}"
            raise PbsError(f"-W has no attribute {name}{choice}", USAGE)
        found.set(name, ",".join(map(values.unquoted, parts)))


def _variables(found: Options, text: str) -> None:
    for match in _VARIABLE.finditer(text):
        name, value = match[1].strip(), match[2] if match[3] is None else match[3]
        if match[4] is not None:
            if match[4][:1] in ("'", '"') and match[4].count(match[4][0]) == 1:
                raise PbsError(f"-v: the value of {name[:100]} has no closing {match[4][0]}", USAGE)
            value = match[4].replace("\\,", ",")
        if match[0] and len(name.split()) != 1:
            raise PbsError(f"-v takes NAME or NAME=VALUE, with commas between, not {match[0][:100]!r}", USAGE)
        if name:
            found.variables[name] = value


_LISTS = {"l": _resources, "W": _further, "v": _variables}
