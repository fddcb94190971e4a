"""Turns YAML into checked configuration, with errors that name the file and the line."""

import re
from collections.abc import Callable
from copy import deepcopy
from typing import Any, TypeVar, cast

import msgspec
import yaml

from roost.config.base import Duration, Moment, Size
from roost.model import typography
from roost.model.errors import InputError, RoostError
from roost.model.text import decode
from roost.model.units import parse_duration, parse_size, parse_time

T = TypeVar("T")

_PARSERS: dict[type, Callable[[str], float]] = {
    Size: parse_size,
    Duration: parse_duration,
    Moment: parse_time,
}


class _Loader(yaml.CSafeLoader):
    """YAML libraries let the last of two equal keys win, which hides a mistake."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise _Repeated(key.start_mark.line + 1, key.value)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


class _Repeated(Exception):
    pass


def parse(data: bytes, file: str, schema: type[T]) -> T:
    return parse_with(data, file, lambda values: convert(values, schema))


def parse_with(data: bytes, file: str, check: Callable[[Any], T]) -> T:
    text = decode(data, file)
    try:
        return check(yaml.load(text, _Loader) or {})
    except _Repeated as error:
        raise InputError(file, error.args[0], f"{error.args[1]} is given twice") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "; indent with spaces, not tabs" if re.search(r"^ *\t", text, re.MULTILINE) else ""
        if "\xa0" in text:
            first = text.count("\n", 0, text.index("\xa0")) + 1
            hint += f"; line {first} has no-break spaces, as pasted text may"
        raise InputError(file, line, f"not valid YAML: {error.problem}{hint}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(file, 1, f"not valid YAML: {error}") from None
    except RoostError as error:
        line, problem = _line_of(str(error), text), str(error)
        raise InputError(file, line, typography.with_cause(problem, text.split("\n")[line - 1])) from None


def convert(values: object, schema: type[T]) -> T:
    """Check plain data, such as an inventory's variables, against a schema."""
    _refuse_pasted(values, "", set())
    try:
        return _convert(values, schema)
    except msgspec.ValidationError as error:
        message = re.sub(r".* - at `key` in", "a name must be text, so put it in quotes - at", str(error))
        problem, _, where = message.removesuffix(" - at `$`").partition(" - at `$.")
        where = _with_keys(where.rstrip("`"), values, schema, str(error)).removeprefix("settings").lstrip(".")
        raise RoostError(f"{where}: {problem}" if where else problem) from None


def _refuse_pasted(value: object, path: str, seen: set[int]) -> None:
    """A name that only looks right would match nobody, in a ban as in a list of operators."""
    if isinstance(value, str):
        if problem := typography.in_value(value):
            raise RoostError(f"{path}: {problem}")
    elif isinstance(value, dict | list) and id(value) not in seen:  # An alias may lead back here.
        seen.add(id(value))
        for key, item in value.items() if isinstance(value, dict) else (("", item) for item in value):
            within = f"{path}.{key}".strip(".").removeprefix("settings.")
            _refuse_pasted(key, within, seen)
            _refuse_pasted(item, within, seen)


def _convert(values: object, schema: type[T]) -> T:
    return msgspec.convert(values, schema, strict=False, dec_hook=_with_units)


def _with_keys(path: str, values: object, schema: type, error: str) -> str:
    """msgspec writes `[...]` for a mapping's key. The key at fault is the one that gives the same error alone."""
    if "[...]" not in path:
        return path
    values = within = cast(Any, deepcopy(values))

    def fails_alike(mapping: dict[Any, Any], key: object, value: object) -> bool:
        mapping.clear()
        mapping[key] = value
        try:
            _convert(values, schema)
        except msgspec.ValidationError as other:
            return str(other) == error
        return False

    for step in re.findall(r"\[\.\.\.\]|\w+", path):
        if step == "[...]":
            key = next((key for key, value in list(within.items()) if fails_alike(within, key, value)), None)
            if key is None:  # A YAML alias made this mapping part of another too.
                break
            path = path.replace(step, f".{key}", 1)
        within = within[key if step == "[...]" else int(step) if step.isdigit() else step]
    return path


def _with_units(wanted: type, value: Any) -> Any:
    try:
        return wanted(_PARSERS[wanted](str(value)))
    except RoostError as error:
        raise ValueError(str(error)) from None


def _line_of(problem: str, text: str) -> int:
    """The line of the first variable that the message names, or of the key that it names within that."""
    at, place = 0, re.search(r"roost_\w+(?:[\w.-]+|: [\w./-]+(?=:))?", problem)
    for key in re.findall(r"\w+", place[0]) + re.findall(r"unknown field `(\w+)`", problem) if place else ():
        if found := re.compile(rf"\b{key}[\"']?\s*:").search(text, at):
            at = found.end()
    return text.count("\n", 0, at) + 1
