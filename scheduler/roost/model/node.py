"""What is known about hosts."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from roost.model.benchmark import Benchmarks
from roost.model.desktop import Desktop
from roost.model.figures import Amount
from roost.model.spec import Chunk

Kind = Literal["head", "agent", "worker"]
Property = bool | Annotated[int, Meta(ge=-(1 << 63), le=(1 << 63) - 1)] | float | str | list[str]
#: The release of HTCondor whose language and attributes Roost has.
CONDOR_VERSION = (25, 7, 2)
#: HTCondor's names, where they are not just the distribution's id with a capital.
_SYSTEMS = {"almalinux": "AlmaLinux", "centos": "CentOS", "rhel": "RedHat"}


def is_under(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def system_attributes(release: dict[str, str]) -> dict[str, Property]:
    """Those that follow from /etc/os-release."""
    name = _SYSTEMS.get(release["ID"], release["ID"].capitalize())
    found: dict[str, Property] = {
        "OpSysName": name,
        "OpSysShortName": name,
        "OpSysLongName": release["PRETTY_NAME"],
    }
    major, minor, *_ = f"{release.get('VERSION_ID', '')}.0".split(".")
    if major.isdigit() and minor.isdigit():
        found |= {
            "OpSysMajorVer": int(major),
            "OpSysVer": int(major) * 100 + int(minor),
            "OpSysAndVer": f"{name}{major}",
        }
    return found


class Endpoint(Struct, frozen=True, forbid_unknown_fields=True):
    """Where a daemon listens, and the node name that its certificate must carry."""

    name: str
    address: str
    port: int


class Certificate(Struct, frozen=True):
    """What a peer has shown, besides its name."""

    #: In hexadecimal.
    serial: str
    #: Signed by the head for a machine that enrolled, and not by the site's CA itself.
    enrolled: bool
    #: Given to a host of another site, whose name may be the same as one of this site's.
    outside: bool = False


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
    #: How many GPUs it has of each type, and of each of `roost_resources`. Names are in lower case.
    gpus: dict[str, Amount] = {}
    resources: dict[str, Amount] = {}
    #: By type, what is known of the GPUs, such as Capability.
    gpu_properties: dict[str, dict[str, Property]] = {}
    #: Bytes of each kind of scratch, and the kinds that also take up its disk.
    scratch: dict[str, Amount] = {}
    scratch_on_disk: tuple[str, ...] = ()
    #: Of a gateway: the system that it forwards its jobs to.
    forwards_to: Annotated[str, Meta(max_length=256)] = ""
    #: For each CPU.
    benchmarks: Benchmarks = {}


class Scope(Struct, frozen=True):
    """What an operator can pause. A paused node is said to be drained."""

    kind: Literal["node", "user", "queue", "site"]
    name: str = ""

    def __str__(self) -> str:
        return {"node": self.name, "site": "the site"}.get(self.kind, f"{self.kind} {self.name}")


class Pause(Struct, frozen=True):
    """No job starts within a scope. Running jobs go on."""

    reason: str
    by: str
    since: float
    #: For a node, when the jobs that still run there are stopped and queued again.
    deadline: float | None = None
    #: They then get no grace.
    kill: bool = False
    #: For a node: the pause ends when no job runs there.
    until_empty: bool = False
    #: For a node that the head has drained because it failed every job: when that ends.
    ends: float | None = None

    def describe(self, scope: Scope) -> str:
        return f"{'drained' if scope.kind == 'node' else 'paused'} by {self.by}{self.reason and ': '}{self.reason}"


class Reservation(Struct, frozen=True, omit_defaults=True):
    """Whole workers, kept for the jobs that name it. Without users or Unix groups it is for maintenance."""

    start: float
    end: float
    #: A host list.
    nodes: tuple[str, ...]
    users: tuple[str, ...] = ()
    unix_groups: tuple[str, ...] = ()
    reason: str = ""
    #: The operator who made it. Empty for one of the inventory.
    by: str = ""


class NodeView(Struct):
    name: str
    state: Literal["up", "absent", "unhealthy", "draining", "drained"]
    #: None until the worker has joined once.
    machine: Machine | None
    jobs: Amount = 0
    used_cpus: Amount = 0
    used_memory: Amount = 0
    used_disk: Amount = 0
    #: Why it takes no jobs, or only some.
    reason: str = ""
    #: By type, and by name.
    used_gpus: dict[str, Amount] = {}
    used_resources: dict[str, Amount] = {}
    #: The queues that it serves.
    queues: tuple[str, ...] = ()
    #: Those of its jobs whose programs are still there, as far as is known, and those that are lost with it.
    active: Amount = 0
    lost: Amount = 0
    #: Of an elastic worker that is absent on purpose.
    power: Literal["", "off", "starting", "stopping"] = ""
    #: When it last joined or left, or else when the head started.
    since: float = 0.0
    #: Of a desktop that is up. The idle times are brought up to now.
    desktop: Desktop | None = None
