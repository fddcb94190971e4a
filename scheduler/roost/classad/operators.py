"""The operators that evaluate all their operands."""

import math
import operator
from collections.abc import Callable

from roost.classad.scope import Items, Scope
from roost.classad.values import (
    ERROR,
    NUMBERS,
    UNDEFINED,
    AbsTime,
    Operand,
    RelTime,
    fold,
    quotient,
    ratio,
    to_bytes,
    truncate,
    wrap,
)

Binary = Callable[[Operand, Operand], Operand]
_TIMES = (AbsTime, RelTime)


def _mismatch(left: Operand, right: Operand) -> Operand:
    """The result for operands that an operator cannot take."""
    if left is ERROR or right is ERROR:
        return ERROR
    return UNDEFINED if (left is UNDEFINED or right is UNDEFINED) else ERROR


def _comparison(holds: Binary) -> Binary:
    def compare(left: Operand, right: Operand) -> Operand:
        kind, other = type(left), type(right)
        if kind is str and other is str:
            if left.isascii() and right.isascii():
                return holds(left.lower(), right.lower())
            return holds(to_bytes(left).lower(), to_bytes(right).lower())
        if kind in NUMBERS and other in NUMBERS:
            return holds(left, right) if kind is other else holds(left + 0.0, right + 0.0)
        if kind is other and kind in _TIMES:
            return holds(left.seconds, right.seconds)
        return _mismatch(left, right)

    return compare


def _identical(left: Operand, right: Operand) -> Operand:
    kind = type(left)
    if kind is not type(right):
        return False
    return ERROR if kind is Items or kind is Scope else left == right


def _different(left: Operand, right: Operand) -> Operand:
    same = _identical(left, right)
    return ERROR if same is ERROR else not same


def _arithmetic(symbol: str, on_integers: Binary, on_reals: Binary | None) -> Binary:
    def calculate(left: Operand, right: Operand) -> Operand:
        kind, other = type(left), type(right)
        if kind not in NUMBERS or other not in NUMBERS:
            return _on_times(symbol, left, right)
        if kind is not float and other is not float:
            return ERROR if not right and symbol in "/%" else wrap(on_integers(left, right))
        if on_reals is None:
            return ERROR
        result = on_reals(left, right)
        return ERROR if result == math.inf else result

    return calculate


def _on_times(symbol: str, left: Operand, right: Operand) -> Operand:
    if symbol in "+*" and type(left) is not AbsTime and type(right) in _TIMES:
        left, right = right, left
    sign = -1 if symbol == "-" else 1
    match symbol, left, right:
        case "+" | "-", AbsTime(), RelTime():
            return AbsTime(wrap(left.seconds + sign * truncate(right.seconds)), left.offset)
        case ("+" | "-", RelTime(), RelTime()) | ("-", AbsTime(), AbsTime()):
            return RelTime(float(left.seconds + sign * right.seconds))
        case "*", RelTime(), _ if type(right) in (int, float):
            return RelTime(left.seconds * right)
        case "/", RelTime(), _ if type(right) in (int, float):
            return RelTime(ratio(left.seconds, right))
    return _mismatch(left, right)


def _bitwise(combine: Binary) -> Binary:
    def calculate(left: Operand, right: Operand) -> Operand:
        if type(left) is int and type(right) is int:
            return wrap(combine(left, right))
        return _mismatch(left, right)

    return calculate


def _shift_right(number: int, places: int) -> int:
    return number >> (places & 63 if number >= 0 else max(0, min(places, 63)))


def _shift_right_unsigned(number: int, places: int) -> int:
    return number >> (places & 63) if number >= 0 else number % (1 << 64) >> 1 >> (places - 1 & 63)


def subscript(container: Operand, index: Operand) -> Operand:
    if type(container) is Items and type(index) is int:
        elements = container.elements
        return container.scope.force(elements[index]) if 0 <= index < len(elements) else ERROR
    if type(container) is Scope and type(index) is str:
        return container.force(container.ad.by_key.get(fold(index), UNDEFINED))
    return _mismatch(container, index)


def select(base: Operand, key: str) -> Operand:
    """`base.key`. On a list it selects from every element."""
    if type(base) is Scope:
        return base.lookup(key)
    if type(base) is not Items:
        return _mismatch(base, None)
    run = base.scope.run
    run.descend(2)
    selected = Items([select(element, key) for element in base], base.scope)
    run.depth += 2
    return selected


def _negate(value: Operand) -> Operand:
    kind = type(value)
    if kind is int:
        return wrap(-value)
    if kind is RelTime:
        return RelTime(-value.seconds)
    return -value if kind is float else _mismatch(value, None)


BINARY: dict[str, Binary] = {
    "==": _comparison(operator.eq),
    "!=": _comparison(operator.ne),
    "<": _comparison(operator.lt),
    "<=": _comparison(operator.le),
    ">": _comparison(operator.gt),
    ">=": _comparison(operator.ge),
    "=?=": _identical,
    "=!=": _different,
    "+": _arithmetic("+", operator.add, operator.add),
    "-": _arithmetic("-", operator.sub, operator.sub),
    "*": _arithmetic("*", operator.mul, operator.mul),
    "/": _arithmetic("/", quotient, ratio),
    "%": _arithmetic("%", lambda left, right: left - right * quotient(left, right), None),
    "&": _bitwise(operator.and_),
    "|": _bitwise(operator.or_),
    "^": _bitwise(operator.xor),
    "<<": _bitwise(lambda number, places: number << (places & 63)),
    ">>": _bitwise(_shift_right),
    ">>>": _bitwise(_shift_right_unsigned),
}

UNARY: dict[str, Callable[[Operand], Operand]] = {
    "-": _negate,
    "+": lambda value: value if type(value) in (int, float, RelTime) else _mismatch(value, None),
    "!": lambda value: not value if type(value) in NUMBERS else _mismatch(value, None),
    "~": lambda value: ~value if type(value) is int else _mismatch(value, None),
}
