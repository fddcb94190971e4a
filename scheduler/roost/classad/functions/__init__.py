"""The built-in functions. They are loaded when the first call is compiled."""

from roost.classad.functions import lists, numbers, patterns, reflection, stringlists, strings, times
from roost.classad.functions.table import FUNCTIONS

__all__ = ["FUNCTIONS", "lists", "numbers", "patterns", "reflection", "stringlists", "strings", "times"]
