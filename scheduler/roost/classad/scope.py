"""Ads, how a name is found in them, and the budget of one evaluation."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

from roost.classad import limits
from roost.classad.tree import Expr
from roost.classad.values import UNDEFINED, EvaluationFailure, Operand, fold

Attribute: TypeAlias = Expr | bool | int | float | str | list[str]

#: Names that stand for an ad, unless an attribute has that name.
AD_NAMES = frozenset({"my", "self", "parent", "root", "toplevel", "target", "other"})


class Ad:
    """Named expressions and values. Names ignore case, and a `str` is a string, never an expression."""

    __slots__ = ("by_key", "names")

    def __init__(self, attributes: Mapping[str, Attribute]) -> None:
        self.names = tuple(attributes)
        self.by_key = dict(zip(map(fold, self.names), attributes.values(), strict=True))

    def get(self, name: str) -> Attribute | None:
        """The attribute as it was given."""
        return self.by_key.get(fold(name))

    def items(self) -> Iterable[tuple[str, Attribute]]:
        spellings = {fold(name): name for name in self.names}
        return ((spellings[key], attribute) for key, attribute in self.by_key.items())

    def __repr__(self) -> str:
        return f"Ad({dict(self.items())!r})"


class Run:
    """One evaluation: its time, and what it may still spend."""

    __slots__ = ("allowed", "depth", "now", "patterns", "steps")

    def __init__(self, now: int, steps: int = limits.STEPS) -> None:
        self.now, self.steps, self.allowed, self.depth = now, steps, steps, limits.DEPTH
        #: The regular expressions whose compilation has been paid for.
        self.patterns: set[tuple[str, str]] = set()

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise EvaluationFailure(
                f"the expression takes too many steps; the limit is {self.allowed:,} steps"
            )

    def descend(self, levels: int) -> None:
        self.depth -= levels
        if self.depth < 0:
            raise EvaluationFailure(
                f"attributes refer to each other in a circle, or through more than {limits.DEPTH} levels"
            )


class Scope:
    """An ad during evaluation, with the ad that encloses it and the ad in which bare names are tried next."""

    __slots__ = ("ad", "other", "parent", "run")

    def __init__(self, ad: Ad, run: Run, parent: "Scope | None" = None, other: "Scope | None" = None) -> None:
        self.ad, self.run, self.parent, self.other = ad, run, parent, other

    @property
    def root(self) -> "Scope":
        scope = self
        while scope.parent:
            scope = scope.parent
        return scope

    def force(self, item: Operand) -> Operand:
        """The value of an attribute or a list element that belongs to this ad."""
        kind = type(item)
        if kind is Expr:
            if item.code is None:
                from roost.classad.compiler import compiled

                item.code = compiled(item)
            run = self.run
            run.spend(item.cost)
            run.descend(item.depth)
            value = item.code(self)
            run.depth += item.depth
            return value
        if kind is str and len(item) > 63:
            self.run.spend(len(item) >> 6)
        return Items(item, self) if kind is list else item

    def find(self, key: str) -> "tuple[Scope, Operand] | None":
        """The attribute of that name here or in an enclosing ad, unevaluated, and the ad that holds it."""
        scope: Scope | None = self
        while scope:
            if (item := scope.ad.by_key.get(key)) is not None:
                return scope, item
            if key == "currenttime":
                return scope, self.run.now
            if key in AD_NAMES and not (scope.parent and key in ("target", "other")):
                return scope, scope.named(key)
            if scope := scope.parent:
                self.run.spend(1)
        return None

    def resolve(self, key: str) -> "tuple[Scope, Operand] | None":
        """As `find`, for a bare name, which may also be the other ad's."""
        return self.find(key) or (self.other.find(key) if self.other else None)

    def lookup(self, key: str) -> Operand:
        found = self.find(key)
        return found[0].force(found[1]) if found else UNDEFINED

    def named(self, key: str) -> Operand:
        """The ad that one of `AD_NAMES` stands for."""
        if key in ("target", "other"):
            return self.root.other or UNDEFINED
        if key == "parent":
            return self.parent or UNDEFINED
        return self if key in ("my", "self") else self.root


class Items:
    """A list. Its elements are evaluated when they are used, in the ad where the list was written."""

    __slots__ = ("elements", "scope")

    def __init__(self, elements: Sequence[Operand], scope: Scope) -> None:
        self.elements, self.scope = elements, scope

    def against(self, other: Operand) -> Iterator[Operand]:
        """The elements, for a caller that compares each of them with one value."""
        if type(other) is str:
            self.scope.run.spend(len(self.elements) * (len(other) >> 8))
        return iter(self)

    def __iter__(self) -> Iterator[Operand]:
        self.scope.run.spend(len(self.elements))
        return map(self.scope.force, self.elements)
