"""Cuts a submit file into statements, without acting on them."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from roost.dialects.htcondor.places import Place

_ASSIGNMENT = re.compile(r"(\+\s*)?((?:[\w.]|\$\([\w.:]+\))+)(?:\s*|\s+(\+[,;&|*]{0,2}|@)|(@))=\s*(.*)", re.S)
_KEYWORD = re.compile(r"(queue|if|elif|else|endif)(?:\s+|$|(?<=if)(?=[!$]))(.*)", re.I | re.S)
_DIRECTIVE = re.compile(r"@?(include|error|warning|use)\b([^:=]*):\s*(.*)", re.I | re.S)
_OPEN_LIST = re.compile(r"\b(?:in|from|matching)\b[^($]*\(", re.I)


class Statement(NamedTuple):
    place: Place
    kind: Literal["assignment", "keyword", "directive", "unknown"]
    #: The macro as it was spelled, with `+` turned into `MY.`; or the keyword in lower case.
    name: str
    text: str
    #: What stands before a directive's colon, or `+` and the separator of an appending assignment.
    option: str = ""
    #: The lines of a queue statement's list, when it does not end on the line where it starts.
    items: list[str] | None = None


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Lines with their numbers: trimmed, joined at a final backslash, without comments and blanks."""
    start, pieces = 0, list[str]()
    for number, raw in enumerate([*text.split("\n"), ""], 1):
        line = raw.strip()
        if line.startswith("#"):
            continue
        start = start if pieces else number
        pieces.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            if whole := "".join(pieces).strip():
                yield start, whole
            pieces = []


def _lines_before(closer: str, lines: Iterator[tuple[int, str]], place: Place) -> list[str]:
    found: list[str] = []
    for number, line in lines:
        if line == closer:
            return found
        if closer == ")" and line.startswith(closer):
            if not line[1:].lstrip().startswith("#"):
                raise Place(place.file, number).error("nothing may follow the ) that ends a list")
            return found
        found.append(line)
    raise place.error(f"this is never closed; end it with a line that holds only {closer}")


def statements(text: str, file: str) -> Iterator[Statement]:
    lines = _logical_lines(text)
    for number, line in lines:
        place = Place(file, number)
        if match := _ASSIGNMENT.fullmatch(line):
            name, option, value = ("MY." if match[1] else "") + match[2], match[3] or match[4] or "", match[5]
            if option == "@":
                option, value = "", "\n".join(_lines_before("@" + value, lines, place))
            yield Statement(place, "assignment", name, value, option)
        elif match := _KEYWORD.fullmatch(line):
            keyword, rest = match[1].lower(), match[2]
            unclosed = keyword == "queue" and rest.count("(") > rest.count(")") and not rest.endswith("|")
            items = _lines_before(")", lines, place) if unclosed and _OPEN_LIST.search(rest[:1000]) else None
            yield Statement(place, "keyword", keyword, rest, items=items)
        elif match := _DIRECTIVE.fullmatch(line):
            yield Statement(place, "directive", match[1].lower(), match[3], match[2].strip())
        else:
            yield Statement(place, "unknown", "", line)
