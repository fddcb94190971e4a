"""No expression can exhaust the process that evaluates it, and long honest ones work."""

import pytest

from roost import classad
from roost.classad import Ad, evaluate, evaluate_or_fail, limits, parse, references, unparse

CHAINS = {
    "and": (" && ".join(f'Machine != "wn{n}.example.org"' for n in range(10_000)), True),
    "sum": (" + ".join(["1"] * 10_000), 10_000),
    "choice": ("".join(f'Machine == "m{n}" ? {n} : ' for n in range(5_000)) + "-1", -1),
    "default": ("Nope ?: " * 5_000 + "3", 3),
    "list": ("member(Machine, {" + '"a",' * 20_000 + '"x"})', True),
    "patterns": (" || ".join(f'regexp("^wn{n}[.]", Machine)' for n in range(400)), False),
    "nested": ("ifThenElse(false, 0, " * 100 + "1" + ")" * 100, 1),
}


@pytest.mark.parametrize("name", CHAINS)
def test_long_chains_work(name):
    text, value = CHAINS[name]
    expr = parse(text)
    assert evaluate_or_fail(expr, None, Ad({"Machine": "x"})) == value
    assert parse(unparse(expr) + " ") == expr
    assert references(expr) <= {"machine", "nope"}


TOO_LARGE = {
    "parentheses": "(" * 5000 + "1" + ")" * 5000,
    "lists": "{" * 5000,
    "prefixes": "!" * 5000 + "a",
    "selections": "a" + ".a" * 5000,
    "defaults": "a ?: !" * 5000 + "a",
    "levels": "1 || 1 && 1 | 1 ^ 1 & 1 == 1 < 1 << 1 + 1 * (" * 100 + "1" + ")" * 100,
    "tokens": "1+" * limits.TOKENS + "1",
    "characters": '"' + "a" * limits.CHARACTERS + '"',
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_oversized_text_is_refused(name):
    with pytest.raises(classad.ClassAdSyntaxError, match="at most"):
        parse(TOO_LARGE[name])


def doubling(start, step, times=60):
    steps = "; ".join(f"a{n + 1} = {step.replace('@', f'a{n}')}" for n in range(times))
    return f"[a0 = {start}; {steps}].a{times}"


TOO_COSTLY = {
    "sum": doubling("1", "@ + @"),
    "string": doubling('"ab"', "strcat(@, @)"),
    "replacement": doubling('"aaaaaaaa"', 'replaceAll("a", @, "aaaaaaaa")'),
    "list": doubling("1", "{@, @}"),
    "join": f'join("{"x" * 5000}", split("{"a " * 5000}"))',
    "comparisons": f'member("{"x" * 100_000}", split("{"a " * 5000}"))',
    "chain of attributes": doubling("1", "@", 1000),
    "eval": '[a = "eval(a)"; b = eval(a)].b',
    "ad in itself": "[a = self]",
    "list in itself": "[a = {a}].a.b",
    "backtracking": f'regexp("^(a|aa)+$", "{"a" * 100}b")',
    "counted repeats": 'regexp("((a{1000}){1000}){1000}", "a")',
    "repeats behind a space": 'regexp("((a{1000}) {1000}) {1000}", "a", "x")',
    "repeats behind a comment": 'regexp("(?x)(a{1000}#(\n){1000}", "a")',
    "stacked pluses": f'regexp("{"(" * 30}a{")+" * 30}", "a")',
    "nested groups": f'regexp("{"(" * 500}{")" * 500}", "a")',
}


@pytest.mark.parametrize("name", TOO_COSTLY)
def test_a_costly_evaluation_is_abandoned(name):
    expr = parse(TOO_COSTLY[name])
    with pytest.raises(classad.EvaluationFailure):
        evaluate_or_fail(expr)
    assert evaluate(expr) is classad.ERROR


@pytest.mark.parametrize(
    "text",
    ['formatTime(0, "%999999999Y")', "formatTime(9223372036854775807)", 'regexp("(?V1)a", "a")', "random(0)"],
)
def test_unusable_arguments_are_errors(text):
    assert evaluate_or_fail(parse(text)) is classad.ERROR
