"""Parsed expressions."""

from collections.abc import Callable
from typing import Any, Literal

from roost.classad.values import Operand

Kind = Literal[
    "literal", "name", "rooted", "select", "index", "call", "list", "ad", "group", "unary", "chain", "choice"
]

#: Binary operators, from the loosest to the tightest.
LEVELS = (
    ("||",),
    ("&&",),
    ("|",),
    ("^",),
    ("&",),
    ("==", "!=", "=?=", "=!="),
    ("<", "<=", ">", ">="),
    ("<<", ">>", ">>>"),
    ("+", "-"),
    ("*", "/", "%"),
)


class Expr:
    """One node of an expression. Nodes never change, and compare by structure.

    kind      value                      parts
    literal   the value
    name      the name
    rooted    the name in `.name`
    select    the name in `base.name`    base
    index                                base, subscript
    call      the function's name        arguments
    list                                 elements
    ad        the attributes' names      their expressions
    group                                what the parentheses hold
    unary     the operator               operand
    chain     operators of one level     operands, one more than the operators
    choice                               condition, result, ..., the result if none holds
    """

    __slots__ = ("_hash", "code", "cost", "depth", "kind", "parts", "value")

    def __init__(self, kind: Kind, value: Any = None, parts: tuple["Expr", ...] = ()) -> None:
        self.kind, self.value, self.parts = kind, value, parts
        #: The steps that it takes to visit every node once.
        self.cost: int = 1 + (len(value) >> 6 if type(value) is str else 0)
        self.depth: int = 1
        for part in parts:
            self.cost += part.cost
            if part.depth >= self.depth:
                self.depth = part.depth + 1
        #: The compiled form, kept from the first evaluation.
        self.code: Callable[[Any], Operand] | None = None
        self._hash: int | None = None

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Expr)
            and self.kind == other.kind
            and type(self.value) is type(other.value)
            and self.value == other.value
            and (type(self.value) is not float or repr(self.value) == repr(other.value))
            and self.parts == other.parts
        )

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash((self.kind, self.value, self.parts))
        return self._hash

    def __repr__(self) -> str:
        from roost.classad.printer import unparse

        return f"Expr({unparse(self)!r})"
