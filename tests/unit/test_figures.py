"""What the head counts, and the figures that it keeps over time."""

from contextlib import closing

import pytest
from tests.support.site import Site, machine

from roost.core import gauges
from roost.model import trends
from roost.model.grid import GridOrigin
from roost.model.job import JobId
from roost.model.outcome import Outcome
from roost.store import places
from roost.store.trends import MOST_NAMES, TrendStore

VARIABLES = {
    "queues": {"short": {"default": True}, "long": {}},
    "groups": {
        "atlas": {"share": 3, "groups": {"production": {"share": 1, "users": ["ann"]}}},
        "cms": {"share": 1, "users": ["bob"]},
    },
    "licences": {"matlab": 5},
}
DAY = 86400


def loads(site):
    return {(one.queue, one.group, one.state): (one.jobs, one.cpus) for one in gauges.loads(site.scheduler)}


@pytest.fixture
def site():
    site = Site(VARIABLES, a=machine(8), b=machine(4))
    site.submit(3, cpus=2, licences=(("matlab", 1),))
    site.now = 70
    site.starts()
    site.submit(4, "bob", cpus=4, queue="long")
    site.starts()
    return site


@pytest.fixture
def store(home):
    with closing(TrendStore(home / "trends.db")) as store:
        yield store


def test_loads_are_by_queue_group_and_state(site):
    assert loads(site) == {
        ("short", "atlas/production", "running"): (3, 6),
        ("long", "cms", "running"): (1, 4),
        ("long", "cms", "waiting"): (3, 12),
    }
    assert gauges.licences(site.scheduler) == {"matlab": (3, 5)}
    assert gauges.sample_loads(site.scheduler) == {
        "queues": {"short": (6, 0), "long": (4, 12)},
        "groups": {"atlas": (6, 0), "cms": (4, 12)},
        "capacity": {"": (12, 10)},
    }
    site.scheduler.node_left("b")
    assert gauges.sample_loads(site.scheduler)["capacity"][""][0] == 8


def test_only_the_inventory_gives_names(site):
    site.reload(queues={"short": {"default": True}}, groups={"atlas": {"share": 1}})
    assert {key[:2] for key in loads(site)} == {("short", "atlas"), ("(removed)", "")}
    plain = Site(a=machine())
    for number in range(50):
        plain.submit(group=f"invented{number}", grid=GridOrigin("/CN=x", vo=f"vo{number}"))
    assert loads(plain) == {("", "", "waiting"): (50, 50)}
    by_vo = gauges.grid_jobs(plain.scheduler)
    assert len(by_vo) == gauges.MOST_VOS + 1
    assert ("(other)", "waiting", 20) in by_vo


def test_starts_waits_and_endings_are_counted_and_outlast_a_reload(site):
    site.end(1, 0)
    site.end(1, 1, outcome=Outcome("exited", 1))
    site.scheduler.tick(10, site.now)  # Until then its node might be to blame.
    site.scheduler.control("hold", JobId(2, 3), "", site.now)
    site.scheduler.control("cancel", JobId(2), "", site.now)
    site.reload(**VARIABLES | {"licences": {"matlab": 6}})
    short, long = (site.scheduler.moves.flows.by_queue[name] for name in ("short", "long"))
    assert (short.waits.counts[:5], short.waits.total) == ([0, 0, 0, 3, 0], 210)
    assert {name: n for name, n in short.endings.items() if n} == {"completed": 1, "failed": 1}
    assert {name: n for name, n in long.endings.items() if n} == {"cancelled": 3}


def test_shares_are_sampled_under_their_parents(site):
    site.now += 100
    sample = gauges.sample_shares(site.scheduler.shares(site.now))
    assert sample["shares:"]["atlas"] == pytest.approx((0.75, 0.6, 0.6))
    assert sample["shares:cms"]["bob"] == pytest.approx((0.25, 0.4, 0.4))
    assert list(sample["shares:atlas"]) == ["production"]


def test_steps_hold_means_and_gaps_stay_gaps(store, home):
    start = 1000 * DAY
    for second, figures in ((0, {"a": (2, 8)}), (30, {"a": (4, 0), "b": (6, 0)}), (190, {})):
        store.add(start + second, {"queues": figures})
    with closing(TrendStore(home / "trends.db")) as reopened:
        hour, day = (reopened.read(span, "queues", start + 200) for span in ("hour", "day"))
    first, *gap, idle = hour.steps[-4:]
    assert (len(hour.steps), hour.start + 56 * hour.seconds, gap) == (60, start, [None, None])
    assert (first.mean("a", 0), first.mean("a", 1), first.mean("b", 0), idle.mean("a", 0)) == (3, 4, 3, 0)
    assert (first.mean_while_known("b", 0), idle.mean_while_known("b", 0)) == (6, None)
    assert day.steps[-1].mean("a", 0) == 2


def test_the_store_is_bounded_and_keeps_a_year(store, home):
    for day in range(0, 800, 2):
        store.add(day * DAY, {"queues": {"a": (day,)}})
    store.add(99_999 * DAY, {"queues": {}})
    store.add(798 * DAY, {"queues": {f"user{n}": (1,) for n in range(999)}})
    year = store.read("year", "queues", 798 * DAY)
    assert [step.mean_while_known("a", 0) for step in year.steps] == list(range(434, 800, 2))
    assert len(year.steps[-1].sums) == MOST_NAMES
    with closing(places.reader(home / "trends.db")) as database:
        (rows,) = database.execute("SELECT count(*) FROM steps").fetchone()
    assert rows <= sum(scale.steps + 2 for scale in trends.SCALES.values())
