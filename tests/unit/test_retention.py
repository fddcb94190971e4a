"""Old history goes, on either store, and nothing that is still needed goes with it."""

import asyncio
import time
from contextlib import asynccontextmanager, closing

import pytest
from benchmarks import history
from msgspec.structs import replace
from tests.support.engine import running

from roost.head import housekeeping, queries
from roost.head.housekeeping import Housekeeper
from roost.model.audit import Deed, DeedFilter
from roost.model.errors import NoSuchJob
from roost.model.grid import GridOrigin
from roost.model.job import JobId
from roost.model.mail import Interest
from roost.model.query import Selection
from roost.model.search import Search
from roost.model.spec import Dependency
from roost.store import audit, catalogue, past, retention
from roost.store.queue import QueueStore
from roost.wire.following import Follow
from roost.wire.usage import AskRecords

DAY = 86400
CE = {"ce": {"kinds": ["agent"], "pools": {"grid": 1}}}


@pytest.fixture(autouse=True)
def _small_steps(monkeypatch):
    monkeypatch.setattr(housekeeping, "_GRACE_SECONDS", 0)
    monkeypatch.setattr(housekeeping, "_REST", 0)
    monkeypatch.setattr(retention, "_ROWS_READ", 5)
    monkeypatch.setattr(retention, "_ROWS_DELETED", 8)


class Keeper:
    def __init__(self, head):
        self.head, self.housekeeper, self.began = head, Housekeeper(head.engine), head.now

    async def finish(self, count=1, days=0, **spec):
        head = self.head
        id = head.submit(count, **spec)
        await head.engine.committed()
        head.now = self.began + days * DAY
        head.end(id, *range(count))
        await head.engine.committed()
        return id

    async def kept(self, days, served=None):
        """The submissions that are left so many days after the start, of which some have really passed."""
        served = days if served is None else served
        await self.housekeeper.round(self.began + days * DAY, time.monotonic() + served * DAY, reviews=True)
        await self.head.engine.committed()
        return self.column("SELECT id FROM submissions ORDER BY id")

    def column(self, query):
        return [row[0] for row in self.head.store.reader.execute(query)]


@asynccontextmanager
async def keeping(home, members=(), **variables):
    async with running(home, members, **{"keep_history": "10d"} | variables) as head:
        yield Keeper(head)


def in_loop(test):
    return lambda home: asyncio.run(test(home))


@in_loop
async def test_a_submission_goes_whole_but_its_usage_stays_and_its_id_is_not_used_again(home):
    async with keeping(home) as keeper:
        head = keeper.head
        straddling = head.submit(2)
        old = await keeper.finish(12, name="n\0index\0")
        dependent = await keeper.finish(after=(Dependency("success", old),))
        head.end(straddling, 0)
        head.now += 5 * DAY
        head.end(straddling, 1)
        await head.engine.committed()
        usage = keeper.column("SELECT sum(jobs) FROM rollups")
        assert await keeper.kept(9) == [straddling, old, dependent]
        assert await keeper.kept(11) == [straddling]
        for table in ("history", "events", "catalogue", "arrays"):
            assert set(keeper.column(f"SELECT submission FROM {table}")) == {straddling}
        assert not keeper.column("SELECT waiter FROM awaited") + keeper.column("SELECT * FROM doomed")
        assert keeper.column("SELECT sum(jobs) FROM rollups") == usage
        with pytest.raises(NoSuchJob, match="removed from the history"):
            await queries.owner_of(head.engine, JobId(old))
        with pytest.raises(NoSuchJob, match=r"there is no job 9$"):
            await queries.owner_of(head.engine, JobId(9))
        assert await keeper.kept(99) == [straddling]
        last_event = head.scheduler.ledger.last_event
    async with keeping(home) as keeper:
        assert keeper.head.scheduler.ledger.last_event == last_event
        assert keeper.head.submit() == dependent + 1


@in_loop
async def test_by_default_nothing_goes(home):
    async with keeping(home, keep_history=None) as keeper:
        ids = [await keeper.finish() for _ in range(2)]
        assert await keeper.kept(0) == await keeper.kept(9999) == ids


@in_loop
async def test_what_a_job_a_log_or_mail_needs_stays_until_it_does_not(home):
    async with keeping(home) as keeper:
        head, ledger = keeper.head, keeper.head.scheduler.ledger
        _, awaited, pinned, mailed = [await keeper.finish() for _ in range(4)]
        logged, unfinished = await keeper.finish(owner="bob", log="log"), head.submit(2)
        waiter = head.submit(after=(Dependency("success", awaited), Dependency("end", unfinished)))
        ledger.changes.interests[mailed] = Interest("ann", 1, frozenset())
        await head.engine.committed()
        head.end(unfinished, 0)
        with head.scheduler.dependencies.awaiting([JobId(pinned)]):
            assert await keeper.kept(11) == [awaited, pinned, mailed, logged, unfinished, waiter]
        ledger.changes.interests[mailed] = None
        ledger.changes.logged.append(("login", "bob", ledger.last_event, 1))
        head.scheduler.control("cancel", JobId(waiter), "", head.now)
        assert await keeper.kept(12) == [unfinished, waiter]


@in_loop
async def test_the_nodes_of_an_unfinished_graph_stay(home):
    async with keeping(home) as keeper:
        head = keeper.head
        head.scheduler.ledger.entries[node := head.submit()].submission.token = "node 70 0 0"
        await head.engine.committed()
        head.end(node)
        await head.engine.committed()
        assert retention.is_free(head.store.reader, node, 1, retention.Needs(99, {}, {"7"}))
        assert not retention.is_free(head.store.reader, node, 1, retention.Needs(99, {}, {"70"}))


@in_loop
async def test_what_a_ce_has_yet_to_follow_or_publish_stays_also_through_a_restart(home):
    async with keeping(home, CE) as keeper:
        head, hear = keeper.head, keeper.housekeeper.heard
        local = await keeper.finish()
        grid = [await keeper.finish(grid=GridOrigin("/CN=A", ce="ce")) for _ in range(2)]
        unheard, last = await keeper.finish(), await keeper.finish()
        hear(head.asker("eve", host="ce"), Follow((1000, 0)))
        assert await keeper.kept(11) == [local, *grid, unheard, last]
        (bookmark,) = keeper.column(f"SELECT max(number) FROM events WHERE submission = {unheard}")
        hear(head.asker("roost-ce", 900, "ce"), Follow((bookmark, 0), publishes=True))
        assert await keeper.kept(12) == [*grid, unheard, last]
    async with keeping(home, CE) as keeper:
        assert await keeper.kept(13) == [*grid, unheard, last]
        keeper.housekeeper.heard(keeper.head.asker("grid001", host="ce", through="roost-ce"), AskRecords(3))
        assert await keeper.kept(14) == [grid[1], unheard, last]


@in_loop
async def test_a_wrong_clock_erases_nothing_early_and_holds_nothing_up(home):
    async with keeping(home) as keeper:
        ids = [await keeper.finish(days=days) for days in (0, -9999, *[9999] * 6, 0, 0)]
        assert await keeper.kept(0) == await keeper.kept(9999, served=0.1) == ids
    async with keeping(home) as keeper:
        assert await keeper.kept(9999, served=0) == await keeper.kept(-9999, served=1) == ids
        assert await keeper.kept(11, served=3) == [*ids[2:8], ids[-1]]
        assert await keeper.kept(11, served=3) == ids[-1:]


@in_loop
async def test_the_audit_record_has_a_retention_of_its_own(home):
    async with keeping(home, keep_history=None, keep_audit="10d") as keeper:
        for day in range(20):
            keeper.head.engine.write(audit.put(Deed(keeper.began + day * DAY, "root", "head", str(day))))
        keeper.head.engine.write([("UPDATE audit SET record = ? WHERE position IN (3, 20)", [(b"\xc1",)])])
        await keeper.kept(25.5)
        deeds, _ = audit.page(keeper.head.store.reader, DeedFilter(), None)
        assert [deed.action for deed in deeds] == ["unreadable", "18", "17", "16"]


@in_loop
async def test_a_longer_retention_counts_even_in_the_middle_of_a_round(home):
    async with keeping(home) as keeper:
        ids, engine = [await keeper.finish() for _ in range(2)], keeper.head.engine
        round = asyncio.create_task(keeper.kept(11))
        await asyncio.sleep(0)
        engine.config = replace(engine.config, settings=replace(engine.config.settings, keep_history=None))
        assert await round == ids


def work_of_questions(path, jobs):
    """By question, the steps of SQLite's virtual machine."""
    history.fill(path, jobs)
    with closing(QueueStore(path)) as store:
        reader, last, steps = store.reader, store.load().last_submission, []
        store.commit(retention.doom([1, 2]))
        for connection in (reader, store._writer):
            connection._database.set_progress_handler(lambda: steps.append(1), 1)
        needs = retention.Needs(1 << 60, {}, ())
        questions = {
            "start": lambda: (list(store.load().submissions), store.mail(), retention.marks(reader)),
            "tokens": lambda: store.recent_tokens(5),
            "history": lambda: (store.history(None, None, 5), store.history("nobody", None, 5)),
            "ended": lambda: store.ended(Selection(owners=("nobody",)), None, 5, forwards=False),
            "job": lambda: (store.finished(JobId(last), 1), store.events(JobId(last), 1)),
            "standing": lambda: store.standing(JobId(last + 1)),
            "recent": lambda: past.recent(reader, time.time() + 1, (), 0, 5),
            "records": lambda: past.of_ce(reader, "other", 0, 5),
            "search": lambda: catalogue.find(reader, Search(), last, 5),
            "logs": lambda: (store.accounts_to_log("login"), store.to_log("login", "ann", 5)),
            "free": lambda: retention.is_free(reader, last, 0, needs),
            "walk": lambda: retention.history_walk().step(reader, time.time(), 1),
            "doom": lambda: store.commit(retention.doom([3])),
            "sweep": lambda: [store.commit(retention.sweep(reader)) for _ in range(8)],
        }
        found = {}
        for name, ask in questions.items():
            ask()
            found[name] = len(steps)
            steps.clear()
        return found


@pytest.mark.slow
def test_no_question_takes_more_work_in_a_longer_history(tmp_path):
    short, long = (work_of_questions(tmp_path / f"{jobs}.db", jobs) for jobs in (500, 5000))
    assert {name: (short[name], work) for name, work in long.items() if work > 2 * short[name] + 100} == {}
