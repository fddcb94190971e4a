"""The queue statement: how many jobs it asks for, and the values of its variables."""

import re
from itertools import islice
from typing import NamedTuple

from roost.dialects.htcondor.evaluation import integer
from roost.dialects.htcondor.limits import ROWS
from roost.dialects.htcondor.sources import Host

_MODE = re.compile(r"(?<![^\s,])(in|from|matching)(?![^\s(\[])\s*", re.I)
_VARIABLE = re.compile(r"[A-Za-z_][\w.]*")
_KIND = re.compile(r"(files|dirs|any)(?![^\s(\[])\s*", re.I)
_SLICE = re.compile(r"\[\s*(-?\d{1,9})?\s*:\s*(-?\d{1,9})?\s*(?::\s*(\d{1,9})?\s*)?\]\s*")
_ITEM = re.compile(r"\S.*")
_FORMS = "write queue [N], or queue [N] [VARIABLES] followed by in, from or matching"


class Queue(NamedTuple):
    #: Jobs for each item.
    steps: int
    #: The items' positions in the whole list, before it was sliced.
    rows: range
    #: Each variable's value for each item.
    variables: dict[str, list[str]]

    @property
    def remark(self) -> str:
        """On the first item that has the marks of a spreadsheet's title, separator or quotes."""
        *_, last = [], *self.variables.values()
        if "" in last:
            row, name = self.rows[last.index("")] + 1, [*self.variables][-1]
            return f"item {row} has no value for {name}; commas or blanks part an item's fields"
        if not last or len(self.variables) < 2:
            return ""
        if all(re.fullmatch('".*"', values[0]) for values in self.variables.values()):
            return f"item {self.rows[0] + 1} has quotes around its fields, and they are part of the values"
        if last[0].endswith(","):
            return f"item {self.rows[0] + 1} ends in a comma, which is part of its last value"
        return ""


def read_queue(text: str, more_lines: list[str] | None, host: Host) -> Queue:
    """`text` follows the word queue, with its macros expanded. `more_lines` continue an open list."""
    mode = _MODE.search(text)
    if not mode:
        return Queue(_steps(text), range(1), {})
    count_end, names = mode.start(), list[str]()
    for word in reversed(list(re.finditer(r"[^\s,]+", text[:count_end]))):
        if not _VARIABLE.fullmatch(word[0]):
            break
        count_end = word.start()
        names.append(word[0])
    steps, names = _steps(text[:count_end].rstrip(", ")), names[::-1] or ["Item"]
    rest, kind, chosen = text[mode.end() :], "any", slice(None)
    for _ in range(2):
        if mode[1].lower() == "matching" and (match := _KIND.match(rest)):
            kind, rest = match[1].lower(), rest[match.end() :]
        elif match := _SLICE.match(rest):
            chosen = slice(*(int(bound) if bound else None for bound in match.groups()))
            if chosen.step == 0:
                raise ValueError("the step in [START:STOP:STEP] must be at least 1")
            rest = rest[match.end() :]
    items = _items(mode[1].lower(), rest.strip(), more_lines, host, is_sliced=chosen != slice(None))
    if mode[1].lower() == "matching":
        found = (name for pattern in items for name in host.matching(pattern))
        items = [
            name for name in dict.fromkeys(found) if kind in ("any", "dirs" if name[-1] == "/" else "files")
        ]
    return Queue(steps, range(len(items))[chosen], _variables(names, items[chosen]))


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _steps(text: str) -> int:
    try:
        steps = integer(text) if text.strip() else 1
    except ValueError as error:
        raise ValueError(f"{error}; {_FORMS}") from None
    if steps < 0:
        raise ValueError("the number of jobs cannot be negative")
    return steps


def _items(mode: str, text: str, more_lines: list[str] | None, host: Host, *, is_sliced: bool) -> list[str]:
    if text.startswith("("):
        if more_lines is None and not text.endswith(")"):
            raise ValueError("nothing may follow the ) that ends a list")
        lines = [text[1:-1]] if more_lines is None else [text[1:], *more_lines]
    elif not text:
        raise ValueError(f"nothing follows '{mode}'")
    elif mode != "from":
        lines = [text]
    elif text.endswith("|"):
        lines = _lines(host.output(text[:-1]), is_sliced)
    elif text == "-":
        lines = _lines(host.standard_input(), is_sliced)
    elif re.match(r"(?i)table[\s(]", text):
        raise ValueError(
            "items cannot come from a table; write queue VARIABLES from [1:] FILE, which skips its header"
        )
    else:
        lines = _lines(host.read(text), is_sliced)
    if mode == "from":
        return [item for line in lines if (item := line.strip())]
    return _words(" ".join(lines))


def _lines(text: str, is_sliced: bool) -> list[str]:
    if not is_sliced and text.count("\n") > ROWS and any(islice(_ITEM.finditer(text), ROWS, None)):
        raise ValueError(f"a queue statement is limited to {ROWS:,} items")
    return text.split("\n")


def _variables(names: list[str], items: list[str]) -> dict[str, list[str]]:
    """Commas or blanks part the fields of an item, unless it has unit separators. The last takes the rest."""
    if len(names) == 1:
        return {names[0]: items}
    usual, unit = re.compile(r"[ \t]*,[ \t]*|[ \t]+"), re.compile(r"[ \t]*\x1f[ \t]*")
    rows = [(unit if "\x1f" in item else usual).split(item, len(names) - 1) for item in items]
    return {name: [row[n] if n < len(row) else "" for row in rows] for n, name in enumerate(names)}
