"""Builds an expression's tree from its text."""

from functools import lru_cache

from roost.classad import limits
from roost.classad.lexer import ClassAdSyntaxError, Token, tokens
from roost.classad.tree import LEVELS, Expr, Kind
from roost.classad.values import LARGEST, SMALLEST, fold

_LEVEL = {operator: level for level, operators in enumerate(LEVELS) for operator in operators}
_UNARY = ("-", "+", "!", "~")
_HINTS = {"=": "==", "and": "&&", "or": "||"}
_TOO_DEEP = f"an expression may be nested at most {limits.NESTING} levels deep"


def parse(text: str, *, new_syntax: bool = False) -> Expr:
    """The expression in a text. In the line syntax of submit files, a backslash escapes only a quote."""
    return (_parse_short if len(text) <= 1000 else _parse_long)(text, new_syntax)


def _parse(text: str, new_syntax: bool) -> Expr:
    parser = _Parser(text, new_syntax)
    try:
        expr = parser.expression()
    except RecursionError:
        raise parser.error(_TOO_DEEP) from None
    parser.expect("end", "an operator")
    return expr


# Equal texts share one tree, and so one compiled form. Few long ones are kept, as their trees are large.
_parse_short = lru_cache(maxsize=2048)(_parse)
_parse_long = lru_cache(maxsize=8)(_parse)


class _Parser:
    def __init__(self, text: str, new_syntax: bool) -> None:
        self.text, self.new_syntax = text, new_syntax
        self.rest = tokens(text, new_syntax)[::-1]
        self.nesting = 0

    def error(self, problem: str, token: Token | None = None) -> ClassAdSyntaxError:
        return ClassAdSyntaxError(problem, self.text, (token or self.rest[-1]).position)

    def accept(self, kind: str) -> Token | None:
        return self.rest.pop() if self.rest[-1].kind == kind else None

    def expect(self, kind: str, wanted: str = "") -> Token:
        if token := self.accept(kind):
            return token
        hint = _HINTS.get(str(self.rest[-1].value).lower())
        raise self.error(f"expected {wanted or repr(kind)}" + (f"; did you mean {hint}?" if hint else ""))

    def node(self, kind: Kind, value: object, *parts: Expr) -> Expr:
        expr = Expr(kind, value, parts)
        if expr.depth > limits.NESTING:
            raise self.error(_TOO_DEEP)
        return expr

    def expression(self) -> Expr:
        parts = [self.binary(0)]
        while self.accept("?"):
            if self.accept(":"):
                # Written with a space, the default operator binds as loosely as a conditional.
                sides = (self.node("group", None, side) for side in (parts.pop(), self.nested()))
                parts.append(self.node("chain", ("?:",), *sides))
                break
            parts.append(self.nested())
            self.expect(":")
            parts.append(self.binary(0))
        return parts[0] if len(parts) == 1 else self.node("choice", None, *parts)

    def nested(self) -> Expr:
        self.nesting += 1
        if self.nesting > limits.NESTING:
            raise self.error(_TOO_DEEP)
        expr = self.expression()
        self.nesting -= 1
        return expr

    def binary(self, loosest: int) -> Expr:
        left = self.unary()
        while (level := _LEVEL.get(self.rest[-1].kind, -1)) >= loosest:
            operators, operands = [], [left]
            while _LEVEL.get(self.rest[-1].kind) == level:
                operators.append(self.rest.pop().kind)
                operands.append(self.binary(level + 1))
            left = self.node("chain", tuple(operators), *operands)
        return left

    def at_prefix(self) -> bool:
        """Whether a unary operator comes next. The sign of a number is part of the number."""
        kind = self.rest[-1].kind
        return kind in _UNARY and not (kind == "-" and self.rest[-2].kind == "number")

    def unary(self) -> Expr:
        prefixes = []
        while self.at_prefix():
            prefixes.append(self.rest.pop().kind)
        operands = [self.postfix(self.primary())]
        while self.accept("?:"):
            operands.append(self.unary() if self.at_prefix() else self.postfix(self.primary()))
        defaults = ("?:",) * (len(operands) - 1)
        expr = self.node("chain", defaults, *operands) if defaults else operands[0]
        for operator in reversed(prefixes):
            expr = self.node("unary", operator, expr)
        return expr

    def postfix(self, expr: Expr) -> Expr:
        while self.rest[-1].kind in (".", "["):
            if self.rest.pop().kind == ".":
                expr = self.node("select", self.name(), expr)
            else:
                expr = self.node("index", None, expr, self.nested())
                self.expect("]")
        return expr

    def name(self) -> str:
        return str(self.expect("name", "an attribute's name").value)

    def primary(self) -> Expr:
        if self.rest[-1].kind not in ("name", "literal", "number", "-", "(", "{", "[", "."):
            raise self.error("expected a value")
        token = self.rest.pop()
        match token.kind:
            case "name":
                return self.call(token) if self.accept("(") else Expr("name", token.value)
            case "literal":
                return self.literal(token)
            case "number":
                return self.number(token, "")
            case "-":
                return self.number(self.rest.pop(), "-")
            case "(":
                inner = self.nested()
                self.expect(")")
                return self.node("group", None, inner)
            case "{":
                return self.node("list", None, *self.sequence("}"))
            case "[":
                return self.ad()
        return Expr("rooted", self.name())

    def literal(self, token: Token) -> Expr:
        if not self.new_syntax or type(token.value) is not str:
            return Expr("literal", token.value)
        pieces = [token.value]
        while self.rest[-1].kind == "literal" and type(self.rest[-1].value) is str:
            pieces.append(self.rest.pop().value)
        return Expr("literal", "".join(pieces))

    def number(self, token: Token, sign: str) -> Expr:
        digits = token.value
        if not digits.isdigit():
            return Expr("literal", float(sign + digits))
        if digits[0] == "0" and len(digits) > 1 and not sign:
            raise self.error("an integer cannot start with 0", token)
        if len(digits) > 40 or not SMALLEST <= int(sign + digits) <= LARGEST:
            raise self.error("this integer does not fit in 64 bits", token)
        return Expr("literal", int(sign + digits))

    def sequence(self, closer: str) -> list[Expr]:
        if self.accept(closer):
            return []
        items = [self.nested()]
        while self.accept(",") or (closer == ")" and self.accept(";")):
            items.append(self.nested())
        self.expect(closer, f"',' or {closer!r}")
        return items

    def call(self, name: Token) -> Expr:
        arguments = self.sequence(")")
        function = name.value.lower()
        if function in ("abstime", "reltime") and len(arguments) == 1:
            text = arguments[0].value
            if arguments[0].kind == "literal" and type(text) is str:
                from roost.classad import timetext

                time = timetext.read_absolute(text) if function == "abstime" else timetext.read_relative(text)
                if time is None:
                    raise self.error(f"{name.value} cannot read this time", name)
                return Expr("literal", time)
        return self.node("call", name.value, *arguments)

    def ad(self) -> Expr:
        attributes: dict[str, tuple[str, Expr]] = {}
        while not self.accept("]"):
            if self.accept(";"):
                continue
            name = self.name()
            self.expect("=")
            attributes[fold(name)] = name, self.nested()
            if self.rest[-1].kind != "]":
                self.expect(";", "';' or ']'")
        pairs = attributes.values()
        return self.node("ad", tuple(name for name, _ in pairs), *(expr for _, expr in pairs))
