"""The memory that a system's own processes take for each running job."""

from collections.abc import Iterator

from psutil import Process

from benchmarks import systems
from benchmarks.drive import drive
from benchmarks.drivers import trivial, waiting
from benchmarks.drivers.shell import until
from benchmarks.processes import family, mebibytes, words
from benchmarks.systems import HTCONDOR, ROOST, SLURM, System
from benchmarks.targets.results import Sheet
from benchmarks.targets.rows import Beat, Row
from benchmarks.targets.scale import Scale

SYSTEMS = ROOST, HTCONDOR, SLURM


def rows(scale: Scale) -> Iterator[Row]:
    label = f"Own memory for each of {scale.running} running jobs, MiB"
    yield Row(label, "memory", (HTCONDOR, SLURM), Beat(2, (SLURM,)))


def measure(name: str, scale: Scale, sheet: Sheet) -> None:
    for _ in range(scale.runs):
        with systems.started(name) as system:
            sheet.add("memory", _growth(system, systems.CLIENTS[name], scale.running) / scale.running)


def _growth(system: System, connect: trivial.Connect, count: int) -> float:
    drive(system.prefix, trivial.rate, connect, 1, separate=False)
    before = mebibytes(family(system.elder))
    drive(system.prefix, waiting.occupy, connect, count)
    until(lambda: len(_jobs(system)) == count, "every job to be asleep")
    return mebibytes({*family(system.elder)} - _jobs(system)) - before


def _jobs(system: System) -> set[Process]:
    return {one for one in family(system.elder) if words(one) == ["sleep", "3600"]}
