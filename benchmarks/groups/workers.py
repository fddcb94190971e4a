"""One head with many simulated workers, and the pool's real worker idle beside them."""

from collections.abc import Iterator

from benchmarks import systems, timers
from benchmarks.drive import drive
from benchmarks.drivers import clients, trivial
from benchmarks.processes import family, mebibytes, percents_of_a_core
from benchmarks.systems import ROOST, SLOTS
from benchmarks.targets.results import Sheet
from benchmarks.targets.rows import Bound, Row
from benchmarks.targets.scale import Scale

SYSTEMS = (ROOST,)
#: The jobs of a run, for each worker.
_WAVES = 3


def rows(scale: Scale) -> Iterator[Row]:
    label = f"{scale.workers:,} simulated workers: timer-only jobs a second"
    yield Row(label, "rate", target=Bound(2000), higher_wins=True)
    yield Row("With a job on each, `kill -9` of the head until all are back, s", "restart", target=Bound(60))
    yield Row("Their head when idle, % of a core", "idle head", target=Bound(10))
    yield Row("An idle real worker, % of a core", "idle worker", target=Bound(0.5))
    yield Row("An idle real worker, MiB", "worker MiB", target=Bound(60))


def measure(name: str, scale: Scale, sheet: Sheet) -> None:
    count = scale.workers
    with systems.started(name) as system:
        head = system.controller()
        sheet.add("base MiB", base := mebibytes([head]))
        drive(system.prefix, trivial.rate, clients.RoostCommands, SLOTS, separate=False)
        with timers.site(system, count, 1) as site:
            sheet.add("node KiB", 1024 * (mebibytes([head]) - base) / count)
            for _ in range(scale.runs):
                worker = family(system.daemon("roost.worker"), system.daemon("roost.isolation.keeper"))
                of_head, of_worker = percents_of_a_core(scale.idle_seconds, [head], worker)
                sheet.add("idle head", of_head)
                sheet.add("node us/s", 1e4 * of_head / count)
                sheet.add("idle worker", of_worker)
                sheet.add("worker MiB", mebibytes(worker))
            with sheet.trying("rate"):
                sheet.add("rate", *(site.rate(_WAVES * count) for _ in range(scale.runs)))
            with sheet.trying("restart"), site.busy(count):
                for _ in range(scale.runs):
                    sheet.add("restart", seconds := site.restart())
                    sheet.add("node restart us", 1e6 * seconds / count)
