"""Requests for cores, memory, disk and time, worked out at submission."""

import math
import re

from roost import classad
from roost.dialects.htcondor.commands import Commands
from roost.dialects.htcondor.evaluation import value_of
from roost.model import template
from roost.model.errors import RoostError
from roost.model.spec import Chunk
from roost.model.units import KIB, MIB, parse_size

#: The bytes that a request of 1 stands for.
_UNITS = {"request_memory": MIB, "request_disk": KIB}
_REQUESTS = {key.replace("_", ""): key for key in ("request_cpus", *_UNITS)}
_QUANTITY = re.compile(r"(?ai)(\d+\.?\d*|\.\d+)\s*([kmgt](?:i?b)?|b)?")
_ADVICE = {"request_cpus": "write a number", **dict.fromkeys(_UNITS, "write a size like 500MB or 2GB")}
#: The job's number, which the caller supplies as if it were a command.
PROC_ID = "procid"


def _as_expression(commands: Commands, key: str) -> str:
    """A command's text, with a size turned into a number of the command's own unit."""
    text = commands.known(key)
    match = _QUANTITY.fullmatch(text) if key in _ADVICE else None
    if not match or (match[2] and key not in _UNITS):
        return text or ("1" if key == "request_cpus" else "undefined")
    amount, suffix = match[1].rstrip("."), (match[2] or "").lower()
    if not suffix:
        return str(math.ceil(min(float(amount), 1 << 62)))
    try:
        size = parse_size(f"0{amount}K") // KIB if suffix == "b" else parse_size(f"0{amount}{suffix}")
    except RoostError:
        raise commands.error(key, f"{text} is more than any machine has") from None
    return str(-(-size // _UNITS[key]))


def _evaluate(commands: Commands, key: str) -> classad.Value:
    """The command's value among the attributes that it refers to."""
    attributes: dict[str, classad.Expr] = {}
    pending, seen = [(key, key)], {key}
    while pending:
        name, source = pending.pop()
        text = _as_expression(commands, source)
        if template.ID in text:
            raise commands.error(key, "this cannot depend on $(Cluster), which is chosen after submission")
        try:
            attributes[name] = classad.parse(text)
        except classad.ClassAdSyntaxError:
            return classad.ERROR
        names = classad.references(attributes[name])
        if names is None:
            names = frozenset(
                {*_REQUESTS, *(given[3:] for given in commands.given if given.startswith("my."))}
            )
        for wanted in names - seen:
            seen.add(wanted)
            source = _REQUESTS.get(wanted) or (wanted if wanted == PROC_ID else "my." + wanted)
            if source in commands.given or wanted in _REQUESTS:
                pending.append((wanted, source))
            elif wanted != "currenttime":
                commands.note(key, f"is worked out once, at submission, when {wanted} is undefined")
    return value_of(_as_expression(commands, key), classad.Ad(attributes))


def _amount(commands: Commands, key: str, unit: int, most: int) -> int:
    text = commands.text(key)
    if text.lower() in ("", "undefined"):
        return 0
    value = _evaluate(commands, key)
    if not isinstance(value, int | float) or not value >= 0:
        advice = _ADVICE.get(key, "write a number of seconds")
        raise commands.error(
            key, f"'{text}' does not give an amount; {advice}, or an expression without units"
        )
    if value * unit >= most:
        raise commands.error(key, f"{text} is more than any machine has")
    return math.ceil(value) * unit


def chunk(commands: Commands) -> Chunk:
    memory, disk = (_amount(commands, key, unit, 1 << 59) for key, unit in _UNITS.items())
    return Chunk(max(1, _amount(commands, "request_cpus", 1, 1 << 30)), memory, disk)


def walltime(commands: Commands) -> int:
    """The tightest of the limits that are given."""
    keys = ("allowed_execute_duration", "allowed_job_duration", "my.maxruntime")
    return min(filter(None, [_amount(commands, key, 1, 1 << 40) for key in keys]), default=0)
