"""Requests for cores, memory, disk, time and counted things, worked out at submission."""

import math
import re

from roost import classad
from roost.dialects.htcondor.commands import Commands
from roost.dialects.htcondor.evaluation import NeedsCluster, value_of
from roost.dialects.htcondor.macros import Definition
from roost.dialects.htcondor.vocabulary import COMMANDS, is_custom_request
from roost.model import template
from roost.model.errors import RoostError, did_you_mean
from roost.model.figures import Counts
from roost.model.requirements import mentioned
from roost.model.spec import NAME, Chunk
from roost.model.units import KIB, MIB, format_size, parse_size

#: The bytes that a request of 1 stands for.
UNITS = {"request_memory": MIB, "request_disk": KIB}
_REQUESTS = {key.replace("_", ""): key for key in ("request_cpus", "request_gpus", *UNITS)}
UNITS |= {f"retry_{key}{suffix}": unit for key, unit in UNITS.items() for suffix in ("", "_max", "_increase")}
UNITS |= {"gpus_minimum_memory": MIB, "image_size": KIB}
#: Attributes in which some sites give these requests.
ALIASES = {"request_memory": "my.jobmemorylimit", "request_disk": "my.max_disk_kb"}
#: A request that follows from these alone is the site's default, until the job has run.
_MEASURED = frozenset({"memoryusage", "residentsetsize", "imagesize", "diskusage", "transferinputsizemb"})
#: A request that mentions one of these is worked out again each time that the job waits.
_LIFE = _MEASURED | {
    *("cpusprovisioned", "memoryprovisioned", "diskprovisioned", "residentsetsize_raw", "diskusage_raw"),
    *("numjobstarts", "numjobcompletions", "numshadowstarts", "jobruncount", "numholds", "exitcode"),
    *("holdreasoncode", "lastholdreasoncode", "lastholdreasonsubcode", "exitbysignal", "exitsignal"),
}
_QUANTITY = re.compile(r"(?ai)(\d+\.?\d*|\.\d+)\s*([kmgt](?:i?b)?|b)?")
_ADVICE = {"request_cpus": "write a number", **dict.fromkeys(UNITS, "write a size like 500MB or 2GB")}
_MOST_RETRIES = 100
#: The job's number, which the caller supplies as if it were a command.
PROC_ID = "procid"


def as_expression(commands: Commands, key: str) -> str:
    """A command's text, with a size turned into a number of the command's own unit."""
    text = commands.known(key)
    match = _QUANTITY.fullmatch(text) if key in _ADVICE else None
    if not match or (match[2] and key not in UNITS):
        return text or ("1" if key == "request_cpus" else "undefined")
    digits, suffix = match[1].rstrip("."), (match[2] or "").lower()
    if not suffix and key == "request_cpus" and "." in digits:
        return repr(float(digits))
    if not suffix:
        return str(math.ceil(min(float(digits), 1 << 62)))
    try:
        size = parse_size(f"0{digits}K") // KIB if suffix == "b" else parse_size(f"0{digits}{suffix}")
    except RoostError:
        raise commands.error(key, f"{text} is more than any machine has") from None
    return str(-(-size // UNITS[key]))


def _evaluate(commands: Commands, key: str) -> classad.Value:
    """The command's value among the attributes that it refers to."""
    attributes: dict[str, classad.Expr] = {}
    pending, seen = [(key, key)], {key}
    while pending:
        name, source = pending.pop()
        text = as_expression(commands, source)
        if template.ID in text:
            with commands.given[key].place:
                raise NeedsCluster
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
            elif wanted != "currenttime" and not (wanted in _LIFE and follows_life(commands, key)):
                commands.note(key, f"is worked out once, at submission, when {wanted} is undefined")
    return value_of(as_expression(commands, key), classad.Ad(attributes))


def amount(commands: Commands, key: str, unit: int, most: int) -> int:
    text = commands.text(key)
    if text.lower() in ("", "undefined"):
        return 0
    value = _evaluate(commands, key)
    if value is classad.UNDEFINED and key in ALIASES and not _MEASURED.isdisjoint(mentioned(text)):
        return 0
    if not isinstance(value, int | float) or not value >= 0:
        advice = _ADVICE.get(
            key, "write a number" if key.startswith("request_") else "write a number of seconds"
        )
        raise commands.error(
            key, f"'{text}' does not give an amount; {advice}, or an expression without units"
        )
    if value * unit >= most:
        raise commands.error(key, f"{text} is more than any machine has")
    return math.ceil(value) * unit


def follows_life(commands: Commands, key: str) -> bool:
    return key in (*ALIASES, "request_cpus") and not _LIFE.isdisjoint(mentioned(commands.text(key)))


def chunk(commands: Commands) -> Chunk:
    memory, disk = (
        alias(commands, key) or amount(commands, key, UNITS[key], 1 << 59)
        for key in ("request_memory", "request_disk")
    )
    cpus, gpus = (amount(commands, key, 1, 1 << 30) for key in ("request_cpus", "request_gpus"))
    custom = {key[8:]: _custom(commands, key) for key in filter(is_custom_request, commands.given)}
    for key in commands.given:
        if re.fullmatch(r"my\.request(?!runtime$)[a-z]\w+", key) and commands.known(key).isdigit():
            custom[key[10:]] = amount(commands, key, 1, 1 << 30)
    return Chunk(
        max(1, cpus), memory, disk, gpus, resources=tuple(item for item in sorted(custom.items()) if item[1])
    )


def memory_limit_unit(value: float) -> int:
    """ARC writes JobMemoryLimit in KB, and some sites in MB. Hardly any job has under 100MB or over 100GB."""
    return KIB if value >= 100_000 else MIB


def memory_limit_reading(value: int) -> str:
    unit = memory_limit_unit(value)
    rule = "KB, as it is from 100000 up" if unit == KIB else "MB, as it is below 100000"
    return f"{value} is read in {rule}: {format_size(value * unit)} of memory"


def alias(commands: Commands, key: str) -> int:
    """The size that an attribute such as JobMemoryLimit asks for in place of the request, or zero."""
    if not commands.text(name := ALIASES.get(key, "")):
        return 0
    size = amount(commands, name, 1, 1 << 49) if _evaluate(commands, name) is not classad.UNDEFINED else 0
    if (
        size
        and key == "request_memory"
        and size * memory_limit_unit(size) != amount(commands, key, MIB, 1 << 59)
    ):
        commands.note(name, memory_limit_reading(size))
    size *= memory_limit_unit(size) if key == "request_memory" else KIB
    return 0 if size == amount(commands, key, UNITS[key], 1 << 59) else size


def least(commands: Commands, name: str) -> int:
    """The memory or disk that requirements such as `Memory > 512` ask for, where no request does."""
    key = f"request_{name}"
    if commands.text(key) or name not in mentioned(commands.text("requirements")):
        return 0
    text = commands.expression("requirements") and commands.known("requirements").replace(template.ID, "1")
    if size := min(_lower_bound(classad.parse(text), name) * UNITS[key], 1 << 59):
        commands.note(
            "requirements",
            f"raises the default {name} to {format_size(size)}; {key} is the way to ask for it",
        )
    return size


def _lower_bound(node: classad.Expr, name: str) -> int:
    operators = node.value if node.kind == "chain" else ("&&",) if node.kind == "group" else ("",)
    if operators[0] in ("&&", "||"):
        return (max if operators[0] == "&&" else min)(_lower_bound(part, name) for part in node.parts)
    if len(operators) > 1 or operators[0] not in ("<", "<=", ">", ">="):
        return 0
    free, bound = node.parts if operators[0][0] == ">" else node.parts[::-1]
    value = classad.evaluate(bound)
    if classad.unparse(free).lower().removeprefix("target.") != name or not isinstance(value, int | float):
        return 0
    return (math.ceil(value) if "=" in operators[0] else math.floor(value) + 1) if 0 <= value < 1 << 59 else 0


def _custom(commands: Commands, key: str) -> int:
    if key[8:].startswith(("cpu", "mem", "disk", "disc")) and (hint := did_you_mean(key, COMMANDS)):
        raise commands.error(key, f"there is no such request{hint}")
    return amount(commands, key, 1, 1 << 30)


def licences(text: str) -> Counts:
    """`concurrency_limits`, such as `matlab:2, db`. A name that is repeated counts each time."""
    counts: dict[str, int] = {}
    for item in re.findall(r"[^\s,]+", "" if text.lower() == "undefined" else text.lower()):
        if not (match := re.fullmatch(rf"({NAME})(?::([1-9][0-9]{{0,8}})(?:\.0*)?)?", item)):
            raise ValueError(
                f"'{item[:120]}' is not NAME or NAME:N, with N a whole number and a NAME of at most 100 characters"
            )
        counts[match[1]] = counts.get(match[1], 0) + int(match[2] or 1)
    return tuple(sorted(counts.items()))


def retries(commands: Commands, key: str) -> tuple[int, ...]:
    """The sizes with which a job that runs out of what `key` requests is tried again."""
    listed, most, increase = (f"retry_{key}{suffix}" for suffix in ("", "_max", "_increase"))
    if not (given := [name for name in (listed, increase, most) if commands.text(name)]):
        return ()
    sizes = [amount(commands, key, UNITS[key], 1 << 59)]

    def worked_out(name: str, text: str) -> int:
        """A size, or an expression of the request before."""
        request = Definition(key, str(sizes[-1] // UNITS[key] or "undefined"), commands.given[name].place)
        step = commands.given[name]._replace(text=text)
        others = Commands({**commands.given, key: request, name: step}, commands.queue, commands.notes)
        return amount(others, name, UNITS[key], 1 << 59)

    def add(name: str, size: int) -> None:
        if size <= sizes[-1]:
            raise commands.error(name, "each size must be larger than the request before it")
        if len(sizes) > _MOST_RETRIES:
            raise commands.error(name, f"this would run the job again more than {_MOST_RETRIES} times")
        sizes.append(size)

    if given[0] != increase:
        for name in given[1:]:
            commands.note(name, f"has no effect beside {listed}")
        for text in re.split(r",(?![^(]*\))", commands.known(given[0])):
            add(given[0], worked_out(given[0], text))
    elif not sizes[0]:
        raise commands.error(increase, f"this needs {key} to start from")
    else:
        text, top = commands.known(increase), worked_out(most, commands.known(most)) if most in given else 0
        is_added = key.replace("_", "") not in text.lower()
        while len(sizes) == 1 or sizes[-1] < top:
            size = worked_out(increase, text) + is_added * sizes[-1]
            add(increase, min(size, top or size))
    return tuple(sizes[1:])


def walltime(commands: Commands) -> int:
    """The tightest of the limits that are given."""
    keys = ("allowed_execute_duration", "allowed_job_duration", "my.maxruntime", "my.requestruntime")
    return min(filter(None, [amount(commands, key, 1, 1 << 40) for key in keys]), default=0)
