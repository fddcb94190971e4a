"""Serves commands. Who is calling comes from the kernel, never from the request."""

import asyncio
import logging
import os
from collections import Counter
from collections.abc import Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from msgspec import DecodeError, msgpack
from msgspec.structs import replace

from roost import service
from roost.agent.uplink import Uplink
from roost.agent.workers import Workers
from roost.config.daemons import AgentConfig
from roost.isolation import accounts
from roost.model import limits
from roost.model.errors import RoostError
from roost.model.job import Caller, JobId
from roost.model.units import GIB, MIB, format_size
from roost.wire import calls, pacing
from roost.wire.errands import AskErrand
from roost.wire.rations import Rate, Room
from roost.wire.streams import BROKEN, Stream, relay
from roost.wire.unix import peer_credentials

log = logging.getLogger(__name__)

T = TypeVar("T")

#: Of large requests: one user's, and all.
_ROOM_BYTES = 64 * MIB, 2 * GIB
#: Of the answers that one user's clients have yet to take.
_UNREAD_BYTES = 256 * MIB

_request = msgpack.Decoder(
    calls.Call | calls.AskHost | calls.AskHostKey | calls.Tether | calls.Attach | AskErrand
).decode


class Clients:
    def __init__(self, config: AgentConfig, host: calls.Host, uplink: Uplink, workers: Workers) -> None:
        self._config, self._host, self._uplink, self._workers = config, host, uplink, workers
        self._connections, self._unread = Counter[int](), Counter[int]()
        self._pacer, self._room = pacing.Pacer(), Room(*_ROOM_BYTES)
        self._rate = Rate(config.settings.max_request_rate)
        #: The agent is stopping, so a closed connection says nothing about its client.
        self.closing = False

    async def accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        stream = Stream(reader, writer)
        uid = peer_credentials(writer.get_extra_info("socket"))[1]
        self._connections[uid] += 1
        try:
            if self._connections[uid] > limits.CONNECTIONS_PER_USER:
                raise RoostError(
                    f"a user is limited to {limits.CONNECTIONS_PER_USER:,} commands at a time on one host"
                )
            if os.geteuid() not in (0, uid):
                raise RoostError(f"this pool serves only {self._config.pool_owner}")
            caller = Caller(await accounts.name_of(uid), uid)
            await self._pacer.run(caller.user, self._converse(stream, caller))
        except RoostError as error:
            stream.send(calls.refusal(error))
        except (DecodeError, RecursionError) as error:
            stream.send(calls.Refusal(f"the agent does not understand the request: {error}"))
        except (*BROKEN, asyncio.CancelledError):
            pass
        finally:
            self._connections[uid] -= 1
            stream.close()

    async def _converse(self, stream: Stream, caller: Caller) -> None:
        tethered: tuple[JobId, ...] = ()
        try:
            while not stream.writer.is_closing():
                size = await stream.next_length()
                async with self._room.taken(caller.user, size):
                    request = _request(await _read(stream, caller, size))
                    try:
                        if (
                            caller.uid >= self._config.settings.min_uid
                            and caller.user not in self._config.delegates
                        ):
                            self._rate.count(caller.user)
                        if isinstance(request, calls.Tether):
                            tethered = (request.job, *request.others) if request.job else ()
                        await self._answer(stream, caller, request)
                    except RoostError as error:
                        stream.send(calls.refusal(error))
                del request
                await self._see_off(stream, caller)
        finally:
            if tethered and not self.closing:
                service.spawn(self._cancel(caller, tethered))

    async def _answer(self, stream: Stream, caller: Caller, request: calls.Message) -> None:
        match request:
            case calls.Call():
                asker = await self._acting(caller, request.on_behalf, request.identities)
                answer = self._uplink.forward(asker, request.request, patient=request.patient)
                stream.send(await _unless_gone(stream, answer))
            case calls.Attach():
                asker = await self._acting(caller, request.on_behalf) if request.on_behalf else caller
                attached, worker = await _unless_gone(stream, self._workers.summon(asker, request))
                stream.send(attached)
                if worker:
                    await self._relay(stream, worker, asker, request)
            case AskErrand():
                attached, helper = await _unless_gone(stream, self._workers.summon_errand(caller, request))
                stream.send(attached)
                if helper:
                    await relay(stream, helper)
            case calls.Tether():
                stream.send(calls.Done())
            case calls.AskHostKey():
                async with pacing.one_at_a_time("thread"):
                    stream.send(await asyncio.to_thread(self._host_key, caller, request))
            case calls.AskHost():
                stream.send(self._host)

    async def _see_off(self, stream: Stream, caller: Caller) -> None:
        """A client that does not take its answer is cut off. A command then asks again."""
        if stream.writer.is_closing() or not (unread := stream.writer.transport.get_write_buffer_size()):
            return await asyncio.sleep(0)  # Its next request may be here already.
        seconds = limits.SILENCE_SECONDS if self._unread[caller.uid] < _UNREAD_BYTES else 0
        self._unread[caller.uid] += unread
        try:
            async with asyncio.timeout(seconds):
                await stream.writer.drain()
        except TimeoutError:
            why = (
                f"an answer must be taken within {seconds} seconds"
                if seconds
                else f"a user's commands may leave {format_size(_UNREAD_BYTES)} unread"
            )
            log.info("cut off a command of %s: %s", caller.user, why)
            stream.abort()
        finally:
            self._unread[caller.uid] -= unread

    async def _acting(self, caller: Caller, account: str, identities: tuple[str, ...] = ()) -> Caller:
        """Only a delegate, such as the CE, is believed about grid identities."""
        if account:
            uid = self._config.delegates.get(caller.user, {}).get(account)
            if uid is None:
                raise RoostError(f"{caller.user} may not act for {account}")
            caller = Caller(account, uid, through=caller.user, identities=identities)
        return replace(caller, groups=await accounts.group_names(caller.user))

    def _host_key(self, caller: Caller, request: calls.AskHostKey) -> calls.HostKey:
        """The files are those that the inventory names, and only root can read them."""
        if request.for_portal:
            files = self._config.portal_key_files.get(caller.user)
        else:
            files = (
                self._config.host_key_files
                if not caller.uid or caller.user in self._config.delegates
                else None
            )
        if files is None:
            raise RoostError(f"{caller.user} may not have the host's key")
        try:
            return calls.HostKey(b"\n".join(Path(path).read_bytes() for path in files))
        except OSError as error:
            raise RoostError(f"cannot load {error.filename}: {error.strerror}") from None

    async def _relay(self, client: Stream, worker: Stream, caller: Caller, request: calls.Attach) -> None:
        """Only the agent can tell a client that has gone from a connection that has broken."""
        if await relay(client, worker) is client and request.purpose == "process" and not self.closing:
            service.spawn(self._hang_up(caller, replace(request, purpose="hangup")))

    async def _hang_up(self, caller: Caller, request: calls.Attach) -> None:
        with suppress(RoostError):
            if worker := (await self._workers.summon(caller, request))[1]:
                worker.close()

    async def _cancel(self, caller: Caller, jobs: tuple[JobId, ...]) -> None:
        for job in jobs:
            with suppress(RoostError):
                await self._uplink.ask(caller, calls.Control("cancel", job), calls.Controlled, patient=True)


async def _read(client: Stream, caller: Caller, size: int) -> bytes:
    """One that stalls gets no refusal, so that a command which was only suspended asks again."""
    try:
        async with asyncio.timeout(seconds := limits.SILENCE_SECONDS):
            return await client.reader.readexactly(size)
    except TimeoutError:
        log.info("cut off a command of %s: a request must be sent within %d seconds", caller.user, seconds)
        raise


async def _unless_gone(client: Stream, work: Coroutine[Any, Any, T]) -> T:
    """A client says nothing while it waits for an answer, so anything to read means that it has gone."""
    working, hangup = asyncio.create_task(work), asyncio.create_task(client.reader.read(1))
    try:
        await asyncio.wait((working, hangup), return_when=asyncio.FIRST_COMPLETED)
        if working.done():
            return working.result()
        raise ConnectionResetError
    finally:
        working.cancel()
        hangup.cancel()
        await asyncio.gather(working, hangup, return_exceptions=True)
