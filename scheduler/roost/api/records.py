"""What the API tells of jobs and workers, and what `--json` prints. Sizes are bytes, and times are seconds."""

from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta, Struct, to_builtins
from msgspec.structs import asdict, replace

from roost.api import words
from roost.model import job, outcome, spec
from roost.model.job import FINAL, JobView, State
from roost.model.node import NodeView, Property
from roost.model.scratch import KINDS
from roost.wire.calls import Description


class Sizes(Struct, frozen=True):
    """None leaves it to the site."""

    cpus: int
    memory: int | None
    disk: int | None
    gpus: int
    gpu_type: str | None
    resources: dict[str, int]


class Chunks(Sizes, frozen=True):
    count: int


class Placement(Struct, frozen=True):
    arrangement: Literal["free", "pack", "scatter"]
    exclusive: bool
    group: str


class Transfer(Struct, frozen=True):
    bytes: int
    began: float
    ended: float


class Usage(Struct, frozen=True):
    """Of the latest attempt. Memory and disk are peaks."""

    memory: int
    disk: int
    cpu_seconds: float
    wall_seconds: float
    inputs: Transfer | None
    outputs: Transfer | None


class Remote(Struct, frozen=True):
    """A forwarded job, as the other cluster knows it."""

    system: str
    id: str | None
    host: str | None


class JobInfo(Struct, frozen=True):
    """One job, at the time of asking."""

    id: str
    owner: str
    name: str
    queue: str | None
    group: str | None
    reservation: str | None
    licences: dict[str, int]
    state: State
    #: Only its owner and operators get it.
    reason: str
    node: str | None
    remote: Remote | None
    hosts: list[str]
    attempts: int
    checkpoints: int
    exit_code: int | None
    signal: int | None
    submitted: float
    started: float | None
    finished: float | None
    request: Sizes
    chunks: list[Chunks]
    placement: Placement
    walltime: int | None
    usage: Usage | None


class Desktop(Struct, frozen=True):
    is_closed: bool
    start: bool | None
    cause: str
    keyboard_idle: float
    console_idle: float
    owner_load: float
    job_load: float


class NodeInfo(Struct, frozen=True):
    """A worker. Its sizes are None until it has joined once."""

    name: str
    state: Literal["up", "absent", "unhealthy", "draining", "drained"]
    power: Literal["", "off", "starting", "stopping"]
    reason: str
    desktop: Desktop | None
    jobs: int
    cpus: int | None
    memory: int | None
    disk: int | None
    used_cpus: int
    used_memory: int
    used_disk: int
    gpus: dict[str, int]
    used_gpus: dict[str, int]
    resources: dict[str, int]
    used_resources: dict[str, int]
    scratch: dict[str, int]
    used_scratch: dict[str, int]
    queues: list[str]
    attributes: dict[str, Property]
    shared_paths: list[str]
    waived: list[str]


class Step(Struct, frozen=True):
    """An event, but for which jobs of the submission it is about. Python and JSON say that in different ways."""

    submission: int
    time: float
    cause: Annotated[
        str, Meta(description="Such as submit, start, hold, release, retry, complete, fail or cancel.")
    ]
    #: The state in which it left them.
    state: State
    reason: str
    node: str | None
    exit_code: int | None
    signal: int | None
    #: As `after`, it gives the events that follow this one.
    bookmark: str


class Event(Step, frozen=True):
    """A step in the life of some jobs of one submission."""

    indices: range

    @property
    def ids(self) -> Iterator[str]:
        return (f"{self.submission}.{index}" for index in self.indices)


class Why(Struct, frozen=True):
    """Why a job is in its state. All but the first three are only for a waiting job."""

    id: str
    state: State
    reason: str
    #: Each condition, and how many workers are left once it is applied.
    workers: list[tuple[str, int]]
    #: No worker of the site could run it, however long it waited.
    hopeless: bool
    #: The smallest change that would let it start.
    advice: str
    #: When it may start, if that can be told.
    start: float | None

    def __str__(self) -> str:
        return f"{self.id} {self.reason}"


def job_infos(view: JobView) -> Iterator[JobInfo]:
    """One for each job of the range."""
    first, jobs = job_info(view), view.jobs
    return (replace(first, id=f"{jobs.submission}.{index}") for index in range(jobs.first, jobs.stop))


def job_objects(view: JobView) -> Iterator[dict[str, object]]:
    """`job_infos` in JSON's types. An array's are converted only once."""
    first, jobs = to_builtins(job_info(view)), view.jobs
    return (first | {"id": f"{jobs.submission}.{index}"} for index in range(jobs.first, jobs.stop))


def job_info(view: JobView) -> JobInfo:
    """Of the range's first job."""
    jobs, remote = view.jobs, view.jobs.remote
    return JobInfo(
        id=f"{jobs.submission}.{jobs.first}",
        owner=view.owner,
        name=view.name,
        queue=view.queue or None,
        group=view.group or None,
        reservation=view.reservation or None,
        licences=dict(view.licences),
        state=jobs.apparent,
        reason=jobs.reason,
        node=jobs.node or None,
        remote=Remote(remote.system, remote.id or None, remote.host or None) if remote else None,
        hosts=list(jobs.chunk_hosts),
        attempts=jobs.attempt,
        checkpoints=jobs.checkpoint.number if jobs.checkpoint else 0,
        exit_code=jobs.exit_code,
        signal=jobs.signal,
        submitted=view.submitted,
        started=jobs.started if jobs.has_begun else None,
        finished=jobs.since if jobs.state in FINAL else None,
        request=_sizes(view.request),
        chunks=[Chunks(**asdict(_sizes(chunk)), count=chunk.count) for chunk in view.chunks],
        placement=Placement(view.placement.arrangement, view.placement.exclusive, view.placement.group),
        walltime=view.walltime or None,
        usage=_usage(jobs.usage) if jobs.usage else None,
    )


def _sizes(chunk: spec.Chunk) -> Sizes:
    return Sizes(
        chunk.cpus,
        chunk.memory or None,
        chunk.disk or None,
        chunk.gpus,
        chunk.gpu_type or None,
        dict(chunk.resources),
    )


def _usage(usage: outcome.Usage) -> Usage:
    moved = (
        Transfer(one.bytes, one.began, one.ended) if one else None for one in (usage.inputs, usage.outputs)
    )
    return Usage(usage.memory, usage.disk, usage.cpu_seconds, usage.wall_seconds, *moved)


def why(found: Description) -> Why:
    jobs, waits = found.view.jobs, found.explanation
    details = (waits.steps, waits.hopeless, waits.advice, waits.start) if waits else ([], False, "", None)
    return Why(words.label(jobs), jobs.apparent, words.verdict(jobs, waits), *details)


def node_info(node: NodeView) -> NodeInfo:
    machine, desktop = node.machine, node.desktop
    return NodeInfo(
        name=node.name,
        state=node.state,
        power=node.power,
        reason=node.reason,
        desktop=Desktop(*(getattr(desktop, name) for name in Desktop.__struct_fields__)) if desktop else None,
        jobs=node.jobs,
        cpus=machine.total.cpus if machine else None,
        memory=machine.total.memory if machine else None,
        disk=machine.total.disk if machine else None,
        used_cpus=node.used_cpus,
        used_memory=node.used_memory,
        used_disk=node.used_disk,
        gpus=machine.gpus if machine else {},
        used_gpus=node.used_gpus,
        resources=machine.resources if machine else {},
        used_resources={name: n for name, n in node.used_resources.items() if name not in KINDS},
        scratch=machine.scratch if machine else {},
        used_scratch={name: n for name, n in node.used_resources.items() if name in KINDS},
        queues=list(node.queues),
        attributes=machine.attributes if machine else {},
        shared_paths=list(machine.sharing.paths) if machine else [],
        waived=list(machine.waived) if machine else [],
    )


def event(step: job.Event) -> Event:
    jobs = step.jobs
    return Event(
        submission=jobs.submission,
        indices=range(jobs.first, jobs.stop),
        time=jobs.since,
        cause=step.cause,
        state=jobs.apparent,
        reason=jobs.reason,
        node=jobs.node or None,
        exit_code=jobs.exit_code,
        signal=jobs.signal,
        bookmark=f"{step.number}@{jobs.since!r}",
    )
