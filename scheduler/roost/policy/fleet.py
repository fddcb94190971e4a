"""The workers and their free resources, indexed so that nodes that look the same are tried once."""

from dataclasses import dataclass, field

import msgspec

from roost.model.node import Machine

#: Free cpus, memory and disk.
Room = tuple[int, int, int]


@dataclass(eq=False, slots=True)
class Kind:
    """Nodes that advertise the same machine."""

    machine: Machine
    nodes: dict[str, "Node"] = field(default_factory=dict)
    #: Those that take jobs and have a free CPU, by the room they have.
    rooms: dict[Room, dict[str, "Node"]] = field(default_factory=dict)

    @property
    def whole(self) -> Room:
        total = self.machine.total
        return total.cpus, total.memory, total.disk


@dataclass(eq=False, slots=True)
class Node:
    name: str
    #: None until the worker has joined once.
    kind: Kind | None = None
    up: bool = False
    #: Drained or unhealthy.
    barred: bool = False
    used: Room = (0, 0, 0)
    room: Room = (0, 0, 0)

    @property
    def is_open(self) -> bool:
        return self.up and not self.barred and self.room[0] > 0


def _key(machine: Machine) -> bytes:
    return msgspec.msgpack.encode(machine, order="sorted")


class Fleet:
    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        #: The kinds that have a node with a free CPU.
        self.open: dict[Kind, None] = {}
        #: Nodes that have gained room since the last plan, and still have a free CPU.
        self.freed: dict[str, Node] = {}
        self.kinds: dict[bytes, Kind] = {}

    def node(self, name: str) -> Node:
        return self.nodes.get(name) or self.nodes.setdefault(name, Node(name))

    def describe(self, name: str, machine: Machine, *, up: bool) -> None:
        node = self.node(name)
        self._unlist(node)
        if old := node.kind:
            del old.nodes[name]
            if not old.nodes:
                del self.kinds[_key(old.machine)]
        node.kind = self.kinds.setdefault(_key(machine), Kind(machine))
        node.kind.nodes[name] = node
        node.up = up
        self._list(node, gained=True)

    def mark_absent(self, name: str) -> None:
        node = self.node(name)
        self._unlist(node)
        node.up = False
        self._list(node, gained=False)

    def bar(self, name: str, *, barred: bool) -> None:
        node = self.node(name)
        if node.barred != barred:
            self._unlist(node)
            node.barred = barred
            self._list(node, gained=True)

    def charge(self, name: str, amount: Room, sign: int) -> None:
        """Take resources on a node (sign 1) or give them back (sign -1)."""
        node = self.node(name)
        self._unlist(node)
        cpus, memory, disk = node.used
        node.used = (cpus + sign * amount[0], memory + sign * amount[1], disk + sign * amount[2])
        self._list(node, gained=sign < 0)

    def _unlist(self, node: Node) -> None:
        kind = node.kind
        if kind and node.is_open:
            del kind.rooms[node.room][node.name]
            if not kind.rooms[node.room]:
                del kind.rooms[node.room]
                if not kind.rooms:
                    del self.open[kind]

    def _list(self, node: Node, *, gained: bool) -> None:
        kind = node.kind
        if kind is None:
            return
        total, used = kind.machine.total, node.used
        node.room = (total.cpus - used[0], total.memory - used[1], total.disk - used[2])
        if node.is_open:
            kind.rooms.setdefault(node.room, {})[node.name] = node
            self.open[kind] = None
            if gained:
                self.freed[node.name] = node
        else:
            self.freed.pop(node.name, None)
