"""The scheduler under a step of the clock, and after a fault of its own. tests/simulation has both in a whole site."""

import pytest
from tests.support.site import Site, machine

from roost.core import endings, quarantine, redating
from roost.core.attempts import Attempts
from roost.model.job import State
from roost.model.node import Pause, Scope
from roost.model.orders import Forget
from roost.model.spec import Periodic, Timetable
from roost.policy.placement import Round
from roost.policy.shapes import Shape

YEAR = 365 * 86400


def site_at(now):
    site = Site({"groups": {"all": {"everyone": True}}}, w=machine(2))
    site.now = now
    return site


def step(site, seconds):
    site.now += seconds
    site.scheduler.clock_stepped(seconds, site.now)


@pytest.mark.parametrize("seconds", [YEAR, -YEAR])
def test_a_step_of_the_clock_changes_no_age_usage_or_grace(seconds):
    site = site_at(50 * YEAR)
    scheduler, job = site.scheduler, site.submit(periodic=Periodic(cancel_if="time() - QDate >= 100"))
    site.starts()
    scheduler.set_pause(Scope("node", "w"), Pause("", "root", site.now, deadline=site.now + 200), site.now)
    site.now += 60
    step(site, seconds)
    assert redating.latest(scheduler.moves) == site.now
    assert scheduler.shares(site.now)[0].weighted_seconds == pytest.approx(60, rel=0.01)
    assert scheduler.pauses[Scope("node", "w")].deadline == site.now + 140
    for wait, state in ((39, State.RUNNING), (1, State.STOPPING)):
        site.now += wait
        while scheduler.watch.is_due(site.now):
            scheduler.watch.step(site.now)
        assert site.job(job).state is state


def test_a_named_time_stays_and_a_timetable_follows_the_clock_back():
    site = site_at(50 * YEAR)
    named, hourly = site.submit(not_before=50 * YEAR + 10), site.submit(timetable=Timetable(minutes=(0,)))
    step(site, -YEAR)
    assert site.job(named).deferred_until == 50 * YEAR + 10
    assert site.now < site.job(hourly).deferred_until <= site.now + 3600


def fail(monkeypatch, owner, name, when):
    real = getattr(owner, name)

    def failing(*arguments):
        if when(*arguments):
            raise KeyError("a bug")
        return real(*arguments)

    monkeypatch.setattr(owner, name, failing)


def recover(site):
    with pytest.raises(KeyError) as raised:
        site.scheduler.place(site.now, 1000)
    return quarantine.recover(site.scheduler, raised.value, site.now, is_placing=True)


@pytest.mark.parametrize(
    ("owner", "name", "when"),
    [
        (Shape, "suits", lambda shape, *_: shape.demand.requirements == "Cpus > 0"),
        (Attempts, "start_order", lambda _, jobs: jobs.submission == 2),
    ],
    ids=["matching", "starting"],
)
def test_only_the_job_on_which_placement_fails_is_held(monkeypatch, owner, name, when):
    site = site_at(1000)
    before, poison, after = site.submit(), site.submit(requirements="Cpus > 0"), site.submit()
    fail(monkeypatch, owner, name, when)
    assert recover(site)
    assert site.ids() == [before, after]
    assert site.job(poison).state is State.HELD
    assert "the head failed while it scheduled this job: KeyError('a bug')" in site.job(poison).reason


def test_a_fault_that_concerns_no_job_pauses_the_site_once(monkeypatch):
    site = site_at(1000)
    job = site.submit()
    fail(monkeypatch, Round, "_fill", lambda *_: True)
    assert recover(site)
    assert "paused by the head: it failed while it placed jobs" in site.why(job).reason
    assert not recover(site)


def abandon(site, event):
    with pytest.raises(KeyError) as raised:
        event()
    return quarantine.abandon(site.scheduler, raised.value, site.now)


@pytest.mark.parametrize("is_cancelled", [False, True])
def test_a_fault_over_a_report_costs_only_that_attempt(monkeypatch, is_cancelled):
    site = site_at(1000)
    poison, other, waiting = site.submit(), site.submit(), site.submit()
    site.starts()
    jobs = site.job(poison)
    if is_cancelled:
        site.scheduler.attempts.control("cancel", jobs, "", site.now)
    fail(monkeypatch, endings, "judge", lambda *_: True)
    assert abandon(site, lambda: site.end(poison))
    assert site.ids() == [waiting]
    assert site.told(Forget) == [Forget(jobs.attempt_id)]
    assert jobs.state is (State.CANCELLED if is_cancelled else State.HELD)
    assert site.job(other).state is State.RUNNING


def test_after_a_fault_in_a_tick_the_other_leases_still_run_out(monkeypatch):
    site = site_at(1000)
    poison, other = site.submit(), site.submit()
    site.starts()
    site.scheduler.node_left("w")
    fail(monkeypatch, endings, "judge", lambda entry, *_: entry.submission.id == poison)
    assert abandon(site, lambda: site.scheduler.tick(YEAR, site.now))
    site.scheduler.tick(YEAR, site.now)
    assert (site.job(poison).state, site.job(other).state) == (State.HELD, State.WAITING)
    assert not quarantine.abandon(site.scheduler, KeyError("with no job at hand"), site.now)
