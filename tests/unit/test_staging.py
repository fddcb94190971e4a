"""A worker's transfers, with an agent that is away."""

import asyncio
from types import SimpleNamespace

import pytest

from roost.model.errors import Unreachable
from roost.model.job import AttemptId
from roost.model.spec import JobSpec
from roost.wire.turns import Spares
from roost.worker import staging


@pytest.mark.parametrize("turns_later", range(4))
def test_a_transfer_does_not_go_on_once_it_is_cancelled(monkeypatch, turns_later):
    """An attempt cancels it just after it is stopped, and its volume may then be another job's."""
    stopping = asyncio.Event()

    async def connect(*_):
        if stopping.is_set():
            await asyncio.sleep(1)
        raise Unreachable("the agent is away")

    async def stop():
        node = SimpleNamespace(root=lambda _: "/", spares=Spares(), connected=True)
        order = SimpleNamespace(spec=JobSpec("/", "x"), attempt=AttemptId(1, 0, 1), host="away")
        transfers = staging.Staging(node, order, None, None, stopping)
        delivering = asyncio.create_task(transfers.deliver(streams_only=True, limited=True))
        await asyncio.sleep(0)
        stopping.set()
        for _ in range(turns_later):
            await asyncio.sleep(0)
        delivering.cancel()
        await asyncio.wait([delivering])
        return delivering.cancelled()

    monkeypatch.setattr(staging, "connect", connect)
    assert asyncio.run(stop())
