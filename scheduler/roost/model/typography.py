"""What word processors and web pages put into text that is copied from them."""

import re
from collections.abc import Iterator

from roost.model.errors import InputError

_INVISIBLE = "\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff"
#: Beside another script's letters these have their uses.
_STRAY = rf"(?<![^\0-\x7f])[{_INVISIBLE}]++(?![^\0-\x7f])"
#: Among words that go from right to left, these keep a Latin name or a number in its place.
_DIRECTIONS = "[\u200e\u200f\u202a-\u202c\u2066-\u2069]"
_RIGHT_TO_LEFT = "[\u0590-\u08ff]"
_SPACES = "\xa0\u2000-\u200a\u202f\u205f"
OPENING_QUOTES = "\u2018\u201a\u201c\u201d\u201e"
_DASHES = "\u2010\u2011\u2012\u2013\u2014\u2212"
_SLIP = rf"([{_SPACES}])|(?<![^\s=(,\"'])(?:([{OPENING_QUOTES}])|([{_DASHES}])-?\w)"


def invisible(text: str) -> str:
    """What is wrong if the text holds a character that nobody sees or means."""
    if text.isascii():
        return ""
    if re.search(_RIGHT_TO_LEFT, text):
        text = re.sub(_DIRECTIONS, "", text)
    if not (found := re.search(_STRAY, text)):
        return ""
    return f"there is an invisible character, {_named(found[0][0])}; type the line anew"


def slip(text: str) -> str:
    """A remark on a character that looks like a space, a quote or an option's dash, and is none."""
    if text.isascii() or not (found := re.search(_SLIP, text)):
        return ""
    if found[1]:
        return f"a no-break space or the like, {_named(found[1])}, is not a plain space"
    if found[2]:
        return f"{found[2]} is a typographic quote, not a plain \" or '"
    return f"{found[3]} is a typographic dash; an option starts with a plain -"


def in_value(text: str) -> str:
    """What is surely wrong with a setting's text: curly quotes or odd spaces around it, or an invisible character."""
    if text.isascii():
        return ""
    if text[0] in OPENING_QUOTES and text[-1] in f"{OPENING_QUOTES}\u2019":
        return slip(text[0])
    return invisible(text) or slip(f"_{text[0]}_{text[-1]}")


def as_seen(data: bytes) -> bytes:
    """What a reader takes the text for: without invisible characters, and with plain spaces and dashes."""
    if data.isascii():
        return data
    text = re.sub(f"[{_INVISIBLE}]", "", data.decode(errors="surrogateescape"))
    return re.sub(f"[{_DASHES}]", "-", plain_spaces(text)).encode(errors="surrogateescape")


def plain_spaces(text: str) -> str:
    return re.sub(f"[{_SPACES}]", " ", text)


def with_cause(problem: str, text: str) -> str:
    """A complaint about the text, with the character that is likely behind it."""
    cause = oddity(text)
    return problem if cause in problem else f"{problem} ({cause})"


def oddity(line: str) -> str:
    return invisible(line) or slip(line)


def refuse_invisible(text: str, file: str) -> None:
    for number, _, line in _suspects(text, _INVISIBLE):
        if problem := invisible(line):
            raise InputError(file, number, problem)


class Slips:
    """Those of some files. Any may be meant, so they explain an error, or become remarks."""

    def __init__(self) -> None:
        #: By file and line.
        self.found: dict[tuple[str, int], str] = {}

    def look_at(self, text: str, file: str) -> None:
        for _, start, line in _suspects(text, f"{_SPACES}{OPENING_QUOTES}{_DASHES}"):
            if remark := slip(line):
                self.found.setdefault((file, start), remark)

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, InputError) and (remark := self.found.get((error.file, error.line))):
            error.problem, error.args = f"{error.problem} ({remark})", (f"{error} ({remark})",)


def _suspects(text: str, characters: str) -> Iterator[tuple[int, int, str]]:
    """The lines, but for comments, that may have such characters: each with its number and its statement's."""
    if text.isascii() or not re.search(f"[{characters}]", text):
        return
    start, goes_on = 0, False
    for number, line in enumerate(text.split("\n"), 1):
        if not line.lstrip().startswith(("#", "//")):
            start, goes_on = start if goes_on else number, line.rstrip().endswith("\\")
            if not line.isascii():
                yield number, start, line


def _named(character: str) -> str:
    return f"U+{ord(character):04X}"
