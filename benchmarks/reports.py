"""Times the reports on a head that has many waiting and finished jobs, and short jobs while reports are read."""

import argparse
import statistics
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, takewhile
from pathlib import Path

from benchmarks import history, systems

_REPORTS = (
    "usage",
    "usage --days 365",
    "usage --days 365 --by user,group,queue,vo --csv",
    "usage --days 365 --period month --json",
    "usage --days 365 --by group --period day",
    "usage --days 365 --by queue --period week --user user001",
    "usage --days 7 --by group --period hour",
    "efficiency --user user001",
)
SHORT_JOBS = 2000


def _seconds(system: systems.System, *command: str) -> float:
    began = time.perf_counter()
    subprocess.run([*system.prefix, "roost", *command], check=True, capture_output=True)
    return time.perf_counter() - began


def jobs_per_second(system: systems.System) -> float:
    began = time.perf_counter()
    number = subprocess.check_output([*system.prefix, "roost", "submit", "array.sub"], text=True).strip()
    _seconds(system, "wait", number)
    return SHORT_JOBS / (time.perf_counter() - began)


def _keep_reading(system: systems.System, stop: threading.Event) -> None:
    for report in takewhile(lambda _: not stop.wait(0.5), cycle(_REPORTS)):
        _seconds(system, *report.split())


def _measure(work: Path, system: systems.System, waiting: int) -> None:
    (work / "waiting.sub").write_text(f"executable = true.sh\ndeferral_time = {1 << 32}\nqueue {waiting}\n")
    _seconds(system, "submit", "waiting.sub")
    print("| Command | Median ms | Slowest ms |\n| --- | --- | --- |")
    for report in _REPORTS:
        times = [1000 * _seconds(system, *report.split()) for _ in range(7)]
        print(f"| `roost {report}` | {statistics.median(times):.0f} | {max(times):.0f} |", flush=True)
    alone, stop = jobs_per_second(system), threading.Event()
    with ThreadPoolExecutor() as threads:
        reading = threads.submit(_keep_reading, system, stop)
        try:
            beside = jobs_per_second(system)
        finally:
            stop.set()
        reading.result()
    print(f"\nShort jobs a second: {alone:.0f}, and {beside:.0f} with half a second between reports")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.reports", description=__doc__)
    parser.add_argument("--finished", type=int, default=1_000_000)
    parser.add_argument("--waiting", type=int, default=100_000)
    given = parser.parse_args()
    systems.prepare()
    with systems.work_folder(SHORT_JOBS) as work:
        with systems.roost(work):
            pass
        history.fill(work / "pool/head/queue.db", given.finished)
        with systems.roost(work) as system:
            _measure(work, system, given.waiting)


if __name__ == "__main__":
    main()
