"""What a job asks of a node. Jobs that ask the same thing have equal demands, and are matched once."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

from msgspec import Struct

from roost import classad
from roost.model.figures import Counts
from roost.model.node import Machine, Property
from roost.model.parallel import total
from roost.model.spec import Chunk, Placement

Fact = bool | int | float | str

#: The attributes of a worker that are what it has free, and all whose values change.
_FREE = frozenset({"cpus", "memory", "disk"})
CHANGING = _FREE | {"currenttime", "keyboardidle", "consoleidle", "loadavg"}
#: The attributes of a job that follow from what it is granted.
SIZES = frozenset({"requestcpus", "requestmemory", "requestdisk", "requestgpus"})
#: The attributes that hold a worker's name.
NAMING = frozenset({"name", "machine"})
_MOST_CLAUSES = 12

expression = lru_cache(maxsize=4096)(classad.parse)


@lru_cache(maxsize=4096)
def or_error(text: str) -> classad.Expr:
    """For a job that has been admitted, whose own values or Roost's added clauses may yet make a text invalid."""
    try:
        return expression(text)
    except classad.ClassAdSyntaxError:
        return expression("error")


@lru_cache(maxsize=4096)
def _references(text: str) -> frozenset[str] | None:
    return classad.references(or_error(text))


class Gang(Struct, frozen=True, gc=False):
    chunks: tuple[Chunk, ...]
    placement: Placement

    @property
    def total(self) -> Chunk:
        return total(self.chunks)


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
    #: Zero is no limit.
    walltime: int = 0
    queue: str = ""
    licences: Counts = ()
    reservation: str = ""
    #: The most memory and disk that it gets where it names none. Zero is no limit.
    ceiling: tuple[int, int] = (0, 0)
    #: The least.
    floor: tuple[int, int] = (0, 0)
    gpu_requirements: str = ""
    #: The owner and group, where a limit on memory makes the choice of node depend on them.
    payer: tuple[str, ...] = ()
    #: Of a parallel or exclusive job, whose `request` is the sum of its chunks.
    gang: Gang | None = None
    #: In a queue that has gateways: what it needs that they cannot give.
    stays_for: str = ""


def names_used(texts: tuple[str, ...], attributes: Mapping[str, str]) -> frozenset[str] | None:
    """Every name that the expressions may look up, through `attributes` too. None if it could be any."""
    found: set[str] = set()
    pending = [text for text in texts if text]
    while pending:
        names = _references(pending.pop())
        if names is None:
            return None
        pending += [attributes[name] for name in names - found if name in attributes]
        found |= names
    return frozenset(found)


def workers_named(texts: Iterable[str]) -> frozenset[str] | None:
    """The workers that expressions such as `Machine != "wn07"` tell from the rest. None if it could be any."""
    found: set[str] = set()
    pending = [or_error(text) for text in texts if text]
    while pending:
        node = pending.pop()
        if _is_one_of(node, NAMING):
            return None
        if node.kind == "chain" and len(node.parts) == 2 and node.value[0] in ("==", "!=", "=?=", "=!="):
            name, other = node.parts if _is_one_of(node.parts[0], NAMING) else node.parts[::-1]
            if (
                _is_one_of(name, NAMING)
                and other.kind == "literal"
                and isinstance(other.value, str)
                and other.value
            ):
                found.add(other.value.lower().removeprefix("slot1@"))
                continue
        pending += node.parts
    return None if "" in found else frozenset(found)


def _is_one_of(node: classad.Expr, names: frozenset[str]) -> bool:
    return node.kind in ("name", "rooted", "select") and node.value.lower() in names


def asks_for_room(text: str, attributes: Mapping[str, str]) -> bool:
    """Whether it is like `Memory > 512`, which no worker meets unless it does when empty."""
    node = or_error(text)
    if node.kind != "chain" or len(node.parts) != 2 or node.value[0] not in ("<", "<=", ">", ">="):
        return False
    free, bound = node.parts if node.value[0][0] == ">" else node.parts[::-1]
    names = names_used((classad.unparse(bound),), attributes)
    return _is_one_of(free, _FREE.difference(attributes)) and names is not None and names.isdisjoint(CHANGING)


def clauses(text: str) -> list[str]:
    """The parts of `a && (b && c)`. Too many to go through count as one."""
    found, pending = [], [or_error(text)] if text else []
    while pending:
        node = pending.pop()
        if node.kind == "group" or (node.kind == "chain" and node.value[0] == "&&"):
            pending += node.parts[::-1]
        else:
            found.append(classad.unparse(node))
    return found if len(found) <= _MOST_CLAUSES else [text]


def job_ad(attributes: Mapping[str, str], facts: Mapping[str, Fact], grant: Chunk) -> classad.Ad:
    """Names are in lower case. A job cannot override a fact with an attribute of its own."""
    values: dict[str, classad.Expr | Property] = {name: or_error(text) for name, text in attributes.items()}
    values |= facts
    values |= in_classad_units("request", grant.cpus, grant.memory, grant.disk)
    values["requestgpus"] = grant.gpus
    return classad.Ad(values)


def machine_values(machine: Machine) -> dict[str, Property]:
    """The attributes that do not change as jobs come and go. Names are in lower case."""
    whole = machine.total
    values: dict[str, Property] = {"totalgpus": sum(machine.gpus.values())}
    values |= {name.lower(): value for name, value in machine.attributes.items()}
    return values | in_classad_units("total", whole.cpus, whole.memory, whole.disk)


def in_classad_units(prefix: str, cpus: int, memory: int, disk: int) -> dict[str, int]:
    return {f"{prefix}cpus": cpus, f"{prefix}memory": memory >> 20, f"{prefix}disk": disk >> 10}
