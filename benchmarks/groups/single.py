"""One job on an idle pool."""

from collections.abc import Iterator
from statistics import median
from typing import Literal

from benchmarks import systems
from benchmarks.drive import drive
from benchmarks.drivers import clients, trivial
from benchmarks.systems import HTCONDOR, ROOST, SLURM
from benchmarks.targets.results import Sheet
from benchmarks.targets.rows import Beat, Row
from benchmarks.targets.scale import Scale

SYSTEMS = ROOST, HTCONDOR, SLURM
_SUBMITTERS = {"roost submit": clients.RoostCommands, "condor_submit": clients.Condor, "qsub": clients.Qsub}
_WAYS: dict[str, dict[str, tuple[trivial.Connect, Literal["submit", "run"]]]] = {
    ROOST: {
        "api": (clients.RoostApi, "run"),
        "run": (clients.RoostCommands, "run"),
        **{command: (client, "submit") for command, client in _SUBMITTERS.items()},
    },
    HTCONDOR: {"submit": (clients.Condor, "submit")},
    SLURM: {"run": (clients.Slurm, "run"), "submit": (clients.Slurm, "submit")},
}


def rows(scale: Scale) -> Iterator[Row]:
    label = "One job, submission to end: {}, beside `srun`, ms"
    yield Row(label.format("the API"), "api", (SLURM,), Beat(2, (SLURM,)), peers_key="run")
    yield Row(label.format("`roost run`"), "run", (SLURM,), Beat(1, (SLURM,)))
    for command in _SUBMITTERS:
        label = f"One `{command}`, as a whole process, ms"
        yield Row(label, command, (HTCONDOR, SLURM), Beat(1, (HTCONDOR,)), peers_key="submit")


def measure(name: str, scale: Scale, sheet: Sheet) -> None:
    with systems.started(name) as system:
        for key, (connect, what) in _WAYS[name].items():
            with sheet.trying(key):
                for _ in range(scale.runs):
                    sheet.add(key, median(drive(system.prefix, trivial.latencies, connect, what)))
