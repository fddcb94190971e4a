"""Numbers and truth values in a submit file, which may be written as ClassAd expressions."""

import math
import time

from roost import classad
from roost.model import template

_TRUTH = {"true": True, "t": True, "yes": True, "false": False, "f": False, "no": False}


class NeedsCluster(ValueError):
    """The file has to be read again, with a reserved id for $(Cluster)."""

    def __init__(self) -> None:
        super().__init__("$(Cluster) is chosen after submission, so it can only be used as it is")


def value_of(text: str, job: classad.Ad | None = None) -> classad.Value:
    """The text's value, or ERROR if it is not an expression."""
    if template.ID in text:
        raise NeedsCluster
    try:
        return classad.evaluate_or_fail(classad.parse(text), job, now=int(time.time()))
    except classad.ClassAdSyntaxError:
        return classad.ERROR
    except classad.EvaluationFailure as error:
        if job:  # Its attributes may yet change.
            return classad.ERROR
        raise ValueError(str(error)) from None


def number(text: str) -> int | float:
    digits = text.strip().lstrip("+-")
    # Unlike an expression, a plain number may start with zeros.
    if digits.isascii() and digits.isdigit() and len(text) < 19 and text.count("-") + text.count("+") < 2:
        return int(text.strip())
    value = value_of(text)
    if not isinstance(value, int | float) or not math.isfinite(value):
        raise ValueError(f"'{text}' is not a number")
    return value + 0


def integer(text: str) -> int:
    return int(number(text))


def truth(text: str) -> bool:
    value = _TRUTH[text.lower()] if text.lower() in _TRUTH else value_of(text)
    if not isinstance(value, int | float):
        raise ValueError(f"'{text}' is neither true nor false")
    return bool(value)
