import random
from collections import Counter
from datetime import date, timedelta

import pytest
from tests.accounting.history import ALICE, History, worker

from roost.accounting import efficiency, reports
from roost.accounting.records import record_of
from roost.cli.reports import _efficiency_cells
from roost.config.policy import Queue
from roost.core import forwarding, privacy, seals
from roost.head.restore import catch_up
from roost.model import testimony
from roost.model.benchmark import Rating
from roost.model.days import parse_days
from roost.model.errors import RoostError
from roost.model.forwarding import Remote
from roost.model.job import AttemptId, JobId
from roost.model.outcome import Outcome, Usage
from roost.model.spec import Chunk, ExitPolicy, Placement
from roost.model.units import GIB, MIB
from roost.model.usage import Totals, UsageQuery

HOUR = 3600


@pytest.fixture
def history(chosen_home, zone):
    found = History(chosen_home / "queue.db")
    yield found
    found.store.close()


def test_a_job_counts_with_all_that_it_held_and_used(history):
    id = history.submit(chunks=(Chunk(4, 8 * GIB, host="new"),), walltime=4 * HOUR)
    history.now += 90
    history.attempt(id, 1000, 3000, 2 * GIB)
    assert history.report() == {
        (): Totals(1, 0, 0, 1, 90, 4 * HOUR, 1000, 1000, 4000, 3000, 0, 80_000, 8000, 2000)
    }


def test_attempts_add_up_and_keep_the_benchmarks_of_their_time(history):
    id = history.submit(chunks=(Chunk(2, host="new"),), on_exit=ExitPolicy(retries=1))
    began = history.now
    history.attempt(id, 100, 50, 3 * GIB, exit_code=1)
    history.scheduler.node_joined("new", worker(si2k=2000), [], history.now)
    history.at("2026-03-11 12:00Z")
    history.starts()
    history.scheduler.node_joined("new", worker(hepscore23=99), [history.job(id).attempt_id], history.now)
    history.attempt(id, 300, 200)
    record = record_of(*history.views())
    assert (record.wall_seconds, record.cpu_seconds, record.memory) == (400, 250, 3 * GIB)
    assert (record.started, record.ended) == (began, history.now)
    assert record.rating == Rating("si2k", (100 * 5000 + 300 * 2000) / 400)
    assert history.report("hepscore_seconds") == {(): pytest.approx(2 * (100 * 20 + 300 * 8))}
    assert history.report("wall_seconds", period="day")["2026-03-11",] == pytest.approx(300 + 100 / 2)


def test_an_attempt_that_is_lost_with_its_worker_counts_as_last_reported(history):
    id = history.submit(chunks=(Chunk(host="new"),))
    history.starts()
    history.scheduler.attempts.progress(history.job(id), Usage(GIB, 0, 400, 500))
    history.now += 600
    history.scheduler.node_joined("new", history.machines["new"], [], history.now)
    history.attempt(id, 100)
    record = record_of(*history.views())
    assert (record.wall_seconds, record.cpu_seconds) == (600, 500)


def test_a_parallel_job_has_the_mean_benchmark_of_its_cpus(history):
    id = history.submit(chunks=(Chunk(6, host="new"), Chunk(2, host="old")), placement=Placement("scatter"))
    history.starts()
    attempt = history.job(id).attempt_id
    history.scheduler.attempts.parallel.ready("old", attempt, history.now)
    history.now += 100
    history.scheduler.attempt_ended(
        "new", attempt, Outcome("exited", 0, usage=Usage(1, 0, 500, 100)), history.now
    )
    history.scheduler.attempt_ended(
        "old", attempt, Outcome("stopped", usage=Usage(1, 0, 150, 100)), history.now
    )
    history.commit()
    record = record_of(*history.views())
    assert (record.cpus, record.nodes, record.cpu_seconds) == (8, 2, 650)
    assert record.rating == Rating("hepscore23", (6 * 20 + 2 * 10) / 8)


def test_a_range_that_never_started_counts_as_its_jobs_and_has_no_record(history):
    id = history.submit(1_000_000, hold=True)
    history.scheduler.control("cancel", JobId(id), "", history.now)
    history.commit()
    assert history.report() == {(): Totals(1_000_000, 0, 1_000_000)}
    assert [record_of(view) for view in history.views()] == [None]


def test_a_forwarded_job_counts_from_when_it_began_there(history):
    ran, cancelled = history.submit(queue="away"), history.submit(queue="away")
    history.starts()
    began = history.now = history.now + 500
    remote = Remote("Slurm", "17", began=began)
    forwarding.reported(history.scheduler.moves, "gate", history.job(ran).attempt_id, remote, "", began)
    history.scheduler.control("cancel", JobId(cancelled), "", began)
    history.end(cancelled, outcome=Outcome("stopped"))
    history.attempt(ran, 100)
    nothing, record = map(record_of, history.views())
    assert (nothing, record.started, record.wall_seconds, record.rating) == (
        None,
        began,
        100,
        Rating("hepspec", 7),
    )
    totals = history.report()[()]
    assert (totals.jobs, totals.started, totals.mean_wait, totals.hepscore_seconds) == (2, 1, 500, 700)


def test_an_ending_that_a_restore_replays_is_counted(history):
    id = history.submit(chunks=(Chunk(host="new"),))
    history.commit()
    attempt, outcome = AttemptId(id, 0, 1), Outcome("exited", 0, usage=Usage(wall_seconds=100))
    seal = seals.of_attempt(history.store.seal_key(), "new", attempt)
    told = testimony.Testimony(
        "new", [], [testimony.Ending(attempt, seal, Chunk(2, GIB, GIB), outcome, history.now + 100)]
    )
    catch_up(history.path, history.scheduler.board.rules.settings, [told], 0, history.now + 9999)
    assert history.report("hepscore_seconds") == {(): 100 * 2 * 20}


def test_a_local_job_is_no_usage(history):
    history.scheduler.local_joined("local@login", [], history.now)
    history.attempt(history.submit(local=True), 100)
    assert history.report() == {}
    assert [record_of(view) for view in history.views()] == [None]


def test_time_counts_when_it_was_used_and_the_job_when_it_ended(history):
    history.at("2026-12-31 22:30Z")
    history.run(2 * HOUR)
    for period, labels in {
        "day": ("2026-12-31", "2027-01-01"),
        "month": ("2026-12", "2027-01"),
        "year": ("2026", "2027"),
    }.items():
        found = history.report(period=period)
        assert [(*key, one.jobs, one.wall_seconds) for key, one in found.items()] == [
            (labels[0], 0, 1.5 * HOUR),
            (labels[1], 1, 0.5 * HOUR),
        ]
    assert history.report("jobs", period="week") == {("2026-W53",): 1}
    assert history.report("wall_seconds", until=date(2026, 12, 31), by=("user",)) == {("ann",): 1.5 * HOUR}


def test_days_are_the_heads_also_when_its_clocks_change(history, zone):
    zone("CET-1CEST,M3.5.0,M10.5.0/3")
    history.at("2026-10-24 12:00+02:00")
    history.run(48 * HOUR)
    hours = {("2026-10-24",): 12, ("2026-10-25",): 25, ("2026-10-26",): 11}
    assert history.report("wall_seconds", period="day") == pytest.approx(
        {day: n * HOUR for day, n in hours.items()}
    )
    day = history.report(period="hour", since=date(2026, 10, 25), until=date(2026, 10, 25))
    assert len(day) == 25
    assert list(day)[2:4] == [("2026-10-25T02:00+02:00",), ("2026-10-25T02:00+01:00",)]


def test_a_zone_may_be_off_by_part_of_an_hour(history, zone):
    zone("NPT-5:45")
    history.at("2026-05-01 23:50+05:45")
    history.run(1800)
    assert history.report("wall_seconds", period="day") == pytest.approx(
        {("2026-05-01",): 600, ("2026-05-02",): 1200}
    )
    assert list(history.report(period="hour"))[1] == ("2026-05-02T00:00+05:45",)


def test_reports_can_be_narrowed(history):
    history.run(10, grid=ALICE)
    history.run(20, owner="bob", queue="other", ending={"exit_code": 3})
    assert history.report("wall_seconds", by=("user", "group", "queue", "vo")) == {
        ("ann", "physics/theory", "main", "atlas"): 10,
        ("bob", "physio", "other", ""): 20,
    }
    assert history.report("failed", by=("queue",)) == {("main",): 0, ("other",): 1}
    for only, expected in (
        ({"group": "physics"}, 10),
        ({"user": "bob"}, 20),
        ({"vo": ""}, 20),
        ({"queue": "main"}, 10),
    ):
        assert history.report("wall_seconds", **only) == {(): expected}
    assert history.report(group="phys") == history.report(user="' OR 1=1 --") == {}
    assert history.report("jobs", since=date.min, until=date.max, period="week") == {("2026-W11",): 2}


def test_any_span_equals_the_sum_of_its_jobs_in_pages_of_any_size(history, monkeypatch):
    chance, expected = random.Random(7), []
    for _ in range(80):
        history.now = (history.now // 86400 + chance.randrange(1, 5)) * 86400
        owner, wall = chance.choice(("ann", "bob")), chance.randrange(1, 80_000)
        history.run(wall, owner=owner)
        expected.append((date.fromtimestamp(history.now), owner, wall))
    monkeypatch.setattr(reports, "_PAGE_ROWS", 3)
    for period in ("all", "day", "week", "month", "year") * 4:
        since = date(2026, 3, 1) + timedelta(chance.randrange(150))
        until, found, keys, wanted = since + timedelta(chance.randrange(150)), Counter(), [], Counter()
        for day, owner, wall in expected:
            wanted[owner] += wall * (since <= day <= until)
        while since:
            page = reports.report(history.store.reader, UsageQuery(("user",), period, since, until), until)
            since = page.more
            for row in page.rows:
                found[row.names[0]] += row.totals.wall_seconds
                keys.append((row.period, row.names))
        assert dict(found) == pytest.approx(dict(+wanted))
        assert keys == sorted(set(keys))


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"since": date(2027, 2, 1)}, "after it ends"),
        ({"period": "hour", "user": "ann"}, "kept by the day"),
        ({"by": ("vo", "vo")}, "twice"),
    ],
)
def test_an_impossible_report_is_refused(history, query, message):
    with pytest.raises(RoostError, match=message):
        history.report(**query)


def test_a_date_may_be_a_year_a_month_or_a_day():
    assert parse_days("2028") == (date(2028, 1, 1), date(2028, 12, 31))
    assert parse_days(" 2028-2 ") == (date(2028, 2, 1), date(2028, 2, 29))
    assert parse_days("2028-02-03") == (date(2028, 2, 3),) * 2
    for text in ("2027-02-29", "03/04/2027", "0000", ""):
        with pytest.raises(RoostError, match="is not a date"):
            parse_days(text)


def test_other_users_learn_only_a_grid_jobs_vo(history):
    history.run(10, grid=ALICE)
    assert "Alice" not in repr(seen := privacy.public(*history.views()))
    assert "production" not in repr(seen)
    assert seen.grid.vo == "atlas"


def suggestions(history, **queues):
    return {one.name: one.suggested for one in efficiency.compare(history.views(), queues)}


@pytest.mark.parametrize(("seconds", "shown"), [(0.001, "- of 1"), (1, "0.5 of 1")])
def test_a_job_of_an_instant_shows_no_use_of_cpus(history, seconds, shown):
    history.run(seconds, 0.5, cpus=1)
    assert shown in _efficiency_cells(*efficiency.compare(history.views(), {}))


def test_a_better_request_fits_the_largest_of_like_jobs(history):
    history.run(1000, 990, cpus=8, memory=300 * MIB, name="fit-1", walltime=24 * HOUR)
    history.run(2000, 3800, cpus=8, memory=700 * MIB, name="fit-2", walltime=24 * HOUR)
    better = {"cpus": 2, "memory": GIB, "disk": 128 * MIB, "walltime": HOUR}
    assert suggestions(history) == {"fit-*": better}
    assert suggestions(history, main=Queue(min_cpus=8))["fit-*"].keys() == better.keys() - {"cpus"}


def test_nothing_shrinks_without_evidence(history):
    history.run(3000, 11_900, cpus=4, memory=3 * GIB, name="good", walltime=HOUR)
    history.run(5, 0, cpus=4, memory=3 * GIB, name="brief", walltime=600)
    history.run(100, 1, cpus=4, memory=MIB, name="crashed", ending={"exit_code": 1})
    history.run(100, 1, cpus=4, name="starved", ending={"kind": "failed", "cause": "memory"})
    disk = {"disk": 128 * MIB}
    assert suggestions(history) == {
        "good": disk,
        "brief": disk,
        "crashed": {},
        "starved": {"memory": 8 * GIB},
    }
