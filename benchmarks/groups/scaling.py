"""For the plot, the same slots on more and more nodes; and what a running job costs the head. It has no rows."""

from collections.abc import Iterator

from benchmarks import nodes, systems, timers
from benchmarks.processes import mebibytes, percents_of_a_core
from benchmarks.systems import ROOST
from benchmarks.targets.results import Sheet
from benchmarks.targets.rows import Row
from benchmarks.targets.scale import Scale

SYSTEMS = (ROOST,)
_WAVES, _JOBS_ON_A_NODE = 2, 32


def rows(scale: Scale) -> Iterator[Row]:
    yield from ()


def measure(name: str, scale: Scale, sheet: Sheet) -> None:
    with sheet.trying("running"):
        _running(scale.workers, sheet)
    for cpus in (cpus for cpus in (1000, 100, 10, 1) if cpus < scale.workers):
        with (
            systems.started(name) as system,
            timers.site(system, size := scale.workers // cpus, cpus) as site,
        ):
            sheet.curves.setdefault("rate", []).append((size, site.rate(_WAVES * scale.workers)))


def _running(count: int, sheet: Sheet) -> None:
    size = count // _JOBS_ON_A_NODE + 1
    with systems.started(ROOST) as system, timers.site(system, size, _JOBS_ON_A_NODE) as site:
        before = mebibytes(head := [system.controller()])
        with site.busy(count):
            sheet.add("running us/s", 1e4 * percents_of_a_core(2 * nodes.REPORT_SECONDS, head)[0] / count)
            sheet.add("running KiB", 1024 * (mebibytes(head) - before) / count)
