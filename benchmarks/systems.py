"""Starts and stops each scheduler, and knows its commands."""

import compileall
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import roost as package

_PEER = str(Path(__file__).parent / "peers/peer")
_ROOST = str(Path(sys.executable).parent / "roost")


class System(NamedTuple):
    #: Put before a command to run it in the work folder, as the user who submits.
    prefix: list[str]
    #: The same, as root.
    operator: list[str]
    commands: dict[str, list[str]]


def prepare() -> None:
    if os.geteuid():
        raise SystemExit("the benchmarks need root")
    os.umask(0o022)
    compileall.compile_dir(Path(package.__file__).parent, quiet=1)  # As an installation would be.


@contextmanager
def work_folder(count: int) -> Iterator[Path]:
    """With jobs, and a copy of this package. Not under /tmp, which no job shares with its submit host."""
    with tempfile.TemporaryDirectory(prefix="roost-bench-", dir="/var/lib") as folder:
        work = Path(folder)
        work.chmod(0o777)
        _write_jobs(work, count)
        shutil.copytree(Path(__file__).parent, work / "benchmarks")
        yield work


def _write_jobs(work: Path, count: int) -> None:
    """Roost and HTCondor get the same submit files."""
    (work / "job.sh").write_text('#!/bin/sh\necho "${SLURM_ARRAY_TASK_ID:-$1}" >>ran\n')
    (work / "true.sh").write_text("#!/bin/sh\n")
    for script in work.glob("*.sh"):
        script.chmod(0o755)
    (work / "array.sub").write_text(f"executable = job.sh\narguments = $(Process)\nqueue {count}\n")
    (work / "one.sub").write_text("executable = true.sh\nqueue\n")


def check_isolation(waived: Collection[str]) -> None:
    if set(waived) - {"pinning"}:  # There are more slots than cores to pin them to.
        raise SystemExit(f"isolation is not fully on: {waived}")


@contextmanager
def roost(work: Path, slots: int, _count: int, *options: str) -> Iterator[System]:
    folder = work / "pool"
    path = f"{folder}/commands:{os.environ['PATH']}"
    prefix = ["env", f"--chdir={work}", f"ROOST_SOCKET={folder}/agent.sock", f"PATH={path}"]
    start = [_ROOST, "pool", "start", f"--dir={folder}", f"--cpus={slots}", f"--memory={slots}GB"]
    subprocess.run([*start, *options], check=True, stdout=subprocess.DEVNULL)
    try:
        (node,) = json.loads(subprocess.check_output([*prefix, _ROOST, "nodes", "--json"]))
        check_isolation(node["waived"])
        yield System(
            prefix,
            prefix,
            {
                "array": ["roost", "submit", "array.sub"],
                "submit": ["roost", "submit", "one.sub"],
                "run": ["roost", "run", "--", "/bin/true"],
                "list": ["roost", "jobs"],
            },
        )
    finally:
        subprocess.run([_ROOST, "pool", "stop", f"--dir={folder}"], check=True, stdout=subprocess.DEVNULL)


@contextmanager
def htcondor(work: Path, slots: int, _count: int) -> Iterator[System]:
    commands = {
        "array": ["condor_submit", "array.sub"],
        "submit": ["condor_submit", "one.sub"],
        "list": ["condor_q", "-af", "ClusterId"],
    }
    with _peer("htcondor", work, slots) as prefix:
        yield System([*prefix, "--user"], prefix, commands)


@contextmanager
def slurm(work: Path, slots: int, count: int) -> Iterator[System]:
    sbatch = ["sbatch", "--output=/dev/null"]
    commands = {
        "array": [*sbatch, f"--array=0-{count - 1}", "job.sh"],
        "submit": [*sbatch, "true.sh"],
        "run": ["srun", "/bin/true"],
        "list": ["squeue", "--noheader", "--format=%A"],
    }
    with _peer("slurm", work, slots) as prefix:
        yield System([*prefix, "--user"], prefix, commands)


@contextmanager
def _peer(name: str, work: Path, slots: int) -> Iterator[list[str]]:
    environment = os.environ | {"PEER_WORK": str(work)}
    subprocess.run(
        [_PEER, "up", name, "--slots", str(slots)], check=True, env=environment, stdout=subprocess.DEVNULL
    )
    try:
        yield [_PEER, "exec", name]
    finally:
        subprocess.run([_PEER, "down", name], check=True)
