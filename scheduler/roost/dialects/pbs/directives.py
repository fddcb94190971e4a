"""The `#PBS` lines of a script."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from roost.dialects.pbs import options
from roost.dialects.pbs.errors import FAILURE, PbsError
from roost.dialects.pbs.options import Options
from roost.model import typography
from roost.model.errors import RoostError
from roost.model.scripts import as_unix, clean_script

PREFIX = "#PBS"

_WORD = re.compile(r"""\s*+(?:#.*|((?:"[^"]*"|'[^']*'|\\.|[^\s"'\\])++|\S))""")
_QUOTED = re.compile(r""""([^"]*)"|'([^']*)'|\\(.)""")
_CURLY = f"(?:^|[=,])([{typography.OPENING_QUOTES}])"


def script_text(data: bytes, file: str) -> bytes:
    if data.startswith(b"\x7fELF"):
        raise PbsError(f"{file} is a program, not a script; write `qsub -- PROGRAM`", FAILURE)
    if b"\0" in data[:80]:
        raise PbsError(f"{file}:1: this is not UTF-8 text; save the script as UTF-8", FAILURE)
    return clean_script(data, file)


def has_any(data: bytes) -> bool:
    """`data` is a file of any kind, as it was saved."""
    return PREFIX.encode() in data and any(
        re.match(rb"\s+-", text) for _, text in _lines(typography.as_seen(as_unix(data[: 1 << 20])), PREFIX)
    )


def read(script: bytes, file: str, prefix: str, hint: Callable[[str], None]) -> Options:
    """A repeated resource keeps its first value, and another option its last."""
    found = Options(of_directives=True)
    _refuse_hidden(script, file, prefix)
    for number, text in _lines(script, prefix, lambda line, what: hint(f"{file}:{line}: {what}")):
        try:
            line = options.parse(_words(text), of_directives=True)
            if line.command is not None or line.operands:
                word = line.operands[0] if line.operands else "--"
                raise RoostError(f"{word[:100]!r} is neither an option nor the value of one")
            if "prefix" in line.attributes:
                raise RoostError("-C is only for the command line")
        except RoostError as error:
            problem = typography.with_cause(str(error), text.decode(errors="replace"))
            raise PbsError(f"{file}:{number}: {problem}", FAILURE) from None
        names = (*line.attributes, *(options.VARIABLE + name for name in line.variables))
        line.places = dict.fromkeys(names, f"{file}:{number}")
        found.add(line)
    return found


def _refuse_hidden(script: bytes, file: str, prefix: str) -> None:
    """Directives that a person sees, and that would be passed over."""
    if script.isascii():
        return
    seen = {number for number, _ in _lines(typography.as_seen(script), prefix)}
    if missed := seen.difference(number for number, _ in _lines(script, prefix)):
        for number, line in enumerate(script.split(b"\n")[: min(missed)], 1):
            cause = typography.oddity(line.decode(errors="replace"))
            if cause and (number in missed or not line.lstrip().startswith(b"#")):
                raise PbsError(f"{file}:{number}: directives are not read here, as {cause}", FAILURE)


def _lines(
    script: bytes, prefix: str, hint: Callable[[int, str], None] | None = None
) -> Iterator[tuple[int, bytes]]:
    """Each directive's number and what follows its prefix, up to the first command."""
    start = prefix.encode(errors="surrogateescape")
    lines = enumerate(script.split(b"\n"), 1)
    for number, written in lines if start else ():
        if (line := written.strip()).startswith(start):
            parts = [line[len(start) :]]
            while parts[-1].endswith(b"\\") and b" #" not in parts[-1]:
                parts[-1:] = parts[-1][:-1], next(lines, (0, b""))[1].rstrip().removeprefix(start)
            yield number, b"".join(parts)
        elif line and not line.startswith(b"#") and not (number == 1 and line.startswith(b":")):
            late = next((later for later, text in lines if text.lstrip().startswith(start)), 0) if hint else 0
            if hint and late:
                hint(late, f"this directive is not read, as it follows the command on line {number}")
            return


def _words(text: bytes) -> list[str]:
    """Bytes that are not UTF-8 do no harm in a comment."""
    words = list(filter(None, _WORD.findall(text.decode(errors="surrogateescape").rstrip())))
    if lone := next((word for word in words if word in ("'", '"', "\\")), None):
        raise RoostError(f"this {lone} is not closed")
    for word in words:
        if typography.invisible(word):
            raise RoostError(f"{word[:100]!r} is not what it looks like")
        if not word.isascii() and (found := re.search(_CURLY, _QUOTED.sub("_", word))):
            raise RoostError(f"{found[1]} quotes nothing; to keep it, put plain quotes around it")
    if b"\0" in text:
        raise RoostError("this line holds a NUL character")
    return [
        _QUOTED.sub(_of_variable if before == "-v" or word.startswith("-v") else _inside, word)
        for before, word in pairwise(["", *words])
    ]


def _inside(part: re.Match[str]) -> str:
    return part[1] or part[2] or part[3] or ""


def _of_variable(part: re.Match[str]) -> str:
    """One pair of quotes around a value is enough to keep its commas."""
    text = _inside(part)
    is_value = part.string.endswith("=", 0, part.start()) and not text.startswith(("'", '"'))
    return text.replace(",", "\\,") if is_value or part[3] else text
