"""Cuts an expression's text into tokens."""

import re
from functools import cache
from typing import NamedTuple

from roost.classad import limits
from roost.classad.values import ERROR, UNDEFINED, Operand, from_bytes, to_bytes

KEYWORDS: dict[str, tuple[str, Operand]] = {
    "true": ("literal", True),
    "false": ("literal", False),
    "undefined": ("literal", UNDEFINED),
    "error": ("literal", ERROR),
    "is": ("=?=", None),
    "isnt": ("=!=", None),
}
ESCAPES = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}

# In line syntax a backslash escapes only a quote, and not the quote that ends the whole text.
_LINE_QUOTED = r"Q(?>(?:[^Q\\]+|\\Q(?!\s*\Z)|\\)*)Q"
_NEW_QUOTED = r"Q(?>(?:[^Q\\]+|\\.)*)Q"


class ClassAdSyntaxError(ValueError):
    """Text that is not an expression. `position` counts characters from zero."""

    def __init__(self, problem: str, text: str, position: int) -> None:
        rest = text[position : position + 20]
        where = f"at character {position + 1}, {rest!r}" if rest else "at the end"
        super().__init__(f"{problem} ({where})")
        self.position = position


class Token(NamedTuple):
    #: "number", "literal", "name", "end", or the operator itself.
    kind: str
    value: Operand
    position: int


@cache
def _pattern(new_syntax: bool) -> re.Pattern[str]:
    string, name = ((_NEW_QUOTED if new_syntax else _LINE_QUOTED).replace("Q", mark) for mark in "\"'")
    return re.compile(
        r"(?>(?:\s+|//[^\n]*|/\*.*?\*/)*)(?:(?P<word>[A-Za-z_]\w*)"
        r"|(?P<number>(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][+-]?\d+)?)"
        rf"|(?P<literal>{string})|(?P<name>{name})"
        r"|(?P<operator>=[?!]=|>>>|<<|>>|[<>=!]=|&&|\|\||\?:|/(?!\*)|[-+*%<>=!~&|^?:.,;(){}\[\]])"
        r"|(?P<end>\Z)|(?P<stray>.))",
        re.ASCII | re.DOTALL,
    )


def tokens(text: str, new_syntax: bool) -> list[Token]:
    if len(text) > limits.CHARACTERS:
        raise ClassAdSyntaxError(f"an expression may have at most {limits.CHARACTERS} characters", text, 0)
    if unusable := re.search("[\0\ud800-\udc7f\udd00-\udfff]", text):
        raise ClassAdSyntaxError("an expression cannot hold this character", text, unusable.start())
    found: list[Token] = []
    for match in _pattern(new_syntax).finditer(text):
        kind = match.lastgroup or ""
        value: Operand = match[kind]
        position = match.start(kind)
        if kind == "word":
            kind, value = KEYWORDS.get(value.lower(), ("name", value))
        elif kind == "operator":
            kind = value
        elif kind in ("literal", "name"):
            value = _unescape(value[1:-1]) if new_syntax else value[1:-1].replace("\\" + value[0], value[0])
            if "\0" in value:
                raise ClassAdSyntaxError("a string cannot hold a NUL character", text, position)
        elif kind == "number" and value.isdigit() and text.startswith(".", match.end()):
            raise ClassAdSyntaxError("a decimal point needs a digit after it", text, position)
        elif kind == "stray":
            problem = "this is never closed" if value in "\"'/" else f"unexpected {value!r}"
            raise ClassAdSyntaxError(problem, text, position)
        found.append(Token(kind, value, position))
        if kind == "end":
            break
        if len(found) > limits.TOKENS:
            raise ClassAdSyntaxError(f"an expression may have at most {limits.TOKENS} tokens", text, position)
    return found


def _unescape(body: str) -> str:
    def character(match: re.Match[bytes]) -> bytes:
        if match[1]:
            return bytes([int(match[1], 8)])
        return to_bytes(ESCAPES.get(letter := from_bytes(match[2]), letter))

    return from_bytes(re.sub(rb"(?s)\\(?:([0-3][0-7]{2}|[0-7]{1,2})|(.))", character, to_bytes(body)))
