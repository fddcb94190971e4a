"""Runs many real jobs through a pool, and fails if a daemon grows or the pool slows."""

import argparse
import multiprocessing
import os
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks import history, systems
from benchmarks.grid.site import Site, compute_element
from benchmarks.soak import verdict
from benchmarks.soak.samples import Sample, Sampler
from benchmarks.soak.users import User
from benchmarks.soak.visitors import GridUser, Onlooker
from roost.client.api import Client

_USERS, _SLOTS = 4, 32
_SAMPLE_SECONDS, _LOOK_SECONDS, _PROGRESS_SECONDS, _STALL_SECONDS = 0.5, 3, 60, 300
#: These start the fork servers and fill the worker's stock of volumes, before anything is measured.
_WARM_UP = 1000


class _Counts:
    """Shared by the users' processes."""

    def __init__(self, total: int) -> None:
        self._left, self._done = multiprocessing.Value("q", total), multiprocessing.Value("q", 0)

    def take(self, wanted: int) -> int:
        with self._left.get_lock():
            self._left.value -= (granted := min(wanted, int(self._left.value)))
        return granted

    def finished(self, count: int) -> None:
        with self._done.get_lock():
            self._done.value += count

    @property
    def done(self) -> int:
        return int(self._done.value) - _WARM_UP


def _act(make: Callable[[], User | GridUser], counts: _Counts) -> None:
    make().run(counts.take, counts.finished)


def _look(onlooker: Onlooker) -> None:
    while True:
        time.sleep(_LOOK_SECONDS)
        onlooker.look()


def _soak(site: Site, makers: list[Callable[[], User | GridUser]], jobs: int) -> list[Sample]:
    """Some further jobs keep the load on until the last one that counts has ended."""
    counts = _Counts(_WARM_UP + jobs + _WARM_UP)
    looking = multiprocessing.Process(target=_look, args=(Onlooker(site),))
    users = [multiprocessing.Process(target=_act, args=(make, counts)) for make in makers]

    def go_on() -> None:
        time.sleep(_SAMPLE_SECONDS)
        if any(one.exitcode for one in (looking, *users)):
            raise SystemExit("FAILED: a user has given up")

    with ExitStack() as stack:
        for one in (looking, *users):
            one.start()
            stack.callback(one.join)
            stack.callback(one.kill)
        while counts.done < 0:
            go_on()
        sampler = Sampler(site.folder)
        samples = [shown := sampler.sample(counts.done)]
        while samples[-1].jobs < jobs:
            go_on()
            samples.append(now := sampler.sample(counts.done))
            if now.jobs == samples[max(len(samples) - int(_STALL_SECONDS / _SAMPLE_SECONDS), 0)].jobs and (
                now.time - samples[0].time > _STALL_SECONDS
            ):
                raise SystemExit("FAILED: the jobs have stopped finishing")
            if now.time - shown.time > _PROGRESS_SECONDS:
                rate, head = verdict.throughput([shown, now]), now.held["head"].megabytes
                print(f"{now.jobs:,} jobs, {rate:.0f} a second; the head has {head:.1f}MB", flush=True)
                shown = now
        while any(one.exitcode != 0 for one in users):
            go_on()
    return samples


def _prepare(site: Site, finished: int, waived: list[str]) -> None:
    roost = partial(subprocess.run, env=os.environ | site.environment, check=True, stdout=subprocess.DEVNULL)
    if finished:
        roost(["roost", "pool", "stop", f"--dir={site.folder}"])
        history.fill(site.folder / "head/queue.db", finished)
        roost(["roost", "pool", "start", f"--dir={site.folder}"])
    with Client(site.environment["ROOST_SOCKET"]) as client:
        (node,) = client.nodes()
    systems.check_isolation(set(node.machine.waived if node.machine else ()) - set(waived))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--jobs", type=int, default=500_000)
    parser.add_argument("--finished", type=int, default=0, help="jobs in the history beforehand")
    parser.add_argument("--keep-history", metavar="TIME", help="the pool's roost_keep_history")
    parser.add_argument(
        "--waive", nargs="+", default=[], help="isolation mechanisms to do without, for speed"
    )
    given = parser.parse_args()
    systems.prepare()
    further = {"roost_keep_history": given.keep_history, "roost_waive_isolation": given.waive}
    further = {name: value for name, value in further.items() if value}
    with ExitStack() as stack:
        work: Path = stack.enter_context(systems.work_folder(0))
        makers: list[Callable[[], User | GridUser]] = []
        for number in range(_USERS):
            account = f"roost-soak{os.getpid()}-{number}"
            subprocess.run(["useradd", "--no-create-home", "--home-dir=/", account], check=True)
            stack.callback(subprocess.run, ["userdel", account], check=True)
            makers.append(partial(User, account, work / account, f"{work}/pool/agent.sock", number))
        site = stack.enter_context(compute_element(work, slots=_SLOTS, further=further))
        _prepare(site, given.finished, given.waive)
        print(f"==> {given.jobs:,} jobs (load average {os.getloadavg()[0]:.1f})", flush=True)
        samples = _soak(site, [*makers, partial(GridUser, site)], given.jobs)
    parts = verdict.tenths(samples)
    print("", *verdict.table(parts), sep="\n")
    if faults := list(verdict.faults(parts)):
        raise SystemExit(f"FAILED: {'; '.join(faults)}")
    print(f"PASSED: {samples[-1].jobs:,} jobs each ran once, the daemons are level, and throughput has held")


if __name__ == "__main__":
    main()
