"""Trivial jobs a second."""

from collections.abc import Iterator

from benchmarks import systems
from benchmarks.drive import drive
from benchmarks.drivers import clients, trivial
from benchmarks.systems import HTCONDOR, ROOST, SLOTS, SLURM
from benchmarks.targets.results import Sheet
from benchmarks.targets.rows import Beat, Row
from benchmarks.targets.scale import Scale

SYSTEMS = ROOST, HTCONDOR, SLURM
#: By key, as a label says it.
FORMS = {"array": "as one array", "separate": "as separate jobs"}
_PEERS = HTCONDOR, SLURM


def rows(scale: Scale) -> Iterator[Row]:
    for key, form in FORMS.items():
        label = f"{scale.jobs:,} trivial jobs on {SLOTS} slots {form}, jobs a second"
        yield Row(label, key, _PEERS, Beat(6, _PEERS), higher_wins=True)
    yield Row("The same with a command for each job", "commands", (SLURM,), None, True, "separate")


def rates(prefix: list[str], connect: trivial.Connect, scale: Scale, sheet: Sheet, kind: str = "") -> None:
    """Of both forms, with `kind` before their keys."""
    for form in FORMS:
        _rate(prefix, connect, scale, sheet, kind + form, separate=form == "separate")


def _rate(
    prefix: list[str], connect: trivial.Connect, scale: Scale, sheet: Sheet, key: str, *, separate: bool
) -> None:
    with sheet.trying(key):
        for _ in range(scale.runs):
            sheet.add(key, drive(prefix, trivial.rate, connect, scale.jobs, separate=separate))


def measure(name: str, scale: Scale, sheet: Sheet) -> None:
    with systems.started(name) as system:
        rates(system.prefix, systems.CLIENTS[name], scale, sheet)
        if name == ROOST:
            _rate(system.prefix, clients.RoostCommands, scale, sheet, "commands", separate=True)
