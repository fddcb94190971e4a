"""Times the portal's pages and the reports on a large site, and short jobs while the pages are being loaded."""

import argparse
import http.client
import statistics
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from itertools import cycle, takewhile
from pathlib import Path
from urllib.parse import urlsplit

from prometheus_client.parser import text_string_to_metric_families
from psutil import Process

from benchmarks import history, nodes, reports, systems
from benchmarks.portal import crowd, jobs
from benchmarks.processes import cpu_seconds

_PAGES = (
    "/",
    "/?by=queue&span=year",
    "/nodes",
    "/nodes?property=infiniband+room%3Dhall1&state=free",
    "/nodes/wn00001",
    "/shares",
    "/shares?group=atlas/analysis&span=year",
    "/metrics",
    "/api/v1/jobs?all=true",
    "/api/v1/jobs?all=true&finished=true",
    "/api/v1/nodes",
    "/api/v1/usage",
)
_REPORTS = ("usage", "usage --days 365 --by user,group,queue,vo --csv", "efficiency --user user001")
_TRIES, _ROUNDS = 9, 3


def _roost(system: systems.System, *command: str) -> str:
    done = subprocess.run([*system.prefix, "roost", *command], capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(done.stderr)
    return done.stdout.strip()


def _loader(system: systems.System) -> Callable[[str], bytes]:
    host, token = urlsplit(_roost(system, "portal")).netloc, _roost(system, "token", "create")

    def load(path: str) -> bytes:
        with closing(http.client.HTTPConnection(host, timeout=60)) as connection:
            connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
            if (response := connection.getresponse()).status != 200:
                raise SystemExit(f"{path} gave status {response.status}")
            return response.read()

    return load


@contextmanager
def _large_site(work: Path, given: argparse.Namespace) -> Iterator[tuple[systems.System, dict[str, str]]]:
    """Also gives the paths of all pages, by their descriptions."""
    pool, variables, machines = work / "pool", crowd.variables(given.nodes), crowd.machines(given.nodes)
    with systems.roost(work, variables=variables):
        pass
    history.fill(pool / "head/queue.db", given.finished)
    crowd.add_jobs(pool, given.waiting + 5 * given.nodes)  # Fewer than five fit on a node.
    crowd.add_past(pool, given.nodes)
    paths = {path: path for path in _PAGES} | jobs.add(pool)
    with systems.roost(work, variables=variables) as system:
        nodes.enlist(pool, system.controller().pid, list(machines))
        present = {name: machine for n, (name, machine) in enumerate(machines.items(), 1) if n % 211}
        with nodes.joined(pool, present, dict.fromkeys(list(present)[50::397], "/scratch is read-only")):
            yield system, paths


def _describe(metrics: str) -> None:
    counts = Counter[str]()
    for family in text_string_to_metric_families(metrics):
        for sample in family.samples if family.name in ("roost_jobs", "roost_nodes") else ():
            counts[f"{family.name.removeprefix('roost_')} {sample.labels['state']}"] += int(sample.value)
    print(", ".join(f"{count:,} {name}" for name, count in counts.items() if count), end="\n\n")


def _time(head: Process, label: str, work: Callable[[], bytes | str]) -> None:
    """The head's CPU time is what a page can take from placement."""
    size, times, before = len(work()), [], cpu_seconds(head)
    for _ in range(_TRIES):
        began = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - began))
    figures = statistics.median(times), max(times), 1000 * (cpu_seconds(head) - before) / _TRIES, size / 1024
    print(f"| `{label}` | {' | '.join(f'{one:,.0f}' for one in figures)} |", flush=True)


def _rate_beside(
    system: systems.System, load: Callable[[str], bytes], pages: Iterator[str], pause: float
) -> float:
    stop = threading.Event()
    with ThreadPoolExecutor() as threads:
        loading = threads.submit(
            lambda: [load(one) for one in takewhile(lambda _: not stop.wait(pause), pages)]
        )
        try:
            rate = reports.jobs_per_second(system)
        finally:
            stop.set()
        loading.result()
    return rate


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.portal", description=__doc__)
    parser.add_argument("--finished", type=int, default=1_000_000)
    parser.add_argument("--waiting", type=int, default=100_000)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument(
        "--pause", type=float, default=0.5, help="seconds between pages, while jobs are timed"
    )
    parser.add_argument("--rounds", type=int, default=_ROUNDS, help="of short jobs, with and without pages")
    given = parser.parse_args()
    systems.prepare()
    with systems.work_folder(reports.SHORT_JOBS) as work, _large_site(work, given) as (system, paths):
        load, head = _loader(system), system.controller()
        _describe(load("/metrics").decode())
        print(
            "| Page or command | Median ms | Slowest ms | Head's CPU ms | KB |\n| --- | --- | --- | --- | --- |"
        )
        for label, path in paths.items():
            _time(head, label, partial(load, path))
        for report in _REPORTS:
            _time(head, f"roost {report}", partial(_roost, system, *report.split()))
        print(f"\n| Short jobs a second, alone | With {given.pause:g} s between pages |\n| --- | --- |")
        pages = cycle(paths.values())
        for _ in range(given.rounds):
            alone, beside = reports.jobs_per_second(system), _rate_beside(system, load, pages, given.pause)
            print(f"| {alone:.0f} | {beside:.0f} |", flush=True)


if __name__ == "__main__":
    main()
