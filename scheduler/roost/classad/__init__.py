"""The ClassAd expression language: parse, compile, print. docs/classads.md describes it."""

from roost.classad.analysis import references
from roost.classad.evaluation import evaluate, evaluate_and_count, evaluate_or_fail
from roost.classad.lexer import ClassAdSyntaxError
from roost.classad.parser import parse
from roost.classad.printer import quote, unparse
from roost.classad.scope import Ad
from roost.classad.tree import Expr
from roost.classad.values import ERROR, UNDEFINED, AbsTime, EvaluationFailure, RelTime, Value, is_true

__all__ = [
    "ERROR",
    "UNDEFINED",
    "AbsTime",
    "Ad",
    "ClassAdSyntaxError",
    "EvaluationFailure",
    "Expr",
    "RelTime",
    "Value",
    "evaluate",
    "evaluate_and_count",
    "evaluate_or_fail",
    "is_true",
    "parse",
    "quote",
    "references",
    "unparse",
]
