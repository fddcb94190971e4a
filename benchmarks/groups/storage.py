"""Trivial jobs a second with a slow disk, and with PostgreSQL."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.support.postgres import Postgres

from benchmarks import systems
from benchmarks.drive import drive
from benchmarks.drivers import clients, trivial
from benchmarks.drivers.shell import call, require
from benchmarks.groups.throughput import FORMS, rates
from benchmarks.systems import ROOST, System
from benchmarks.targets.results import Sheet
from benchmarks.targets.rows import Keep, Row
from benchmarks.targets.scale import Scale

SYSTEMS = (ROOST,)
_SYNC_MILLISECONDS = 10
#: PostgreSQL's own, where the tests' server has others.
_DEFAULTS = {
    "shared_buffers": "128MB",
    "synchronous_commit": "on",
    "default_transaction_isolation": "read committed",
}


def rows(scale: Scale) -> Iterator[Row]:
    for key, form in FORMS.items():
        target = Keep(0.8, f"plain {key}", "on this disk")
        yield Row(f"Trivial jobs {form} again, on this disk, jobs a second", target.key)
        yield Row(f"With a sync of {_SYNC_MILLISECONDS} ms", f"slow {key}", target=target, higher_wins=True)
        yield Row("With PostgreSQL", f"postgresql {key}", target=target, higher_wins=True)


def measure(name: str, scale: Scale, sheet: Sheet) -> None:
    for kind, start in (("plain", systems.roost), ("slow", _on_slow_disk), ("postgresql", _on_postgresql)):
        with sheet.trying(kind), systems.work_folder() as work, start(work) as system:
            rates(system.prefix, clients.RoostApi, scale, sheet, f"{kind} ")


@contextmanager
def _on_slow_disk(work: Path) -> Iterator[System]:
    source, library = Path(__file__).with_name("slow_sync.c"), work / "slow_sync.so"
    call(f"cc -shared -fPIC -DMILLISECONDS={_SYNC_MILLISECONDS} -o {library} '{source}'")
    with systems.roost(work, environment={"LD_PRELOAD": str(library)}) as system:
        is_loaded = str(library) in Path(f"/proc/{system.controller().pid}/maps").read_text()
        quickest = min(drive(system.prefix, trivial.latencies, clients.RoostApi, "submit"))
        require(is_loaded and quickest >= _SYNC_MILLISECONDS, "a submission did not wait for the slow disk")
        yield system


@contextmanager
def _on_postgresql(work: Path) -> Iterator[System]:
    with Postgres() as server:
        server.stop()
        server.start(**_DEFAULTS)
        database = server.database()
        with systems.roost(work, variables={"roost_postgresql": database}) as system:
            tables = server.sql("SELECT 1 FROM pg_tables WHERE schemaname ~ '^roost_'", database["name"])
            require(tables, "the head's stores are not in PostgreSQL")
            yield system
