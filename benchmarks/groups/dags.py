"""A DAG of trivial jobs."""

from collections.abc import Iterator

from benchmarks import systems
from benchmarks.drive import drive
from benchmarks.drivers import trivial
from benchmarks.systems import HTCONDOR, ROOST
from benchmarks.targets.results import Sheet
from benchmarks.targets.rows import Beat, Row
from benchmarks.targets.scale import Scale

SYSTEMS = ROOST, HTCONDOR
_SHAPES = "chain", "fan"
#: After which a DAG is cut short. DAGMan takes the same two seconds over every link of a chain.
_MOST_SECONDS, _DAGMAN_CHAIN_SECONDS = 90, 10


def rows(scale: Scale) -> Iterator[Row]:
    for shape in _SHAPES:
        label = f"A DAG of {scale.jobs:,} trivial jobs as a {shape}, s"
        yield Row(label, shape, (HTCONDOR,), Beat(10, (HTCONDOR,)))


def measure(name: str, scale: Scale, sheet: Sheet) -> None:
    for shape in _SHAPES:
        most = _DAGMAN_CHAIN_SECONDS if (name, shape) == (HTCONDOR, "chain") else _MOST_SECONDS
        with sheet.trying(shape):
            for _ in range(scale.runs):
                with systems.started(name) as system:
                    seconds, ran = drive(system.prefix, trivial.dag, shape, scale.jobs, most)
                sheet.add(shape, seconds)
                if ran < scale.jobs:
                    sheet.notes[shape] = f"extrapolated from {ran} nodes"
