"""The package's interface: printing, quoting, references, time and syntax errors."""

import random
import subprocess
import sys

import pytest
from tests.classad.oracle import REPEATABLE, call, operation

from roost import classad
from roost.classad import Ad, evaluate, parse, references, unparse


def test_printing_round_trips():
    rng = random.Random(2)
    texts = [operation(rng, 4) for _ in range(1000)] + [call(rng, name) for name in REPEATABLE]
    texts += ["a ? : b + 1", "- 5", "1e999", "0.1 + 1e-7", "5 .a", "'a b'.'true'", 'a == "dir\\"', "a ?: !b"]
    for text in texts:
        if 'Time("' not in text.replace("time", "Time"):
            expr = parse(text)
            assert (parse(unparse(expr)), hash(parse(unparse(expr)))) == (expr, hash(expr)), text


def test_a_final_backslash_keeps_its_value_in_line_syntax():
    expr = parse(r'{"a\\", "b"}', new_syntax=True)
    assert evaluate(parse(unparse(expr))) == ["a\\", "b"]


def test_equal_numbers_of_different_types_are_different_expressions():
    assert len({parse("1"), parse(" 1"), parse("1.0"), parse("true")}) == 3


def test_quote_gives_back_any_text():
    rng = random.Random(3)
    for _ in range(2000):
        text = "".join(rng.choices("a \\\"'\né", k=rng.randrange(6)))
        assert evaluate(parse(classad.quote(text))) == text
    with pytest.raises(ValueError, match="NUL"):
        classad.quote("\0")


def test_ads_take_python_values():
    ad = Ad({"Name": "1 + 1", "Tags": ["a", "b"], "Zero": 0, "Twice": parse("size(tags) * 2")})
    assert (ad.get("NAME"), ad.get("none")) == ("1 + 1", None)
    assert evaluate(parse('{name, member("B", Tags), zero, TARGET.twice}'), None, ad) == ["1 + 1", True, 0, 4]


def test_only_true_and_nonzero_numbers_are_true():
    values = [True, 2, 0.5, False, 0, "true", [1], classad.UNDEFINED, classad.ERROR]
    assert [value for value in values if classad.is_true(value)] == [True, 2, 0.5]


def test_now_is_the_callers():
    assert evaluate(parse('{time(), CurrentTime, formatTime(time(), "%s")}'), now=99) == [99, 99, "99"]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ('MY.a + TARGET.B > c && regexp("d", E)', {"a", "b", "c", "e"}),
        ("Gpu.Mem", {"gpu", "mem"}),
        ("time() > 1", {"currenttime"}),
        ("random(2)", {"currenttime"}),
        ("formatTime()", {"currenttime"}),
        ('eval("a")', None),
        ("TARGET[a]", None),
        ("size(MY.TARGET)", None),
    ],
)
def test_references(text, names):
    assert references(parse(text)) == names


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Cpus = 1", "expected an operator; did you mean ==? (at character 6, '= 1')"),
        ("a &&", "expected a value (at the end)"),
        ('a == "b', "this is never closed (at character 6, '\"b')"),
    ],
)
def test_syntax_errors_say_what_and_where(text, message):
    with pytest.raises(classad.ClassAdSyntaxError) as caught:
        parse(text)
    assert str(caught.value) == message


def test_any_text_parses_or_is_a_syntax_error():
    rng, parsed = random.Random(4), 0
    pieces = [*"1 .5 e - ! ( ) { } [ ] , ; ? : ?: . a = is \" ' \\ /* size".split(), " "]  # noqa: SIM905
    for _ in range(20_000):
        try:
            expr = parse("".join(rng.choices(pieces, k=rng.randrange(7))), new_syntax=rng.random() < 0.5)
        except classad.ClassAdSyntaxError:
            continue
        evaluate(expr)
        parsed += 1
    assert parsed > 500


def test_importing_loads_no_functions():
    code = "import sys, roost.classad; print({'regex', 'roost.classad.functions'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_an_early_year_is_printed_as_it_is_read():
    text = 'absTime("0424-05-12T00:00:00+01:00")'
    assert unparse(parse(text)) == text
