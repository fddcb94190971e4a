"""A long queue of separate jobs: queries, restarts, and for Roost its costs and how fast it empties."""

from collections.abc import Iterator
from statistics import median

from benchmarks import systems, timers
from benchmarks.drive import drive
from benchmarks.drivers import waiting
from benchmarks.processes import cpu_seconds, mebibytes, own_pid, percents_of_a_core
from benchmarks.systems import HTCONDOR, ROOST, SLOTS, SLURM, System
from benchmarks.targets.results import Sheet
from benchmarks.targets.rows import Beat, Row
from benchmarks.targets.scale import Scale

SYSTEMS = ROOST, HTCONDOR, SLURM
_PEERS = HTCONDOR, SLURM
_QUERIES = {
    "summary": {
        ROOST: ("roost status", "condor_q -totals", "qstat -Q"),
        HTCONDOR: ("condor_q -totals",),
        SLURM: ("sdiag",),
    },
    "one job": {
        ROOST: ("roost jobs ID", "condor_q ID", "qstat ID"),
        HTCONDOR: ("condor_q ID",),
        SLURM: ("squeue -j ID",),
    },
    "full listing": {
        ROOST: ("roost jobs", "condor_q -nobatch", "qstat -t"),
        HTCONDOR: ("condor_q -nobatch",),
        SLURM: ("squeue",),
    },
}
_POINTS = 10


def rows(scale: Scale) -> Iterator[Row]:
    yield Row(f"Queue {scale.queued:,} separate jobs, s", "load", _PEERS)
    yield Row("Memory with those queued, MiB", "memory", _PEERS)
    for query, commands in _QUERIES.items():
        target = Beat(2, _PEERS if query == "full listing" else (HTCONDOR,))
        for command in commands[ROOST]:
            yield Row(f"With those, {query}: `{command}`, ms", command, _PEERS, target, peers_key=query)
    yield Row("With those, `kill -9` to the first answer, s", "restart", _PEERS, Beat(1, (SLURM,)))


def measure(name: str, scale: Scale, sheet: Sheet) -> None:
    with systems.started(name) as system:
        id = _load(name, system, scale, sheet)
        for query, commands in _QUERIES.items():
            for command in commands[name]:
                with sheet.trying(key := command if name == ROOST else query):
                    sheet.add(
                        key, *drive(system.prefix, waiting.query, command, id, scale.queued, scale.runs)
                    )
        with sheet.trying("restart"):
            _restart(name, system, id, scale, sheet)
        if name == ROOST:
            _drain(system, scale.queued - 1, sheet)


def _load(name: str, system: System, scale: Scale, sheet: Sheet) -> str:
    """Returns the id of the one job that runs."""
    connect, count, head = systems.CLIENTS[name], scale.queued - 1, system.controller()
    (id,) = drive(system.prefix, waiting.occupy, connect, 1)
    memory, spent = mebibytes([head]), cpu_seconds(head)
    if name == HTCONDOR:
        sheet.add("load", drive(system.prefix, waiting.add_cluster, count, SLOTS))
        sheet.notes["load"] = "one cluster"
    else:
        sheet.add("load", drive(system.prefix, waiting.add_separately, connect, count, SLOTS))
    sheet.add("memory", system.queue_mebibytes())
    if name == ROOST:
        sheet.add("submit us", 1e6 * (cpu_seconds(head) - spent) / count)
        sheet.add("queued KiB", 1024 * (mebibytes([head]) - memory) / count)
        sheet.add("queued us/s", 1e4 * percents_of_a_core(scale.idle_seconds / 3, [head])[0] / count)
    return id


def _restart(name: str, system: System, id: str, scale: Scale, sheet: Sheet) -> None:
    probe, listing = _QUERIES["one job"][name][0].replace("ID", id), _QUERIES["full listing"][name][0]
    for _ in range(scale.runs):
        pid = own_pid(system.settled_controller())
        sheet.add("restart", drive(system.operator, waiting.restart, pid, probe, is_slurm=name == SLURM))
    drive(system.prefix, waiting.query, listing, id, scale.queued, 0)  # No job is lost.
    if name == HTCONDOR:
        sheet.notes["restart"] = "with its master's delay of 1 s"
    elif name == ROOST:
        sheet.add("queued restart us", 1e6 * median(sheet.figures["restart"]) / scale.queued)


def _drain(system: System, count: int, sheet: Sheet) -> None:
    """The rate in each tenth of the queue, by how many jobs were left halfway through it."""
    with timers.site(system, max(count // 1000, 1), 10 * SLOTS, paused=True) as site:
        spent = cpu_seconds(head := system.controller())
        times = site.resume_and_finish(count)
        sheet.add("job us", 1e6 * (cpu_seconds(head) - spent) / count)
    step = count // _POINTS
    sheet.curves["rate"] = [
        (count - at - step / 2, step / (times[at + step] - times[at]))
        for at in range(0, step * _POINTS, step)
    ]
