"""What a job asks of a node. Jobs that ask the same thing have equal demands, and are matched once."""

from collections.abc import Mapping
from functools import lru_cache

from msgspec import Struct

from roost import classad
from roost.model.node import Property
from roost.model.spec import Chunk

Fact = bool | int | float | str

expression = lru_cache(maxsize=4096)(classad.parse)


class Demand(Struct, frozen=True, gc=False, cache_hash=True):
    #: Zero memory or disk asks for a core's share of whichever node is tried.
    request: Chunk
    requirements: str = ""
    rank: str = ""
    #: Those of the job's own attributes (as text) and of the head's facts about it that the two refer to.
    attributes: tuple[tuple[str, str], ...] = ()
    facts: tuple[tuple[str, Fact], ...] = ()
    needs: tuple[str, ...] = ()
    shared_domain: str = ""
    #: The submit host, if the job's files or streams pass through its agent.
    host: str = ""


def names_used(texts: tuple[str, ...], attributes: Mapping[str, str]) -> frozenset[str] | None:
    """Every name that the expressions may look up, through `attributes` too. None if it could be any."""
    found: set[str] = set()
    pending = [text for text in texts if text]
    while pending:
        names = classad.references(expression(pending.pop()))
        if names is None:
            return None
        pending += [attributes[name] for name in names - found if name in attributes]
        found |= names
    return frozenset(found)


def job_ad(attributes: Mapping[str, str], facts: Mapping[str, Fact], grant: Chunk) -> classad.Ad:
    """Names are in lower case. A job cannot override a fact with an attribute of its own."""
    values: dict[str, classad.Expr | Property] = {name: expression(text) for name, text in attributes.items()}
    values |= facts
    values |= in_classad_units("request", grant.cpus, grant.memory, grant.disk)
    return classad.Ad(values)


def in_classad_units(prefix: str, cpus: int, memory: int, disk: int) -> dict[str, int]:
    return {f"{prefix}cpus": cpus, f"{prefix}memory": memory >> 20, f"{prefix}disk": disk >> 10}
