"""Finds every fault in a set of variables. msgspec by itself stops at the first."""

import re
from collections.abc import Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Generic, TypeVar, Union, get_args, get_origin

from msgspec import Struct, structs

from roost.config.parse import convert
from roost.model.errors import RoostError, did_you_mean

from .variables import SECRET

S = TypeVar("S", bound=Struct)
#: A variable's name, then the keys and positions that lead to a value inside it.
Place = tuple[str | int, ...]

_LOST = object()
_WORDS = {"array": "list", "object": "mapping", "str": "text", "int": "whole number"}


class Sieve(Generic[S]):
    """Takes the bad values out one by one, so that all the others are still checked."""

    def __init__(self, values: Mapping[str, Any], schema: type[S]) -> None:
        self.problems: list[str] = []
        #: Where the values were that it took out.
        self.lost: list[Place] = []
        #: The values that are good in themselves, though they may contradict each other.
        self.values = self._fields(values, schema, ())
        self.settings = self._together(dict(self.values), schema)

    def has_lost(self, *variables: str) -> bool:
        """Whether any of these is, or had in it, a bad value."""
        return any(place[0] in variables for place in self.lost)

    def _together(self, values: dict[str, Any], schema: type[S]) -> S:
        """A schema's own checks name the variable at fault first."""
        while True:
            try:
                return convert(values, schema)
            except RoostError as error:
                problems = re.split(r"; (?=roost_)", str(error))
            self.problems += [problem for problem in problems if not self._follows_from_a_loss(problem)]
            blamed = {name for problem in problems for name in re.findall(r"roost_\w+", problem)[:1]}
            for name in blamed & set(values) or set(values):
                del values[name]
                self.lost.append((name,))

    def _follows_from_a_loss(self, problem: str) -> bool:
        return any(
            all(re.search(rf"\b{re.escape(step)}\b", problem) for step in place if isinstance(step, str))
            for place in self.lost
        )

    def _sift(self, value: Any, kind: Any, place: Place) -> Any:
        if not _fault(value, kind):
            return value
        if place[0] not in SECRET:  # Even a key might be one.
            value = self._inside(value, _bare(kind), place)
        if not (fault := _fault(value, kind)):
            return value
        missing = re.search(r"missing required field `(\w+)`", fault)
        if not missing or (*place, missing[1]) not in self.lost:
            self.problems.append(f"{_written(place)}: {_in_plain_words(fault)}")
        self.lost.append(place)
        return _LOST

    def _inside(self, value: Any, kind: Any, place: Place) -> Any:
        if isinstance(value, dict) and isinstance(kind, type) and issubclass(kind, Struct):
            return self._fields(value, kind, place)
        if isinstance(value, dict) and get_origin(kind) is dict:
            sifted = {key: self._sift(value[key], get_args(kind)[1], (*place, key)) for key in value}
            return {key: item for key, item in sifted.items() if item is not _LOST}
        if isinstance(value, list) and get_origin(kind) is tuple:
            items = [self._sift(item, get_args(kind)[0], (*place, n)) for n, item in enumerate(value)]
            return [item for item in items if item is not _LOST]
        return value

    def _fields(self, values: Mapping[str, Any], schema: type[Struct], place: Place) -> dict[str, Any]:
        kinds, kept = _kinds(schema), {}
        for name, value in values.items():
            if name not in kinds:
                hint = did_you_mean(str(name), list(kinds))
                self.problems.append(f"{_written(place)}: {name} is not a setting{hint}")
                self.lost.append((*place, name))
            elif (value := self._sift(value, kinds[name], (*place, name))) is not _LOST:
                kept[name] = value
        return kept


@cache
def _kinds(schema: type[Struct]) -> dict[str, Any]:
    return {field.encode_name: field.type for field in structs.fields(schema)}


def _bare(kind: Any) -> Any:
    """Without constraints, and without `| None`."""
    if get_origin(kind) in (Annotated, Union, UnionType):
        return _bare(next(inner for inner in get_args(kind) if inner is not NoneType))
    return kind


def _fault(value: Any, kind: Any) -> str:
    try:
        convert(value, kind)
    except RoostError as error:
        return str(error)
    return ""


def _written(place: Place) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place)[1:]


def _in_plain_words(fault: str) -> str:
    if not fault.startswith("Expected `"):
        return fault
    return re.sub(r"`(\w+)(?: \| null)?`", lambda kind: _WORDS.get(kind[1], kind[1]), "e" + fault[1:])
