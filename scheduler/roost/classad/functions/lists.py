"""Functions of lists."""

from functools import reduce

from roost.classad.functions.table import function, refusal
from roost.classad.operators import BINARY
from roost.classad.scope import Items, Scope
from roost.classad.values import ERROR, NUMBERS, UNDEFINED, Operand, to_bytes

_COMPARISONS = {symbol: BINARY[symbol] for symbol in ("<", "<=", "==", "!=", ">=", ">")}
_COMPARISONS |= {"is": BINARY["=?="], "isnt": BINARY["=!="]}


@function("size", 1)
def _size(_: Scope, value: Operand) -> Operand:
    if type(value) is Items:
        return len(value.elements)
    if type(value) is Scope:
        return len(value.ad.by_key)
    return len(to_bytes(value)) if type(value) is str else refusal(value)


@function("member", 2, symbol="==")
@function("identicalMember", 2, symbol="=?=")
def _member(_: Scope, item: Operand, items: Operand, *, symbol: str) -> Operand:
    strict = symbol == "=="
    if items is UNDEFINED or (strict and item is UNDEFINED):
        return UNDEFINED
    if type(items) is not Items or type(item) in (Items, Scope) or (strict and item is ERROR):
        return ERROR
    equal = BINARY[symbol]
    return any(equal(element, item) is True for element in items.against(item))


@function("sum", 1, summary="sum")
@function("avg", 1, summary="avg")
@function("min", 1, summary="<")
@function("max", 1, summary=">")
def _summarise(_: Scope, items: Operand, *, summary: str) -> Operand:
    if type(items) is not Items:
        return refusal(items)
    numbers = [element for element in items if element is not UNDEFINED]
    if any(type(number) not in NUMBERS for number in numbers):
        return ERROR
    if summary in ("sum", "avg"):
        total = reduce(BINARY["+"], numbers) if numbers else 0
        return BINARY["/"](total, float(len(numbers))) if numbers and summary == "avg" else total
    if not numbers:
        return UNDEFINED
    best = reduce(lambda best, number: number if BINARY[summary](number, best) else best, numbers)
    return float(best) if float in map(type, numbers) else best


@function("anyCompare", 3, decisive=True)
@function("allCompare", 3, decisive=False)
def _compare(_: Scope, symbol: Operand, items: Operand, other: Operand, *, decisive: bool) -> Operand:
    if type(symbol) is not str or symbol not in _COMPARISONS:
        return refusal(symbol)
    if type(items) is not Items:
        return refusal(items)
    for element in items.against(other):
        outcome = _COMPARISONS[symbol](element, other)
        if outcome is UNDEFINED:
            return False
        if outcome is decisive or outcome is ERROR:
            return outcome
    return not decisive
