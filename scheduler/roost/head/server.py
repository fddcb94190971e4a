"""Accepts the daemons of the inventory, and holds a session with each."""

import asyncio
import gc
import logging
import signal
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from msgspec import DecodeError, Raw, msgpack

from roost import service
from roost.config.daemons import HeadConfig
from roost.core import checkpoints, forwarding
from roost.core.local import node_of
from roost.head.engine import Engine, WorkerLink
from roost.head.lobby import Lobby
from roost.head.mailer import Mailer
from roost.head.members import Members
from roost.head.requests import Requests
from roost.head.tenure import FencedStream, Tenure, tenure_of
from roost.model.errors import RoostError
from roost.model.node import Kind
from roost.store import damage
from roost.store.queue import FILE
from roost.wire import frames, tls
from roost.wire.calls import Refusal
from roost.wire.checkpoints import Checkpointed
from roost.wire.enrolment import Enrol
from roost.wire.leases import Wiped
from roost.wire.link import Link
from roost.wire.messages import (
    Abandon,
    AccountChecked,
    AgentHello,
    Answer,
    Ended,
    Forward,
    Forwarded,
    Health,
    Hosting,
    Leaving,
    LocalHello,
    Progress,
    Ready,
    Resized,
    Strays,
    Welcome,
    WorkerHello,
)
from roost.wire.scratch import Keeping
from roost.wire.streams import Stream

log = logging.getLogger(__name__)

_hello = msgpack.Decoder(WorkerHello | AgentHello | LocalHello | Enrol).decode
_from_worker = msgpack.Decoder(
    Ended
    | Checkpointed
    | Forwarded
    | Progress
    | Health
    | Hosting
    | Leaving
    | Ready
    | Resized
    | AccountChecked
    | Keeping
    | Strays
    | Wiped
)
_from_agent = msgpack.Decoder(Forward | Abandon)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Going through a long queue is much quicker so."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


async def serve(config: HeadConfig) -> None:
    tenure, lobby = tenure_of(config), Lobby()
    context = tls.context(config.credentials, server=True)
    listener = await tls.serve(lobby.accept, config.listen, config.port, context)
    asyncio.get_running_loop().add_signal_handler(
        signal.SIGHUP, log.info, "the configuration will be read when this head takes the lead"
    )
    try:
        with ExitStack() as stack:
            try:
                await tenure.attain(lobby)
                await _lead(_latest(config) if config.database else config, tenure, lobby, stack)
            finally:
                listener.close()
                tenure.release()
    except Exception as error:
        await tenure.stand_down(error)
        raise


def _latest(config: HeadConfig) -> HeadConfig:
    try:
        return service.read_config(sys.argv[1], HeadConfig)
    except RoostError as error:
        log.error("keeping the old configuration: %s", error)
        return config


async def _lead(config: HeadConfig, tenure: Tenure, lobby: Lobby, stack: ExitStack) -> None:
    """The stack is closed only after the lead is given up, so that no last commit delays a takeover."""
    with _collector_paused():
        engine = stack.enter_context(closing(Engine(config, tenure)))
        gc.freeze()
    sys.setswitchinterval(0.001)  # A commit waits this long for the interpreter after each row.
    with damage.loading(tenure.home / FILE):
        server, mailer = Server(engine), Mailer(engine)
    server.auditor.started(tenure.heads.term)
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, server.reload)
    lobby.open(tenure.heads.term, server.accept, tenure.confirm)
    log.info(
        "serving on port %d with %d unfinished submissions", config.port, len(engine.scheduler.ledger.entries)
    )
    duties = (
        tenure.keep(server.certificates),
        engine.run(),
        engine.keep_time(),
        engine.keep_watch(),
        mailer.run(),
        server.recorder.run(),
        server.housekeeper.run(),
        server.members.switchboard.run(),
    )
    tasks = [asyncio.create_task(duty) for duty in duties]
    for task in tasks:
        stack.callback(task.cancel)
    await asyncio.gather(*tasks)


class Server:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.members = Members(engine)
        self._requests = Requests(engine, self.members)
        self.recorder = self._requests.watching.recorder
        self.auditor, self.housekeeper = self._requests.auditor, self._requests.housekeeper
        self._sessions: dict[Link, tuple[Kind, str]] = {}
        #: How many sessions each serial number has.
        self.certificates: Counter[str] = Counter()
        #: An agent may reconnect before its old session is seen to have ended.
        self._agents: Counter[str] = Counter()

    def reload(self) -> None:
        try:
            config = service.read_config(sys.argv[1], HeadConfig)
            self.members.read_revoked(config)
        except RoostError as error:
            log.error("keeping the old configuration: %s", error)
            self.auditor.not_reloaded(error)
            return
        self.auditor.reloaded(self._engine.config, config)
        with _collector_paused():
            self._engine.configure(config)
        self._engine.wake()
        for link, (kind, name) in self._sessions.items():
            if self.members.objection(kind, name, tls.peer_certificate(link.stream)):
                link.abort()
        log.info("reloaded the configuration")

    async def accept(self, stream: Stream, greeting: bytes) -> None:
        stream = FencedStream(stream, self._engine.tenure)
        try:
            hello = _hello(greeting)
        except DecodeError:
            return
        if isinstance(hello, Enrol):
            await self._enrol(stream, hello)
            return
        kind: Kind = "worker" if isinstance(hello, WorkerHello) else "agent"
        name = tls.peer_name(stream, kind)
        reason = self._objection(kind, name, stream, hello) if name else f"its certificate is for no {kind}"
        if reason or not name:
            log.warning("refused %s: %s", stream.writer.get_extra_info("peername"), reason)
            stream.send(Refusal(reason))
            return
        stream.send(Welcome())
        link = WorkerLink(stream)
        self._sessions[link] = kind, name
        self.certificates[serial := tls.peer_certificate(stream).serial] += 1
        self._engine.expiries[name] = tls.peer_expiry(stream)
        try:
            if isinstance(hello, WorkerHello):
                with self._engine.containing():  # The worker then joins again, and repeats its reports.
                    await self._worker_session(name, hello, link)
            elif isinstance(hello, LocalHello):
                with self._engine.containing():
                    await self._local_session(node_of(name), hello, link)
            else:
                await self._agent_session(name, hello, link)
        finally:
            del self._sessions[link]
            self.certificates[serial] -= 1
            if not self.certificates[serial]:
                del self.certificates[serial]
            link.close()

    async def _enrol(self, stream: Stream, request: Enrol) -> None:
        name, token = tls.peer_name(stream, "enrol") or "", tls.peer_certificate(stream)
        try:
            stream.send(await self.members.switchboard.enrol(name, token, request.public_key))
        except RoostError as error:
            log.warning(
                "refused to enrol %s as %s: %s", stream.writer.get_extra_info("peername"), name, error
            )
            stream.send(Refusal(str(error)))

    def _objection(self, kind: Kind, name: str, stream: Stream, hello: object) -> str:
        if reason := self.members.objection(kind, name, tls.peer_certificate(stream)):
            return reason
        # Each would report the other's jobs as gone. After a reboot, the old link soon times out.
        earlier = self._engine.workers.get(name)
        if earlier and isinstance(hello, WorkerHello) and hello.instance != earlier.instance:
            return f"another worker is connected as {name}"
        return ""

    async def _worker_session(self, name: str, hello: WorkerHello, link: WorkerLink) -> None:
        engine, scheduler = self._engine, self._engine.scheduler
        if earlier := engine.workers.get(name):
            earlier.abort()
        engine.workers[name], link.instance = link, hello.instance
        engine.presence[name] = engine.clock.now()
        try:
            scheduler.node_health(name, hello.problem)
            scheduler.node_joined(
                name,
                hello.machine,
                hello.attempts,
                engine.clock.now(),
                hello.suspended,
                hello.instance,
                hello.desktop,
            )
            scheduler.board.keep_only(scheduler.board.fleet.node(name), hello.kept)
            for attempt in scheduler.placed.get(name, ()):
                engine.introduce(link, scheduler.ledger.entries[attempt.submission].submission.host)
            log.info("worker %s joined with %d jobs", name, len(hello.attempts))
            engine.wake()
            async for message in link.messages(_from_worker):
                if isinstance(message, Ended):
                    scheduler.attempt_ended(name, message.attempt, message.outcome, engine.clock.now())
                    engine.wake()
                elif isinstance(message, Ready):
                    scheduler.attempts.parallel.ready(name, message.attempt, engine.clock.now())
                    engine.wake()
                elif isinstance(message, Checkpointed):
                    checkpoints.reported(
                        scheduler.moves, name, message.attempt, message.latest, message.problem
                    )
                    engine.wake()
                elif isinstance(message, Forwarded):
                    news = (message.attempt, message.remote, message.note)
                    forwarding.reported(scheduler.moves, name, *news, engine.clock.now())
                    engine.wake()
                elif isinstance(message, Health):
                    scheduler.node_health(name, message.problem)
                    engine.wake()
                elif isinstance(message, Hosting):
                    scheduler.node_hosting(name, message.desktop, engine.clock.now())
                    engine.wake()
                elif isinstance(message, Resized):
                    answer = (message.attempt, message.asked, message.terms, message.problem)
                    scheduler.attempts.resized(name, *answer, engine.clock.now())
                    engine.wake()
                elif isinstance(message, AccountChecked):
                    self._requests.accounts.answered(name, message)
                elif isinstance(message, Keeping):
                    scheduler.board.keep(
                        scheduler.board.fleet.node(name), message.kept, is_gone=message.is_gone
                    )
                    engine.wake()
                elif isinstance(message, Wiped):
                    self._requests.leasing.confirmed(name, message)
                elif isinstance(message, Strays):
                    engine.strays[name] = message.counts
                elif isinstance(message, Leaving):
                    scheduler.node_left(name)
                else:
                    for attempt, usage in message.usage:
                        scheduler.progress(name, attempt, usage)
                    if scheduler.ledger.changes:
                        engine.wake()
        finally:
            if engine.workers.get(name) is link:
                del engine.workers[name]
                engine.presence[name] = engine.clock.now()
                engine.strays.pop(name, None)
                scheduler.node_left(name)
                log.info("worker %s left", name)

    async def _local_session(self, node: str, hello: LocalHello, link: WorkerLink) -> None:
        engine, scheduler = self._engine, self._engine.scheduler
        if earlier := engine.workers.get(node):
            earlier.abort()
        engine.workers[node] = link
        try:
            scheduler.local_joined(node, hello.attempts, engine.clock.now())
            engine.wake()
            async for message in link.messages(_from_worker):
                if isinstance(message, Ended):
                    scheduler.attempt_ended(node, message.attempt, message.outcome, engine.clock.now())
                    engine.wake()
        finally:
            if engine.workers.get(node) is link:
                del engine.workers[node]
                scheduler.local_left(node)

    async def _agent_session(self, name: str, hello: AgentHello, link: Link) -> None:
        pending: dict[int, asyncio.Task[None]] = {}

        async def answer(forward: Forward) -> None:
            try:
                reply = await self._requests.answer(name, hello.sharing, forward)
                link.send(Answer(forward.number, Raw(frames.encode(reply))))
            finally:
                pending.pop(forward.number, None)

        self._agents[name] += 1
        self._engine.agents[name] = link
        self._engine.scheduler.host_joined(name)
        self._engine.wake()
        try:
            async for message in link.messages(_from_agent):
                if isinstance(message, Forward):
                    pending[message.number] = service.spawn(answer(message))
                elif message.number in pending:
                    pending.pop(message.number).cancel()
        finally:
            self._agents[name] -= 1
            if self._engine.agents.get(name) is link:
                del self._engine.agents[name]
            if not self._agents[name]:
                self._engine.scheduler.host_left(name)
            for task in list(pending.values()):
                task.cancel()
