"""Messages, tables and JSON. Users' text reaches the terminal only through here."""

import os
import sys
from collections.abc import Collection, Iterable, Sequence

from roost.model.text import printable

#: The colours, as ECMA-48 numbers them, of the states of jobs and workers.
_COLOURS = {
    **dict.fromkeys(("running", "completed", "up"), 32),
    **dict.fromkeys(("held", "suspended", "stopping", "draining", "drained"), 33),
    **dict.fromkeys(("failed", "lost", "absent", "unhealthy"), 31),
}
_BOLD = 1


def is_terminal(descriptor: int) -> bool:
    """One that knows control sequences."""
    return os.isatty(descriptor) and os.environ.get("TERM", "dumb") != "dumb"


def complain(message: str) -> None:
    print(f"{os.path.basename(sys.argv[0])}: {printable(message)}", file=sys.stderr, flush=True)


def hint(message: str) -> None:
    """Only for a person: programs that call a command expect nothing but its result."""
    if os.isatty(2):
        complain(message)


def table(
    header: Sequence[str], rows: Iterable[Sequence[str]], indent: str = "", optional: Collection[str] = ()
) -> None:
    """An `optional` column is left out if it holds only dashes. In a listing, one long cell widens no other row."""
    widest = 40 if header else 100
    lines = [header] if header else []
    lines += [row if "".join(row).isprintable() else [*map(printable, row)] for row in rows]
    widths = {
        number: min(max(map(len, column)), widest)
        for number, column in enumerate(zip(*lines, strict=True))
        if column[0] not in optional or column.count("-") < len(column) - 1
    }
    layout = indent + "  ".join(f"{{{number}:{width}}}" for number, width in widths.items())
    if header and is_terminal(1) and not os.environ.get("NO_COLOR"):
        print(_painted(layout.format(*header).rstrip(), _BOLD))
        lines = lines[1:]
        if "STATE" in header:
            at = header.index("STATE")
            lines = [[*line[:at], _state(line[at], widths[at]), *line[at + 1 :]] for line in lines]
    sys.stdout.write("".join([layout.format(*line).rstrip() + "\n" for line in lines]))


def _state(word: str, width: int) -> str:
    return _painted(word, _COLOURS[word]) + " " * (width - len(word)) if word in _COLOURS else word


def _painted(text: str, code: int) -> str:
    return f"\x1b[{code}m{text}\x1b[0m"


def json_array(items: Iterable[object]) -> None:
    """One item to a line, written as they come. Everything outside printable ASCII is escaped."""
    import json

    opening = "[\n"
    for item in items:
        sys.stdout.write(opening + json.dumps(item))
        opening = ",\n"
    sys.stdout.write("[]\n" if opening == "[\n" else "\n]\n")
