"""A submission of many separate jobs goes in a part at a time, and is still made whole or not at all."""

import asyncio

import pytest
from tests.support.engine import running

from roost.core import invariants
from roost.head import engine, staging
from roost.head.accounts import Accounts
from roost.head.intake import Intake
from roost.model.errors import RoostError
from roost.model.job import JobId, State
from roost.model.node import Sharing
from roost.model.spec import Chunk, JobArray, JobSpec, Throttle
from roost.model.template import INDEX
from roost.store.queue import QueueStore
from roost.wire import calls

PART, MANY = 10, 95


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(staging, "RANGES", PART)
    monkeypatch.setattr(engine, "_STARTS_PER_COMMIT", PART)


def separate(count=MANY, **fields):
    return [JobArray(JobSpec("/", "x", (str(number),), **fields)) for number in range(count)]


def submitting(head, arrays, user="ann", token="", intake=None):
    intake = intake or Intake(head.engine, Accounts(head.engine))
    return asyncio.create_task(intake.submit(head.asker(user), Sharing(), calls.Submit(arrays, token)))


def rows(head, table):
    return head.store.reader.execute(f"SELECT count(*) FROM {table}")[0][0]


async def until(head, condition):
    async with asyncio.timeout(30):
        while not condition():
            await head.engine.committed()


def submitted(head, id):
    return sorted(one.jobs.first for one in head.store.events_after(id, 0, 1000) if one.cause == "submit")


def test_no_commit_is_large_and_another_users_job_goes_in_between(home, monkeypatch):
    sizes, real = [], QueueStore.commit
    monkeypatch.setattr(
        QueueStore,
        "commit",
        lambda store, batch: sizes.extend(len(r) for _, r in batch) or real(store, batch),
    )

    async def story():
        async with running(home) as head:
            varying = JobArray(JobSpec("/", "x", requirements=f"{INDEX} >= 0", hold=True), 25)
            large = submitting(head, [*separate(hold=True), varying])
            await until(head, lambda: rows(head, "live"))
            small = await submitting(head, separate(1), "bob")
            await head.engine.committed()
            assert head.job(small.id).on_node
            assert list(head.scheduler.ledger.entries) == [small.id]
            id = (await large).id
            await head.engine.committed()
            invariants.check(head.scheduler)
            assert submitted(head, id) == list(range(MANY + 25))
            assert head.store.spec(id, MANY - 1).arguments == (str(MANY - 1),)
            assert head.store.spec(id, MANY + 24).requirements == f"{MANY + 24} >= 0"

    asyncio.run(story())
    assert max(sizes) <= PART + 2


@pytest.mark.parametrize(("table", "kept"), [("live", 0), ("submissions", MANY)])
def test_a_head_that_dies_meanwhile_comes_back_with_all_the_jobs_or_none(home, table, kept):
    async def story():
        async with running(home) as head:
            large = submitting(head, separate(hold=True))
            await until(head, lambda: rows(head, table))
            assert rows(head, "events") < MANY
        large.cancel()
        async with running(home) as head:
            invariants.check(head.scheduler)
            assert (
                len(head.scheduler.ledger.find(JobId(1)))
                == rows(head, "arrays")
                == rows(head, "live")
                == kept
            )
            await until(head, lambda: rows(head, "events") >= kept)
            assert submitted(head, 1) == list(range(kept))
            assert (await submitting(head, separate(1))).id == 1 + bool(kept)
            await head.engine.committed()
            invariants.check(head.scheduler)

    asyncio.run(story())


def test_a_job_whose_submission_is_missing_is_damage_and_is_not_tidied_away(home):
    async def story():
        async with running(home) as head:
            await submitting(head, separate(1, hold=True))
            head.engine.write([("DELETE FROM submissions WHERE id = ?", [(1,)])])
            await head.engine.committed()
        with pytest.raises(RoostError, match="is damaged"):
            async with running(home):
                pass

    asyncio.run(story())


def test_one_that_is_refused_at_the_last_leaves_nothing(home):
    async def story():
        async with running(home, limits={"max_waiting": MANY}) as head:
            large = submitting(head, separate(hold=True))
            await until(head, lambda: rows(head, "live"))
            await submitting(head, separate(1, hold=True))
            with pytest.raises(RoostError, match="limited to 95 waiting"):
                await large
            await head.engine.committed()
            assert rows(head, "arrays") == rows(head, "live") == 1

    asyncio.run(story())


def test_a_repeat_makes_no_second_submission(home):
    async def story():
        async with running(home) as head:
            intake = Intake(head.engine, Accounts(head.engine))
            first = submitting(head, separate(hold=True), token="once", intake=intake)
            await until(head, lambda: rows(head, "live"))
            repeat = await submitting(head, separate(hold=True), token="once", intake=intake)
            assert repeat.id == (await first).id
            assert rows(head, "live") == MANY

    asyncio.run(story())


def test_jobs_that_are_still_arriving_count_against_limits_and_can_be_changed(home):
    async def story():
        async with running(home, limits={"max_waiting": MANY}) as head:
            large = submitting(head, separate(not_before=4e9, throttle=Throttle(idle=5)))
            await until(head, lambda: head.scheduler.ledger.entries)
            assert head.why(1, MANY - 1).reason == "its submission is still being queued"
            with pytest.raises(RoostError, match="limited to 95 waiting"):
                head.submit(vet=True)
            head.scheduler.rebuild(head.scheduler.settings, head.now)
            assert head.scheduler.control("hold", JobId(1, MANY - 1), "", head.now) == 1
            invariants.check(head.scheduler)
            assert head.scheduler.control("cancel", JobId(1), "", head.now) == MANY
            await large
            await head.engine.committed()
            invariants.check(head.scheduler)
            assert submitted(head, 1) == list(range(MANY))
            assert head.store.tally(JobId(1)) == {State.CANCELLED: MANY}

    asyncio.run(story())


def test_the_job_of_the_highest_priority_starts_first_wherever_it_stands(home):
    async def story():
        async with running(home) as head:
            whole = {"chunks": (Chunk(1000),)}
            await submitting(head, separate(**whole) + separate(1, priority=1, **whole))
            assert [jobs.first for jobs in head.scheduler.placed["w"].values()] == [MANY]

    asyncio.run(story())
