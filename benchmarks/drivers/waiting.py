"""Fills a queue with jobs that must wait, and times what is then asked of it."""

import os
import re
import signal
import socket
import statistics
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.commands import cases, timing
from benchmarks.commands.cases import Case, says
from benchmarks.drivers.shell import Failed, call, require, seconds, until
from benchmarks.drivers.trivial import Connect

_SLURMCTLD = "127.0.0.2", 6817
ARRAYS = 10


def _has_a_line_each(trial: cases.Trial) -> bool:
    return len(re.findall(r"(?m)^ *\d", trial.output)) == trial.queued


_QUERIES = {
    case.command: case
    for case in (
        *cases.CASES,
        Case("roost status", lambda trial: f"{trial.queued - 1} waiting" in trial.output.replace(",", "")),
        Case("roost jobs ID", says(r"\n{id}\.0 .* running")),
        Case("roost jobs", _has_a_line_each),
        Case("sdiag", says(r"Jobs submitted: {queued}\n")),
        Case("squeue -j ID", says(r" {id} .* R ")),
        Case("squeue", _has_a_line_each),
    )
}


def occupy(connect: Connect, count: int) -> list[str]:
    """Starts jobs that last. While one runs, a job that asks for every CPU waits."""
    client = connect()
    ids = [client.submit(number, "sleep.sh") for number in range(count)]
    until(lambda: len([*Path().glob("*.starts")]) == count, "the jobs to start", 60)
    return ids


def add_separately(connect: Connect, count: int, cpus: int) -> float:
    client, began = connect(), time.perf_counter()
    require(len({*client.separately(count, "sleep.sh", cpus)}) == count, "the jobs did not each get an id")
    return time.perf_counter() - began


def add_cluster(count: int, cpus: int, *lines: str) -> float:
    """The seconds of one command. Each job has its own argument."""
    text = "\n".join(
        (
            "executable = sleep.sh",
            f"request_cpus = {cpus}",
            "arguments = $(Process)",
            *lines,
            f"queue {count}\n",
        )
    )
    Path("cluster.sub").write_text(text)
    return seconds(lambda: call("condor_submit -terse cluster.sub"))


def add_arrays(size: int, cpus: int) -> float:
    """The median milliseconds of several."""
    before = total()
    times = [add_cluster(size, cpus) for _ in range(ARRAYS)]
    require(total() == before + ARRAYS * size, "not all of the arrays' jobs are queued")
    return 1000 * statistics.median(times)


def total() -> int:
    return int(re.findall(r"(\d+) jobs;", call("condor_q -totals"))[-1])


def query(command: str, id: str, queued: int, runs: int) -> list[float]:
    """In milliseconds, after a first call that is only checked. `id` is a running job's."""
    case = _QUERIES[command]._replace(target=lambda: id)
    timing.median(case, queued, 0)
    return [timing.median(case, queued, 0.5) for _ in range(runs)]


def restart(pid: int, command: str, *, is_slurm: bool) -> float:
    """The seconds from killing the controller until the command works. Nothing else would start Slurm's."""

    def answers() -> bool:
        with suppress(Failed, ConnectionRefusedError):
            if is_slurm:  # Its commands would sleep for a second before they tried again.
                socket.create_connection(_SLURMCTLD).close()
            return bool(call(command))
        return False

    began = time.perf_counter()
    os.kill(pid, signal.SIGKILL)
    until(lambda: not Path(f"/proc/{pid}").exists(), "the controller to end", pause=0.001)
    if is_slurm:
        call("slurmctld")
    until(answers, "an answer", 120)
    return time.perf_counter() - began
