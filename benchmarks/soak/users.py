"""The local users of the soak. Each is a process that keeps some jobs queued, and checks that they ran once."""

import os
import pwd
import random
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from roost.client.api import Client
from roost.dialects.htcondor.submit import translate
from roost.model import template
from roost.model.job import JobId, State
from roost.model.spec import Dependency, JobArray, JobSpec
from roost.model.units import MIB
from roost.transfer import routing  # noqa: F401 (a user may be unable to import it later)

#: Each kind's lines in a submit file, and its share of the submissions.
_KINDS = {
    "plain": ("", 72),
    "logged": ("log = jobs.log", 10),
    "transferred": (
        "should_transfer_files = YES\ntransfer_executable = false\noutput = out/$(Cluster).$(Process)",
        5,
    ),
    "dependent": ("", 8),
    "choosy": ('requirements = Cpus >= 1 && OpSys == "LINUX"\nrank = Memory\nmax_retries = 2', 5),
}
_SIZES = {1: 80, 3: 10, 10: 8, 25: 2}
#: A user has between one and two rounds of jobs queued.
_ROUND = 40
_SCRIPT = 'echo "$0" >>"$1"; echo "$0"'


class _Sent(NamedTuple):
    id: int
    jobs: int
    kind: str


class User:
    def __init__(self, account: str, folder: Path, socket: str, seed: int) -> None:
        """This process becomes the account."""
        entry = pwd.getpwnam(account)
        (folder / "out").mkdir(parents=True)
        for path in (folder, folder / "out"):
            os.chown(path, entry.pw_uid, entry.pw_gid)
        self._folder, self._chance = folder, random.Random(seed)
        self._specs = {kind: self._spec(lines) for kind, (lines, _) in _KINDS.items()}
        os.setgroups([])
        os.setgid(entry.pw_gid)
        os.setuid(entry.pw_uid)
        self._client = Client(socket)
        self._sent: list[_Sent] = []

    def run(self, take: Callable[[int], int], finished: Callable[[int], None]) -> None:
        """`take` grants up to so many more jobs."""
        rounds = deque[list[_Sent]]()
        while (fresh := self._round(take)) or rounds:
            rounds += [fresh] * bool(fresh)
            if len(rounds) > 1 or not fresh:
                self._await(oldest := rounds.popleft())
                finished(sum(one.jobs for one in oldest))
        self._check()

    def _spec(self, lines: str) -> JobSpec:
        text = f"executable = /bin/sh\n{lines}\nqueue 2\n".encode()
        (array,) = translate(text, "soak.sub", folder=str(self._folder), environ={}).arrays
        name = f"{template.ID}.{template.INDEX}"
        return replace(array.spec, arguments=("-c", _SCRIPT, name, str(self._folder / "ran")))

    def _round(self, take: Callable[[int], int]) -> list[_Sent]:
        first, count = len(self._sent), 0
        while count < _ROUND and (size := take(self._chance.choices([*_SIZES], [*_SIZES.values()])[0])):
            self._submit(size)
            count += size
        return self._sent[first:]

    def _submit(self, count: int) -> None:
        """Names and sizes hardly repeat, so that whatever is kept for each of them shows."""
        chance = self._chance
        (kind,) = chance.choices([*_KINDS], [share for _, share in _KINDS.values()])
        spec = self._specs[kind]
        spec = replace(
            spec,
            name=f"{kind}-{len(self._sent)}",
            chunks=(replace(spec.chunks[0], memory=chance.randrange(64, 1024) * MIB),),
            walltime=chance.randrange(3600, 86400),
        )
        if kind == "dependent" and self._sent:
            spec = replace(spec, after=(Dependency("success", chance.choice(self._sent[-20:]).id),))
        self._sent.append(_Sent(self._client.submit([JobArray(spec, count)]).id, count, kind))

    def _await(self, round: list[_Sent]) -> None:
        for one in round:
            if one.kind == "transferred" or one is round[-1]:
                self._succeed(one)
            for index in range(one.jobs * (one.kind == "transferred")):
                path = self._folder / "out" / f"{one.id}.{index}"
                if path.read_text() != f"{path.name}\n":
                    raise SystemExit(f"{path} is not what its job wrote")
                path.unlink()

    def _succeed(self, one: _Sent) -> None:
        waited = self._client.wait(JobId(one.id), until_held=True)
        if waited.tally != {State.COMPLETED: one.jobs}:
            raise SystemExit(f"job {one.id} did not succeed: {waited.failures[0].jobs.reason}")

    def _check(self) -> None:
        for view in list(self._client.jobs()):
            self._client.wait(JobId(view.jobs.submission), until_held=True)
        expected = sorted(f"{one.id}.{index}" for one in self._sent for index in range(one.jobs))
        if expected and sorted((self._folder / "ran").read_text().split()) != expected:
            raise SystemExit(f"the jobs in {self._folder} did not each run once")
        self._client.await_logs()
        if logged := sum(one.jobs for one in self._sent if one.kind == "logged"):
            with (self._folder / "jobs.log").open("rb") as log:
                if sum(line.startswith(b"005 ") for line in log) != logged:
                    raise SystemExit(f"{log.name} does not have each job's end once")
