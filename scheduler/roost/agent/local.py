"""Runs the jobs that stay on this host. Towards the head, this is a worker that has no resources.

Each job has the same init as on a worker, started by the keeper, so it outlives the agent and inherits nothing of it.
"""

import asyncio
import os
import resource
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from msgspec import msgpack

from roost import service
from roost.agent.owners import Owners
from roost.agent.uplink import Uplink
from roost.config.daemons import AgentConfig
from roost.config.places import SITE_VARIABLE, SOCKET_VARIABLE
from roost.isolation import ads, ending, strays
from roost.isolation.accounts import Account
from roost.isolation.folders import IO
from roost.isolation.program import Program
from roost.isolation.record import Record, names, value
from roost.isolation.spawner import Spawner
from roost.model import template
from roost.model.errors import RoostError
from roost.model.job import AttemptId
from roost.model.orders import Forget, Signal, Start, Stop
from roost.model.outcome import Outcome
from roost.wire.link import Link
from roost.wire.messages import Ended, LocalHello, Whereabouts

#: The program of a job that conducts a graph. It is this release's, whichever one submitted the graph.
_CONDUCTOR = (sys.executable, "-I", "-m", "roost.cli.condor.dagman")
_PATH = "/usr/local/bin:/usr/bin:/bin"
_MAX_GRACE = 86400
_FAULT_PAUSE = 2

_orders = msgpack.Decoder(Start | Stop | Signal | Forget | Whereabouts)


class _Attempt:
    def __init__(self, record: Record) -> None:
        self.record = record
        self.program: Program | None = None
        self.outcome: Outcome | None = None
        self.stop: Stop | None = None
        self.is_forgotten = False

    def obey(self) -> None:
        if self.program and (self.is_forgotten or (self.stop and self.stop.grace == 0)):
            self.program.kill()
        elif self.program and self.stop:
            self.program.stop(value(self.record.read(), "grace", int) or 0)


class LocalJobs:
    def __init__(self, config: AgentConfig, uplink: Uplink, owners: Owners) -> None:
        self._config, self._uplink, self._owners = config, uplink, owners
        self._launcher = Spawner("roost.isolation.init", config.state_dir, config.keeper_socket)
        self._link: Link | None = None
        self._folder = Path(config.state_dir, "attempts")
        self._folder.mkdir(0o700, exist_ok=True)
        self._attempts: dict[AttemptId, _Attempt] = {}
        for file in names(self._folder):
            name = AttemptId(*map(int, file.split(".")))
            attempt = self._attempts[name] = _Attempt(Record(f"{self._folder}/{file}"))
            attempt.program = Program.adopt(attempt.record)
            service.spawn(self._watch(name, attempt))

    async def session(self, link: Link) -> None:
        await link.greet(LocalHello(list(self._attempts)))
        self._link = link
        try:
            for name in list(self._attempts):
                self._report(name)
            async for order in link.messages(_orders):
                if not isinstance(order, Whereabouts):
                    self._obey(order)
        finally:
            self._link = None

    def _obey(self, order: Start | Stop | Signal | Forget) -> None:
        name, attempt = order.attempt, self._attempts.get(order.attempt)
        if isinstance(order, Start):
            if not attempt:
                self._begin(order)
        elif isinstance(order, Signal):
            if attempt and attempt.program and attempt.record.is_first_time(order.request):
                attempt.program.send(order.number)
        elif attempt:
            if isinstance(order, Stop) and order.signal:
                attempt.record.note("signal", order.signal)
            attempt.stop = order if isinstance(order, Stop) else None
            attempt.is_forgotten |= isinstance(order, Forget)
            attempt.obey()
            if attempt.is_forgotten:
                self._report(name)

    def _begin(self, order: Start) -> None:
        try:
            attempt = self._attempts[order.attempt] = _Attempt(Record(f"{self._folder}/{order.attempt}"))
        except OSError as error:
            assert self._link
            self._link.send(Ended(order.attempt, self._fault(error)))
        else:
            service.spawn(self._run(order, attempt))

    def _fault(self, error: OSError) -> Outcome:
        return Outcome("interrupted", reason=f"{self._config.name} could not start it: {error}")

    def _report(self, name: AttemptId) -> None:
        attempt = self._attempts[name]
        if attempt.outcome and attempt.is_forgotten:
            self._attempts.pop(name).record.remove()
        elif attempt.outcome and self._link:
            self._link.send(Ended(name, attempt.outcome))

    async def _run(self, order: Start, attempt: _Attempt) -> None:
        failure = None
        try:
            await self._launch(await self._uplink.vouch(order), attempt)
        except RoostError as error:
            failure = Outcome("refused", reason=f"on {self._config.name}, {error}")
        except OSError as error:
            await asyncio.sleep(_FAULT_PAUSE)
            failure = self._fault(error)
        await self._watch(order.attempt, attempt, failure)

    async def _launch(self, order: Start, attempt: _Attempt) -> None:
        if any(order.owner in accounts for accounts in self._config.delegates.values()):
            raise RoostError(f"{order.owner} is a pool account, whose jobs run only on workers")
        account, record = await self._owners.account(order.owner), attempt.record
        record.write("grace", min(order.spec.stop_grace, _MAX_GRACE))
        record.write("walltime", order.spec.walltime)
        spec = order.spec
        scratch = (
            _make_scratch(account, record) if (spec.script or spec.has_ads) and not spec.graph_depth else ""
        )
        request = self._request(order, account, scratch) | {"notes_from": record.size()}
        attempt.program, lifeline = Program.expect(record)
        try:
            # Init closes the third descriptor, which on a worker is the job's volume.
            await self._launcher.spawn(request, [record.descriptor, lifeline, lifeline])
        finally:
            os.close(lifeline)

    def _request(self, order: Start, account: Account, scratch: str) -> dict[str, object]:
        spec, files = order.spec, order.spec.files
        arguments, own = template.fill((spec.arguments, spec.environment), {template.SANDBOX: scratch})
        program = f"{scratch}/{os.path.basename(spec.executable)}" if spec.script else spec.executable
        facts = order.variables | {
            "USER": account.name,
            "LOGNAME": account.name,
            "PWD": spec.folder,
            "ROOST_JOB_INDEX": str(order.attempt.index),
            "ROOST_NODE": self._config.name,
            SOCKET_VARIABLE: self._config.socket,
        }
        written = {}
        if scratch and spec.has_ads:
            facts |= ads.variables(scratch, scratch, spec.folder)
            written = ads.files(order, self._config.name, {}, scratch)
        environment = {"PATH": _PATH, "HOME": account.home, "SHELL": account.shell} | own | facts
        for name in ("ROOST_SANDBOX", SITE_VARIABLE):
            environment.pop(name, None)
        return {
            "identity": account.identity,
            "view": None,
            "pid_namespace": False,
            "cgroups": (),
            "folder": spec.folder,
            "umask": spec.umask,
            "script": spec.script,
            "files": written,
            "arguments": (*(_CONDUCTOR if spec.graph_depth else (program,)), *arguments),
            "environment": environment,
            "streams": [path or os.devnull for path in (files.stdin, files.stdout, files.stderr)],
            "terminal": False,
            "one_stream": False,
            "clock": [spec.walltime, min(spec.stop_grace, _MAX_GRACE)],
            "freezer": False,
            "guest": False,
            "ulimits": [
                (resource.RLIMIT_DATA, int(self._config.settings.local_job_memory)),
                (resource.RLIMIT_NPROC, self._config.settings.local_job_processes),
            ],
            "soft_limits": [(resource.RLIMIT_STACK, spec.stack_size), (resource.RLIMIT_CORE, spec.core_size)],
            "stop_signal": spec.stop_signal,
        }

    async def _watch(self, name: AttemptId, attempt: _Attempt, failure: Outcome | None = None) -> None:
        if program := attempt.program:
            attempt.obey()
            while not await program.ends_within(3600):
                pass
            attempt.program = None
            program.close()
        lines = attempt.record.read()
        if "pid" in lines and "exit" not in lines:  # Or the next attempt would run beside this one's program.
            marks = f"ROOST_JOB_ID={name.submission}.{name.index}", f"ROOST_ATTEMPT={name.number}"
            await asyncio.to_thread(strays.end, *marks, f"{SOCKET_VARIABLE}={self._config.socket}")
        if folder := value(lines, "scratch", str):
            with suppress(OSError, RecursionError):
                await asyncio.to_thread(shutil.rmtree, folder)
        attempt.outcome = failure or ending.told(lines, self._config.name, value(lines, "walltime", int) or 0)
        self._report(name)


def _make_scratch(account: Account, record: Record) -> str:
    folder = tempfile.mkdtemp(prefix="roost-local-", dir="/tmp")
    record.write("scratch", folder)
    os.mkdir(f"{folder}/{IO}")
    for path in (f"{folder}/{IO}", folder):  # Once the folder is the owner's, root makes nothing more in it.
        os.chown(path, account.uid, account.gid)
    return folder
