"""Functions that look at types, at expressions and at other scopes."""

from roost.classad.functions.patterns import any_match
from roost.classad.functions.table import function, refusal, text_of
from roost.classad.lexer import ClassAdSyntaxError
from roost.classad.parser import parse
from roost.classad.printer import display
from roost.classad.scope import AD_NAMES, Items, Scope
from roost.classad.tree import Expr
from roost.classad.values import ERROR, UNDEFINED, AbsTime, Operand, RelTime, fold, is_true

function("isUndefined", 1)(lambda _, value: value is UNDEFINED)
function("isError", 1)(lambda _, value: value is ERROR)
function("debug", 1)(lambda _, value: value)


@function("isBoolean", 1, kind=bool)
@function("isInteger", 1, kind=int)
@function("isReal", 1, kind=float)
@function("isString", 1, kind=str)
@function("isList", 1, kind=Items)
@function("isClassAd", 1, kind=Scope)
@function("isAbsTime", 1, kind=AbsTime)
@function("isRelTime", 1, kind=RelTime)
def _is(_: Scope, value: Operand, *, kind: type) -> bool:
    return type(value) is kind


@function("eval", 1)
def _eval(scope: Scope, value: Operand) -> Operand:
    text = text_of(scope, value)
    if type(text) is not str:
        return ERROR
    scope.run.spend(20 + 5 * len(text))
    try:
        return scope.force(parse(text, new_syntax=True))
    except ClassAdSyntaxError:
        return ERROR


def _is_reference(expr: Expr) -> bool:
    return expr.kind in ("name", "rooted", "select")


def _definition(scope: Scope, reference: Expr) -> tuple[Scope, Operand] | None:
    """The unevaluated attribute that a reference names, and the ad that holds it."""
    if not _is_reference(reference):
        return None
    key = fold(reference.value)
    if reference.kind == "name":
        return scope.resolve(key)
    holder = scope.force(reference.parts[0]) if reference.parts else scope.root
    return holder.find(key) if type(holder) is Scope else None


@function("unparse", 1, lazy=True)
def _unparse(scope: Scope, reference: Expr) -> Operand:
    if not _is_reference(reference):
        return ERROR
    attribute = scope.ad.get(reference.value) if reference.kind == "name" else None
    text = "" if attribute is None else display(attribute)
    scope.run.spend(len(text))
    return text


@function("unresolved", 1, 2, lazy=True)
def _unresolved(scope: Scope, reference: Expr, pattern: Expr | None = None) -> Operand:
    """The names that an attribute needs and its own ad lacks, or whether one of them matches a pattern."""
    if not _is_reference(reference):
        return ERROR
    if not (found := _definition(scope, reference)):
        return UNDEFINED
    holder, pending = found[0], [found[1]]
    seen: set[str] = set()
    missing: dict[str, str] = {}
    while pending:
        scope.run.spend(2)
        if type(node := pending.pop()) is not Expr:
            continue
        prefix = node.parts[0] if node.kind == "select" else None
        side = fold(prefix.value) if prefix and prefix.kind == "name" else ""
        if node.kind != "name" and side not in ("my", "target"):
            pending += node.parts
        elif side == "target":
            if not (holder.other and holder.other.find(fold(node.value))):
                missing.setdefault("target." + fold(node.value), node.value)
        elif (key := fold(node.value)) not in seen and key not in AD_NAMES:
            seen.add(key)
            if inner := holder.find(key):
                pending.append(inner[1])
            else:
                missing[key] = node.value
    names = [name for _, name in sorted(missing.items())]
    if pattern is None:
        return ",".join(names)
    text = scope.force(pattern)
    return any_match(scope, text, "i", names) if type(text) is str else ERROR


@function("evalInEachContext", 2, lazy=True)
def _in_each(scope: Scope, expr: Expr, contexts: Expr) -> Operand:
    found = _definition(scope, expr)
    body = found[1] if found else expr
    ads = scope.force(contexts)
    if type(ads) is not Items:
        return refusal(ads)
    results = [
        Scope(ad.ad, ad.run, ad.parent, ad.root.other).force(body) if type(ad) is Scope else refusal(ad)
        for ad in ads
    ]
    return Items(results, scope)


@function("countMatches", 2, lazy=True)
def _count_matches(scope: Scope, expr: Expr, contexts: Expr) -> Operand:
    results = _in_each(scope, expr, contexts)
    if type(results) is Items:
        return sum(map(is_true, results))
    return 0 if results is UNDEFINED else ERROR
