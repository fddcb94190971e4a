"""An attempt's dealings with the agent on its submit host."""

import asyncio
from contextlib import suppress

from msgspec import DecodeError

from roost.isolation.accounts import Account
from roost.isolation.volume import Volume
from roost.model.errors import RoostError, Unreachable
from roost.model.orders import Start
from roost.transfer import layout, supervision, tasks
from roost.wire import tls
from roost.wire.calls import Done, decode_reply
from roost.wire.messages import Join, Transfer
from roost.wire.streams import BROKEN, Stream
from roost.worker.node import Node

#: How long a submit host may be away, while the head is not, before the job is held or sent elsewhere.
PATIENCE_SECONDS = 900


async def connect(node: Node, host: str, opening: Transfer | Join) -> Stream:
    if host not in node.agents:
        raise Unreachable(f"the head has not said where {host} is")
    stream = await tls.dial(node.agents[host], "agent", node.tls)
    try:
        stream.send(opening)
        async with asyncio.timeout(120):
            decode_reply(await stream.receive(), Done)
    except BaseException as error:
        stream.abort()
        if isinstance(error, (*BROKEN, DecodeError)):
            raise Unreachable(f"the agent on {host} did not answer") from None
        raise
    return stream


class Staging:
    """Each method raises Unreachable if the agent stays away, and RoostError if the files are at fault."""

    def __init__(
        self, node: Node, order: Start, account: Account, volume: Volume, stopping: asyncio.Event
    ) -> None:
        self._node, self._order, self._account, self._volume = node, order, account, volume
        self._stopping = stopping

    async def fetch(self) -> None:
        await self._persist(
            Transfer(self._order.attempt, "in"), tasks.ReceiveInputs(self._node.root(self._volume))
        )

    async def deliver(self, *, streams_only: bool) -> str:
        """Returns a complaint about declared outputs that the job did not make."""
        task = tasks.SendOutputs(self._order.spec, self._node.root(self._volume), streams_only)
        return await self._persist(Transfer(self._order.attempt, "out"), task)

    async def show(self, remote: Stream, stream: str, offset: int) -> None:
        """Send what the job has so far written to a transferred stream."""
        if name := layout.output_streams(self._order.spec).get(stream):
            await self._run(remote, tasks.SendFrom(f"{self._node.root(self._volume)}/{name}", offset))

    async def _persist(self, opening: Transfer, task: tasks.Task) -> str:
        delay, waited = 0.05, 0.0
        while True:
            try:
                result = await self._run(await connect(self._node, self._order.host, opening), task)
                if result.problem:
                    raise (Unreachable if result.broken else RoostError)(result.problem)
            except Unreachable:
                if waited > PATIENCE_SECONDS or self._stopping.is_set():
                    raise
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._stopping.wait(), delay)
                waited += delay * self._node.connected
                delay = min(delay * 1.5, 10)
            else:
                return result.note

    async def _run(self, remote: Stream, task: tasks.Task) -> tasks.Result:
        node, volume = self._node, self._volume
        view = node.view(volume)
        return await supervision.perform(
            node.helpers, task, self._account, remote, (view, volume.root) if view else None
        )


def has_output(order: Start, volume: Volume, *, streams_only: bool) -> bool:
    spec = order.spec
    if layout.output_streams(spec):
        return True
    if streams_only or spec.route.in_place:
        return False
    return bool(spec.files.outputs) or (spec.files.collect != "none" and not volume.sandbox_is_empty())
