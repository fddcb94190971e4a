"""The table of functions, and the checks on arguments that many of them share."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple, TypeVar

from roost.classad import limits, timetext
from roost.classad.printer import display
from roost.classad.scope import Scope
from roost.classad.values import (
    ERROR,
    UNDEFINED,
    AbsTime,
    EvaluationFailure,
    Operand,
    RelTime,
    Special,
    from_bytes,
    to_bytes,
    truncate,
)

Body = TypeVar("Body", bound=Callable[..., Operand])
ANY_NUMBER = limits.TOKENS


class Function(NamedTuple):
    #: Takes the calling scope, then the arguments.
    body: Callable[..., Operand]
    #: The numbers of arguments that it accepts. Any other gives ERROR.
    counts: range
    #: The arguments arrive as expressions, not as values.
    lazy: bool


FUNCTIONS: dict[str, Function] = {}


def function(
    name: str, least: int, most: int = 0, *, lazy: bool = False, **settings: object
) -> Callable[[Body], Body]:
    """Registers a body under a name. `settings` are keyword arguments that this name passes to it."""

    def register(body: Body) -> Body:
        counts = range(least, max(least, most) + 1)
        FUNCTIONS[name.lower()] = Function(partial(body, **settings) if settings else body, counts, lazy)
        return body

    return register


def refusal(*values: Operand) -> Special:
    """The result for arguments of the wrong kind: undefined if one of them is, and otherwise an error."""
    return UNDEFINED if any(value is UNDEFINED for value in values) else ERROR


def strict_refusal(*values: Operand) -> Special:
    """As `refusal`, but an error among the arguments comes first."""
    return ERROR if any(value is ERROR for value in values) else refusal(*values)


def all_text(*values: Operand) -> bool:
    return all(type(value) is str for value in values)


@function("string", 1)
def text_of(scope: Scope, value: Operand) -> Operand:
    """The value as a string. Undefined and error stay as they are."""
    if type(value) in (str, Special):
        return value
    if type(value) is RelTime:
        value = RelTime(truncate(value.seconds))
    text = timetext.write(value) if type(value) in (AbsTime, RelTime) else display(value)
    scope.run.spend(len(text))
    return text


def concatenate(scope: Scope, pieces: Iterable[str], separator: str = "") -> str:
    """Joins strings, having first checked the length of the result."""
    texts = list(pieces)
    length = sum(map(len, texts)) + len(separator) * max(0, len(texts) - 1)
    if length > limits.STRING_CHARACTERS:
        raise EvaluationFailure(limits.STRING_TOO_LONG)
    scope.run.spend(length >> 6)
    text = separator.join(texts)
    # Bytes that were cut out of a character may form one again.
    return text if text.isascii() else from_bytes(to_bytes(text))
