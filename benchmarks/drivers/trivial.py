"""Times trivial jobs. Each appends its number to a file, where it must then be once."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

from benchmarks.drivers.clients import Client
from benchmarks.drivers.shell import call, require, seconds, until

Connect = Callable[[], Client]

_RAN = Path("ran")
_SINGLES = 10
_PATIENCE_SECONDS = 180


def rate(connect: Connect, count: int, *, separate: bool) -> float:
    """Jobs a second, from before the first submission until the queue is empty."""
    client = _ready(connect)
    began = time.perf_counter()
    if separate:
        require(len({*client.separately(count)}) == count, "the jobs did not each get an id")
    else:
        client.array(count)
    _await_all(client, count)
    taken = time.perf_counter() - began
    _check(count)
    return count / taken


def latencies(connect: Connect, what: Literal["submit", "run"]) -> list[float]:
    """In milliseconds, each with the queue empty."""
    client, times = _ready(connect), []
    for number in range(_SINGLES):
        times.append(1000 * seconds(partial(getattr(client, what), number)))
        _await_all(client, number + 1)
    _check(_SINGLES)
    return times


def dag(shape: str, nodes: int, most_seconds: float) -> tuple[float, int]:
    """The seconds until the queue is empty, and the nodes that ran. If those are not all, it is extrapolated."""
    lines = [f'JOB n{n} each.sub\nVARS n{n} script="job.sh" n="{n}" cpus="1"\n' for n in range(nodes)]
    lines += [f"PARENT n{n - 1 if shape == 'chain' else 0} CHILD n{n}\n" for n in range(1, nodes)]
    Path("all.dag").write_text("".join(lines))
    _RAN.write_text("")
    began = time.perf_counter()
    call("condor_submit_dag -force all.dag")
    until(_RAN.read_text, "the first node")
    first = last = time.perf_counter() - began
    done: list[str] = []
    while len(done) < nodes and time.perf_counter() - began < most_seconds:
        time.sleep(0.01)
        if len(now := _RAN.read_text().split()) > len(done):
            done, last = now, time.perf_counter() - began
    in_order = done == [*map(str, range(len(done)))] if shape == "chain" else done[:1] == ["0"]
    require(
        in_order and len({*done}) == len(done) > 1, "the nodes did not each run once, after their parents"
    )
    if len(done) < nodes:
        return first + (last - first) * (nodes - 1) / (len(done) - 1), len(done)
    until(lambda: not call("condor_q -af ClusterId"), "the DAG to end")
    return time.perf_counter() - began, nodes


def _ready(connect: Connect) -> Client:
    """A first job loads what the client and the daemons need."""
    client = connect()
    _RAN.write_text("")
    client.submit(0)
    _await_all(client, 1)
    _RAN.write_text("")
    return client


def _await_all(client: Client, count: int) -> None:
    """Watching the file costs less than asking the system."""
    size = sum(len(f"{number}\n") for number in range(count))
    until(lambda: _RAN.stat().st_size >= size, "the jobs to run", _PATIENCE_SECONDS)
    client.drain()


def _check(count: int) -> None:
    require(sorted(map(int, _RAN.read_text().split())) == [*range(count)], "the jobs did not each run once")
