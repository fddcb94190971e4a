"""Simulated workers, each with its own certificate, loopback address and link to a personal pool's head.

They run no programs. They connect, wait between tries and keep their links with a real worker's code.
"""

import asyncio
import os
import signal
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from ipaddress import IPv4Address
from pathlib import Path
from typing import Any

import uvloop
import yaml
from msgspec import convert, msgpack

from benchmarks.drivers.shell import until
from roost.client.api import Client
from roost.config.daemons import Credentials
from roost.model.job import AttemptId
from roost.model.node import Endpoint, Machine
from roost.model.orders import Forget, Start, Stop
from roost.model.outcome import Outcome, Usage
from roost.pool.folder import PoolFolder
from roost.wire import pki, tls
from roost.wire.heads import stay_connected
from roost.wire.link import Link
from roost.wire.messages import Ended, Progress, Whereabouts, WorkerHello

#: How often a worker reports what its jobs use.
REPORT_SECONDS = 5
_FIRST_ADDRESS = IPv4Address("127.1.0.1")
_JOINING_AT_ONCE = 500

_incoming = msgpack.Decoder(Whereabouts | Start | Stop | Forget)
_address = ContextVar[str]("address")


class _Loop(uvloop.Loop):
    """The head limits the handshakes from one address. And one thread that took 10,000 in step would finish none."""

    def __init__(self) -> None:
        super().__init__()
        self._handshakes = asyncio.Semaphore(_JOINING_AT_ONCE)

    async def create_connection(self, *args: Any, **kwargs: Any) -> Any:
        async with self._handshakes:
            return await super().create_connection(*args, **kwargs, local_addr=(_address.get(), 0))


class Crowd:
    """What the workers share, for another thread to read and set."""

    def __init__(self) -> None:
        #: How long a job that starts now takes. None is for ever.
        self.job_seconds: float | None = None
        self.connected = self.joins = 0
        self.starts: list[AttemptId] = []
        #: When the head said, of each attempt, that it had recorded its end.
        self.ends: list[float] = []


class _Worker:
    def __init__(self, crowd: Crowd, name: str, machine: Machine, problem: str) -> None:
        self._crowd, self._name, self._machine, self._problem = crowd, name, machine, problem
        self._attempts: dict[AttemptId, Outcome | None] = {}
        self._link: Link | None = None
        self._loop = asyncio.get_running_loop()
        self._is_reporting = False

    async def session(self, link: Link) -> None:
        await link.greet(WorkerHello(self._machine, list(self._attempts), self._problem, self._name))
        self._link = link
        self._crowd.connected += 1
        self._crowd.joins += 1
        try:
            for attempt, outcome in self._attempts.items():
                if outcome:
                    link.send(Ended(attempt, outcome))
            async for order in link.messages(_incoming):
                self._obey(order)
        finally:
            self._link = None
            self._crowd.connected -= 1

    def _obey(self, order: object) -> None:
        crowd = self._crowd
        if isinstance(order, Start) and order.attempt not in self._attempts:
            self._attempts[order.attempt] = None
            crowd.starts.append(order.attempt)
            if crowd.job_seconds is not None:
                self._loop.call_later(crowd.job_seconds, self._end, order.attempt, Outcome("exited", 0))
            elif not self._is_reporting:
                self._is_reporting = True
                self._loop.call_later(REPORT_SECONDS, self._report)
        elif isinstance(order, Stop):
            self._end(order.attempt, Outcome("stopped"))
        elif isinstance(order, Forget) and order.attempt in self._attempts:
            del self._attempts[order.attempt]
            crowd.ends.append(time.perf_counter())

    def _end(self, attempt: AttemptId, outcome: Outcome) -> None:
        if attempt in self._attempts and not self._attempts[attempt]:
            self._attempts[attempt] = outcome
            if self._link:
                self._link.send(Ended(attempt, outcome))

    def _report(self) -> None:
        self._is_reporting = bool(self._attempts)
        if self._attempts:
            self._loop.call_later(REPORT_SECONDS, self._report)
            if self._link:
                usage = Usage(memory=1 << 20, cpu_seconds=time.process_time())
                self._link.send(Progress([(attempt, usage) for attempt in self._attempts]))


def enlist(pool: Path, head: int, names: list[str]) -> None:
    """Has the head, which is that process, take them as members."""
    folder = PoolFolder(pool)
    config = yaml.safe_load(folder.config("head").read_text())
    config["members"] |= {name: {"kinds": ["worker"]} for name in names}
    folder.config("head").write_text(yaml.safe_dump(config))
    os.kill(head, signal.SIGHUP)
    with Client(str(folder.socket)) as client:
        until(lambda: len(client.nodes()) > len(names), "the head to reload", 60, 0.2)


@contextmanager
def joined(pool: Path, machines: Mapping[str, Machine], problems: Mapping[str, str] = {}) -> Iterator[Crowd]:
    crowd, loop = Crowd(), _Loop()
    life = loop.create_task(_live(pool, machines, problems, crowd))
    thread = threading.Thread(target=loop.run_until_complete, args=[_outlast(life)])
    thread.start()
    try:
        until(lambda: crowd.connected == len(machines) or life.done(), "the workers to join", 180)
        if life.done():
            life.result()
        yield crowd
    finally:
        loop.call_soon_threadsafe(life.cancel)
        thread.join()
        loop.close()


async def _outlast(task: asyncio.Task[None]) -> None:
    await asyncio.wait([task])
    await asyncio.sleep(0.1)  # For the links' last frames.


async def _live(
    pool: Path, machines: Mapping[str, Machine], problems: Mapping[str, str], crowd: Crowd
) -> None:
    head = convert(yaml.safe_load(PoolFolder(pool).config("worker").read_text())["head"], Endpoint)
    ca_key, ca, key, certificate = (
        pool / "keys" / name for name in ("ca.key", "ca.pem", "node.key", "crowd.pem")
    )
    signer = ca_key.read_bytes(), ca.read_bytes(), pki.public_key(key.read_bytes())
    async with asyncio.TaskGroup() as group:
        for number, (name, machine) in enumerate(machines.items()):
            while number - crowd.connected >= _JOINING_AT_ONCE:
                await asyncio.sleep(0.005)
            certificate.write_bytes(pki.sign(*signer, name, ("worker",)))
            context = tls.context(Credentials(str(key), str(certificate), str(ca)), server=False)
            _address.set(str(_FIRST_ADDRESS + number))
            worker = _Worker(crowd, name, machine, problems.get(name, ""))
            group.create_task(stay_connected([head], context, worker.session))
