"""The values of the language, and C's rules for numbers and text, which the language inherits."""

import math
import re
from enum import Enum
from typing import Any, Final, NamedTuple, TypeAlias


class Special(Enum):
    UNDEFINED = "undefined"
    ERROR = "error"

    def __repr__(self) -> str:
        return self.name


UNDEFINED: Final = Special.UNDEFINED
ERROR: Final = Special.ERROR


class AbsTime(NamedTuple):
    """Seconds since the epoch, and the offset from UTC in which to show them."""

    seconds: int
    offset: int = 0


class RelTime(NamedTuple):
    seconds: float


#: A finished result: a list is a `list`, and a nested ad a `dict`.
Value: TypeAlias = "bool | int | float | str | Special | AbsTime | RelTime | list[Value] | dict[str, Value]"
#: A value during evaluation, when lists and ads are still lazy. Code tells them apart by exact type.
Operand: TypeAlias = Any

NUMBERS = (bool, int, float)
SMALLEST, LARGEST = -(1 << 63), (1 << 63) - 1

_NUMBER_PREFIX = (
    r"(?ai)\s*([+-]?(?:(0x(?:[0-9a-f]+\.?[0-9a-f]*|\.[0-9a-f]+)(?:p[+-]?\d{1,9})?)"
    r"|(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|nan))"
)


class EvaluationFailure(Exception):
    """A circular reference or an exceeded limit. No part of the expression can catch it."""


def is_true(value: Value) -> bool:
    """Whether the value is true or a number other than zero."""
    return value is True or (type(value) in NUMBERS and value != 0)


def wrap(number: int) -> int:
    """The number as a 64-bit integer holds it."""
    return number if SMALLEST <= number <= LARGEST else (number - SMALLEST) % (1 << 64) + SMALLEST


def truncate(number: float) -> int:
    """The whole part. What does not fit in 64 bits becomes the smallest integer, as on x86-64."""
    return int(number) if SMALLEST <= number <= LARGEST else SMALLEST


def quotient(left: int, right: int) -> int:
    """Integer division that rounds towards zero."""
    return left // right if (left < 0) == (right < 0) else -(-left // right)


def ratio(left: float, right: float) -> float:
    """Real division as IEEE 754 defines it, by zero too."""
    return left / right if right else left * math.copysign(math.inf, right)


def leading_number(text: str) -> float | None:
    """The number with which a text starts."""
    match = re.match(_NUMBER_PREFIX, text)
    if not match:
        return None
    try:
        return float.fromhex(match[1]) if match[2] else float(match[1])
    except OverflowError:
        return -math.inf if match[1][0] == "-" else math.inf


def to_real(value: Operand) -> float | None:
    kind = type(value)
    if kind in NUMBERS:
        return float(value)
    if kind is str:
        return leading_number(value)
    return float(truncate(value.seconds)) if kind in (AbsTime, RelTime) else None


def to_bytes(text: str) -> bytes:
    """Strings are measured, cut, ordered and matched as UTF-8 bytes."""
    return text.encode("utf-8", "surrogateescape")


def from_bytes(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def fold(text: str) -> str:
    """The text with its ASCII letters, and no others, in lower case."""
    return text.lower() if text.isascii() else from_bytes(to_bytes(text).lower())
