"""Whether a node suits a demand, how well, and what the job would get there."""

import math
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from roost import classad
from roost.model.desktop import Desktop
from roost.model.node import Machine
from roost.model.properties import meets
from roost.model.spec import Chunk
from roost.model.units import GIB, MIB
from roost.policy.demand import (
    CHANGING,
    NAMING,
    SIZES,
    Demand,
    in_classad_units,
    job_ad,
    machine_values,
    names_used,
    or_error,
    workers_named,
)
from roost.policy.fleet import Kind, Node, Room, core_share, fits

#: A job without a walltime does not start on a node this many seconds before an advance reservation of it.
NOTICE = 86400
_WELCOMES_KEPT = _VERDICTS_KEPT = 100
_DISK_BESIDE_SCRATCH = GIB
_NOBODY: frozenset[str] = frozenset()

#: A grant, and the room that it takes.
Offer = tuple[Chunk, Room]


def grant_on(request: Chunk, machine: Machine) -> Chunk:
    """A core's share of memory and of disk for each core, where the request names no amount."""
    return _sized(Demand(request), core_share(machine))


def _sized(demand: Demand, core: tuple[int, int]) -> Chunk:
    request = demand.request
    if request.memory and request.disk:
        return request
    memory, disk = (
        max(min(share * request.cpus, most or 1 << 62), least)
        for share, most, least in zip(core, demand.ceiling, demand.floor, strict=True)
    )
    return replace(request, memory=request.memory or memory, disk=request.disk or disk)


def offers(demand: Demand, kind: Kind) -> list[Offer]:
    """The ways in which an empty node of the kind holds the request: one for each type of GPU that will do."""
    request = demand.request
    if demand.stays_for and kind.machine.forwards_to:
        return []
    if any(name not in kind.extras for name, _ in request.resources):
        return []
    if request.properties and not meets(request.properties, kind.traits):
        return []
    grants = [_sized(demand, kind.core)]
    if request.resources and not request.disk and (taken := kind.scratch_on_disk(dict(request.resources))):
        # Scratch comes out of the default share, or a job with all the CPUs could have none.
        least = max(min(grants[0].disk, _DISK_BESIDE_SCRATCH), demand.floor[1])
        grants = [replace(grants[0], disk=max((grants[0].disk - taken) // MIB * MIB, least))]
    if request.gpus:
        types = [name for name in kind.machine.gpus if request.gpu_type in ("", name)]
        if demand.gpu_requirements:
            types = [name for name in types if _is_wanted(demand, name, kind.machine)]
        grants = [replace(grants[0], gpu_type=name) for name in types]
    return [(grant, need) for grant in grants if fits(need := kind.need(grant), kind.whole)]


def _is_wanted(demand: Demand, gpu_type: str, machine: Machine) -> bool:
    gpu = classad.Ad({"Type": gpu_type, **machine.gpu_properties.get(gpu_type, {})})
    return classad.is_true(classad.evaluate(or_error(demand.gpu_requirements), gpu))


def has_shared_paths(demand: Demand, machine: Machine) -> bool:
    if not demand.needs:
        return True
    sharing = machine.sharing
    return sharing.domain == demand.shared_domain and all(map(sharing.covering, demand.needs))


def is_booked_for(demand: Demand, kind: Kind) -> bool:
    return not demand.reservation or any(name == demand.reservation for name, _ in kind.bookings)


def is_shut_out(demand: Demand, kind: Kind, when: float) -> bool:
    """Whether the kind's advance reservations keep the job from starting at that time."""
    return bool(booking_against(demand, kind, when))


def booking_against(demand: Demand, kind: Kind, when: float) -> str:
    """The name of a reservation that does so, or ""."""
    for name, booking in kind.bookings:
        is_own, left = name == demand.reservation, booking.start - when
        if left <= 0:
            if is_own != (when < booking.end):
                return name
        elif (
            is_own
            or demand.walltime > left
            or (left < NOTICE and not demand.walltime and not demand.reservation)
        ):
            return name
    return ""


class Matcher:
    """Remembers its verdict on each kind of node, unless the expressions look at what changes."""

    __slots__ = (
        "_is_random",
        "_latest",
        "_offers",
        "_ranks",
        "_reads_sizes",
        "_welcomes",
        "demand",
        "looks",
        "named",
        "on_steps",
        "volatile",
    )

    def __init__(self, demand: Demand) -> None:
        self.demand = demand
        #: Is told how many steps each verdict took, and the time.
        self.on_steps: Callable[[int, float], None] | None = None
        #: How many nodes it has judged, since that was last set to zero.
        self.looks = 0
        #: If it is volatile: a kind, room and time, and its verdict on such nodes as it cannot tell apart.
        self._latest: tuple[tuple[Kind, Room, float], float | None] | None = None
        own = dict(demand.attributes)
        names = names_used((demand.requirements, demand.rank), own)
        self.volatile = names is None or not CHANGING.isdisjoint(names)
        self._reads_sizes = names is None or not SIZES.isdisjoint(names)
        texts = (demand.requirements, demand.rank, *own.values())
        self._is_random = self.volatile and any("random" in text.lower() for text in texts)
        #: The nodes that it may judge otherwise than the rest of their kind. None: any.
        self.named: frozenset[str] | None = None if names is None else _NOBODY
        if names and not NAMING.isdisjoint(names):
            self.named = workers_named(texts)
        self._offers: dict[Kind, list[Offer]] = {}
        self._ranks: dict[Kind | tuple[Kind, str], float | None] = {}
        self._welcomes: dict[tuple[str, tuple[int, int]], bool] | None = None

    @property
    def is_uniform(self) -> bool:
        """Whether all nodes of a kind are the same to it."""
        return self.named is _NOBODY and not self.volatile

    def offers(self, kind: Kind) -> list[Offer]:
        found = self._offers.get(kind)
        if found is None:
            found = self._offers[kind] = offers(self.demand, kind)
        return found

    def suits(self, kind: Kind, now: float) -> bool:
        """Whether some node of the kind may do once it is up and empty."""
        demand = self.demand
        return (
            demand.queue in kind.queues
            and is_booked_for(demand, kind)
            and has_shared_paths(demand, kind.machine)
            and bool(offers(demand, kind))
            and (self.volatile or not demand.requirements or self._any_accepted(kind, now))
        )

    def could_run(self, kinds: Iterable[Kind], now: float) -> bool:
        return any(self.suits(kind, now) for kind in kinds)

    def rank(self, node: Node, room: Room, now: float) -> float | None:
        """The job's rank of the node if it had that much room, or None if either rules the other out."""
        if node.start and node.kind and not self.is_welcome(node.start, node.kind.core):
            return None
        return self.own_rank(node, room, now)

    def is_welcome(self, start: str, core: tuple[int, int]) -> bool:
        """Whether the job meets a desktop's condition. `core` is a core's share there."""
        if self._welcomes is None or len(self._welcomes) > _WELCOMES_KEPT:
            self._welcomes = {}
        if (start, core) not in self._welcomes:
            demand = self.demand
            job = job_ad(dict(demand.attributes), dict(demand.facts), _sized(demand, core))
            self._welcomes[start, core] = classad.is_true(classad.evaluate(or_error(start), None, job))
        return self._welcomes[start, core]

    def own_rank(self, node: Node, room: Room, now: float) -> float | None:
        """As `rank`, but only the job has a say."""
        kind, demand = node.kind, self.demand
        assert kind
        if not demand.requirements and not demand.rank:
            return 0.0
        by_name = self.named is None or (self.named and node.name.lower() in self.named)
        if self.volatile:
            self.looks += 1
            is_plain = not (by_name or node.desktop or self._is_random)
            if is_plain and self._latest and self._latest[0] == (kind, room, now):
                return self._latest[1]
            verdict = self._evaluate(kind, _ad(kind, node.name, room, **_idleness(node, now)), now)
            self._latest = ((kind, room, now), verdict) if is_plain else None
            return verdict
        key = (kind, node.name) if by_name else kind
        if key not in self._ranks:
            self.looks += 1
            self._ranks[key] = (
                self._evaluate(kind, _ad(kind, node.name, room), now) if by_name else self._of_any(kind, now)
            )
        return self._ranks[key]

    def is_pinned(self, kind: Kind, now: float) -> bool:
        """Whether it takes no node of the kind but those that it names."""
        return bool(self.named) and not self.volatile and self._of_any(kind, now) is None

    def _any_accepted(self, kind: Kind, now: float) -> bool:
        if self.is_uniform:
            return self._of_any(kind, now) is not None
        return any(self.own_rank(node, kind.whole, now) is not None for node in kind.nodes.values())

    def _of_any(self, kind: Kind, now: float) -> float | None:
        """The verdict on a node of the kind that it does not name."""
        if self._reads_sizes:
            return self._evaluate(kind, _nameless(kind), now)
        demand, verdicts = self.demand, kind.verdicts
        if (key := (demand.requirements, demand.rank, demand.attributes, demand.facts)) not in verdicts:
            if len(verdicts) > _VERDICTS_KEPT:
                verdicts.clear()
            verdicts[key] = self._evaluate(kind, _nameless(kind), now)
        elif self.on_steps:
            self.on_steps(0, now)
        return verdicts[key]

    def _evaluate(self, kind: Kind, slot: classad.Ad, now: float) -> float | None:
        demand = self.demand
        job = job_ad(dict(demand.attributes), dict(demand.facts), _sized(demand, kind.core))

        def value_of(text: str) -> tuple[classad.Value, int]:
            return classad.evaluate_and_count(or_error(text), job, slot, now=int(now))

        verdict, steps = value_of(demand.requirements) if demand.requirements else (True, 0)
        is_met = classad.is_true(verdict)
        rank, more = value_of(demand.rank) if is_met and demand.rank else (0, 0)
        if self.on_steps:
            self.on_steps(steps + more, now)
        if not is_met:
            return None
        return float(rank) if isinstance(rank, int | float) and not math.isnan(rank) else 0.0


def _idleness(node: Node, now: float) -> dict[str, float]:
    """A worker that is no desktop has always been idle."""
    desktop = node.desktop[0].after(now - node.desktop[1]) if node.desktop else Desktop().after(now)
    idle = {"keyboardidle": int(desktop.keyboard_idle), "consoleidle": int(desktop.console_idle)}
    return idle | {"loadavg": desktop.owner_load}


def _ad(kind: Kind, name: str, room: Room, **readings: float) -> classad.Ad:
    values = readings | machine_values(kind.machine) | in_classad_units("", *room[:3])
    return classad.Ad(values | {"name": f"slot1@{name}", "machine": name})


def _nameless(kind: Kind) -> classad.Ad:
    if kind.ad is None:
        kind.ad = _ad(kind, "", kind.whole)
    return kind.ad
