"""Generates expressions, and compares Roost's answers with those of HTCondor's own library."""

import classad2
import htcondor2  # noqa: F401  Importing it gives classad2 the semantics of HTCondor's tools.

from roost import classad
from roost.classad.functions import FUNCTIONS
from roost.classad.tree import LEVELS

MY = {"N": "3", "S": '"Ab c"', "L": '{1, N, "x"}', "G": "[a = 1; b = N]", "E": "N * 2 + Far + TARGET.N"}
TARGET = {"N": "8", "T": "TARGET.N + N", "Cards": "{[m = 1], [m = 5; k = S]}"}

SCALARS = ["undefined", "error", "true", "false", "0", "1", "2", "7", "100000", "0.0", "2.5", "0.5", "3.0"]
SCALARS += ["absTime(86400)", "absTime(1700000000, 3600)", "relTime(90)", "relTime(93784.5)"]
TEXTS = [
    "",
    " ",
    ",",
    "a",
    "A",
    "b",
    "i",
    "g",
    "<",
    "==",
    "is",
    "true",
    "12",
    "2.5x",
    "0x1p3",
    "1,2, 3",
    "4;5",
]
TEXTS += ["a,b", "b, A", "a,,b, ,c", "x@y", "1.10", "1.9", "1.09", "(a)|(b)", "^.", "a*", "A=1 B='x y'"]
TEXTS += ["A=1;B=2", "it's", "%Y-%m-%d %j %s", "N + 1", "a b  c"]
COMPOUNDS = ["{}", "{1, 2.5}", '{"a", "B"}', "{undefined, 2}", "{true}", "{2, error}", '{"", "a"}', "{{1}}"]
COMPOUNDS += ["{4, 2, 8}", "[]", "[a = 1]", "{[a = 1], [a = 2]}"]
NAMES = ["N", "S", "L", "G", "E", "T", "Nope", "MY.N", "TARGET.N", "MY.T", "Cards", "G.b", "m"]
ATOMS = SCALARS + [f'"{text}"' for text in TEXTS] + COMPOUNDS + NAMES
OPERATORS = [symbol for level in LEVELS for symbol in level]
REPEATABLE = sorted(set(FUNCTIONS) - {"random", "time", "currenttime", "daytime"})


def call(rng, name):
    counts = FUNCTIONS[name].counts
    count = rng.choice(counts[:4]) if rng.random() < 0.95 else rng.randrange(5)
    pools = [ATOMS, [f'"{text}"' for text in TEXTS], SCALARS, COMPOUNDS]
    if name in ("abstime", "formattime"):
        count = max(count, 1)
    return f"{name}({', '.join(rng.choice(rng.choice(pools)) for _ in range(count))})"


def operation(rng, depth):
    if not depth:
        return rng.choice(ATOMS if rng.random() < 0.3 else SCALARS)
    a, b, c = (operation(rng, rng.randrange(depth)) for _ in range(3))
    forms = [f"{a} {rng.choice(OPERATORS)} {b}"] * 6 + [f"({a})", f"{rng.choice('-+!~')}({a})"]
    forms += [f"{a} ? {b} : {c}", f"({a}) ?: ({b})", f"({a})[{b}]", f"({a}).a", f"ifThenElse({a}, {b}, {c})"]
    return rng.choice(forms)


def _plain(value):
    """A form in which both libraries' values compare by type as well as by value."""
    if isinstance(value, classad2.Value):
        return value.name.upper()
    return repr(value)


def answers(text):
    """Roost's answer and HTCondor's. Times, lists and ads are compared through string()."""
    wrapper = "(isList(X) || isClassAd(X) || isAbsTime(X) || isRelTime(X)) ? strcat('_', string(X)) : X"
    mine = MY | {"X": text, "_": '"shown as "', "R": wrapper}
    try:
        ads = [
            {name: classad.parse(item, new_syntax=True) for name, item in ad.items()} for ad in (mine, TARGET)
        ]
        ours = _plain(classad.evaluate(ads[0]["R"], *map(classad.Ad, ads)))
    except classad.ClassAdSyntaxError:
        ours = "syntax error"
    try:
        my, target = (
            classad2.ClassAd("[" + ";".join(map("=".join, ad.items())) + "]") for ad in (mine, TARGET)
        )
    except classad2.ClassAdException:
        return ours, "syntax error"
    try:
        return ours, _plain(classad2.ExprTree("R").eval(my, target))
    except (classad2.ClassAdException, RuntimeError):
        return ours, "ERROR"
