"""Runs jobs that are only timers, on a pool's simulated workers."""

import gc
import time
from collections.abc import Iterator, Sized
from contextlib import contextmanager

from msgspec.structs import replace

from benchmarks import nodes
from benchmarks.drivers.shell import require, until
from benchmarks.systems import System
from roost.client.api import Client
from roost.model.job import JobId, State
from roost.model.node import Scope
from roost.model.spec import Chunk, JobArray, JobSpec
from roost.model.units import GIB
from roost.pool.folder import PoolFolder

_JOB_SECONDS = 0.05
_REJOINING_SECONDS = 180


class Site:
    def __init__(self, system: System, client: Client, crowd: nodes.Crowd, size: int) -> None:
        self._system, self._client, self._crowd, self._size = system, client, crowd, size

    def rate(self, count: int) -> float:
        """Jobs a second, from before the submission of an array until the head has recorded every end."""
        with self._finishing(count) as times:
            job = self._submit(count)
        require(self._client.wait(job).tally == {State.COMPLETED: count}, "not every job completed")
        return count / (times[-1] - times[0])

    def resume_and_finish(self, count: int) -> list[float]:
        """The time of the start, and then of each job's end."""
        with self._finishing(count) as times:
            self._client.resume(Scope("site"))
        require(not self._client.status().jobs.get(State.WAITING), "some jobs still wait")
        return times

    @contextmanager
    def busy(self, count: int) -> Iterator[None]:
        """With jobs that run until the end of the block, and must not be started twice."""
        crowd = self._begin(None)
        job = self._submit(count)
        _await(crowd.starts, count, "start")
        yield
        is_whole = self._client.status().jobs.get(State.RUNNING) == len(crowd.starts) == count
        require(is_whole and not crowd.ends, "some jobs did not run on")
        self._client.control("cancel", job)
        _await(crowd.ends, count, "end")

    def restart(self) -> float:
        """The seconds from killing the head until the last worker is back."""
        crowd, head = self._crowd, self._system.settled_controller()
        joins, began = crowd.joins + self._size, time.perf_counter()
        head.kill()
        until(
            lambda: crowd.joins >= joins and crowd.connected == self._size, "the workers", _REJOINING_SECONDS
        )
        seconds = time.perf_counter() - began
        require(all(node.state != "absent" for node in self._client.nodes()), "the head misses some workers")
        return seconds

    def _submit(self, count: int) -> JobId:
        spec = JobSpec(str(self._system.work), "/bin/true")
        return JobId(self._client.submit([JobArray(spec, count)]).id)

    def _begin(self, job_seconds: float | None) -> nodes.Crowd:
        crowd = self._crowd
        crowd.job_seconds, crowd.starts, crowd.ends = job_seconds, [], []
        return crowd

    @contextmanager
    def _finishing(self, count: int) -> Iterator[list[float]]:
        crowd, times = self._begin(_JOB_SECONDS), [time.perf_counter()]
        yield times
        _await(crowd.ends, count, "end")
        jobs = {(attempt.submission, attempt.index) for attempt in crowd.starts}
        require(len(jobs) == len(crowd.starts) == count, "the jobs did not each run once")
        times += crowd.ends


@contextmanager
def site(system: System, size: int, cpus: int, *, paused: bool = False) -> Iterator[Site]:
    """Each worker is like the pool's real one, which is drained, but for its size."""
    pool = system.work / "pool"
    with Client(str(PoolFolder(pool).socket)) as client:
        (real,) = client.nodes()
        assert real.machine
        machine = replace(real.machine, total=Chunk(cpus, cpus * 4 * GIB, cpus * 20 * GIB))
        machines = {f"wn{number:05}": machine for number in range(size)}
        client.pause(Scope("node", real.name))
        nodes.enlist(pool, system.controller().pid, list(machines))
        if paused:
            client.pause(Scope("site"))
        with nodes.joined(pool, machines) as crowd:
            gc.freeze()  # Or going through all those connections would hold the workers up.
            try:
                yield Site(system, client, crowd, size)
            finally:
                gc.unfreeze()


def _await(events: Sized, count: int, verb: str) -> None:
    """For as long as there is progress."""
    while (seen := len(events)) < count:
        until(lambda: len(events) > seen, f"job {seen + 1:,} of {count:,} to {verb}", 60, 0.05)
