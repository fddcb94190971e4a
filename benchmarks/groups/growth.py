"""Large pieces of work, each beside a tenth of it. None may grow faster than its size."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import history, systems
from benchmarks.drive import drive
from benchmarks.drivers import large
from benchmarks.portal import crowd
from benchmarks.systems import ROOST, System
from benchmarks.targets.results import Sheet
from benchmarks.targets.rows import Grow, Row
from benchmarks.targets.scale import Scale

SYSTEMS = (ROOST,)
_JOBS_OF_A_USER = 10


def _plain(size: int) -> AbstractContextManager[System]:
    return systems.started(ROOST)


@contextmanager
def _filled(fill: Callable[[Path], None], variables: dict[str, Any]) -> Iterator[System]:
    with systems.work_folder() as work:
        with systems.roost(work, variables=variables):
            pass
        fill(work / "pool")
        with systems.roost(work, variables=variables) as system:
            yield system


def _with_history(size: int) -> AbstractContextManager[System]:
    return _filled(lambda pool: history.fill(pool / "head/queue.db", size), {})


def _with_users(size: int) -> AbstractContextManager[System]:
    return _filled(partial(crowd.add_jobs, count=_JOBS_OF_A_USER * size, users=size), crowd.variables(100))


class _Work(NamedTuple):
    label: str
    #: Where the queue has 100,000.
    size: int
    time: Callable[[int], float]
    site: Callable[[int], AbstractContextManager[System]] = _plain


_WORK = (
    _Work("Cancel {:,} separate jobs", 100_000, large.cancel),
    _Work("A constraint on {:,} finished jobs", 1_000_000, large.search, _with_history),
    _Work("`condor_userprio` with {:,} users", 1000, large.priorities, _with_users),
    _Work("Run a job of {:,} different chunks", 1000, large.chunks, partial(systems.started, ROOST)),
    _Work("A DAG of {:,} nodes, until the first runs", 100_000, large.dag),
    _Work("Run a job with {:,} bytes of variables", 1_000_000, large.environment),
)


def _size(work: _Work, scale: Scale) -> int:
    return max(work.size * scale.queued // 100_000, 100)


def rows(scale: Scale) -> Iterator[Row]:
    for work in _WORK:
        key = work.time.__name__
        yield Row(f"{work.label.format(_size(work, scale))}, s", key, target=Grow(f"{key} tenth"))


def measure(name: str, scale: Scale, sheet: Sheet) -> None:
    for work in _WORK:
        key, whole = work.time.__name__, _size(work, scale)
        for size, suffix in ((whole // 10, " tenth"), (whole, "")):
            with sheet.trying(key + suffix), work.site(size) as system:
                for _ in range(scale.runs):
                    sheet.add(key + suffix, drive(system.prefix, work.time, size))
