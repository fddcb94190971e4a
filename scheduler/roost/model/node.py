"""What is known about hosts."""

from typing import Literal

from msgspec import Struct

from roost.model.spec import Amount, Chunk

Kind = Literal["head", "agent", "worker"]
Property = bool | int | float | str | list[str]


def is_under(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


class Endpoint(Struct, frozen=True, forbid_unknown_fields=True):
    """Where a daemon listens, and the node name that its certificate must carry."""

    name: str
    address: str
    port: int


class Sharing(Struct, frozen=True, omit_defaults=True):
    """A path is shared between two hosts that both list it and have the same domain."""

    paths: tuple[str, ...] = ()
    domain: str = ""

    def covering(self, path: str) -> str | None:
        """The listed folder that holds an absolute, normalised path."""
        return next((shared for shared in self.paths if is_under(path, shared)), None)


class Machine(Struct, frozen=True, omit_defaults=True):
    """What a worker advertises: one partitionable slot."""

    total: Chunk
    #: Detected attributes such as Arch, and the inventory's properties.
    attributes: dict[str, Property] = {}
    sharing: Sharing = Sharing()
    #: The isolation mechanisms that are not in force.
    waived: tuple[str, ...] = ()


class NodeView(Struct):
    name: str
    state: Literal["up", "absent"]
    #: None until the worker has joined once.
    machine: Machine | None
    jobs: Amount = 0
    used_cpus: Amount = 0
    used_memory: Amount = 0
    used_disk: Amount = 0
