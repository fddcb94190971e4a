"""Expressions and values as text."""

import math
import re

from roost.classad import limits, timetext
from roost.classad.lexer import ESCAPES, KEYWORDS
from roost.classad.scope import Items, Scope
from roost.classad.tree import Expr
from roost.classad.values import AbsTime, EvaluationFailure, Operand, RelTime, Special, Value, fold, to_bytes

_ESCAPED = {byte: f"\\{byte:03o}" for byte in (*range(32), *range(127, 256))}
_ESCAPED |= {ord(character): "\\" + letter for letter, character in ESCAPES.items()} | {ord("\\"): "\\\\"}


def quote(text: str) -> str:
    """A line-syntax literal. One whose text ends in a backslash can stand only at an expression's end."""
    if "\0" in text:
        raise ValueError("a ClassAd string cannot hold a NUL character")
    return '"' + text.replace('"', '\\"') + '"'


def unparse(expr: Expr) -> str:
    """Line-syntax text that `parse` reads back."""
    printer = _Printer()
    printer.write(expr)
    for place in printer.unclosed:
        if place < len(printer.pieces) - 1:
            # No literal can end in a backslash here, so an expression stands in for it.
            printer.pieces[place] = f'substr({printer.pieces[place][:-1]} ",0,-1)'
    return "".join(printer.pieces)


def literal(value: Value) -> str:
    """A finished value, as line-syntax text."""
    printer = _Printer()
    printer.write(value)
    return "".join(printer.pieces)


def display(value: Operand) -> str:
    """An expression or a value as the language's own string() and unparse() show it."""
    printer = _Display()
    printer.write(value)
    return "".join(printer.pieces)


class _Printer:
    def __init__(self) -> None:
        self.pieces: list[str] = []
        #: The places of the strings that end in a backslash.
        self.unclosed: list[int] = []

    def emit(self, text: str) -> None:
        self.pieces.append(text)

    def quoted(self, text: str, mark: str) -> str:
        if mark == '"' and text.endswith("\\"):
            self.unclosed.append(len(self.pieces))
        return mark + text.replace(mark, "\\" + mark) + mark

    def real(self, number: float) -> str:
        return repr(number).replace("inf", "1e999")

    def operator(self, symbol: str) -> str:
        return symbol

    def name(self, name: str) -> str:
        plain = re.fullmatch(r"(?a)[A-Za-z_]\w*", name) and name.lower() not in KEYWORDS
        return name if plain else self.quoted(name, "'")

    def write(self, item: Operand) -> None:
        match item:
            case Expr():
                self.expression(item)
            case str():
                self.emit(self.quoted(item, '"'))
            case bool() | int():
                self.emit(str(item).lower())
            case float():
                self.emit(self.real(item))
            case Special():
                self.emit(item.value)
            case AbsTime() | RelTime():
                self.emit(f'{"abs" if type(item) is AbsTime else "rel"}Time("{timetext.write(item)}")')
            case dict():
                self.ad(list(item.items()))
            case Scope():
                self.ad(list(item.ad.items()))
            case _:
                self.sequence("{ ", item.elements if type(item) is Items else item, " }")

    def sequence(self, opener: str, items: Operand, closer: str) -> None:
        self.emit(opener)
        for place, item in enumerate(items):
            if place:
                self.emit(",")
            self.write(item)
        self.emit(closer)

    def ad(self, attributes: list[tuple[str, Operand]]) -> None:
        self.emit("[ ")
        for place, (name, item) in enumerate(attributes):
            self.emit(f"{'; ' if place else ''}{self.name(name)} = ")
            self.write(item)
        self.emit(" ]")

    def expression(self, expr: Expr) -> None:
        value, parts = expr.value, expr.parts
        match expr.kind:
            case "literal":
                self.write(value)
            case "name":
                self.emit(self.name(value))
            case "rooted":
                self.emit("." + self.name(value))
            case "select":
                self.write(parts[0])
                self.emit((" ." if type(parts[0].value) is int else ".") + self.name(value))
            case "index":
                self.write(parts[0])
                self.sequence("[", parts[1:], "]")
            case "call":
                self.sequence(self.name(value) + "(", parts, ")")
            case "list":
                self.write(parts)
            case "ad":
                self.ad(list(zip(value, parts, strict=True)))
            case "group":
                self.sequence("(", parts, ")")
            case "unary":
                self.emit(self.operator(value))
                self.write(parts[0])
            case "chain" | "choice":
                self.write(parts[0])
                for symbol, part in zip(value or "?:" * (len(parts) // 2), parts[1:], strict=True):
                    self.emit(f" {self.operator(symbol).strip()} ")
                    self.write(part)


class _Display(_Printer):
    """HTCondor's bracketed syntax, which rounds reals and sorts attributes."""

    length = 0

    def emit(self, text: str) -> None:
        self.length += len(text)
        if self.length > limits.STRING_CHARACTERS:
            raise EvaluationFailure(limits.STRING_TOO_LONG)
        super().emit(text)

    def quoted(self, text: str, mark: str) -> str:
        return mark + to_bytes(text).decode("latin-1").translate(_ESCAPED).replace(mark, "\\" + mark) + mark

    def real(self, number: float) -> str:
        if math.isfinite(number):
            return f"{number:.15E}" if number else f"{number:.1f}"
        return 'real("NaN")' if math.isnan(number) else f'real("{number:F}")'

    def operator(self, symbol: str) -> str:
        return {"=?=": "is", "=!=": "isnt"}.get(symbol, " " + symbol)

    def ad(self, attributes: list[tuple[str, Operand]]) -> None:
        super().ad(sorted(attributes, key=lambda pair: (len(pair[0]), fold(pair[0]))))
