"""`-W depend`."""

from typing import Any

from roost.dialects.pbs import ids, values
from roost.dialects.pbs.errors import PbsError
from roost.dialects.pbs.site import Site
from roost.model.errors import did_you_mean
from roost.model.limits import DEPENDENCIES
from roost.model.spec import Condition, Dependency

_CONDITIONS: dict[str, Condition] = {"": "start", "ok": "success", "notok": "failure", "any": "end"}
#: Each type's field of a `JobSpec`, and its condition. Torque's have `array` at their end.
_TYPES = {
    name: (side, when)
    for side in ("after", "before")
    for ending, when in _CONDITIONS.items()
    for name in (side + ending, f"{side}{ending or 'start'}array")
}


def pairs(text: str) -> list[tuple[str, str]]:
    """Each type with one of its ids, or `on` with its count."""
    if text.count(":") > DEPENDENCIES:
        raise PbsError(f"a job is limited to {DEPENDENCIES:,} dependencies")
    found = []
    for item in text.split(","):
        kind, *arguments = map(str.strip, item.split(":"))
        if (kind := kind.lower()) in ("synccount", "syncwith", "runone"):
            raise PbsError(f"{kind} is not supported; for jobs that start together, ask for several chunks")
        if kind != "on" and kind not in _TYPES:
            raise PbsError(f"there is no type {kind[:40]!r}{did_you_mean(kind, ['on', *_TYPES])}")
        if not arguments or not all(arguments):
            raise PbsError(f"{kind} lacks {'its count' if kind == 'on' else 'a job id'} after a colon")
        found += [(kind, argument) for argument in arguments]
    return found


def altered(old: str, new: str) -> str:
    """As in PBS, a type that is named again is replaced, and the others stay."""
    named = {_TYPES[kind] for kind, _ in pairs(new)}
    return ",".join(
        [*(item for item in old.split(",") if item and _TYPES.get(pairs(item)[0][0]) not in named), new]
    )


def fields(text: str, site: Site) -> dict[str, Any]:
    """Those of a `JobSpec`."""
    found: dict[str, list[Dependency]] = {"after": [], "before": []}
    awaited = 0
    for kind, argument in pairs(text):
        if kind == "on":
            awaited = values.number(argument, 1)
            continue
        if "][" in argument:
            raise PbsError("a job waits for all of an array, or for one of its jobs, and not for a count")
        job, (side, when) = site.resolve(ids.parse(argument)), _TYPES[kind]
        found[side].append(Dependency(when, job.submission, job.index))
    return {side: tuple(dict.fromkeys(named)) for side, named in found.items()} | {"awaits": awaited}
