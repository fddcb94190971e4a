"""Spares a whole translation for a job that differs from another only in plain figures, such as its memory."""

import re
from collections.abc import Mapping

from msgspec.structs import replace

from roost.dialects.htcondor import resources
from roost.dialects.htcondor.commands import EXPRESSIONS
from roost.dialects.htcondor.macros import Definition
from roost.model.spec import JobSpec
from roost.model.units import parse_size

_PLAIN = re.compile(r"(?ai)\s*(-?[1-9][0-9]{0,6})\s*(?:([kmg])b?)?\s*")
_SIZES = ("request_memory", "request_disk")
KEYS = frozenset({"priority", "request_cpus", *_SIZES})
_OVERRULING = ("noop_job", "machine_count", *resources.ALIASES.values())
_MAY_READ_A_REQUEST = re.compile(r"(?i)request_?(cpus|memory|disk)|eval")


def is_model(spec: JobSpec, commands: Mapping[str, Definition], texts: Mapping[str, str]) -> bool:
    """Whether the job of those commands has its figures as they stand, and nothing else that follows from them."""
    is_derived = any(
        key.startswith("retry_request")
        or key in _OVERRULING
        or (key not in EXPRESSIONS and _MAY_READ_A_REQUEST.search(command.text))
        for key, command in commands.items()
    )
    return not (is_derived or spec.local) and changed(spec, texts) == spec


def changed(spec: JobSpec, texts: Mapping[str, str]) -> JobSpec | None:
    """`texts` are values of some of `KEYS`. None unless each is plain and valid."""
    priority, sizes = spec.priority, {}
    for key, text in texts.items():
        if not (match := _PLAIN.fullmatch(text)):
            return None
        number, suffix = int(match[1]), match[2]
        if key == "priority" and not suffix:
            priority = number
        elif key == "request_cpus" and number > 0 and not suffix:
            sizes["cpus"] = number
        elif key in _SIZES and number > 0:
            unit = resources.UNITS[key]
            size = parse_size(f"{number}{suffix}") if suffix else number * unit
            sizes[key.removeprefix("request_")] = -(-size // unit) * unit
        else:
            return None
    chunks = (replace(spec.chunks[0], **sizes),) if sizes else spec.chunks
    return replace(spec, priority=priority, chunks=chunks)
