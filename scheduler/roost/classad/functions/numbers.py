"""Conversions and arithmetic."""

import math
from collections.abc import Callable

from roost.classad.functions.table import function, refusal
from roost.classad.scope import Items, Scope
from roost.classad.values import (
    ERROR,
    NUMBERS,
    UNDEFINED,
    Operand,
    RelTime,
    fold,
    quotient,
    to_real,
    truncate,
    wrap,
)


@function("int", 1)
def to_integer(_: Scope, value: Operand) -> Operand:
    if type(value) is int:
        return value
    number = to_real(value)
    return refusal(value) if number is None else truncate(number)


@function("real", 1)
def _real(_: Scope, value: Operand) -> Operand:
    number = to_real(value)
    return refusal(value) if number is None else number


@function("bool", 1)
def _bool(_: Scope, value: Operand) -> Operand:
    if type(value) is str:
        return {"true": True, "false": False}.get(fold(value), UNDEFINED)
    return to_real(value) != 0 if type(value) in (*NUMBERS, RelTime) else refusal(value)


@function("floor", 1, rounding=math.floor)
@function("ceil", 1, rounding=math.ceil)
@function("ceiling", 1, rounding=math.ceil)
@function("round", 1, rounding=round)
def _round(_: Scope, value: Operand, *, rounding: Callable[[float], int]) -> Operand:
    if type(value) is int:
        return value
    number = to_real(value)
    if number is None:
        return ERROR
    return truncate(rounding(number) if math.isfinite(number) else number)


@function("pow", 2)
def _pow(_: Scope, base: Operand, exponent: Operand) -> Operand:
    left, right = to_real(base), to_real(exponent)
    if left is None or right is None:
        return ERROR
    try:
        power = math.pow(left, right)
    except (OverflowError, ValueError):
        odd = right % 2 == 1
        power = math.nan if left < 0 and right % 1 else math.copysign(math.inf, left if odd else 1)
    return truncate(power) if type(base) is type(exponent) is int and exponent >= 0 else power


@function("quantize", 2)
def _quantize(_: Scope, value: Operand, steps: Operand) -> Operand:
    number = to_real(value)
    if number is None:
        return ERROR
    step = 0.0 if type(steps) is Items else steps
    if type(steps) is Items:
        for step in steps:
            if (size := to_real(step)) is None:
                return ERROR
            if size >= number:
                return step
    if (size := to_real(step)) is None:
        return ERROR
    if abs(size) <= 1e-8:
        return value
    if type(value) is type(step) is int:
        return wrap(quotient(wrap(value + step - 1), step) * step)
    multiple = number / size
    return (math.copysign(math.ceil(multiple), multiple) if math.isfinite(multiple) else multiple) * size


@function("random", 0, 1)
def _random(_: Scope, bound: Operand = 1.0) -> Operand:
    import random

    if type(bound) not in (int, float) or bound <= 0:
        return ERROR
    return random.randrange(bound) if type(bound) is int else random.random() * bound
