"""Times one scheduler's commands. It runs beside them, inside a peer's namespaces, on the standard library alone.

The argument is JSON: shell-free command lines, and how many jobs and runs. The result is JSON too.
"""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

_SINGLE_RUNS = 10
_PATIENCE_SECONDS = 600


def _call(command: list[str]) -> str:
    return subprocess.run(
        command, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
    ).stdout


def _until(condition: Callable[[], bool], pause: float) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit("the jobs did not finish")
        time.sleep(pause)


def _drain(commands: dict[str, list[str]]) -> None:
    _until(lambda: not any(line[:1].isdigit() for line in _call(commands["list"]).splitlines()), 0.01)


def throughput(commands: dict[str, list[str]], count: int) -> float:
    """Jobs a second, from before the submission until the queue is empty. Each job writes its number."""
    ran = Path("ran")
    ran.write_text("")
    expected = [str(index) for index in range(count)]
    size = sum(len(line) + 1 for line in expected)
    began = time.perf_counter()
    _call(commands["array"])
    _until(lambda: ran.stat().st_size >= size, 0.01)
    _drain(commands)
    seconds = time.perf_counter() - began
    if sorted(ran.read_text().split(), key=int) != expected:
        raise SystemExit("the jobs did not each run once")
    ran.unlink()
    return count / seconds


def latency(commands: dict[str, list[str]], name: str) -> float:
    """The median milliseconds of one command on an idle pool."""
    times = []
    for _ in range(_SINGLE_RUNS):
        began = time.perf_counter()
        _call(commands[name])
        times.append(1000 * (time.perf_counter() - began))
        _drain(commands)
    return statistics.median(times)


def main() -> None:
    plan = json.loads(sys.argv[1])
    commands, runs = plan["commands"], range(plan["runs"])
    results = {"array": [throughput(commands, plan["jobs"]) for _ in runs]}
    results |= {
        name: [latency(commands, name) for _ in runs] for name in ("submit", "run") if name in commands
    }
    print(json.dumps(results))


if __name__ == "__main__":
    main()
