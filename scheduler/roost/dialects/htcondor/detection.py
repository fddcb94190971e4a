"""Tells a submit file from a script."""

import contextlib
import re
from itertools import islice

from roost.dialects.htcondor.statements import Statement, statements
from roost.dialects.htcondor.vocabulary import command_for
from roost.model.errors import InputError

_ENOUGH_BYTES = 1 << 18
_ENOUGH_STATEMENTS = 1000
#: Commands that a script is unlikely to have as variables.
_TELLING = ("executable", "universe", "request_", "transfer_", "should_transfer_files", "my.")


def looks_like_submit_file(data: bytes) -> bool:
    """True also for a submit file with mistakes, so that its author is told about them."""
    # Only the ASCII words matter here. Whether the file is valid text is for its reader to say.
    text = data[:_ENOUGH_BYTES].decode("ascii", "ignore").replace("\0", "").replace("\r\n", "\n")
    text = text.replace("\r", "\n")
    interpreter = text.partition("\n")[0] if text.startswith("#!") else ""
    if "condor_submit" in interpreter or "roost submit" in interpreter:
        return True
    found: list[Statement] = []
    with contextlib.suppress(InputError):
        for statement in islice(statements(text, ""), _ENOUGH_STATEMENTS):
            found.append(statement)
    commands = [c[0] for s in found if s.kind == "assignment" and (c := command_for(s.name.lower()))]
    foreign = [s.text for s in found if s.kind == "unknown"]
    queued = any(s.kind == "keyword" and s.name == "queue" for s in found)
    telling = any(command.startswith(_TELLING) for command in commands)
    if not foreign:
        return queued or telling or (bool(commands) and not interpreter)
    # A script that writes a submit file has its lines in a here-document or a long string.
    if interpreter or any(mark in line for line in foreign for mark in ("<<", '"""', "'''")):
        return False
    queued = queued or any(re.fullmatch(r"(?i)qu[eu]+\s*[0-9]*", line) for line in foreign)
    return (queued and bool(commands)) or (telling and len(commands) > len(foreign))
