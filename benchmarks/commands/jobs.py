"""The jobs that commands are tried on. The same files and commands make them in Roost and in HTCondor."""

import subprocess
from functools import cache
from pathlib import Path

from benchmarks.drivers.shell import call, until


def value(id: str, expression: str) -> str:
    """Empty once the job has left the queue."""
    return call(f"condor_q {id}.0 -af '{expression}'").strip()


def starts(id: str) -> int:
    """How often a job of `running` has started."""
    return sum(len(path.read_text().split()) for path in Path().glob(f"{id}.starts"))


def write_files(slots: int) -> None:
    """A job that waits asks for the whole machine, on which `resident` always runs."""
    sandboxed = "arguments = $(Cluster)\noutput = $(Cluster).out\nshould_transfer_files = YES"
    Path("running.sub").write_text(f"executable = sleep.sh\n{sandboxed}\nqueue\n")
    Path("waiting.sub").write_text(f"executable = sleep.sh\nrequest_cpus = {slots}\npriority = -1\nqueue\n")
    Path("waiting.pbs").write_text(f"#PBS -l select=1:ncpus={slots} -p -1\nsleep 3600\n")
    Path("finished.sub").write_text("executable = true.sh\nlog = finished.log\nqueue\n")
    Path("one.dag").write_text("JOB only one.sub\n")


def fill(count: int) -> None:
    """With the resident job and waiting ones. Priorities keep those from being one array, but match alike."""
    finished()
    resident()
    Path("rows").write_text("".join(f"{number} -{number}\n" for number in range(1, count)))
    template = Path("waiting.sub").read_text().removesuffix("queue\n")
    Path("many.sub").write_text(f"{template}arguments = $(n)\npriority = $(p)\nqueue n,p from rows\n")
    _submit("many.sub")


def remove(id: str) -> None:
    subprocess.run(["condor_rm", id], capture_output=True)  # The case may have removed it.
    until(lambda: not value(id, "JobStatus"), f"job {id} to go")


def waiting() -> str:
    return _submit("waiting.sub")


def held() -> str:
    return _submit("waiting.sub -append hold=true")


def running() -> str:
    id = _submit("running.sub")
    until(lambda: starts(id) and value(id, "JobStatus") == "2", f"job {id} to start")
    return id


@cache
def resident() -> str:
    return running()


@cache
def finished() -> str:
    id = _submit("finished.sub")
    until(lambda: not value(id, "JobStatus"), f"job {id} to finish")
    return id


def machine() -> str:
    return call("condor_status -af Name").split()[0]


def host() -> str:
    return machine().rpartition("@")[2]


def _submit(arguments: str) -> str:
    return call(f"condor_submit -terse {arguments}").partition(".")[0]
