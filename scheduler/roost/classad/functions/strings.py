"""Functions of strings."""

import operator
import re
from collections.abc import Callable

from roost.classad.functions.table import ANY_NUMBER, all_text, concatenate, function, refusal, text_of
from roost.classad.scope import Items, Scope
from roost.classad.values import ERROR, UNDEFINED, Operand, from_bytes, to_bytes

Order = Callable[[bytes, bytes], int]


@function("strcat", 0, ANY_NUMBER)
def _strcat(scope: Scope, *values: Operand) -> Operand:
    texts = []
    for value in values:
        if type(text := text_of(scope, value)) is not str:
            return text
        texts.append(text)
    return concatenate(scope, texts)


@function("join", 0, ANY_NUMBER)
def _join(scope: Scope, *values: Operand) -> Operand:
    if len(values) in (1, 2) and type(values[-1]) is Items:
        values = (values[0] if len(values) == 2 else "", *values[-1])
    texts = [text_of(scope, value) for value in values]
    if ERROR in texts:
        return ERROR
    defined = [text for text in texts[1:] if text is not UNDEFINED]
    if not defined:
        return UNDEFINED if UNDEFINED in texts else ""
    # No separator follows the empty strings at the start.
    first = next((place for place, text in enumerate(defined) if text), len(defined))
    return concatenate(scope, defined[first:], "" if texts[0] is UNDEFINED else texts[0])


@function("toUpper", 1, change=bytes.upper)
@function("toLower", 1, change=bytes.lower)
def _change_case(scope: Scope, value: Operand, *, change: Callable[[bytes], bytes]) -> Operand:
    text = text_of(scope, value)
    return from_bytes(change(to_bytes(text))) if type(text) is str else text


@function("substr", 2, 3)
def _substr(_: Scope, text: Operand, *span: Operand) -> Operand:
    if type(text) is not str or any(type(number) is not int for number in span):
        return refusal(text, *span)
    return from_bytes(to_bytes(text)[span[0] :][: span[1] if len(span) == 2 else None])


def _byte_order(left: bytes, right: bytes) -> int:
    return (left > right) - (left < right)


def _version_order(left: bytes, right: bytes) -> int:
    """Byte order, except that runs of digits compare as numbers, and more leading zeros sort first."""
    pairs = enumerate(zip(left + b"\0", right + b"\0", strict=False))
    place, difference = next(((place, a - b) for place, (a, b) in pairs if a != b), (0, 0))
    start = len(left[:place].rstrip(b"0123456789"))
    runs = [re.split(rb"\D", side[start:], maxsplit=1)[0] for side in (left, right)]
    if not difference or not all(runs):
        return difference
    zeros = [len(run) - max(1, len(run.lstrip(b"0"))) for run in runs]
    if any(zeros):
        return zeros[1] - zeros[0] or difference
    return len(runs[0]) - len(runs[1]) or difference


@function("strcmp", 2, order=_byte_order)
@function("stricmp", 2, order=lambda left, right: _byte_order(left.lower(), right.lower()))
@function("versioncmp", 2, order=_version_order)
def _compare(scope: Scope, left: Operand, right: Operand, *, order: Order) -> Operand:
    left, right = text_of(scope, left), text_of(scope, right)
    return order(to_bytes(left), to_bytes(right)) if all_text(left, right) else refusal(left, right)


@function("versionLT", 2, holds=operator.lt)
@function("versionLE", 2, holds=operator.le)
@function("versionEQ", 2, holds=operator.eq)
@function("versionGE", 2, holds=operator.ge)
@function("versionGT", 2, holds=operator.gt)
def _version_test(
    scope: Scope, left: Operand, right: Operand, *, holds: Callable[[int, int], bool]
) -> Operand:
    order = _compare(scope, left, right, order=_version_order)
    return holds(order, 0) if type(order) is int else order


@function("version_in_range", 3)
def _version_in_range(scope: Scope, version: Operand, lowest: Operand, highest: Operand) -> Operand:
    above = _version_test(scope, lowest, version, holds=operator.le)
    below = _version_test(scope, version, highest, holds=operator.le)
    return above and below if type(above) is type(below) is bool else refusal(lowest, highest)


@function("splitUserName", 1, bare=0)
@function("splitSlotName", 1, bare=1)
def _split_name(scope: Scope, name: Operand, *, bare: int) -> Operand:
    """The parts around the first @. `bare` says which of them a name without one is."""
    if type(name) is not str:
        return ERROR
    return Items(name.split("@", 1) if "@" in name else ["", name] if bare else [name, ""], scope)


@function("userHome", 1, 2)
def _user_home(_: Scope, user: Operand, default: Operand = "") -> Operand:
    """The answer of an HTCondor whose look-up of accounts is off, as it is by default."""
    if type(default) is str and default:
        return default
    return UNDEFINED if type(user) is str else refusal(user)


@function("userMap", 2, 4)
def _user_map(_: Scope, table: Operand, user: Operand, *choices: Operand) -> Operand:
    """The answer for a user who is in no map. The choices are a preferred group and a default."""
    if table is ERROR or user is ERROR:
        return ERROR
    return choices[1] if len(choices) == 2 else UNDEFINED
