"""The job ad, and the head's listings of the queue and the history, with a real store but no daemon."""

import asyncio
from types import SimpleNamespace

import pytest
from tests.support.site import Site, machine

from roost.client.api import Client
from roost.core.jobad import Job
from roost.core.selection import Selector
from roost.head import listings
from roost.head.access import Asker
from roost.head.engine import Engine
from roost.model import template
from roost.model.errors import RoostError
from roost.model.job import HELD, IDLE, RUNNING, Caller, JobId
from roost.model.outcome import Outcome, Usage
from roost.model.query import Projection, Selection, Source
from roost.model.spec import ExitPolicy
from roost.model.units import MIB
from roost.store.changes import prepare
from roost.store.queue import QueueStore
from roost.wire import calls, frames


class Head(Site):
    def __init__(self, folder):
        super().__init__(w1=machine(2))
        self.store = QueueStore(folder / "queue.db")

    async def query(self, read):
        self.store.commit(prepare(self.scheduler.ledger.take_changes()))
        return read(self.store)

    in_turns = Engine.in_turns

    def rows(self, request, by="ann"):
        answer = listings.finished if isinstance(request, calls.QueryHistory) else listings.unfinished
        asker, rows = Asker(Caller(by, 1000), "login", by == "root", True, False, False), []

        def call(request, reply):
            return calls.decode_reply(frames.encode(asyncio.run(answer(self, asker, request))), reply)

        for page in Client.query(SimpleNamespace(call=call), request):
            rows += page
        return rows

    def cells(self, *columns, by="ann", **selection):
        return [
            row.cells for row in self.rows(calls.QueryJobs(Selection(**selection), Projection(columns)), by)
        ]

    def spans(self, by="ann", **selection):
        rows = self.rows(calls.QueryJobs(Selection(**selection), Projection()), by)
        return [(row.submission, row.first, row.stop) for row in rows]

    def history(self, *, most=None, oldest_first=False, until=None, **selection):
        columns = Projection(("ClusterId", "ProcId"))
        request = calls.QueryHistory(
            Selection(**selection), columns, most, oldest_first=oldest_first, until=until
        )
        return [tuple(row.cells) for row in self.rows(request)]

    def cancel(self, *ids):
        for id in ids:
            self.scheduler.control("cancel", JobId.parse(str(id)), "cancelled", self.now)


@pytest.fixture
def head(home):
    head = Head(home)
    yield head
    head.store.close()


def test_an_ad_follows_a_jobs_life_into_the_history(head):
    head.now = 100
    head.submit(on_exit=ExitPolicy(retries=1))
    life = (
        "JobStatus",
        "LastJobStatus",
        "EnteredCurrentStatus",
        "RemoteHost",
        "JobStartDate",
        "RemoteWallClockTime",
    )
    assert head.cells(*life) == [[1, None, 100, None, None, 0.0]]
    head.now = 110
    head.edit(1, priority=3)
    assert head.cells("EnteredCurrentStatus", "JobPrio") == [[100, 3]]
    head.starts()
    head.now = 130
    head.end(1, outcome=Outcome("exited", 1, usage=Usage(cpu_seconds=5, wall_seconds=20)))
    head.starts()
    assert head.cells(*life) == [[2, 1, 130, "slot1_1@w1", 110, 20.0]]
    job = Job.of(head.scheduler.ledger.entries[1], head.job(1), 137)
    job.is_policy = True
    assert job.get("remotewallclocktime") == 27
    head.now = 160
    head.end(1, outcome=Outcome("exited", 0, usage=Usage(5 * MIB + 1, 2048, 7, 30)))
    names = (
        "ExitCode",
        "CompletionDate",
        "MemoryUsage",
        "DiskUsage",
        "CumulativeRemoteUserCpu",
        "JobPrio",
        "Cmd",
    )
    (row,) = head.rows(calls.QueryHistory(Selection(), Projection((*life, *names))))
    assert row.cells == [4, 2, 160, None, 110, 50.0, 0, 160, 6, 2, 12.0, 3, "x"]


def test_a_slot_number_is_reused_once_it_is_free(head):
    head.submit(3)
    head.starts()
    head.end(1, 0)
    head.starts()
    assert head.cells("RemoteHost", statuses=(RUNNING,)) == [["slot1_2@w1"], ["slot1_1@w1"]]


def test_others_see_no_private_attribute_by_any_route(head):
    secrets = {"arguments": ("secret",), "environment": {"A": "secret"}, "log": "/secret", "rank": '"secret"'}
    head.submit(attributes={"Mine": '"secret"', "JobDescription": '"secret"'}, hold=True, **secrets)
    head.job(1).reason = "secret"
    columns = (
        "Arguments",
        "Environment",
        "Mine",
        "HoldReason",
        "JobCaption",
        "JobCommandLine",
        "unparse(Rank)",
        "MY",
    )
    everything = Projection((*columns, 'eval("UserLog")', 'MY["Mine"]'), ("*",))
    for by in ("ann", "root"):
        (row,) = head.rows(calls.QueryJobs(Selection(), everything), by)
        assert all("secret" in str(cell) for cell in row.cells)
        assert head.spans(by, constraint='Mine == "secret"')
    assert not head.spans("bob", constraint='Mine == "secret" || regexp("secret", Arguments)')
    assert "secret" not in str(head.rows(calls.QueryJobs(Selection(), everything), "bob"))
    head.cancel(1)
    (row,) = head.rows(calls.QueryHistory(Selection(), everything), "bob")
    assert row.ad["Owner"] == "ann"
    assert "secret" not in str(row)


def test_a_verdict_on_ones_own_job_is_not_reused_for_anothers(head):
    for owner in ("ann", "bob", "ann"):
        head.submit(owner=owner, attributes={"Mine": "1"})
    assert head.spans(constraint="Mine == 1") == [(1, 0, 1), (3, 0, 1)]


def test_ids_and_owners_add_up_and_tests_narrow(head):
    head.submit(5)
    head.submit(2, owner="bob", hold=True)
    head.submit(2, owner="cy")
    ids = (JobId(1, 3), JobId(1, 1), JobId(1, 1), JobId(1, 9), JobId(3), JobId(3, 1), JobId(7))
    assert head.spans(ids=ids, owners=("bob",)) == [(1, 1, 2), (1, 3, 4), (2, 0, 2), (3, 0, 2)]
    assert head.spans(ids=ids, owners=("bob",), constraint="ProcId == 1", statuses=(IDLE,)) == [
        (1, 1, 2),
        (3, 1, 2),
    ]
    assert head.spans(statuses=(HELD,)) == [(2, 0, 2)]
    with pytest.raises(RoostError, match="the constraint is not a valid expression"):
        head.spans(constraint="1 +")


def test_an_array_is_one_step_and_one_row_unless_its_jobs_differ(head):
    head.submit(
        1_000_000, arguments=(template.INDEX,), attributes={"Same": template.ID, "Own": template.INDEX}
    )
    assert (
        len(list(Selector(Selection(constraint="Same == 1"), None, 0).unfinished(head.scheduler.ledger))) == 1
    )
    assert head.cells("Owner", "Same + 1", "{Same}") == [["ann", 2, Source("{ 1 }")]]
    request = calls.QueryJobs(Selection(), Projection(("Arguments", "Own * 2"), ("own", "cmd")), most=2)
    assert [(row.cells, row.ad) for row in head.rows(request)] == [
        (["0", 0], {"Own": 0, "Cmd": "x"}),
        (["1", 2], {"Own": 1, "Cmd": "x"}),
    ]


def test_a_selection_keeps_up_with_a_queue_that_changes_between_steps(head):
    head.submit(50)
    steps = Selector(Selection(constraint="ProcId < 40", statuses=(IDLE,)), None, 0).unfinished(
        head.scheduler.ledger
    )
    assert [next(steps) for _ in range(10)] == [None] * 10
    head.starts()
    head.cancel("1.20")
    assert [found[1:] for found in steps if found] == [(2, 20), (21, 40)]


def test_jobs_that_are_ruled_out_in_bulk_are_those_that_fail_the_test(head, monkeypatch):
    monkeypatch.setattr("roost.core.selection._SIFTED_AT_ONCE", 4)
    ids = [head.submit(2, priority=number % 5, hold=number % 2 == 1) for number in range(40)]
    head.edit("30.1", priority=3)
    expected = [(id, 0, 2) for id in ids[3::5]]
    assert head.spans(constraint="JobPrio == 3") == sorted([*expected, (30, 1, 2)])
    assert head.spans(constraint="JobPrio == 3", statuses=(IDLE,)) == expected[1::2]
    id = head.submit(30)
    for index in range(30):
        head.edit(f"{id}.{index}", priority=-(index % 11))
    for clause in (
        "JobPrio == -5",
        "JobPrio < -8",
        "ExitCode =?= undefined && JobPrio >= 0",
        'Owner != "ANN"',
    ):
        assert head.spans(constraint=clause) == head.spans(constraint=f"({clause}) || false")
    assert head.spans(constraint="JobPrio == -5") == [(id, index, index + 1) for index in (5, 16, 27)]


def test_a_job_cannot_make_up_its_life(head):
    head.submit(attributes={"CompletionDate": '"x"', "ExitCode": "0", "MemoryUsage": "800"})
    assert head.cells("CompletionDate", "ExitCode", "MemoryUsage") == [[None, None, 800]]


def test_pages_join_up(head, monkeypatch):
    monkeypatch.setattr(listings, "_PAGE_BYTES", 20)
    monkeypatch.setattr(listings, "_RANGES_PER_READ", 2)
    jobs = [(head.submit(count), count) for count in (1, 7, 1, 1, 4)]
    jobs = [(id, index) for id, count in jobs for index in range(count)]
    assert [tuple(cells) for cells in head.cells("ClusterId", "ProcId")] == jobs
    head.cancel(1, 2, 3, 4, 5)
    assert head.history(oldest_first=True) == jobs
    assert head.history() == jobs[::-1]
    assert head.history(most=9) == jobs[:-10:-1]
    assert head.history(constraint="ProcId == 3") == [(5, 3), (2, 3)]


def test_history_by_id_owner_and_boundary(head):
    for owner in ("ann", "bob", "cy", "ann"):
        head.submit(2, owner=owner)
    head.cancel(2, "1.1", 3, "1.0", 4)
    assert head.history(ids=(JobId(1), JobId(3, 0)), owners=("bob",)) == [
        (1, 0),
        (3, 0),
        (1, 1),
        (2, 1),
        (2, 0),
    ]
    assert head.history(owners=("ann",), until=Selection((JobId(3, 0),))) == [(4, 1), (4, 0), (1, 0)]
    assert head.history(until=Selection((JobId(3, 0),)))[-1] == (3, 1)
    assert head.history(until=Selection(constraint='Owner == "cy"'), oldest_first=True) == [
        (2, 0),
        (2, 1),
        (1, 1),
    ]
    assert head.history(ids=(JobId(1, 5), JobId(9))) == []
