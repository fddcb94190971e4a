"""Obeys the head, and tells it how attempts end. Attempts go on whether or not the head is there."""

import asyncio
import logging
import os
from collections.abc import Callable, Coroutine
from contextlib import suppress
from itertools import count
from typing import Any

from msgspec import msgpack

from roost import service
from roost.config.daemons import WorkerConfig
from roost.isolation.record import Record
from roost.model.errors import RoostError
from roost.model.job import AttemptId
from roost.model.orders import Continue, Deliver, Forget, Order, Resize, Signal, Start, Stop, Suspend
from roost.model.outcome import Outcome
from roost.transfer import layout
from roost.wire import notify
from roost.wire.calls import Message
from roost.wire.heads import stay_connected
from roost.wire.leases import Wipe
from roost.wire.link import Link
from roost.wire.messages import (
    AccountChecked,
    CheckAccount,
    Dial,
    Ended,
    Health,
    Hosting,
    Join,
    Leaving,
    Progress,
    Ready,
    Resized,
    Strays,
    Whereabouts,
    WorkerHello,
)
from roost.wire.scratch import PURPOSES, Keeping
from roost.worker import checkpoints, guest, machine, staging
from roost.worker.attempt import Attempt
from roost.worker.journal import Journal
from roost.worker.node import Node
from roost.worker.outsiders import Outsiders
from roost.worker.probe import probe
from roost.worker.records import surviving
from roost.worker.runtimes import try_runtimes
from roost.worker.trial import try_criu
from roost.worker.wiping import Wiper

log = logging.getLogger(__name__)

_SAMPLES_PER_REPORT = 5
_SAMPLES_PER_NOTE = 300
_EVACUATION_GRACE = 3

_incoming = msgpack.Decoder(
    Whereabouts
    | Dial
    | CheckAccount
    | Wipe
    | Start
    | Stop
    | Signal
    | Suspend
    | Continue
    | Resize
    | Deliver
    | Forget
)


async def serve(config: WorkerConfig) -> None:
    evacuate = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(notify.EVACUATE, evacuate.set)
    node = Node(config)
    worker = Worker(node)
    try:
        await worker.recover()
        if worker.guest:
            service.spawn(worker.guest.keep_watch())
        await probe(node)
        await try_criu(node)
        await try_runtimes(node)
        log.info(
            "offering %s; without: %s",
            machine.summary(node.machine()),
            ", ".join(node.machine().waived) or "nothing",
        )
        notify.ready()
        await node.hooks.check()
        if worker.guest:
            await worker.guest.knows_load.wait()
        async with asyncio.TaskGroup() as group:
            loops = [
                group.create_task(stay_connected(config.heads, node.tls, worker.session)),
                group.create_task(worker.keep_time()),
                group.create_task(node.hooks.keep_checking()),
            ]
            if not config.pool_owner:
                loops.append(group.create_task(worker.outsiders.keep_watch()))
            await evacuate.wait()
            await worker.evacuate()
            for task in loops:
                task.cancel()
    finally:
        await node.volumes.close()
        node.hierarchy.remove()


class Worker:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._attempts: dict[AttemptId, Attempt] = {}
        self._busy: dict[Attempt, asyncio.Task[None]] = {}
        self._link: Link | None = None
        self._evacuating = False
        self._wiper = Wiper(node)
        self._journal = Journal(node.config.state_dir)
        node.scratch.on_change = self._send
        node.hooks.on_change = self._tell_health
        self.outsiders = Outsiders(node.hierarchy.keeper, lambda counts: self._send(Strays(counts)))
        self.guest = None
        if node.settings.desktop:
            self.guest = guest.Guest(node, self._attempts, lambda desktop: self._send(Hosting(desktop)))
        else:
            guest.retire(node)

    async def recover(self) -> None:
        """Adopt the attempts of an earlier worker process, and remove whatever belongs to none."""
        node = self._node

        def has_begun(stored: Record, lines: dict[str, str]) -> bool:
            return "outcome" in lines or any(map(os.path.exists, (stored.lifeline, stored.console)))

        for order, stored, lines in surviving(node.records, has_begun):
            self._attempts[order.attempt] = self._attempt(order, stored, lines)
        attempts = self._attempts.values()
        unfinished = [attempt for attempt in attempts if not attempt.report]
        keeping = unfinished + [attempt for attempt in attempts if attempt.keeps_output]
        node.volumes.sweep({a.allotment.holding.volume for a in keeping if a.allotment.holding})
        for name in node.hierarchy.existing() - {
            f"job-{a.order.attempt}" for a in unfinished if not a.has_ended
        }:
            await asyncio.wait([service.spawn(node.hierarchy.cgroup(name).remove())], timeout=5)
        checkpoints.sweep(node, self._attempts)
        await node.scratch.recover({attempt.order.attempt for attempt in unfinished})
        for attempt in unfinished:
            self._work_on(attempt, attempt.resume)

    async def session(self, link: Link) -> None:
        node = self._node
        suspended = tuple(key for key, a in self._attempts.items() if "head" in a.allotment.suspended_by)
        desktop = self.guest.report() if self.guest else None
        kept = node.scratch.kept
        await link.greet(
            WorkerHello(
                node.machine(),
                list(self._attempts),
                node.hooks.problem,
                node.instance,
                suspended,
                desktop,
                kept,
            )
        )
        self._link, node.connected = link, True
        self._tell_health()
        for changed in set(kept) ^ set(node.scratch.kept):
            link.send(Keeping(changed, is_gone=changed in kept))
        if self.guest:
            link.send(Hosting(self.guest.report()))
        if self.outsiders.counts:
            link.send(Strays(self.outsiders.counts))
        if self._evacuating:
            link.send(Leaving())
        for key, attempt in self._attempts.items():
            if (terms := attempt.allotment.terms) != attempt.order.terms:
                link.send(Resized(key, terms, terms))
            self._tell(attempt)
        try:
            async for message in link.messages(_incoming):
                match message:
                    case Order():
                        self._obey(message)
                    case Whereabouts():
                        node.agents[message.agent.name] = message.agent
                    case Dial():
                        service.spawn(self._dial(message))
                    case CheckAccount():
                        service.spawn(self._check_account(message.user))
                    case Wipe():
                        service.spawn(self._wipe(message))
        finally:
            self._link, node.connected = None, False

    async def keep_time(self) -> None:
        for tick in count(1):
            await asyncio.sleep(1)
            for attempt in self._busy:
                attempt.tick(keep=tick % _SAMPLES_PER_NOTE == 0)
            if tick % _SAMPLES_PER_REPORT == 0:
                usage = [(a.order.attempt, a.meter.usage) for a in self._busy if a.is_running]
                if usage:
                    self._send(Progress(usage))
                self._node.scratch.expire()
                await self._node.volumes.trim()

    async def evacuate(self) -> None:
        self._evacuating = True
        self._send(Leaving())
        for at_once, patience in ((False, _EVACUATION_GRACE), (True, 60)):
            for attempt in self._busy:
                attempt.stop(at_once=at_once)
            if self._busy:
                await asyncio.wait(self._busy.values(), timeout=patience)
        for _ in range(100):  # Let the head take note. What it misses, the records tell it next time.
            if self._link and not all(attempt.keeps_output for attempt in self._attempts.values()):
                await asyncio.sleep(0.02)

    def _obey(self, order: Order) -> None:
        attempt = self._attempts.get(order.attempt)
        if attempt is None:
            if isinstance(order, Start) and not self._evacuating:
                self._start(order)
            elif isinstance(order, Resize):
                self._send(Resized(order.attempt, order.terms, order.terms, "it is not on its worker"))
        elif isinstance(order, Stop):
            attempt.is_cancelled |= order.is_final
            if order.is_final and attempt.checkpoints:
                attempt.checkpoints.is_pointless = True
            attempt.stop(order.grace, signal=order.signal)
            self._tell(attempt)
        elif isinstance(order, Signal):
            attempt.signal(order.number, order.request)
        elif isinstance(order, Suspend):
            attempt.allotment.suspend()
        elif isinstance(order, Continue):
            attempt.allotment.proceed()
        elif isinstance(order, Resize):
            service.spawn(self._resize(attempt, order))
        elif isinstance(order, Deliver):
            if attempt.reopen():
                self._work_on(attempt, attempt.resume)
            self._tell(attempt)
        elif isinstance(order, Forget):
            attempt.forgotten = True
            attempt.stop(at_once=True)
            if attempt.report:
                self._drop(attempt)

    def _start(self, order: Start) -> None:
        if self.guest and not self.guest.admits(order):
            self._decline(order, Outcome("stopped", reason=f"the owner of {self._node.config.name} needs it"))
            return
        stored = None
        try:
            stored = Record(f"{self._node.records}/{order.attempt}")
            stored.write("order", order)
        except OSError as error:
            if stored:
                stored.remove()
            log.error("cannot record attempt %s: %s", order.attempt, error)
            reason = f"{self._node.config.name} could not start it: {error}"
            self._decline(order, Outcome("interrupted", reason=reason, cause="start"))
            return
        attempt = self._attempts[order.attempt] = self._attempt(order, stored, {})
        self._work_on(attempt, attempt.run)
        if order.assists:
            service.spawn(self._tell_when_ready(attempt))
        elif (order.spec.log or order.spec.shared_log) and layout.has_inputs(order.spec):
            service.spawn(self._announce(attempt))

    def _attempt(self, order: Start, stored: Record, lines: dict[str, str]) -> Attempt:
        return Attempt(self._node, order, stored, lines)

    async def _tell_when_ready(self, attempt: Attempt) -> None:
        if await attempt.has_begun():
            self._tell(attempt)

    async def _announce(self, attempt: Attempt) -> None:
        """The job's log is to say when its inputs have arrived."""
        if await attempt.has_begun():
            self._send(Progress([(attempt.order.attempt, attempt.meter.usage)]))

    def _decline(self, order: Start, outcome: Outcome) -> None:
        """After a pause, or the node could burn through the queue."""
        if self._link:
            asyncio.get_running_loop().call_later(3, self._link.send, Ended(order.attempt, outcome))

    def _work_on(self, attempt: Attempt, stage: Callable[[], Coroutine[Any, Any, None]]) -> None:
        async def work() -> None:
            try:
                await stage()
            except Exception:
                # The record is the truth. A new worker process starts from it, and no job is disturbed.
                log.exception("exiting, as attempt %s is in an unknown state", attempt.order.attempt)
                os._exit(1)
            del self._busy[attempt]
            if attempt.forgotten:
                self._drop(attempt)
            else:
                self._tell(attempt)

        if attempt.checkpoints:
            attempt.checkpoints.on_report = self._send
        self._busy[attempt] = service.spawn(work())

    async def _resize(self, attempt: Attempt, order: Resize) -> None:
        problem = ""
        try:
            await attempt.allotment.resize(order.terms)
        except RoostError as error:
            problem = str(error)
        self._send(Resized(order.attempt, order.terms, attempt.allotment.terms, problem))

    async def _check_account(self, user: str) -> None:
        problem = ""
        try:
            await self._node.account(user)
        except RoostError as error:
            problem = str(error)
        self._send(AccountChecked(user, problem))

    async def _wipe(self, order: Wipe) -> None:
        self._send(await self._wiper.obey(order, {one.order.owner for one in self._attempts.values()}))

    def _send(self, message: Message) -> None:
        if self._link:
            self._link.send(message)

    def _tell(self, attempt: Attempt) -> None:
        if attempt.checkpoints and attempt.checkpoints.report:
            self._send(attempt.checkpoints.report)
        if attempt.report:
            self._send(Ended(attempt.order.attempt, attempt.report))
        elif attempt.order.assists and attempt.is_running:
            self._send(Ready(attempt.order.attempt))

    def _tell_health(self) -> None:
        self._send(Health(self._node.hooks.problem))

    def _drop(self, attempt: Attempt) -> None:
        del self._attempts[attempt.order.attempt]
        if attempt.report:
            self._journal.add(attempt.order, attempt.report)
        service.spawn(attempt.drop())

    async def _dial(self, order: Dial) -> None:
        with suppress(RoostError):  # The client is told that nobody came, and asks again.
            remote = await staging.connect(self._node, order.host, Join(order.token))
            try:
                if order.purpose in PURPOSES:
                    await self._node.scratch.serve(remote, order)
                elif attempt := self._attempts.get(order.attempt):
                    await attempt.attach(remote, order)
            finally:
                remote.close()
