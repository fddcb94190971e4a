"""The cards of jobs, forecasts of their starts, and whose holds they are under, with a real store but no daemon."""

import asyncio
import time
from collections import Counter
from types import SimpleNamespace

import pytest
from tests.support.gangs import SCATTER, wide
from tests.support.site import Site, machine, person

from roost.client.surveys import cards
from roost.core.controlling import Controller
from roost.core.forecast import Forecast
from roost.core.selection import Selector
from roost.dialects.pbs import attributes, jobtables, records, states, targets
from roost.dialects.pbs.items import items
from roost.head import surveys
from roost.head.access import Asker
from roost.head.engine import Engine
from roost.model.control import Command, Tally
from roost.model.errors import RoostError
from roost.model.job import HELD, Caller, JobId, State
from roost.model.outcome import Outcome
from roost.model.query import Selection
from roost.model.spec import Chunk, Periodic, Throttle
from roost.store.changes import prepare
from roost.store.queue import QueueStore
from roost.wire import calls, frames
from roost.wire.surveys import SurveyJobs


class Head(Site):
    in_turns = Engine.in_turns

    def __init__(self, folder):
        super().__init__(w1=machine(2))
        self.store, self.now = QueueStore(folder / "queue.db"), time.time()

    async def query(self, read):
        self.store.commit(prepare(self.scheduler.ledger.take_changes()))
        return read(self.store)

    def items(self, by="ann", **request):
        asker = Asker(Caller(by, 1000), "login", by == "root", True, False, False)

        def call(request, reply):
            answer = asyncio.run(surveys.Surveys(self).jobs(asker, request))
            return calls.decode_reply(frames.encode(answer), reply)

        return list(items(cards(SimpleNamespace(call=call), SurveyJobs(**request))))

    def lines(self, **request):
        return [f"{id[:-2]} {item.state}" for item in self.items(**request) for id in item.ids("s")]

    def act(self, verb, id, by="ann", **command):
        scheduler, tally, caller = self.scheduler, Tally(), None if by == "root" else person(by)
        controller = Controller(scheduler.moves, scheduler.attempts, Command(verb, **command), caller, bool)
        list(controller.steps(Selector(Selection((JobId.parse(str(id)),)), None, self.now), tally, self.now))
        return tally


@pytest.fixture
def head(home):
    head = Head(home)
    yield head
    head.store.close()


@pytest.mark.parametrize("is_cramped", [False, True])
def test_pages_join_the_queue_and_the_history_in_order(head, monkeypatch, is_cramped):
    if is_cramped:
        monkeypatch.setattr(surveys, "_PAGE_BYTES", 1)
        monkeypatch.setattr(surveys, "_RECORDS_PER_READ", 2)
    for id in (head.submit(), head.submit(2), head.submit(owner="bob")):
        head.act("cancel", id)
    array = head.submit(7, labels="10-70:10")
    head.starts()
    head.end(array, 1)
    head.act("cancel", f"{array}.3"), head.act("hold", f"{array}.5"), head.act("cancel", f"{array}.6")
    head.submit(not_before=int(head.now) + 100)
    members = [f"4[{n}0] {state}" for n, state in enumerate("RXQXQHX", 1)]
    assert head.lines() == ["4[] B", "5 W"]
    assert head.lines(members="all") == ["4[] B", *members, "5 W"]
    assert head.lines(members="all", ended=True)[:6] == ["1 F", "2[] F", "2[0] F", "2[1] F", "3 F", "4[] B"]
    assert head.lines(ended=True, owners=("bob",)) == ["3 F"]
    assert head.lines(submissions=(4,), members="all", span=(1, 4), members_only=True) == members[1:4]
    assert head.lines(members="unfinished", placed=True, members_only=True) == members[:1]
    assert head.lines(members="all", statuses=(1, HELD)) == ["4[] B", members[2], *members[4:6], "5 W"]
    assert head.items(detail="all")[0].card.details.failed == "40,70"
    assert +head.scheduler.moves.census == Counter(
        {("", "running"): 1, ("", "waiting"): 2, ("", "held"): 1, ("", "deferred"): 1}
    )


def test_old_history_is_listed_only_by_id(head):
    head.now -= 15 * 86400
    head.act("cancel", head.submit())
    head.now = time.time()
    head.act("cancel", head.submit())
    assert (head.lines(ended=True), head.lines(ended=True, submissions=(1,))) == (["2 F"], ["1 F"])


@pytest.mark.parametrize("detail", ["sizes", "all", "template"])
def test_nothing_private_is_on_a_card_for_another_user(head, detail):
    own = {"arguments": ("secret",), "environment": {"A": "secret"}, "stated": {"project": "secret"}}
    for count in (1, 2):
        head.edit(
            id := head.submit(
                count, script=b"secret", chunks=(Chunk(requirements='Name != "secret"'),), **own
            ),
            requirements='Owner != "secret"',
        )
        head.act("hold", id, reason="secret")
    assert "secret" not in repr(head.items("bob", detail=detail, members="all", reasons=True))
    assert "secret" in repr(head.items("root", detail=detail))


def test_alike_jobs_are_explained_once(head, monkeypatch):
    ids = [head.submit(walltime=60) for _ in range(50)]
    head.starts()
    explain, asked = head.scheduler.explain_line, []
    monkeypatch.setattr(head.scheduler, "explain_line", lambda *a, **k: asked.append(a) or explain(*a, **k))
    reasons = [item.card.details.reason for item in head.items(detail="sizes", reasons=True)]
    assert len(asked) == 1
    assert reasons[2:] == [head.why(id).reason for id in ids[2:]]


def forecast(site):
    before = repr([entry.ranges for entry in site.scheduler.ledger.entries.values()])
    list((found := Forecast()).steps(site.scheduler, site.now))
    assert repr([entry.ranges for entry in site.scheduler.ledger.entries.values()]) == before
    return {key: when for key, when in found.starts.items() if key[1] is not None}


def test_a_forecast_comes_true_if_jobs_use_their_walltime():
    site = Site({"licences": {"matlab": 1}}, w1=machine(4), w2=machine(2))
    site.submit(9, walltime=100)
    site.starts()
    site.submit(2, "bob", cpus=4, walltime=70)
    site.submit(5, "cat", walltime=30, licences=(("matlab", 1),))
    site.submit(4, "dan", walltime=45, throttle=Throttle(running=2))
    site.starts()
    foreseen, started = forecast(site), {}
    while running := [jobs for attempts in site.scheduler.placed.values() for jobs in attempts.values()]:
        ends = {
            (jobs.submission, jobs.first): jobs.started + site.spec(jobs.submission, jobs.first).walltime
            for jobs in running
        }
        site.now = min(ends.values())
        for job in sorted(job for job, end in ends.items() if end == site.now):
            site.end(*job)
        started |= {(order.attempt.submission, order.attempt.index): site.now for _, order in site.starts()}
    assert len(started) == 14
    assert foreseen == started


def test_a_parallel_job_is_foreseen_and_shown_on_all_its_hosts(head):
    head.scheduler.node_joined("w2", machine(2), [], 0)
    first = head.submit(walltime=100, **wide(2, 2, SCATTER))
    head.starts()
    second, third = head.submit(walltime=50, **wide(4)), head.submit(walltime=50, owner="bob", cpus=2)
    head.starts()
    assert sorted(round(when - head.now) for when in forecast(head).values()) == [100, 150]
    assert forecast(head).keys() == {(second, 0), (third, 0)}
    shown = attributes.of_job(head.items(submissions=(first,), detail="all")[0], "s", head.now)
    assert (sorted(shown["exec_host"].split("+")), shown["Resource_List.nodect"]) == (["w1/0*2", "w2/0*2"], 2)


def test_a_forecast_stops_where_it_knows_no_more(monkeypatch):
    site = Site(w1=machine(1))
    ids = [site.submit(walltime=10) for _ in range(9)] + [site.submit(), site.submit(walltime=10)]
    site.starts()
    assert list(forecast(site).values()) == [*range(10, 100, 10)]
    monkeypatch.setattr("roost.core.forecast._RANGES", 6)
    assert (ids[2], 0) in forecast(site)
    assert (ids[8], 0) not in forecast(site)


def test_an_owner_cannot_lift_an_operators_hold(head):
    id = head.submit(hold=True, periodic=Periodic(release_if="true"))
    with pytest.raises(RoostError, match="only an operator"):
        head.act("hold", id, holders=("site",))
    head.act("hold", id, "root", holders=("operator",))
    assert states.hold_types(head.job(id)) == "uo"
    assert head.act("release", id).changed
    assert "operator" in head.act("release", id).problem
    head.act("hold", id, holders=("owner",)), head.act("release", id, "root", holders=("operator",))
    assert (head.job(id).state, states.hold_types(head.job(id))) == (State.HELD, "u")
    head.act("release", id, holders=("owner",))
    assert head.ids() == [id]


@pytest.mark.parametrize(
    ("outcome", "status"),
    [
        (Outcome("exited", 0), 0),
        (Outcome("exited", 200), 200),
        (Outcome("exited", signal=11), 267),
        (Outcome("exited", 0, reason="an output is missing"), -2),
        (Outcome("failed", signal=9, cause="memory"), -27),
        (Outcome("failed", 0, cause="walltime"), -29),
        (Outcome("failed", cause="disk"), 265),
    ],
)
def test_exit_statuses(head, outcome, status):
    id = head.submit()
    head.starts()
    head.end(id, outcome=outcome)
    (item,) = head.items(ended=True, detail="all")
    assert attributes.of_job(item, "s", head.now)["Exit_status"] == status


def test_no_id_is_cut_and_no_name_adds_a_word_or_a_line(head):
    head.submit(3, labels="99999-100001", name="a b\nJob Id: 7")
    server, found = "a-long-name.example.org", head.items(members="all", detail="all")
    for table, words in ((jobtables.default, 6), (jobtables.alternative, 11)):
        rows = "".join(table(found, server, jobtables.Style())).splitlines()[-4:]
        assert rows[-1].split()[0] == f"1[100001].{server}"
        assert {(len(row), len(row.split())) for row in rows} == {(len(rows[0]), words)}


def test_wrapped_text_joins_up_again():
    record = [("1.s", {"Variable_List": {"A": "x" * 200, "B": "1,2\n"}})]
    wrapped, whole = ("".join(records.as_text("", record, wraps=wraps)) for wraps in (True, False))
    assert wrapped.replace("\n\t", "") == whole
    assert max(len(line.expandtabs()) for line in wrapped.splitlines()) == 78


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        ("1[20]", [(1, 2)]),
        ("1[15-45].s", [(1, 4)]),
        ("1[10,50-99]", [(0, 1), (4, 5)]),
        ("1[11]", []),
        ("1.2", [(2, 3)]),
        ("1.5", []),
    ],
)
def test_ranges_of_subjobs_go_by_labels(head, text, spans):
    head.submit(5, labels="10-50:10")
    assert targets.parse(text).spans(head.items()[0].card) == spans
