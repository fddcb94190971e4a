"""Runs Perl-style regular expressions on the `regex` package, within limits on their size and time."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from roost.classad import limits
from roost.classad.scope import Run
from roost.classad.values import EvaluationFailure, to_bytes

_TOKEN = re.compile(
    rb"\\Q(?P<verbatim>.*?)(?:\\E|\Z)"
    rb"|(?P<nothing>\\E|\(\?\#[^)]*+\))"
    rb"|(?P<escape>\\(?:[xgkpP]\{[-\w^]*+\}|[gk]<\w++>|g\d++|x[0-9a-fA-F]{0,2}|c[@-~]|.))"
    rb"|\[(?P<set>\^?+\]?+(?:\[:\^?\w++:\]|\\.|[^\]\\])*)(?P<closed>\])?"
    rb"|\{(?P<least>\d{1,9})(?:,(?P<most>\d{0,9}))?\}"
    rb"|(?P<open>\((?:\?(?P<flags>[A-Za-z-]*+)(?=[:)]))?)"
    rb"|.",
    re.DOTALL,
)
_IN_SET = re.compile(rb"\[:\^?\w+:\]|\\x\{\w*\}|\\x[0-9a-fA-F]{0,2}|\\c[@-~]|\\.|\[", re.DOTALL)
_ANCHORS = frozenset(rb"^ $ \A \Z \z \b \B \G \K".split())
#: Escapes that stand for the members of a set.
_MEMBERS = {b"\\h": rb"\t \xa0", b"\\v": rb"\n-\r\x85", b"\\e": rb"\x1b"}
_SPELLINGS = {
    b"\\z": rb"\Z",
    b"\\Z": rb"(?=\n?\Z)",
    b"\\N": rb"[^\n]",
    b"\\H": rb"[^\t \xa0]",
    b"\\V": rb"[^\n-\r\x85]",
    b"\\R": rb"(?>\r\n|[\n-\r\x85])",
} | {escape: b"[" + members + b"]" for escape, members in _MEMBERS.items()}

# Nothing here reads a clock. A search is tried with ever longer time-outs, and pays for each in steps.
_ALLOWANCES = ((0.00005, 20), (0.002, 2_000), (limits.PATTERN_SECONDS, 50_000))
_TOO_LARGE = (
    f"a regular expression is limited to {limits.PATTERN_SIZE:,} items, {limits.PATTERN_NESTING} groups deep"
)


class Pattern:
    """Raises ValueError if the text is not a regular expression."""

    def __init__(self, text: str, options: str, run: Run) -> None:
        flags = "".join(flag for flag in "imsx" if flag in options)
        if len(text) > limits.PATTERN_SIZE:
            raise EvaluationFailure(_TOO_LARGE)
        self.run = run
        self.compiled, size = _compile(text, flags)
        if (text, flags) not in run.patterns:
            run.patterns.add((text, flags))
            run.spend(200 + 8 * len(text) + size)
        if self.compiled is None:
            raise ValueError(text)

    def search(self, subject: bytes) -> Any:
        return self.timed(lambda seconds: self.compiled.search(subject, timeout=seconds))

    def search_all(self, subject: bytes) -> Any:
        self.run.spend(len(subject))
        return self.timed(lambda seconds: list(self.compiled.finditer(subject, timeout=seconds)))

    def timed(self, attempt: Callable[[float], Any]) -> Any:
        for seconds, steps in _ALLOWANCES:
            self.run.spend(steps)
            try:
                return attempt(seconds)
            except TimeoutError:
                continue
            except (MemoryError, RuntimeError):
                break
        raise EvaluationFailure(
            f"a regular expression takes more than {1000 * limits.PATTERN_SECONDS:.0f} ms"
        )


@lru_cache(maxsize=256)
def _compile(text: str, flags: str) -> tuple[Any, int]:
    import regex

    try:
        source, size = _translate(to_bytes(f"(?{flags}){text}" if flags else text))
        return regex.compile(source, regex.VERSION0, cache_pattern=False), size
    except (regex.error, ValueError, OverflowError, LookupError):
        return None, 0


def _translate(pattern: bytes) -> tuple[bytes, int]:
    """The pattern in the package's syntax, and its size with repeats written out, as the package does."""
    pieces, sizes, last, growth, spaced = [], [0], 0, 1, False
    previous = b""
    for token in _TOKEN.finditer(pattern):
        if token["nothing"]:
            continue
        if previous in _ANCHORS and (token["least"] or token[0] in (b"*", b"+", b"?")):
            raise ValueError("an anchor cannot be repeated")
        previous = token[0]
        pieces.append(_respell(token))
        if token["least"] or token[0] == b"+":
            copies = int(token["least"] or 1)
            sizes[-1] += last * copies
            last *= copies + 1
            growth = min(growth * (copies + 1), limits.PATTERN_SIZE)
        elif token["open"]:
            sizes.append(0)
            last, spaced = 0, spaced or b"x" in (token["flags"] or b"")
        elif token[0] not in (b"*", b"?"):
            last = sizes.pop() + 1 if token[0] == b")" and len(sizes) > 1 else len(token["verbatim"] or b".")
            sizes[-1] += last
        # A comment can hide where a group ends, so that any repeat might enclose all the others.
        size = growth * len(pieces) if spaced and b"#" in pattern else sum(sizes)
        if size > limits.PATTERN_SIZE or len(sizes) > limits.PATTERN_NESTING:
            raise EvaluationFailure(_TOO_LARGE)
        if spaced and token[0].isspace():
            last = sizes[-1]
    return b"".join(pieces), sum(sizes)


def _respell(token: re.Match[bytes]) -> bytes:
    text = token[0]
    if token["verbatim"] is not None:
        return re.escape(token["verbatim"])
    if token["escape"]:
        return _SPELLINGS.get(text) or _escape(text)
    if token["set"] is not None:
        if not token["closed"] or re.fullmatch(rb":\w+:", token["set"]):
            raise ValueError("not a set of characters")
        return b"[" + _IN_SET.sub(lambda item: _MEMBERS.get(item[0]) or _escape(item[0]), token["set"]) + b"]"
    if (token["flags"] or b"").strip(b"imsx-") not in (b"", b"R") or int(token["most"] or 0) > 65535:
        raise ValueError("an option or a count that Perl-style patterns lack")
    # The package would read other braces as a request for approximate matching.
    return rb"\{" if text == b"{" else text


def _escape(text: bytes) -> bytes:
    letter, argument = text[1:2], text[2:].strip(b"{}<>")
    if text == b"[":
        return rb"\["
    if letter == b"x":
        return re.escape(bytes([int(argument or b"0", 16)]))
    if letter == b"c" and argument:
        return re.escape(bytes([text.upper()[2] ^ 64]))
    if letter in b"gk" and argument:
        return rb"\g<" + argument + b">"
    if letter in b"mMLuU":
        raise ValueError("an escape that Perl-style patterns lack")
    return text
