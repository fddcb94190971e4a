"""The workers and their free resources, indexed so that nodes that look the same are tried once."""

from bisect import bisect_left, insort
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import inf
from operator import add, le, sub
from typing import TYPE_CHECKING, Literal

import msgspec

from roost import classad
from roost.model.desktop import Desktop
from roost.model.figures import Counts
from roost.model.job import AttemptId, Jobs
from roost.model.node import Machine, Reservation
from roost.model.properties import traits
from roost.model.scratch import Kept
from roost.model.spec import Chunk
from roost.model.units import MIB

if TYPE_CHECKING:
    from roost.policy.claims import Claim, Window
    from roost.policy.parties import Party

#: Cpus, memory, disk, and then each of the kind's `extras`.
Room = tuple[int, ...]
Bookings = tuple[tuple[str, Reservation], ...]
#: What the names of GPU types start with among extras. No custom resource can.
GPU = "gpu:"


def fits(need: Room, room: Room) -> bool:
    return all(map(le, need, room))


def plus(one: Room, other: Room) -> Room:
    return tuple(map(add, one, other))


def minus(one: Room, other: Room) -> Room:
    return tuple(map(sub, one, other))


def core_share(machine: Machine, parts: int = 1) -> tuple[int, int]:
    """Of memory and of disk."""
    total, shares = machine.total, machine.total.cpus * parts
    return max(total.memory // shares // MIB, 1) * MIB, max(total.disk // shares // MIB, 1) * MIB


def extras_of(grant: Chunk) -> Counts:
    return (*grant.resources, (GPU + grant.gpu_type, grant.gpus)) if grant.gpus else grant.resources


class Kind:
    """Nodes that advertise the same machine, and have the same queues and advance reservations."""

    __slots__ = (
        "_nothing",
        "ad",
        "bookings",
        "core",
        "extras",
        "key",
        "machine",
        "nodes",
        "open",
        "pinned",
        "queues",
        "shapes",
        "traits",
        "verdicts",
        "whole",
    )

    def __init__(
        self, key: bytes, machine: Machine, queues: tuple[str, ...], bookings: Bookings, suspends: bool
    ) -> None:
        self.key, self.machine, self.queues, self.bookings = key, machine, queues, bookings
        total, self.traits = machine.total, traits(machine.attributes)
        gpus = {GPU + name: count for name, count in machine.gpus.items()}
        self.extras = machine.resources | machine.scratch | gpus
        #: The `extras` of a job that asks for none.
        self._nothing = (0,) * len(self.extras)
        self.whole: Room = (total.cpus, total.memory, total.disk, *self.extras.values())
        #: What a job that names no memory or disk gets for each CPU. A suspended job must leave as much to another.
        self.core = core_share(machine, 2 if suspends else 1)
        self.nodes: dict[str, Node] = {}
        #: Those that take jobs and have a free CPU, in order of room.
        self.open: list[tuple[Room, int, Node]] = []
        #: The mask of the shapes that one of its nodes could run if it were empty.
        self.shapes = 0
        #: Those of them that only the nodes which they name will do for.
        self.pinned = 0
        #: An empty node without a name, as expressions see it. Matching fills it in.
        self.ad: classad.Ad | None = None
        #: The latest on that ad, for jobs that differ only in what their expressions do not read.
        self.verdicts: dict[object, float | None] = {}

    def need(self, grant: Chunk) -> Room:
        if not grant.resources and not grant.gpus:
            return grant.cpus, grant.memory, grant.disk, *self._nothing
        extras = dict(extras_of(grant))
        disk = grant.disk + self.scratch_on_disk(extras)
        return grant.cpus, grant.memory, disk, *[extras.get(name, 0) for name in self.extras]

    def scratch_on_disk(self, extras: dict[str, int]) -> int:
        return sum([extras.get(name, 0) for name in self.machine.scratch_on_disk])

    def with_room(self, need: Room) -> Iterator["Node"]:
        """The open nodes that have that much free, fullest first."""
        entries = self.open
        at = bisect_left(entries, (need,))
        while at < len(entries):
            room, _, node = entries[at]
            if room[1] < need[1]:
                at = bisect_left(entries, ((room[0], need[1]),), at)
            elif fits(need, room):
                yield node
                at += 1
            else:
                at = bisect_left(entries, (room, inf), at)


@dataclass(eq=False, slots=True)
class Tenant:
    """An attempt, as placement sees it."""

    jobs: Jobs
    party: "Party"
    grant: Chunk
    licences: Counts
    #: When it has gone at the latest.
    ends: float
    #: `staying` cannot be told anything: its program has ended and its output is kept, or it is lost.
    phase: Literal["running", "suspended", "leaving", "staying"]
    #: What it takes of its node: the grant, less the CPUs while it is suspended and all but disk once it has ended.
    holds: Chunk
    #: It cannot run a second time.
    only_once: bool = False
    #: A gang's `grant` is that of all its hosts, and only one of its tenants is charged with it.
    is_charged: bool = True
    #: It has yet to begin on another cluster, so it counts against its share as a claim does, and adds no usage.
    waits: bool = False


@dataclass(eq=False, slots=True)
class Node:
    name: str
    serial: int
    #: None until the worker has joined once.
    kind: Kind | None = None
    up: bool = False
    #: Drained, unhealthy, or a desktop that takes no job.
    barred: bool = False
    #: What a desktop asks of a job just now, as an expression.
    start: str = ""
    #: What it last said, and when, while it is up and a desktop.
    desktop: tuple[Desktop, float] | None = None
    used: tuple[int, int, int] = (0, 0, 0)
    used_extras: dict[str, int] = field(default_factory=dict)
    #: By key, the scratch that ended attempts have left. It is among `used_extras`.
    kept: dict[str, Kept] = field(default_factory=dict)
    room: Room = (0, 0, 0)
    tenants: dict[AttemptId, Tenant] = field(default_factory=dict)
    #: The CPUs that its suspended tenants wait for.
    owed: int = 0
    #: How many of its tenants can be preempted, or are leaving.
    guests: int = 0
    claims: list["Claim"] = field(default_factory=list)
    #: What its claims leave to others, once that has been worked out.
    window: "Window | None" = None
    #: Since when it has been up without a job. None while it is not.
    idle_since: float | None = None

    @property
    def forwards_to(self) -> str:
        return self.kind.machine.forwards_to if self.kind else ""

    @property
    def cpus_up(self) -> int:
        return self.kind.whole[0] if self.kind and self.up else 0

    @property
    def takes_jobs(self) -> bool:
        return self.up and not self.barred

    @property
    def is_open(self) -> bool:
        return self.up and not self.barred and self.room[0] > 0


class Fleet:
    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self.kinds: dict[bytes, Kind] = {}
        #: Nodes that may take a job that they could not at the last round.
        self.freed: dict[Node, None] = {}
        #: Nodes that have `guests`.
        self.hosts: dict[Node, None] = {}
        #: Of all nodes that have a kind, and how many those are.
        self.cpus = self.known = 0
        #: Of those that are up.
        self.cpus_up = 0
        #: The inventory's workers. Others are here only for the attempts that they still have, or a drain.
        self.enlisted: set[str] = set()

    def node(self, name: str) -> Node:
        if name not in self.nodes:
            self.nodes[name] = Node(name, len(self.nodes))
        return self.nodes[name]

    def enlist(self, name: str) -> Node:
        self.enlisted.add(name)
        return self.node(name)

    @property
    def is_known(self) -> bool:
        """Whether the site has workers, and every one of them has joined at some time."""
        return 0 < self.known >= len(self.enlisted)

    def kind(self, machine: Machine, queues: tuple[str, ...], bookings: Bookings, *, suspends: bool) -> Kind:
        key = msgspec.msgpack.encode((machine, queues, bookings), order="sorted")
        return self.kinds.get(key) or Kind(key, machine, queues, bookings, suspends)

    def set_kind(self, node: Node, kind: Kind | None) -> None:
        self._unlist(node)
        if old := node.kind:
            del old.nodes[node.name]
            self.cpus, self.known = self.cpus - old.whole[0], self.known - 1
            if not old.nodes:
                del self.kinds[old.key]
        self.cpus_up -= node.cpus_up
        node.kind = kind
        self.cpus_up += node.cpus_up
        if kind:
            self.kinds[kind.key] = kind
            kind.nodes[node.name] = node
            self.cpus, self.known = self.cpus + kind.whole[0], self.known + 1
        self._list(node, gained=True)

    def set_state(self, node: Node, *, up: bool, barred: bool) -> None:
        if (up, barred) != (node.up, node.barred):
            self._unlist(node)
            self.cpus_up -= node.cpus_up
            node.up, node.barred = up, barred
            self.cpus_up += node.cpus_up
            self._list(node, gained=True)

    def charge(self, node: Node, holds: Chunk, sign: int) -> None:
        """Take resources on a node (sign 1) or give them back (sign -1)."""
        self._unlist(node)
        cpus, memory, disk = node.used
        node.used = (cpus + sign * holds.cpus, memory + sign * holds.memory, disk + sign * holds.disk)
        for name, count in extras_of(holds):
            node.used_extras[name] = node.used_extras.get(name, 0) + sign * count
        self._list(node, gained=sign < 0)

    def _unlist(self, node: Node) -> None:
        if node.kind and node.is_open:
            del node.kind.open[bisect_left(node.kind.open, (node.room, node.serial))]

    def _list(self, node: Node, *, gained: bool) -> None:
        kind, node.window = node.kind, None
        if kind is None:
            node.room = (0, 0, 0)
            return
        whole, used = kind.whole, node.used
        if extras := node.used_extras:
            disk = whole[2] - used[2] - kind.scratch_on_disk(extras)
            rest = tuple([count - extras.get(name, 0) for name, count in kind.extras.items()])
        else:
            disk, rest = whole[2] - used[2], whole[3:]
        node.room = (whole[0] - used[0], whole[1] - used[1], disk, *rest)
        if node.is_open:
            insort(kind.open, (node.room, node.serial, node))
        if gained and (node.takes_jobs or (node.up and node.owed)):
            self.freed[node] = None
