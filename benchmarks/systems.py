"""Starts and stops each scheduler, and knows its commands."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

_PEER = str(Path(__file__).parent / "peers/peer")
_ROOST = str(Path(sys.executable).parent / "roost")


class System(NamedTuple):
    #: Put before a command to run it in the work folder, as the user who submits.
    prefix: list[str]
    commands: dict[str, list[str]]


def write_jobs(work: Path, count: int) -> None:
    """Roost and HTCondor get the same submit files."""
    (work / "job.sh").write_text('#!/bin/sh\necho "${SLURM_ARRAY_TASK_ID:-$1}" >>ran\n')
    (work / "true.sh").write_text("#!/bin/sh\n")
    for script in work.glob("*.sh"):
        script.chmod(0o755)
    (work / "array.sub").write_text(f"executable = job.sh\narguments = $(Process)\nqueue {count}\n")
    (work / "one.sub").write_text("executable = true.sh\nqueue\n")


@contextmanager
def roost(work: Path, slots: int, _count: int) -> Iterator[System]:
    folder = work / "pool"
    prefix = ["env", f"--chdir={work}", f"ROOST_SOCKET={folder}/agent.sock"]
    start = [_ROOST, "pool", "start", f"--dir={folder}", f"--cpus={slots}", f"--memory={slots}GB"]
    subprocess.run(start, check=True, stdout=subprocess.DEVNULL)
    try:
        (node,) = json.loads(subprocess.check_output([*prefix, _ROOST, "nodes", "--json"]))
        if set(node["waived"]) - {"pinning"}:  # There are more slots than cores to pin them to.
            raise SystemExit(f"isolation is not fully on: {node['waived']}")
        yield System(
            prefix,
            {
                "array": [_ROOST, "submit", "array.sub"],
                "submit": [_ROOST, "submit", "one.sub"],
                "run": [_ROOST, "run", "--", "/bin/true"],
                "list": [_ROOST, "jobs"],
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
        yield System(prefix, commands)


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
        yield System(prefix, commands)


@contextmanager
def _peer(name: str, work: Path, slots: int) -> Iterator[list[str]]:
    environment = os.environ | {"PEER_WORK": str(work)}
    subprocess.run(
        [_PEER, "up", name, "--slots", str(slots)], check=True, env=environment, stdout=subprocess.DEVNULL
    )
    try:
        yield [_PEER, "exec", name, "--user"]
    finally:
        subprocess.run([_PEER, "down", name], check=True)
