"""Drives the scheduler: place, commit in groups, and only then let the consequences out."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import repeat
from typing import NoReturn, TypeVar

from msgspec import DecodeError
from msgspec.structs import replace

from roost.accounting import rollups
from roost.config.daemons import HeadConfig
from roost.core import quarantine, redating, seals
from roost.core.leases import Leases
from roost.core.ledger import Changes
from roost.core.scheduler import Scheduler
from roost.head.clock import Clock
from roost.head.tenure import Tenure
from roost.model.errors import RoostError
from roost.model.job import State
from roost.model.node import Endpoint
from roost.model.orders import Start
from roost.model.readings import DELAY_BOUNDS, Histogram, Pace
from roost.store import damage, leases
from roost.store.changes import prepare
from roost.store.queue import FILE, QueueStore
from roost.store.sql import Batch, Unavailable
from roost.wire import pacing
from roost.wire.link import Link
from roost.wire.messages import Whereabouts

log = logging.getLogger(__name__)

T = TypeVar("T")

_STARTS_PER_COMMIT = 500
_TICK_SECONDS = 1.0
_ON_NODE = (State.RUNNING, State.SUSPENDED, State.STOPPING)
#: How long changes go on before they are committed.
_TURN_SECONDS = 0.01
#: Periodic policies, and the retrying of shapes, rest for so many times as long as they work.
_REST = 3
#: The subject for those who watch for any event. No submission has this id.
EVERY_JOB = 0


def jobs_of(owner: str) -> str:
    """The subject for any event of that user's. No host has this name."""
    return f"jobs of {owner}"


class WorkerLink(Link):
    """Remembers which agents' addresses the worker has been given."""

    agents: frozenset[Endpoint] = frozenset()
    instance = ""


class Engine:
    def __init__(self, config: HeadConfig, tenure: Tenure) -> None:
        self.config, self.tenure = config, tenure
        path = tenure.home / FILE
        self.store = QueueStore(path)
        with damage.loading(path):
            self._seal_key = self.store.seal_key()
            self.store.discard_unmade()
            self.scheduler = Scheduler(config.settings, self.store.load())
            self.leases = Leases(self.scheduler, leases.load(self.store.reader))
        self.clock = Clock()
        if (ahead := redating.latest(self.scheduler.moves) - self.clock.now()) > 1:
            self._move_times(-ahead)
        self.configure(config)
        self.workers: dict[str, WorkerLink] = {}
        self.agents: dict[str, Link] = {}
        #: When each worker last joined or left, and for those that have done neither, when this head started.
        self.presence: defaultdict[str, float] = defaultdict(repeat(self.clock.now()).__next__)
        #: When each host's certificate expires.
        self.expiries: dict[str, float] = {}
        #: By worker, how many processes each user has outside jobs.
        self.strays: dict[str, dict[str, int]] = {}
        #: Why commits are failing, while they are, and what to call on each failure.
        self.trouble = ""
        self.on_trouble: Callable[[], None] = lambda: None
        #: May add to the changes that are about to be committed.
        self.before_commit: list[Callable[[Changes], None]] = []
        #: Why mail cannot be sent, while it cannot.
        self.mail_trouble = ""
        #: What is wrong with the history, once that has been noticed.
        self.history_trouble = ""
        self._further: Batch = []
        self._damage: damage.Unusable | None = None
        self.pace = Pace(Histogram.empty(DELAY_BOUNDS), Histogram.empty(DELAY_BOUNDS))
        self._writer = ThreadPoolExecutor(1, "commit")
        self._reader = ThreadPoolExecutor(1, "query")
        self._work, self._policy_due = asyncio.Event(), asyncio.Event()
        self._next_commit = asyncio.Event()
        self._retry: asyncio.TimerHandle | None = None
        #: By submission, or by submit host for its job logs: those waiting to hear of a change.
        self._watchers: dict[int | str, set[asyncio.Future[None]]] = {}

    def close(self) -> None:
        self._writer.shutdown()
        self._reader.shutdown()
        self.store.close()

    def configure(self, config: HeadConfig) -> None:
        self.config = config
        self.scheduler.configure(config.settings, dict.fromkeys(self.worker_names()), self.clock.now())
        self.leases.configure(config.pools, config.lasting_workers)

    def worker_names(self) -> list[str]:
        return [name for name, member in self.config.members.items() if "worker" in member.kinds]

    def wake(self) -> None:
        """Call after changing the scheduler."""
        self._work.set()

    def write(self, batch: Batch) -> None:
        """In the next commit, after the scheduler's changes."""
        self._further += batch
        self.wake()

    def give_up(self, error: damage.Unusable) -> None:
        """Writing to a damaged store could make it worse, so `run` raises this instead."""
        self._damage = error
        self.wake()

    async def committed(self) -> None:
        """Returns once everything that has happened so far is on disk."""
        self.wake()
        await self._next_commit.wait()

    async def in_turns(self, steps: Iterable[T | None]) -> list[T]:
        """Take the steps without holding up anything else. Returns those of their results that are true."""
        results, began = [], time.monotonic()
        for result in steps:
            results += [result] if result else []
            if time.monotonic() - began > pacing.TURN_SECONDS:
                await asyncio.sleep(0)
                began = time.monotonic()
        return results

    async def change_in_turns(self, steps: Iterable[None]) -> None:
        """As `in_turns`, for steps that change the scheduler. Each commit is then of a moderate size."""
        began = time.monotonic()
        with self.clock.steady():
            for _ in steps:
                if time.monotonic() - began > _TURN_SECONDS:
                    await self.committed()
                    began = time.monotonic()

    async def query(self, read: Callable[[QueueStore], T]) -> T:
        """Read the store, with everything so far in it, without holding up the event loop."""
        await self.committed()
        async with pacing.one_at_a_time("query"):
            try:
                return await asyncio.get_running_loop().run_in_executor(self._reader, read, self.store)
            except damage.Unusable as error:
                self.give_up(error)
                raise
            except DecodeError as error:
                trouble = f"a stored record cannot be read ({error}); see docs/stored-data.md"
                if not self.history_trouble:
                    log.error("%s: %s", self.tenure.home / FILE, trouble)
                self.history_trouble = trouble
                raise RoostError(trouble) from None

    @contextmanager
    def watching(self, subject: int | str) -> Iterator[asyncio.Future[None]]:
        """A future that is done after the next commit that concerns the subject."""
        changed = asyncio.get_running_loop().create_future()
        watchers = self._watchers.setdefault(subject, set())
        watchers.add(changed)
        try:
            yield changed
        finally:
            watchers.discard(changed)
            if not watchers and self._watchers.get(subject) is watchers:
                del self._watchers[subject]

    @contextmanager
    def containing(self) -> Iterator[None]:
        """Around what follows the attempts on nodes. A fault over one of them costs only that one."""
        try:
            yield
        except Exception as error:
            if not quarantine.abandon(self.scheduler, error, self.clock.now()):
                raise
            log.exception("following a job has failed")
            self.wake()

    async def change_in(self, submission: int) -> None:
        with self.watching(submission) as changed:
            await changed

    def introduce(self, link: WorkerLink, host: str) -> None:
        """Make sure that the worker knows where the host's agent listens."""
        member = self.config.members.get(host)
        if member and (agent := Endpoint(host, member.address or host, member.port)) not in link.agents:
            link.agents |= {agent}
            link.send(Whereabouts(agent))

    def _addresses(self, hosts: Iterable[str]) -> dict[str, str]:
        members = ((host, self.config.members.get(host)) for host in hosts)
        return {
            host: member.address for host, member in members if member and member.address not in ("", host)
        }

    async def run(self) -> NoReturn:
        while True:
            await self._work.wait()
            self._work.clear()
            if self._damage:
                raise self._damage
            if step := self.clock.follow():
                self._move_times(step)
            began, now = time.monotonic(), self.clock.now()
            try:
                if self.scheduler.place(now, _STARTS_PER_COMMIT):
                    self._go_on(time.monotonic() - began)
            except Exception as error:
                self._recover(error, now, is_placing=True)
                await asyncio.sleep(0)
                continue  # Only a whole round leaves the changes fit to commit.
            self.pace.placing += time.monotonic() - began
            # An order is for the link that is up now. A worker that rejoins meanwhile is reconciled afresh.
            orders = [(self.workers.get(node), node, order) for node, order in self.scheduler.take_orders()]
            for _, node, order in orders:
                if isinstance(order, Start):
                    self.leases.note_start(order.owner, node)
            changes = self.scheduler.ledger.take_changes()
            for add in self.before_commit:
                add(changes)
            done, self._next_commit = self._next_commit, asyncio.Event()
            further, self._further = self._further, []
            if changes or further:
                began = time.monotonic()
                await self._commit(changes, further)
                self.pace.commits.add(time.monotonic() - began)
            elif self._work.is_set():
                await asyncio.sleep(0)
            self.tenure.check()
            for link, node, order in orders:
                if link:
                    if isinstance(order, Start):
                        self.introduce(link, order.host)
                        if order.hosts:
                            order = replace(order, addresses=self._addresses(order.hosts))
                        order = seals.sealed(self._seal_key, node, order)
                    link.send(order)
            done.set()
            if self.scheduler.watch.is_due(self.clock.now()):
                self._policy_due.set()
            self._announce(changes)

    def _go_on(self, worked: float) -> None:
        if self._retry:
            self._retry.cancel()
        if self.scheduler.is_retrying:
            self._retry = asyncio.get_running_loop().call_later(worked * _REST, self.wake)
        else:
            self.wake()

    async def keep_time(self) -> NoReturn:
        """Leases run on ticks, so time in which this process did not run does not count."""
        while True:
            due = time.monotonic() + _TICK_SECONDS
            await asyncio.sleep(_TICK_SECONDS)
            self.pace.lags.add(max(time.monotonic() - due, 0))
            with self.containing():
                self.scheduler.tick(_TICK_SECONDS, self.clock.now())
            self.wake()

    async def keep_watch(self) -> NoReturn:
        """Jobs' periodic policies get a bounded part of the head's time, whatever they cost."""
        watch, began = self.scheduler.watch, 0.0

        def has_time() -> bool:
            return time.monotonic() - began < _TURN_SECONDS

        while True:
            await self._policy_due.wait()
            self._policy_due.clear()
            began = time.monotonic()
            while watch.is_due(now := self.clock.now()) and has_time():
                try:
                    watch.step(now, has_time)
                except Exception as error:
                    self._recover(error, now, is_placing=False)
            self.wake()
            await asyncio.sleep((time.monotonic() - began) * _REST)

    def _move_times(self, step: float) -> None:
        log.warning("the clock has jumped by %+.0f seconds, and the queue's times move with it", step)
        self.scheduler.clock_stepped(step, self.clock.now())

    def _recover(self, error: Exception, now: float, *, is_placing: bool) -> None:
        log.error("scheduling has failed", exc_info=error)
        if not quarantine.recover(self.scheduler, error, now, is_placing=is_placing):
            raise error
        self.wake()

    async def _commit(self, changes: Changes, further: Batch) -> None:
        batch = prepare(changes) + rollups.prepare(changes.finished) + further
        while True:
            try:
                await asyncio.get_running_loop().run_in_executor(self._writer, self.store.commit, batch)
                break
            except Unavailable as error:
                self.tenure.check()
                if not self.trouble:
                    log.error(
                        "cannot write to the store in %s, so nothing moves: %s", self.tenure.home, error
                    )
                self.trouble = f"the head on {self.config.name} cannot write to its store: {error}"
                self.on_trouble()
                await asyncio.sleep(1)
        if self.trouble:
            log.info("the store can be written again")
            self.trouble = ""

    def _announce(self, changes: Changes) -> None:
        for event in changes.events:
            jobs = event.jobs
            if jobs.state in (State.HELD, State.LOST) and event.before in _ON_NODE:
                log.info("job %d.%d is %s: %s", jobs.submission, jobs.first, jobs.state, jobs.reason)
        subjects: set[int | str] = {event.jobs.submission for event in changes.events}
        subjects.update([EVERY_JOB] if subjects else ())
        subjects.update(map(jobs_of, changes.owners))
        subjects.update(changes.graph_states, (number for number, _ in changes.graph_nodes))
        subjects.update(host for host, *_ in (*changes.to_log, *changes.logged))
        for subject in sorted(subjects & self._watchers.keys(), key=str):
            for changed in self._watchers.pop(subject, ()):
                if not changed.done():
                    changed.set_result(None)
