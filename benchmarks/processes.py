"""What processes hold and spend."""

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from psutil import NoSuchProcess, Process


def family(*elders: Process) -> list[Process]:
    return [one for elder in elders for one in (elder, *elder.children(recursive=True))]


def words(process: Process) -> list[str]:
    """Its command line; empty if it has ended."""
    with suppress(NoSuchProcess):
        return list(process.cmdline())
    return []


def mebibytes(processes: Iterable[Process]) -> float:
    """PSS, in which a shared page counts once."""
    total = 0
    for process in processes:
        with suppress(NoSuchProcess):
            total += process.memory_full_info().pss
    return total / (1 << 20)


def cpu_seconds(*processes: Process) -> float:
    """Of their living threads, to the nanosecond. /proc/PID/stat counts in hundredths."""
    total = 0
    for process in processes:
        for path in Path(f"/proc/{process.pid}/task").glob("*/schedstat"):
            with suppress(FileNotFoundError, ProcessLookupError):
                total += int(path.read_text().split()[0])
    return total / 1e9


def percents_of_a_core(seconds: float, *sets: list[Process]) -> list[float]:
    """Of each set, over the same time from now."""
    before, began = [cpu_seconds(*processes) for processes in sets], time.perf_counter()
    time.sleep(seconds)
    spent = [cpu_seconds(*processes) - earlier for processes, earlier in zip(sets, before, strict=True)]
    return [100 * each / (time.perf_counter() - began) for each in spent]


def own_pid(process: Process) -> int:
    """As it is in its own PID namespace."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("NSpid:")[2].splitlines()[0].split()[-1])
