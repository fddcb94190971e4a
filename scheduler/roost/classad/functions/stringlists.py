"""Functions of strings that hold several items: delimited lists, arguments and environments."""

import re
from collections.abc import Callable

from roost.classad import words
from roost.classad.functions.table import (
    ANY_NUMBER,
    all_text,
    concatenate,
    function,
    refusal,
    strict_refusal,
)
from roost.classad.scope import Items, Scope
from roost.classad.values import (
    ERROR,
    UNDEFINED,
    Operand,
    fold,
    from_bytes,
    leading_number,
    to_bytes,
    truncate,
)

_SPACE = " \t\r\n\v\f"
COMMA_OR_SPACE = ", "


def _fields(text: str, delimiters: str) -> list[bytes]:
    marks = to_bytes(delimiters)
    return to_bytes(text).translate(bytes.maketrans(marks, bytes(len(marks)))).split(b"\0")


def entries(text: str, delimiters: str) -> list[str]:
    """The items of a string list, trimmed, without the empty ones."""
    return [from_bytes(entry) for field in _fields(text, delimiters) if (entry := field.strip())]


@function("split", 1, 2)
def _split(scope: Scope, text: Operand, delimiters: Operand = ", \t") -> Operand:
    """An empty item is kept only between two equal delimiters that are not white space."""
    if not all_text(text, delimiters):
        return ERROR
    data, found, place, previous = to_bytes(text), [], 0, None
    scope.run.spend(len(data) >> 1)
    for field in _fields(text, delimiters):
        place += len(field) + 1
        mark = data[place - 1 : place]
        if field or mark == previous:
            found.append(from_bytes(field))
        if not mark.isspace():
            previous = mark
    return Items(found, scope)


@function("stringListSize", 1, 2)
def _size(_: Scope, text: Operand, delimiters: Operand = COMMA_OR_SPACE) -> Operand:
    return len(entries(text, delimiters)) if all_text(text, delimiters) else ERROR


@function("stringListSum", 1, 2, summary=sum, empty=0.0)
@function("stringListAvg", 1, 2, summary=lambda numbers: sum(numbers) / len(numbers), empty=0.0)
@function("stringListMin", 1, 2, summary=min, empty=UNDEFINED)
@function("stringListMax", 1, 2, summary=max, empty=UNDEFINED)
def _summarise(
    scope: Scope,
    text: Operand,
    delimiters: Operand = COMMA_OR_SPACE,
    *,
    summary: Callable[[list[Operand]], float],
    empty: Operand,
) -> Operand:
    if not all_text(text, delimiters):
        return ERROR
    items = entries(text, delimiters)
    scope.run.spend(2 * len(items))
    numbers = [leading_number(item) for item in items]
    if not numbers or None in numbers:
        return ERROR if numbers else empty
    return truncate(summary(numbers)) if re.fullmatch("[-+0-9]*", "".join(items)) else summary(numbers)


@function("stringListMember", 2, 3, subset=False, key=str)
@function("stringListIMember", 2, 3, subset=False, key=fold)
@function("stringListSubsetMatch", 2, 3, subset=True, key=str)
@function("stringListISubsetMatch", 2, 3, subset=True, key=fold)
def _member(
    _: Scope,
    wanted: Operand,
    text: Operand,
    delimiters: Operand = UNDEFINED,
    *,
    subset: bool,
    key: Callable[[str], str],
) -> Operand:
    if not all_text(*(value for value in (wanted, text, delimiters) if value is not UNDEFINED)):
        return ERROR
    if wanted is text is UNDEFINED:
        return UNDEFINED
    wanted, text = ("" if value is UNDEFINED else value for value in (wanted, text))
    if delimiters is UNDEFINED:
        delimiters = "," + words.BLANKS
    present = set(map(key, entries(text, delimiters)))
    if not subset:
        return key(wanted) in present
    needed = set(map(key, entries(wanted, delimiters)))
    return needed <= present if needed else not wanted


@function("stringListsIntersect", 2, 3)
def _intersect(_: Scope, left: Operand, right: Operand, delimiters: Operand = "") -> Operand:
    if not all_text(left, right, delimiters):
        return strict_refusal(left, right, delimiters)
    first, second = (set(_fields(text, delimiters or COMMA_OR_SPACE)) for text in (left, right))
    return bool(first & second - {b""})


def _is_syntax(version: Operand) -> bool:
    return type(version) is int and version in (1, 2)


@function("argsToList", 1, 2)
def _args_to_list(scope: Scope, text: Operand, version: Operand = 2) -> Operand:
    if type(text) is not str or not _is_syntax(version):
        return ERROR
    scope.run.spend(len(text))
    try:
        return Items(words.split_plain(text) if version == 1 else words.split_quoted(text), scope)
    except ValueError:
        return ERROR


@function("listToArgs", 1, 2)
def _list_to_args(scope: Scope, items: Operand, version: Operand = 2) -> Operand:
    if type(items) is not Items or not _is_syntax(version) or not all_text(*(arguments := list(items))):
        return ERROR
    scope.run.spend(sum(map(len, arguments)))
    if version == 2:
        return words.join_quoted(arguments)
    if any(blank in argument for argument in arguments for blank in _SPACE):
        return ERROR
    return concatenate(scope, arguments, " ").lstrip(" ")


def _environment(scope: Scope, texts: list[Operand], split: Callable[[str], list[str]]) -> Operand:
    if not all_text(*texts):
        return ERROR
    scope.run.spend(sum(map(len, texts)))
    try:
        merged = words.variables(entry for text in texts for entry in split(text))
    except ValueError:
        return ERROR
    return words.join_quoted(f"{name}={value}" for name, value in sorted(merged.items()))


@function("envV1ToV2", 1)
def _convert_environment(scope: Scope, text: Operand) -> Operand:
    return _environment(scope, [text], words.split_delimited) if type(text) is str else refusal(text)


@function("mergeEnvironment", 0, ANY_NUMBER)
def _merge_environment(scope: Scope, *texts: Operand) -> Operand:
    return _environment(scope, [text for text in texts if text is not UNDEFINED], words.split_quoted)
