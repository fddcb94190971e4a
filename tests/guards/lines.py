"""The lines of the threat model, and the edits that remove their guards."""

import re
import tomllib
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).parents[2]
PACKAGE = "scheduler/roost"


class Line(NamedTuple):
    attempt: str
    #: The file, from the checkout's root, and the function in it.
    file: str
    test: str


def lines():
    """The rows of docs/security.md whose last cell is a link to a test."""
    row = r"(?m)^\| ([^|]+) \|[^|]+\| \[(\w+)\]\(\.\./([\w/.]+)\) \|$"
    text = (CHECKOUT / "docs/security.md").read_text()
    return [Line(attempt, file, f"test_{name}") for attempt, name, file in re.findall(row, text)]


def edits():
    """By test, each file of the package with the text to replace and its replacement."""
    recorded = tomllib.loads(Path(__file__).with_name("edits.toml").read_text())
    shared = recorded.pop("shared")
    return {
        test: [edit for item in items for edit in (shared[item] if isinstance(item, str) else [item])]
        for test, items in recorded.items()
    }


def edited(root, changes):
    """The new text of each file under that root that the edits change."""
    texts = {}
    for name, old, new in changes:
        path = root / PACKAGE / name
        text = texts.get(path) or path.read_text()
        assert text.count(old) == 1, f"tests/guards/edits.toml: {name} has {old!r} {text.count(old)} times"
        texts[path] = text.replace(old, new)
    return texts
