"""Starts and stops each scheduler, and finds its processes."""

import compileall
import json
import logging
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from psutil import Process

import roost as package
from benchmarks.drivers import clients
from benchmarks.drivers.shell import Failed, require
from benchmarks.processes import family, mebibytes, words
from roost.pool.folder import PoolFolder

ROOST, HTCONDOR, SLURM, HYPERQUEUE = "Roost", "HTCondor", "Slurm", "HyperQueue"
SLOTS = 64
#: Each system's quickest way to take separate jobs.
CLIENTS = {ROOST: clients.RoostApi, HTCONDOR: clients.Condor, SLURM: clients.Slurm}

_PEER = str(Path(__file__).parent / "peers/peer")
_SETTLING_SECONDS = 6
_BIN = Path(sys.executable).parent
_ROOST = str(_BIN / "roost")


class System(NamedTuple):
    work: Path
    #: Put before a command to run it in the work folder, as the user who submits.
    prefix: list[str]
    #: The same, as root.
    operator: list[str]
    #: The ancestor of all its processes.
    elder: Process
    #: The daemon that keeps the queue.
    controller_name: str

    def daemon(self, name: str) -> Process:
        """By its program or module, but not a fork of it."""
        for process in family(self.elder):
            if name in words(process)[:4]:
                return process
        raise Failed(f"{name} is not running")

    def controller(self) -> Process:
        return self.daemon(self.controller_name)

    def settled_controller(self) -> Process:
        """For killing. Slurm saves its queue lazily, and a daemon that dies young is restarted later."""
        time.sleep(_SETTLING_SECONDS)
        return self.controller()

    def queue_mebibytes(self) -> float:
        """Of the controller, and for Roost of the agent too, which does part of a schedd's work."""
        agent = ["roost.agent"] * (self.controller_name == "roost.head")
        return mebibytes(map(self.daemon, (self.controller_name, *agent)))


def prepare() -> None:
    if os.geteuid():
        raise SystemExit("the benchmarks need root")
    os.umask(0o022)
    logging.getLogger("roost").setLevel(logging.ERROR)  # Each simulated worker would report a lost head.
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    compileall.compile_dir(Path(package.__file__).parent, quiet=1)  # As an installation would be.


@contextmanager
def work_folder(count: int = 1) -> Iterator[Path]:
    """With jobs, and a copy of this package. Not under /tmp, which no job shares with its submit host."""
    with tempfile.TemporaryDirectory(prefix="roost-bench-", dir="/var/lib") as folder:
        work = Path(folder)
        work.chmod(0o777)
        _write_jobs(work, count)
        shutil.copytree(Path(__file__).parent, work / "benchmarks")
        yield work


def _write_jobs(work: Path, count: int) -> None:
    """Roost and HTCondor get the same submit files."""
    numbered = "executable = job.sh\narguments = $(Process)\nqueue {}\n"
    files = {
        "job.sh": f'#!/bin/sh\necho "${{SLURM_ARRAY_TASK_ID:-${{1:-$NUMBER}}}}" >>{work}/ran\n',
        "sleep.sh": f"#!/bin/sh\necho started | tee -a {work}/$1.starts\nexec sleep 3600\n",
        "true.sh": "#!/bin/sh\n",
        "array.sub": numbered.format(count),
        "numbered.sub": numbered.format("$(count)"),
        "each.sub": "executable = $(script)\narguments = $(n)\nrequest_cpus = $(cpus)\nqueue\n",
        "one.sub": "executable = true.sh\nqueue\n",
    }
    for name, text in files.items():
        (work / name).write_text(text)
        (work / name).chmod(0o755 if name.endswith(".sh") else 0o644)


def check_isolation(waived: Collection[str]) -> None:
    if set(waived) - {"pinning"}:  # There are more slots than cores to pin them to.
        raise SystemExit(f"isolation is not fully on: {waived}")


def bare_prefix(work: Path, *folders: Path) -> list[str]:
    """With as small an environment as the peers' user has."""
    path = ":".join(map(str, (*folders, _BIN, "/usr/sbin", "/usr/bin")))
    return ["env", "-i", f"--chdir={work}", f"PATH={path}", "LANG=C.UTF-8", f"HOME={work}", "USER=root"]


@contextmanager
def roost(
    work: Path, slots: int = SLOTS, variables: Mapping[str, Any] = {}, environment: Mapping[str, str] = {}
) -> Iterator[System]:
    """`environment` is added to the daemons'."""
    folder, config = PoolFolder(work / "pool"), work / "pool.yml"
    config.write_text(yaml.safe_dump(dict(variables)))
    prefix = [*bare_prefix(work, folder.commands), f"ROOST_SOCKET={folder.socket}"]
    options = f"--dir={folder.path}", f"--cpus={slots}", f"--memory={slots}GB", f"--config={config}"
    _quietly(_ROOST, "pool", "start", *options, **environment)
    try:
        (node,) = json.loads(subprocess.check_output([*prefix, _ROOST, "nodes", "--json"]))
        check_isolation(set(node["waived"]) - set(variables.get("roost_waive_isolation", ())))
        yield System(work, prefix, prefix, Process(folder.supervisor()), "roost.head")
    finally:
        _quietly(_ROOST, "pool", "stop", f"--dir={folder.path}")


@contextmanager
def _peer(name: str, controller: str, work: Path, slots: int, *options: str) -> Iterator[System]:
    _quietly(_PEER, "up", name, "--slots", str(slots), *options, PEER_WORK=str(work))
    try:
        inside = [_PEER, "exec", name]
        yield System(
            work, [*inside, "--user"], inside, Process(int(_quietly(_PEER, "pid", name))), controller
        )
    finally:
        _quietly(_PEER, "down", name)


@contextmanager
def started(name: str, slots: int = SLOTS, *, transfers: bool = False) -> Iterator[System]:
    """In a new work folder. With `transfers`, files travel encrypted, and Roost takes no folder as shared."""
    with work_folder() as work:
        if name == ROOST:
            system = roost(work, slots, {"roost_shared_paths": []} if transfers else {})
        elif name == HTCONDOR:
            system = _peer("htcondor", "condor_schedd", work, slots, *["--encrypted"] * transfers)
        else:
            system = _peer("slurm", "slurmctld", work, slots)
        with system as running:
            yield running


def _quietly(*command: str, **environment: str) -> str:
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    require(not done.returncode, done.stderr.strip()[-1000:])
    return done.stdout
