"""Times the cases in a system's work folder. Like `benchmarks.drivers`, it has only the standard library."""

import re
import statistics
import time

from benchmarks.commands import jobs
from benchmarks.commands.cases import CASES, Case, Trial
from benchmarks.drivers.shell import Failed, call, until

_RUNS, _CASE_SECONDS = 15, 2


def fill_and_time(slots: int, queued: int, wanted: list[str]) -> dict[str, float | str]:
    jobs.write_files(slots)
    jobs.fill(queued)
    return time_commands(queued, wanted)


def time_commands(queued: int, wanted: list[str]) -> dict[str, float | str]:
    """Each command's median milliseconds, or how it failed."""
    results: dict[str, float | str] = {}
    for case in CASES:
        if case.command in wanted:
            try:
                results[case.command] = median(case, queued, _CASE_SECONDS)
            except (Failed, OSError) as error:
                results[case.command] = str(error)
    return results


def median(case: Case, queued: int, most_seconds: float) -> float:
    """In milliseconds. The repeats stop once they have taken that long, with their preparation and checks."""
    times: list[float] = []
    deadline = time.monotonic() + most_seconds
    while len(times) < _RUNS and (not times or time.monotonic() < deadline):
        times.append(_once(case, queued))
    return 1000 * statistics.median_low(times)


def _once(case: Case, queued: int) -> float:
    id = case.target()
    command = re.sub(r"\bID\b", id, case.command)
    began = time.perf_counter()
    trial = Trial(id, call(command), queued)
    seconds = time.perf_counter() - began
    try:
        until(lambda: case.worked(trial), f"`{command}` to work; it printed {trial.output[-300:]!r}")
    finally:
        case.undo(trial)
    return seconds
