"""Generated expressions have the same values in Roost and in HTCondor's own library."""

import random
import re
import time

import pytest
from tests.classad.oracle import REPEATABLE, answers, call, operation

#: Where Roost differs on purpose.
DIFFERENCES = re.compile(
    r"""(abs|rel)time\((S|")    # times from computed or incomplete text
    | formattime\((G|\[)        # an ad that is not a date
    | replaceall\("(a\*)?"      # every match of a pattern that matches the empty string
    | (regexps|replace)\("(a\*)?".*"g"\)
    | unparse\([LG]\)           # HTCondor spreads lists and ads over several lines
    | (evalineachcontext|countmatches)\(MY.T,   # HTCondor loses its place after a missing attribute
    """,
    re.VERBOSE,
)


@pytest.fixture(autouse=True)
def utc(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


def disagreements(texts):
    found = {text: answers(text) for text in set(texts) if not DIFFERENCES.match(text)}
    return {text: pair for text, pair in found.items() if pair[0] != pair[1]}


@pytest.mark.parametrize("name", REPEATABLE)
def test_function(name):
    rng = random.Random(name)
    assert disagreements(call(rng, name) for _ in range(150)) == {}


def test_operators():
    rng = random.Random(1)
    found = disagreements(operation(rng, 3) for _ in range(5000))
    # HTCondor prints relative times through 32 bits, and garbles those that overflow.
    assert {text: pair for text, pair in found.items() if "-24855+" not in pair[1]} == {}
