"""The submission of a huge array, beside that of one job."""

from collections.abc import Iterator

from benchmarks import systems
from benchmarks.drive import drive
from benchmarks.drivers import clients, waiting
from benchmarks.systems import ROOST, SLOTS
from benchmarks.targets.results import Sheet
from benchmarks.targets.rows import Bound, Keep, Row
from benchmarks.targets.scale import Scale

SYSTEMS = (ROOST,)


def rows(scale: Scale) -> Iterator[Row]:
    yield Row("Submit one job that must wait, ms", "one")
    yield Row(f"Submit an array of {scale.array:,}, ms", "array", target=Keep(0.5, "one", "one job"))
    yield Row(f"Growth in memory for {waiting.ARRAYS} such arrays, MiB", "memory", target=Bound(20))


def measure(name: str, scale: Scale, sheet: Sheet) -> None:
    for _ in range(scale.runs):
        with systems.started(name) as system:
            drive(system.prefix, waiting.occupy, clients.Condor, 1)
            sheet.add("one", drive(system.prefix, waiting.add_arrays, 1, SLOTS))
            before = system.queue_mebibytes()
            sheet.add("array", drive(system.prefix, waiting.add_arrays, scale.array, SLOTS))
            sheet.add("memory", system.queue_mebibytes() - before)
