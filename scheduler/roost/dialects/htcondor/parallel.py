"""The parallel universe, in which all the jobs of a cluster are the nodes of one job."""

from itertools import groupby

from msgspec.structs import asdict, replace

from roost.dialects.htcondor.commands import Commands
from roost.dialects.htcondor.places import Place
from roost.model import template
from roost.model.ensemble import Ensemble, Member
from roost.model.limits import MEMBERS
from roost.model.spec import Chunk, JobArray, JobSpec

NAMES = ("parallel", "11")
COUNTS = ("machine_count", "node_count")

_POLICIES = {'"WAIT_FOR_NODE0"': False, '"WAIT_FOR_ALL"': True}
#: What nodes may differ in: their own fields, and those for which the first speaks.
_OWN = {"arguments", "environment", "files", "chunks", "requirements", "least_memory", "least_disk"}
_OWN |= {"wording", "attributes", "name", "log"}
_COMMANDS = {"folder": "initialdir", "script": "executable", "ensemble": "universe or shutdown policy"}


def job(commands: Commands, spec: JobSpec) -> JobSpec:
    """The nodes of one of the cluster's jobs. `joined` makes the rest."""
    if not (key := next(filter(commands.text, COUNTS), None)):
        raise commands.queue.error("a parallel job needs machine_count = NUMBER before this line")
    if spec.container:
        raise commands.error(
            "universe", "a parallel job runs in no image; have its script start the container"
        )
    if spec.checkpointing and spec.checkpointing.exit_code is not None:
        asked = "my.wantcheckpointsignal" if spec.checkpointing.signal else "checkpoint_exit_code"
        raise commands.error(asked, "a parallel job takes no checkpoints; use a shared folder")
    if spec.checkpointing:
        commands.note("when_to_transfer_output", "is as ON_EXIT: an evicted parallel job starts afresh")
    policy = commands.known("my.parallelshutdownpolicy").upper() or '"WAIT_FOR_NODE0"'
    if policy not in _POLICIES:
        raise commands.error("my.parallelshutdownpolicy", f"write {' or '.join(_POLICIES)}")
    chunk = spec.chunks[0]
    chunk = replace(chunk, count=commands.integer(key, 1, 1, MEMBERS), mpiprocs=min(chunk.cpus, 0xFFFF))
    spec = replace(spec, chunks=(chunk,), ensemble=Ensemble((), _POLICIES[policy]), checkpointing=None)
    if commands.known("my.wantparallelschedulinggroups").lower() == "true":
        spec = replace(spec, placement=replace(spec.placement, group="ParallelSchedulingGroup"))
    return spec


def check_count(commands: Commands) -> None:
    """For a job of any other universe."""
    for key in COUNTS:
        if commands.text(key).strip("() ") not in ("", "1"):
            raise commands.error(key, "this needs universe = parallel; for several cores, use request_cpus")


def joined(cluster: list[JobArray], place: Place) -> list[JobArray]:
    """Nodes are numbered in the order of the queue statements. `place` is that of the last."""
    if not any(array.spec.ensemble for array in cluster):
        return cluster
    if sum(array.count * array.spec.chunks[0].count for array in cluster) > MEMBERS:
        raise place.error(f"a parallel job has at most {MEMBERS:,} nodes")
    nodes: list[JobSpec] = []
    for index, (spec, row) in enumerate((a.spec, row) for a in cluster for row in a.rows or [()] * a.count):
        values = template.member_values(0, index, row)
        del values[template.ID]
        for _ in range(spec.chunks[0].count):
            nodes.append(template.fill(spec, values | {template.MEMBER: str(len(nodes))}))
    first = nodes[0]
    for field in asdict(first).keys() - _OWN:
        if any(getattr(node, field) != getattr(first, field) for node in nodes):
            name = _COMMANDS.get(field, field.replace("_", " "))
            raise place.error(f"the nodes of a parallel job must all have the same {name}")
    assert first.ensemble
    common = dict(set.intersection(*(set(node.environment.items()) for node in nodes)))
    alike = all(node.requirements == first.requirements for node in nodes)
    chunks = groupby(_chunk(node, with_requirements=not alike) for node in nodes)
    files = replace(
        first.files,
        inputs=tuple(dict.fromkeys(path for node in nodes for path in node.files.inputs)),
        outputs=tuple(dict.fromkeys(path for node in nodes for path in node.files.outputs)),
        remaps={name: path for node in nodes for name, path in node.files.remaps.items()},
    )
    members = tuple(_member(node, number, first, common) for number, node in enumerate(nodes))
    whole = replace(
        first,
        environment=dict(sorted(common.items())) | {"_CONDOR_NPROCS": str(len(nodes))},
        requirements=first.requirements if alike else "",
        chunks=tuple(replace(chunk, count=len(list(same))) for chunk, same in chunks),
        files=files,
        ensemble=replace(first.ensemble, members=members),
        least_memory=max(node.least_memory for node in nodes),
        least_disk=max(node.least_disk for node in nodes),
    )
    return [JobArray(whole)]


def _chunk(node: JobSpec, *, with_requirements: bool) -> Chunk:
    return replace(node.chunks[0], count=1, requirements=node.requirements if with_requirements else "")


def _member(node: JobSpec, number: int, first: JobSpec, common: dict[str, str]) -> Member:
    """A stream that goes where the first node's does is the job's own."""
    own = {name: value for name, value in node.environment.items() if name not in common}
    stdout = None if node.files.stdout == first.files.stdout else node.files.stdout
    stderr = None if node.files.stderr == first.files.stderr else node.files.stderr
    return Member(node.arguments, own | {"_CONDOR_PROCNO": str(number)}, (node.files.stdin, stdout, stderr))
