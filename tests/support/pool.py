"""A personal pool, driven through its real commands."""

import hashlib
import json
import os
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import yaml
from tests.support.accounts import as_account
from tests.support.waiting import until

#: Their trial would delay every pool.
_NO_RUNTIMES = {"roost_apptainer": "", "roost_podman": ""}


class Pool:
    def __init__(self, command, folder, owner=None):
        self.command, self.folder, self.owner = command, folder, owner
        self.socket = str(folder / "agent.sock")
        #: Where commands run unless they are told otherwise.
        self.cwd = folder.parent
        #: None for SQLite.
        self.database = None

    def start(self, variables=None, *options, **how):
        """Without arguments, a pool starts as it did last time."""
        if variables is not None:
            config = self.folder.with_suffix(".yml")
            config.write_text(yaml.safe_dump(_NO_RUNTIMES | {"roost_postgresql": self.database} | variables))
            options = ["--config", config, *options]
        return self.roost("pool", "start", "--dir", self.folder, *options, **how)

    def stop(self):
        self.roost("pool", "stop", "--dir", self.folder, cwd="/")

    @contextmanager
    def turn(self, cwd):
        """One test's use of a pool that several share. It leaves no job behind."""
        own, self.cwd = self.cwd, cwd
        yield self
        self.cwd = own
        if left := [job["id"] for job in self.jobs("--all")]:
            self.roost("cancel", *left, check=False)
            self.roost("wait", *left, check=False)

    def popen(self, *arguments, user=None, cwd=None, env=(), tool="roost", **options):
        environment = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "ROOST_SOCKET": self.socket, **dict(env)}
        pipes = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "text": True,
        }
        return subprocess.Popen(
            [self.command.with_name(tool), *map(str, arguments)],
            cwd=cwd or self.cwd,
            env=environment,
            **as_account(user or self.owner),
            **pipes | options,
        )

    def roost(self, *arguments, check=True, input=None, **options):
        with self.popen(*arguments, stdin=subprocess.PIPE, **options) as process:
            try:
                stdout, stderr = process.communicate(input, timeout=100)
            finally:
                process.kill()
        assert not (check and process.returncode), f"roost {arguments} exited {process.returncode}: {stderr}"
        assert "Traceback" not in str(stderr)
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    def tool(self, name, *arguments, **how):
        """Another batch system's command, such as condor_q."""
        return self.roost(*arguments, tool=name, **how)

    def sh(self, script, *options, **how):
        """`roost run` a shell script."""
        return self.roost("run", *options, "--", "sh", "-c", script, **how)

    def submit(self, script, *options, **how):
        """Returns the id."""
        return self.roost("submit", *options, "-", input=f"#!/bin/sh\n{script}\n", **how).stdout.strip()

    def submit_file(self, text, cwd=None, **how):
        path = Path(cwd or self.cwd, "job.sub")
        path.write_text(text)
        return self.roost("submit", path.name, cwd=cwd, **how).stdout.strip()

    def jobs(self, *ids, **how):
        return json.loads(self.roost("jobs", "--json", *ids, **how).stdout)

    def job(self, id, **how):
        (job,) = self.jobs(id, **how)
        return job

    def reach(self, id, state):
        return until(lambda: (job := self.job(id))["state"] == state and job, f"job {id} to be {state}")

    def settle(self, id):
        """Wait until the job is held or has ended."""
        states = ("held", "completed", "failed")
        return until(lambda: (job := self.job(id))["state"] in states and job, f"job {id} to be held or end")

    def finish(self, id):
        self.roost("wait", "--timeout=60", id, check=False)
        return self.job(id)

    def says(self, id, text):
        """Wait until the job has printed this."""
        until(lambda: text in self.roost("logs", id, check=False).stdout, f"job {id} to print {text}")

    def processes(self, word=""):
        """Those that name the pool's folder, and this word, on their command lines."""
        found = []
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                line = path.read_text(errors="replace")
                if f"{self.folder}/" in line.replace("\0", "/") and word in line:
                    found.append(int(path.parent.name))
        return found

    def daemon(self, name):
        return until(lambda: self.processes(f"roost.{name}\0"), f"the {name}")[0]

    def kill(self, name, number=signal.SIGKILL):
        """Returns once the process has gone. The supervisor starts another."""
        pid = self.daemon(name)
        os.kill(pid, number)
        until(lambda: pid not in self.processes(), f"the {name} to end")

    def cgroups(self):
        label = hashlib.sha256(os.fsencode(self.folder / "worker")).hexdigest()[:8]
        return [
            Path(parent, name)
            for parent, names, _ in os.walk("/sys/fs/cgroup")
            for name in names
            if label in f"{parent}/{name}"
        ]

    def loop_devices(self):
        found = []
        for path in Path("/sys/block").glob("loop*/loop/backing_file"):
            with suppress(OSError):
                found += [path] * path.read_text().startswith(f"{self.folder}/")
        return found
