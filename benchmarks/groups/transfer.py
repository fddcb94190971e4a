"""Encrypted transfer of a job's inputs."""

from collections.abc import Iterator

from benchmarks import systems
from benchmarks.drive import drive
from benchmarks.drivers import files
from benchmarks.drivers.shell import call, require
from benchmarks.systems import HTCONDOR, ROOST
from benchmarks.targets.results import Sheet
from benchmarks.targets.rows import Beat, Row
from benchmarks.targets.scale import Scale

SYSTEMS = ROOST, HTCONDOR
_SMALL_BYTES = 1000


def rows(scale: Scale) -> Iterator[Row]:
    peers = (HTCONDOR,)
    yield Row(f"A job with one input of {scale.large_bytes / 1e9:g} GB, s", "large", peers, Beat(1, peers))
    yield Row(f"A job with {scale.small_files:,} inputs of 1 kB, s", "small", peers, Beat(2, peers))


def measure(name: str, scale: Scale, sheet: Sheet) -> None:
    with systems.started(name, transfers=True) as system:
        if name == HTCONDOR:
            setting = drive(system.prefix, call, "condor_config_val -schedd SEC_DEFAULT_ENCRYPTION")
            require(setting.strip() == "REQUIRED", "encryption is not on")
        for key, count, size in (("large", 1, scale.large_bytes), ("small", scale.small_files, _SMALL_BYTES)):
            with sheet.trying(key):
                drive(system.prefix, files.write, key, count, size)
                for _ in range(scale.runs):
                    sheet.add(key, drive(system.prefix, files.transfer, key, count, size))
