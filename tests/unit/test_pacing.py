"""Users' turns, their room for large requests, and helpers that cannot be ended."""

import asyncio
import itertools
import os
import socket

import pytest

from roost.isolation.accounts import Account
from roost.model import limits
from roost.transfer import supervision, tasks
from roost.wire import pacing
from roost.wire.rations import SMALL_BYTES, Room


def test_a_user_with_many_requests_gets_no_more_turns_than_one_with_one(monkeypatch):
    ticks, steps = itertools.count(), []
    monkeypatch.setattr(pacing, "time", type("Clock", (), {"monotonic": lambda: next(ticks) * 0.003}))

    async def request(user):
        for _ in range(5):
            steps.append(user)
            await asyncio.sleep(0)
        return user

    async def main():
        pacer = pacing.Pacer()

        async def paced(user):
            return await pacer.run(user, request(user))

        return await asyncio.gather(*map(paced, ["many"] * 100 + ["one"]))

    assert asyncio.run(main()) == ["many"] * 100 + ["one"]
    assert "one" not in steps[20:]


def test_a_request_that_is_cancelled_between_turns_tidies_up():
    tidied = []

    async def request():
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0)
            tidied.append(True)

    async def main():
        async with asyncio.timeout(0):
            await pacing.Pacer().run("user", request())

    with pytest.raises(TimeoutError):
        asyncio.run(main())
    assert tidied


def test_large_requests_wait_for_their_own_user_and_for_the_total():
    large, inside = SMALL_BYTES + 1, []

    async def main():
        room, leave = Room(1, 2 * large), asyncio.Event()

        async def request(user, size):
            async with room.taken(user, size):
                inside.append(user)
                await leave.wait()

        wishes = [("a", large), ("a", large), ("b", large), ("c", large), ("d", large), ("a", 1)]
        requests = [asyncio.create_task(request(*wish)) for wish in wishes]
        await asyncio.sleep(0)
        assert inside == ["a", "b", "a"]
        requests.pop(4).cancel()
        leave.set()
        await asyncio.gather(*requests)

    asyncio.run(main())
    assert sorted(inside) == ["a", "a", "a", "b", "c"]


class Unending:
    """A fork server whose children never report, and hold their ends until told."""

    def __init__(self):
        self.held = []

    async def spawn(self, _, descriptors):
        self.held.append(socket.socket(fileno=os.dup(descriptors[0])))


def test_helpers_of_many_jobs_that_are_stopped_at_once_keep_no_other_job_from_its_files():
    spawner, task, account = Unending(), tasks.Discard([]), Account("c", 70003, 70003, (), "/", "/bin/sh")

    async def main():
        for _ in range(limits.STUCK_HELPERS + 1):
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(supervision.perform(spawner, task, account), 0.001)
        for end in spawner.held:
            end.close()

    asyncio.run(main())


def test_helpers_that_outlast_being_given_up_on_are_bounded_for_each_user(monkeypatch):
    monkeypatch.setattr(supervision, "_LAST_WORD_SECONDS", 0)
    spawner, task = Unending(), tasks.Discard([])
    stuck, other = (Account(name, uid, uid, (), "/", "/bin/sh") for name, uid in (("a", 70001), ("b", 70002)))

    async def problem(account):
        return (await supervision.perform(spawner, task, account, standstill=0.001)).problem

    async def main():
        for _ in range(limits.STUCK_HELPERS):
            assert "stood still" in await problem(stuck)
        assert "64 processes stuck on a file system" in await problem(stuck)
        assert len(spawner.held) == limits.STUCK_HELPERS
        assert "stood still" in await problem(other)
        spawner.held.pop(0).close()
        async with asyncio.timeout(10):
            while "stuck" in await problem(stuck):
                await asyncio.sleep(0.001)
        for end in spawner.held:
            end.close()

    asyncio.run(main())
