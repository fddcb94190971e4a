"""One submission of many jobs that each differ."""

from collections.abc import Iterator

from benchmarks import systems
from benchmarks.drive import drive
from benchmarks.drivers import clients, waiting
from benchmarks.drivers.shell import require
from benchmarks.systems import HTCONDOR, ROOST
from benchmarks.targets.results import Sheet
from benchmarks.targets.rows import Beat, Row
from benchmarks.targets.scale import Scale

SYSTEMS = ROOST, HTCONDOR
#: Each has 1 GiB, so that the largest request still fits the machine.
_SLOTS = 128
_DIFFERENCE = "n = $(Process) + 1", "request_memory = $INT(n)"


def rows(scale: Scale) -> Iterator[Row]:
    peers = (HTCONDOR,)
    yield Row(f"Submit {scale.queued:,} jobs that each differ, s", "seconds", peers, Beat(10, peers))
    yield Row("Memory with those queued, MiB", "memory", peers, Beat(2, peers))


def measure(name: str, scale: Scale, sheet: Sheet) -> None:
    for _ in range(scale.runs):
        with systems.started(name, _SLOTS) as system:
            drive(system.prefix, waiting.occupy, clients.Condor, 1)
            seconds = drive(system.prefix, waiting.add_cluster, scale.queued, _SLOTS, *_DIFFERENCE)
            memory = system.queue_mebibytes()
            require(drive(system.prefix, waiting.total) == scale.queued + 1, "not all of the jobs are queued")
            sheet.add("seconds", seconds)
            sheet.add("memory", memory)
