"""Turns a tree into closures. Chains become loops, so that their length costs no stack."""

from collections.abc import Callable, Sequence

from roost.classad.operators import BINARY, UNARY, select, subscript
from roost.classad.scope import Ad, Items, Scope
from roost.classad.tree import Expr
from roost.classad.values import ERROR, NUMBERS, UNDEFINED, Operand, fold

Code = Callable[[Scope], Operand]


def compiled(expr: Expr) -> Code:
    value, parts = expr.value, expr.parts
    match expr.kind:
        case "literal":
            return lambda _: value
        case "name":
            return _name(fold(value))
        case "rooted":
            key = fold(value)
            return lambda scope: scope.root.lookup(key)
        case "select":
            return _selection(parts[0], fold(value))
        case "index":
            container, index = map(compiled, parts)
            return lambda scope: subscript(container(scope), index(scope))
        case "call":
            return _call(value.lower(), parts)
        case "list":
            elements = [part.value if part.kind == "literal" else part for part in parts]
            return lambda scope: Items(elements, scope)
        case "ad":
            ad = Ad(dict(zip(value, parts, strict=True)))
            return lambda scope: Scope(ad, scope.run, scope)
        case "group":
            return compiled(parts[0])
        case "unary":
            apply, operand = UNARY[value], compiled(parts[0])
            return lambda scope: apply(operand(scope))
        case "chain":
            return _chain(value, list(map(compiled, parts)))
        case "choice":
            return _choice(list(map(compiled, parts)))


def _name(key: str) -> Code:
    def run(scope: Scope) -> Operand:
        found = scope.resolve(key)
        return found[0].force(found[1]) if found else UNDEFINED

    return run


def _selection(base: Expr, key: str) -> Code:
    if base.kind == "name" and (side := fold(base.value)) in ("my", "target"):
        # As prefixes these always mean the two ads, even beside an attribute called Target.
        return lambda scope: select(scope.named(side), key)
    container = compiled(base)
    return lambda scope: select(container(scope), key)


def _call(name: str, arguments: Sequence[Expr]) -> Code:
    if name == "ifthenelse" and len(arguments) == 3:
        return _choice(list(map(compiled, arguments)))
    from roost.classad.functions import FUNCTIONS

    function = FUNCTIONS.get(name)
    if function is None or len(arguments) not in function.counts:
        return lambda _: ERROR
    body = function.body
    if function.lazy:
        return lambda scope: body(scope, *arguments)
    codes = list(map(compiled, arguments))

    def run(scope: Scope) -> Operand:
        values = [code(scope) for code in codes]
        scope.run.spend(4 + (sum([len(value) for value in values if type(value) is str]) >> 2))
        return body(scope, *values)

    return run


def _chain(symbols: Sequence[str], operands: Sequence[Code]) -> Code:
    if symbols[0] in ("&&", "||"):
        return _logical(operands, decisive=symbols[0] == "||")
    if symbols[0] == "?:":
        return _first_defined(operands)
    first = operands[0]
    if len(symbols) == 1:
        apply, second = BINARY[symbols[0]], operands[1]
        return lambda scope: apply(first(scope), second(scope))
    steps = [(BINARY[symbol], operand) for symbol, operand in zip(symbols, operands[1:], strict=True)]

    def run(scope: Scope) -> Operand:
        value = first(scope)
        for step, operand in steps:
            value = step(value, operand(scope))
        return value

    return run


def _logical(operands: Sequence[Code], decisive: bool) -> Code:
    neutral = not decisive

    def run(scope: Scope) -> Operand:
        result: Operand = neutral
        for operand in operands:
            value = operand(scope)
            if value is neutral:
                continue
            if value is UNDEFINED:
                result = UNDEFINED
            elif type(value) not in NUMBERS:
                return ERROR
            elif bool(value) is decisive:
                return decisive
        return result

    return run


def _first_defined(operands: Sequence[Code]) -> Code:
    def run(scope: Scope) -> Operand:
        for operand in operands:
            if (value := operand(scope)) is not UNDEFINED:
                return value
        return UNDEFINED

    return run


def _choice(parts: Sequence[Code]) -> Code:
    branches, otherwise = list(zip(parts[:-1:2], parts[1::2], strict=True)), parts[-1]

    def run(scope: Scope) -> Operand:
        for condition, result in branches:
            value = condition(scope)
            if type(value) not in NUMBERS:
                return UNDEFINED if value is UNDEFINED else ERROR
            if value:
                return result(scope)
        return otherwise(scope)

    return run
