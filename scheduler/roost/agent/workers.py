"""Serves workers: the declared files of an attempt that is placed there, and clients' live connections."""

import asyncio
import logging
import secrets
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial
from weakref import WeakValueDictionary

from msgspec import DecodeError, Raw, msgpack

from roost.agent.checkpoints import Checkpoints
from roost.agent.credentials import Credentials
from roost.agent.owners import Owners
from roost.agent.uplink import Uplink
from roost.config.daemons import AgentConfig
from roost.isolation.accounts import Account
from roost.model import limits
from roost.model.errors import RoostError, Unreachable
from roost.model.job import AttemptId, Caller
from roost.transfer import layout, supervision, tasks
from roost.wire import calls, frames, tls
from roost.wire.checkpoints import FetchCheckpoint, SaveCheckpoint
from roost.wire.credentials import FollowCredentials
from roost.wire.errands import ArrangeErrand, AskErrand
from roost.wire.messages import Authorise, Authorised, Connect, InTurns, Join, Transfer
from roost.wire.passes import Presented
from roost.wire.streams import BROKEN, Stream, relay
from roost.wire.tasks import ConnectShare, ReachShare
from roost.wire.turns import Turn

log = logging.getLogger(__name__)

_DIAL_SECONDS = 10

_opening = msgpack.Decoder(
    Transfer | SaveCheckpoint | FetchCheckpoint | Join | ReachShare | FollowCredentials
).decode


class Workers:
    def __init__(self, config: AgentConfig, uplink: Uplink, owners: Owners) -> None:
        self._config, self._uplink, self._owners = config, uplink, owners
        self.checkpoints = Checkpoints(config, uplink)
        self._credentials = Credentials(uplink, owners)
        #: By token, the clients that a worker is about to dial for.
        self._expected: dict[str, asyncio.Future[tuple[str, Stream]]] = {}
        #: By job. An earlier attempt that is allowed to rename its output finishes before a later one starts to.
        self._deliveries: WeakValueDictionary[tuple[int, int], asyncio.Lock] = WeakValueDictionary()
        #: By job, the latest attempt to stream its output, and its connection.
        self._streaming: dict[tuple[int, int], tuple[int, Stream]] = {}

    async def summon(self, caller: Caller, request: calls.Attach) -> tuple[calls.Attached, Stream | None]:
        """Have the job's worker dial in."""
        return await self._summon(
            caller,
            lambda token: Connect(request.job, token, request.purpose, request.offset, request.session),
            request.secret,
            patient=request.purpose in ("console", "hangup"),
        )

    async def summon_errand(self, caller: Caller, request: AskErrand) -> tuple[calls.Attached, Stream | None]:
        """Have the agent that is to run it dial in."""
        return await self._summon(
            caller, partial(ArrangeErrand, job=request.job), request.secret, patient=False
        )

    def arrive(self, token: str, node: str, stream: Stream) -> bool:
        """Returns whether a client was waiting for that connection."""
        if not (arrival := self._expected.get(token)) or arrival.done():
            return False
        stream.send(calls.Done())
        arrival.set_result((node, stream))
        return True

    async def _summon(
        self,
        caller: Caller | None,
        question: Callable[[str], calls.Message],
        secret: str = "",
        *,
        patient: bool,
    ) -> tuple[calls.Attached, Stream | None]:
        token = secrets.token_hex(16)
        arrival = self._expected[token] = asyncio.get_running_loop().create_future()
        try:
            asked = Presented(secret, Raw(frames.encode(question(token)))) if secret else question(token)
            reply = await self._uplink.ask(caller, asked, calls.Attached, patient=patient)
            if not reply.node:
                return reply, None
            await asyncio.wait([arrival], timeout=_DIAL_SECONDS)
            if not arrival.done() or arrival.result()[0] != reply.node:
                raise Unreachable(
                    f"{reply.node} cannot reach {self._config.name} on port {self._config.port}"
                )
            del self._expected[token]
            return reply, arrival.result()[1]
        finally:
            if self._expected.pop(token, None) and arrival.done():
                arrival.result()[1].close()

    async def accept(self, stream: Stream) -> None:
        try:
            worker = tls.peer_name(stream, "worker")
            node = worker or tls.peer_name(stream, "agent")
            if node is None:
                raise RoostError("only workers connect here")
            while True:
                async with asyncio.timeout(tls.HANDSHAKE_SECONDS):
                    opening = _opening(await stream.receive(limits.OPENING_BYTES))
                if not (worker or isinstance(opening, Join)):
                    raise RoostError("only workers connect here")
                if not isinstance(opening, Transfer):
                    break
                turn = Turn(stream) if opening.in_turns else None
                await self._transfer(turn or stream, node, opening)
                if not turn or not await turn.end():
                    return
            if isinstance(opening, SaveCheckpoint | FetchCheckpoint):
                await self.checkpoints.serve(stream, node, opening)
            elif isinstance(opening, FollowCredentials):
                await self._credentials.serve(stream, node)
            elif isinstance(opening, ReachShare):
                await self._join_shares(stream, node, opening)
            elif self.arrive(opening.token, node, stream):
                await stream.writer.wait_closed()
            else:
                raise RoostError("no client is waiting for that connection")
        except RoostError as error:
            stream.send(calls.refusal(error))
        except (*BROKEN, DecodeError):
            pass

    async def _join_shares(self, stream: Stream, node: str, request: ReachShare) -> None:
        asker = Authorise(request.attempt, node, tls.peer_certificate(stream))
        if other := (await self._summon(None, partial(ConnectShare, asker, request), patient=False))[1]:
            stream.send(calls.Done())
            await relay(stream, other)

    async def _transfer(self, stream: Stream, node: str, request: Transfer) -> None:
        question = Authorise(request.attempt, node, tls.peer_certificate(stream))
        granted = await self._uplink.ask(None, question, Authorised)
        account = await self._owners.account(granted.account)
        supervision.check_stuck(account)
        stream.send(InTurns() if request.in_turns else calls.Done())
        if request.direction == "in":
            await supervision.perform(self._owners.helpers, tasks.SendInputs(granted.spec), account, stream)
            return
        if request.direction == "feed":
            if layout.is_fed(granted.spec):
                path = layout.on_submit_host(granted.spec, granted.spec.files.stdin)
                await supervision.perform(self._owners.helpers, tasks.SendFeed(path), account, stream)
            return
        job = request.attempt.submission, request.attempt.index
        lock = self._deliveries.setdefault(job, asyncio.Lock())
        if request.direction == "stream":
            if not granted.delegated:
                await self._receive_streams(
                    stream, request.attempt, tasks.ReceiveStreams(granted.spec), account, lock
                )
            return
        async with AsyncExitStack() as held:

            async def still_current() -> bool:
                await held.enter_async_context(lock)
                try:
                    await self._uplink.ask(None, question, Authorised)
                except RoostError as error:
                    log.info("dropped the output of %s from %s: %s", request.attempt, node, error)
                    return False
                return True

            task = tasks.ReceiveOutputs(
                layout.with_salvage(granted.spec),
                str(request.attempt),
                granted.disk if granted.delegated else None,
            )
            await supervision.perform(self._owners.helpers, task, account, stream, may_commit=still_current)

    async def _receive_streams(
        self, stream: Stream, attempt: AttemptId, task: tasks.Task, account: Account, lock: asyncio.Lock
    ) -> None:
        """A new connection ends the one before it, which may be a stale attempt's."""
        job, ours = (attempt.submission, attempt.index), (attempt.number, stream)
        if earlier := self._streaming.get(job):
            if earlier[0] > attempt.number:
                return
            earlier[1].abort()
        self._streaming[job] = ours
        try:
            async with lock:
                await supervision.perform(self._owners.helpers, task, account, stream)
        finally:
            if self._streaming.get(job) == ours:
                del self._streaming[job]
