"""Writes docs/variables.md and the roles' argument specs from the schema. Run it with `make reference`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from msgspec import inspect, json

from roost.config.settings import Duration, Size
from roost.model.units import format_duration, format_size

from .variables import SCHEMAS, SECRET
from .wheels import COLLECTION

#: The role that takes each schema's variables, and the heading of its table.
_ROLES = {
    "rollout": ("site", "Rollout"),
    "head": ("head", "Head"),
    "portal": (None, "The portal, on the head"),
    "agent": ("submit", "Submit hosts, the head and compute elements"),
    "worker": ("worker", "Workers"),
    "power": (None, "Elastic workers"),
    "ce": ("ce", "Compute elements"),
    "playbooks": (None, "Playbooks"),
}
#: For each kind of value, Ansible's type and the reader's word.
_TYPES: dict[type, tuple[str, str]] = {
    inspect.BoolType: ("bool", "true or false"),
    inspect.IntType: ("int", "number"),
    inspect.FloatType: ("float", "number"),
    inspect.StrType: ("str", "text"),
    inspect.LiteralType: ("str", "text"),
    inspect.VarTupleType: ("list", "list"),
    inspect.DictType: ("dict", "mapping"),
    inspect.StructType: ("dict", "mapping"),
}
_INTRODUCTION = """\
# Inventory variables

<!-- Written by `make reference` from roost.config.settings and plugins/plugin_utils/variables.py. -->

None is required. Set a variable for a host, a group or `all`; null asks for the default. Any other name that
starts with `roost_` is refused. `roost_operator_hosts`, `roost_outside_hosts`, `roost_ca_dir`,
`roost_ca_passphrase`, `roost_site_passphrases` and `roost_cache_dir` are read from the first head's variables.

A size is written like `500MB` or `2GB`, in powers of 1024; a bare number is MB. A duration is written like
`90s`, `2h` or `"1:30:00"`; a bare number is seconds. A moment is written like `2030-03-04 09:00`.
"""
_KEYS = """\
## Keys

These are the keys within the variables above. The page that a variable links to says what they mean, and what
happens without one that has no default here.
"""
_Row = tuple[str, str, str]


@dataclass(frozen=True)
class _Keys:
    name: str
    rows: list[_Row]


@dataclass(frozen=True)
class _Variable:
    name: str
    type: inspect.Type
    description: str


def files() -> dict[Path, str]:
    contents = " · ".join(f"[{heading}](#{_anchor(heading)})" for _, heading in _ROLES.values())
    page, specs = [_INTRODUCTION, f"{contents} · [Keys](#keys)\n"], {}
    keys: dict[type, _Keys] = {}
    for part, (role, heading) in _ROLES.items():
        variables = list(_variables(part))
        rows = [(f"`{v.name}`", _kind(v.type, v.name, keys), _linked(v.description)) for v in variables]
        page.append(_table(f"## {heading}", ("Variable", "Value", "Meaning"), rows))
        if role:
            specs[COLLECTION / "roles" / role / "meta/argument_specs.yml"] = _spec(heading, variables)
    page += [
        _KEYS,
        *(_table(f"### {one.name}", ("Key", "Value", "Default"), one.rows) for one in keys.values()),
    ]
    return {COLLECTION / "docs/variables.md": "\n".join(page), **specs}


def _spec(heading: str, variables: list[_Variable]) -> str:
    options = {
        v.name: {
            "type": _TYPES.get(type(next(_alternatives(v.type))), ("raw",))[0],
            "description": v.description,
        }
        | ({"no_log": True} if v.name in SECRET else {})
        for v in variables
    }
    spec = {"argument_specs": {"main": {"short_description": heading, "options": options}}}
    return f"# Written by `make reference`.\n---\n{yaml.safe_dump(spec, sort_keys=False, width=90)}"


def _variables(part: str) -> Iterator[_Variable]:
    schema = inspect.type_info(SCHEMAS[part])
    assert isinstance(schema, inspect.StructType)
    for field in schema.fields:
        assert isinstance(field.type, inspect.Metadata), f"{field.encode_name} has no description"
        description = (field.type.extra_json_schema or {})["description"]
        default = _default(field.default)
        yield _Variable(
            field.encode_name, field.type, f"{description} Default: {default}." if default else description
        )


def _alternatives(described: inspect.Type) -> Iterator[inspect.Type]:
    if isinstance(described, inspect.Metadata):
        yield from _alternatives(described.type)
    elif isinstance(described, inspect.UnionType):
        for one in described.types:
            yield from _alternatives(one)
    elif not isinstance(described, inspect.NoneType):
        yield described


def _kind(described: inspect.Type, name: str, keys: dict[type, _Keys]) -> str:
    """The reader's words for a value. Each struct gets one table in `keys`, named for its first use."""
    return ", ".join(dict.fromkeys(_word(one, name, keys) for one in _alternatives(described)))


def _word(plain: inspect.Type, name: str, keys: dict[type, _Keys]) -> str:
    match plain:
        case inspect.CustomType():
            return plain.cls.__name__.lower()
        case inspect.LiteralType():
            return ", ".join(f"`{value}`" for value in plain.values)
        case inspect.VarTupleType() | inspect.ListType():
            return f"list of {_kind(plain.item_type, name, keys)}"
        case inspect.DictType():
            return f"by name: {_kind(plain.value_type, name, keys)}"
        case inspect.StructType():
            if plain.cls not in keys:
                keys[plain.cls] = table = _Keys(name, [])
                for field in plain.fields:
                    kind = _kind(field.type, f"{name}.{field.encode_name}", keys)
                    default = "required" if field.required else _default(field.default)
                    table.rows.append((f"`{field.encode_name}`", kind, default))
            return f"[keys](#{_anchor(keys[plain.cls].name)})"
    return _TYPES[type(plain)][1]


def _default(value: Any) -> str:
    if isinstance(value, Size):
        return f"`{format_size(value)}`"
    if isinstance(value, Duration):
        return f"`{format_duration(value)}`"
    if isinstance(value, int | float) or (isinstance(value, str | tuple) and value):
        return f"`{value if isinstance(value, str) else json.encode(value).decode()}`"
    return ""


def _table(heading: str, columns: _Row, rows: list[_Row]) -> str:
    first, *rest = (" | ".join(cell.replace("|", r"\|") for cell in row) for row in (columns, *rows))
    return f"{heading}\n\n| {first} |\n|---|---|---|\n" + "".join(f"| {line} |\n" for line in rest)


def _linked(description: str) -> str:
    return re.sub(r"docs/([\w-]+\.md)", r"[\1](\1)", description)


def _anchor(heading: str) -> str:
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


if __name__ == "__main__":
    for path, content in files().items():
        path.write_text(content)
