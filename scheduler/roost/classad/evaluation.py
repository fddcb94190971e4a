"""Evaluates an expression between two ads."""

from roost.classad import limits
from roost.classad.scope import Ad, Items, Run, Scope
from roost.classad.tree import Expr
from roost.classad.values import ERROR, EvaluationFailure, Operand, Value

_EMPTY = Ad({})


def evaluate(expr: Expr, my: Ad | None = None, target: Ad | None = None, *, now: int = 0) -> Value:
    """The expression's value as an attribute of `my`. A circular reference or an exceeded limit is ERROR."""
    try:
        return evaluate_or_fail(expr, my, target, now=now)
    except EvaluationFailure:
        return ERROR


def evaluate_or_fail(
    expr: Expr, my: Ad | None = None, target: Ad | None = None, *, now: int = 0, steps: int = limits.STEPS
) -> Value:
    """As `evaluate`, but an evaluation that had to be abandoned raises EvaluationFailure with the reason."""
    return _evaluate(expr, my, target, Run(now, steps))


def evaluate_and_count(expr: Expr, my: Ad, target: Ad, *, now: int) -> tuple[Value, int]:
    """As `evaluate`, with the steps that it took."""
    run = Run(now)
    try:
        return _evaluate(expr, my, target, run), limits.STEPS - run.steps
    except EvaluationFailure:
        return ERROR, limits.STEPS - max(run.steps, 0)


def _evaluate(expr: Expr, my: Ad | None, target: Ad | None, run: Run) -> Value:
    scope = Scope(my or _EMPTY, run)
    if target:
        scope.other = Scope(target, run, None, scope)
    try:
        return _finished(scope.force(expr), run)
    except RecursionError:
        raise EvaluationFailure("the expression is nested too deeply") from None
    except UnicodeEncodeError:
        raise EvaluationFailure("an attribute is not valid text") from None
    finally:
        # Leaves no cycle for the garbage collector.
        scope.other = None


def _finished(value: Operand, run: Run) -> Value:
    result: Value = value
    if type(value) is Items:
        run.descend(2)
        result = [_finished(element, run) for element in value]
        run.depth += 2
    elif type(value) is Scope:
        run.descend(2)
        run.spend(len(value.ad.names))
        result = {name: _finished(value.force(item), run) for name, item in value.ad.items()}
        run.depth += 2
    return result
