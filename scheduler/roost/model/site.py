"""What a site tells the grid of itself. It names no user and no job."""

from collections.abc import Iterable

from msgspec import Struct, structs

from roost.model.node import Machine


class Load(Struct, frozen=True, omit_defaults=True, gc=False):
    """Unfinished jobs, without those that run on their submit host and those that stand for a graph."""

    running: int = 0
    #: Also those that wait for other jobs, or for their time.
    waiting: int = 0
    #: Held, suspended or lost.
    suspended: int = 0
    running_cpus: int = 0
    waiting_cpus: int = 0

    @property
    def total(self) -> int:
        return self.running + self.waiting + self.suspended


def summed(loads: Iterable[Load]) -> Load:
    return Load(*map(sum, zip(*map(structs.astuple, loads), strict=True)))


class NodeKind(Struct, frozen=True, omit_defaults=True):
    """The workers that advertise the same machine and serve the same queues."""

    machine: Machine
    queues: tuple[str, ...]
    nodes: int
    #: Those that take no jobs just now, and those that have some.
    unavailable: int = 0
    used: int = 0
    used_cpus: int = 0
    #: On those that take jobs.
    free_cpus: int = 0


class SiteQueue(Struct, frozen=True, omit_defaults=True):
    """A site without queues has one, with no name. None is no limit."""

    name: str
    is_default: bool = False
    #: Jobs that name no queue may be sent to it.
    is_routed: bool = True
    #: It takes jobs, but starts none.
    is_paused: bool = False
    is_preemptible: bool = False
    priority: int = 0
    #: Whether everyone may use it. Otherwise these may, and perhaps some named users.
    is_open: bool = True
    groups: tuple[str, ...] = ()
    unix_groups: tuple[str, ...] = ()
    #: For one job, in seconds and bytes, with the limits that the site has for every user.
    max_walltime: int | None = None
    default_walltime: int | None = None
    min_cpus: int | None = None
    max_cpus: int | None = None
    max_memory: int | None = None
    max_disk: int | None = None
    #: For all its jobs, and for those of one user.
    max_running: int | None = None
    max_running_cpus: int | None = None
    max_waiting: int | None = None
    max_user_running: int | None = None
    #: By VO. A grid job without one is under the empty name, and local jobs are under `LOCAL`.
    loads: dict[str, Load] = {}
    #: Those of `roost_vos` that may use it. The CE fills this in.
    vos: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        """Its name for the grid."""
        return self.name or "default"

    @property
    def load(self) -> Load:
        return summed(self.loads.values())


#: A key of `SiteQueue.loads` that no VO can have.
LOCAL = "(local)"


class Site(Struct, frozen=True, omit_defaults=True):
    #: When the head counted.
    time: float
    queues: list[SiteQueue]
    kinds: list[NodeKind]
    #: The names in `roost_vos`. The CE fills this in.
    vos: tuple[str, ...] = ()
    #: `roost_ce_tags`.
    tags: tuple[str, ...] = ()

    def kinds_of(self, queue: SiteQueue) -> list[NodeKind]:
        return [kind for kind in self.kinds if queue.name in kind.queues]

    def free_cpus(self, queue: SiteQueue) -> int:
        """Those that the queue's jobs could take now."""
        if queue.is_paused:
            return 0
        load, free = queue.load, sum(kind.free_cpus for kind in self.kinds_of(queue))
        if queue.max_running is not None and load.running >= queue.max_running:
            return 0
        most = queue.max_running_cpus
        return free if most is None else max(min(free, most - load.running_cpus), 0)

    def worst_wait(self, queue: SiteQueue) -> int:
        """Roughly, the seconds until a job of one CPU starts, if all take the default walltime or a day."""
        ahead, kinds = queue.load.waiting_cpus, self.kinds_of(queue)
        if self.free_cpus(queue) > ahead:
            return 0
        cpus = sum((kind.nodes - kind.unavailable) * kind.machine.total.cpus for kind in kinds)
        cpus = min(cpus, queue.max_running_cpus or cpus)
        return (ahead // max(cpus, 1) + 1) * (queue.default_walltime or 86400)

    def software(self, kind: NodeKind) -> list[str]:
        """The runtime environments of those workers, and the site's tags."""
        names = kind.machine.attributes.get("RuntimeEnvironments")
        return sorted({*(names if isinstance(names, list) else ()), *self.tags})
