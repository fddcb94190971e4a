"""Messages, tables and JSON. Users' text reaches the terminal only through here."""

import sys
from collections.abc import Iterable, Sequence

from roost.model.job import Jobs
from roost.model.text import printable


def complain(message: str) -> None:
    print(f"roost: {printable(message)}", file=sys.stderr, flush=True)


def label(jobs: Jobs) -> str:
    last = f"-{jobs.stop - 1}" if jobs.stop - jobs.first > 1 else ""
    return f"{jobs.submission}.{jobs.first}{last}"


def state_and_reason(jobs: Jobs) -> str:
    if jobs.reason.startswith(f"{jobs.state} by "):
        return jobs.reason
    return f"{jobs.state}: {jobs.reason}" if jobs.reason else jobs.state


def table(header: Sequence[str], rows: Iterable[Sequence[str]], indent: str = "") -> None:
    lines = (
        [header, *([printable(cell) for cell in row] for row in rows)]
        if header
        else [[*map(printable, r)] for r in rows]
    )
    widths = [min(max(map(len, column)), 40) for column in zip(*lines, strict=True)]
    layout = indent + "  ".join(f"{{:{width}}}" for width in widths)
    sys.stdout.writelines(layout.format(*line).rstrip() + "\n" for line in lines)


def json_array(items: Iterable[object]) -> None:
    """One item to a line, written as they come. Everything outside printable ASCII is escaped."""
    import json

    opening = "[\n"
    for item in items:
        sys.stdout.write(opening + json.dumps(item))
        opening = ",\n"
    sys.stdout.write("[]\n" if opening == "[\n" else "\n]\n")
