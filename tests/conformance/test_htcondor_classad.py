"""Roost evaluates each recorded expression as HTCondor did."""

import math

import pytest
from tests.conformance.corpora import cases

from roost import classad

NOW = 1_800_000_000
TYPES = {bool: "boolean", int: "integer", float: "real", str: "string"}


def recorded_form(value):
    match value:
        case classad.UNDEFINED | classad.ERROR:
            return value.value, None
        case classad.AbsTime() | classad.RelTime():
            return type(value).__name__.lower(), value.seconds
        case list():
            return "list", [recorded_form(element) for element in value]
        case dict():
            return "classad", {name.lower(): recorded_form(item) for name, item in value.items()}
        case float() if not math.isfinite(value):
            return "real", "NaN" if math.isnan(value) else f"{value:F}"
    return TYPES[type(value)], value


def expected(answer):
    kind, value = answer["type"], answer["value"]
    if kind == "list":
        return kind, [expected(element) for element in value]
    if kind == "classad":
        return kind, {name.lower(): expected(item) for name, item in value.items()}
    return kind, value


def answer(case, new_syntax):
    def ad(side):
        texts = case.get(side)
        if texts is None:
            return None
        return classad.Ad({name: classad.parse(text, new_syntax=new_syntax) for name, text in texts.items()})

    try:
        expr = classad.parse(case["expr"], new_syntax=new_syntax)
        return recorded_form(classad.evaluate_or_fail(expr, ad("my"), ad("target"), now=NOW))
    except classad.ClassAdSyntaxError:
        return "syntax_error", None
    except classad.EvaluationFailure:
        return "failure", None


@pytest.mark.parametrize("case", cases("htcondor", "expr", "type"))
def test_expression(case):
    line, new = answer(case, new_syntax=False), answer(case, new_syntax=True)
    if case.get("quirk") and line != expected(case):
        pytest.xfail("the recorded answer looks like a bug in HTCondor")
    assert line == expected(case)
    assert new == expected(case.get("new_syntax", case))
    if line[0] != "syntax_error":
        expr = classad.parse(case["expr"])
        assert classad.parse(classad.unparse(expr)) == expr
