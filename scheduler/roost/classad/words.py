"""HTCondor's notation for argument lists and environments, shared by functions and submit files."""

import re
from collections.abc import Iterable

BLANKS = " \t\r\n"


def split_plain(text: str) -> list[str]:
    """Words of the old syntax, which has no quoting."""
    return re.findall(f"[^{BLANKS}]+", text)


def split_quoted(text: str) -> list[str]:
    """Words of the new syntax: single quotes group, and inside them two stand for one."""
    if "'" not in text:
        return split_plain(text)
    if text.count("'") % 2:
        raise ValueError("a single quote is never closed")
    return [
        re.sub("'((?:[^']+|'')*)'", lambda quoted: quoted[1].replace("''", "'"), word)
        for word in re.findall(f"(?:[^'{BLANKS}]+|'[^']*')+", text)
    ]


def join_quoted(words: Iterable[str]) -> str:
    def protect(special: re.Match[str]) -> str:
        return "'" + special[0].replace("'", "''") + "'"

    return " ".join(re.sub(f"['{BLANKS}]+", protect, word) or "''" for word in words)


def split_delimited(text: str) -> list[str]:
    """The entries of an environment in the old syntax, which may start by naming its delimiter."""
    delimiter = text[0] if text[:1] and text[0] in "!#$%&*+,-/:;<>?@^`|~" else ";"
    entries = (entry.lstrip(BLANKS) for entry in text.replace("\n", delimiter).split(delimiter))
    return [entry for entry in entries if entry]


def variables(entries: Iterable[str]) -> dict[str, str]:
    found = {}
    for entry in entries:
        name, equals, value = entry.partition("=")
        if not (name and equals):
            raise ValueError(f"{entry!r} is not of the form NAME=value")
        found[name] = value
    return found
