"""A node that fails every job is drained, and jobs that fail by themselves drain none."""

import random
from collections import Counter
from contextlib import closing

import pytest
from tests.support.site import Site, machine

from roost.core import black_holes, seals
from roost.core.ledger import Snapshot
from roost.core.scheduler import Scheduler
from roost.head.restore import catch_up
from roost.model import testimony
from roost.model.job import JobId, State
from roost.model.node import Scope
from roost.model.outcome import Outcome
from roost.model.spec import ExitPolicy
from roost.store.changes import prepare
from roost.store.queue import QueueStore
from roost.worker.journal import Journal

SUCCESS, FAILURE = Outcome("exited", 0), Outcome("exited", 1)
FAULTS = {
    "exit": FAILURE,
    "signal": Outcome("exited", None, 4),
    "no program": Outcome("refused", 127, reason="cannot run x"),
    "no account": Outcome("refused", reason="no such account", cause="account"),
    "no input": Outcome("refused", reason="no input", cause="input"),
    "no start": Outcome("interrupted", reason="no room", cause="start"),
}


class Farm(Site):
    """`behave(node, job)` is an attempt's length in tenths of a second, and its outcome."""

    def __init__(self, behave, variables=(), cpus=2, names=("bad", "w1", "w2")):
        super().__init__(variables, **{name: machine(cpus) for name in names})
        self.behave, self.step, self.due = behave, 0, []
        self.runs, self.finished, self.drained = Counter(), {}, set()

    def run(self, seconds):
        for self.step in range(self.step + 1, self.step + 1 + round(seconds * 10)):  # noqa: B020
            self.now = self.step / 10
            for ending in [ending for ending in self.due if ending[0] == self.step]:
                self.scheduler.attempt_ended(*ending[1:], self.now)
            if self.step % 10 == 0:
                self.scheduler.tick(1, self.now)
            self.drained |= {scope.name for scope in self.scheduler.pauses}
            if self.scheduler.ledger.changes or self.scheduler.board.fleet.freed:
                self._start()

    def _start(self):
        for node, order in self.starts():
            job = JobId(order.attempt.submission, order.attempt.index)
            length, outcome = self.behave(node, job)
            self.due.append((self.step + length, node, order.attempt, outcome))
            self.runs[node] += 1
        for view in self.scheduler.ledger.take_changes().finished:
            self.finished[JobId(view.jobs.submission, view.jobs.first)] = view.jobs

    @property
    def states(self):
        return Counter(jobs.state for jobs in self.finished.values())


def with_hole(outcome=FAILURE, length=30):
    return lambda node, _: (1, outcome) if node == "bad" else (length, SUCCESS)


@pytest.mark.parametrize("fault", FAULTS)
def test_it_is_drained_after_a_few_and_all_jobs_succeed_elsewhere_without_a_retry(fault):
    farm = Farm(with_hole(FAULTS[fault]))
    farm.submit(16)
    farm.run(15)
    assert farm.states == {State.COMPLETED: 16}
    assert {jobs.completions for jobs in farm.finished.values()} == {1}
    assert farm.drained == {"bad"}
    assert farm.runs["bad"] == 6
    assert "jobs in a row failed there" in farm.scheduler.pauses[Scope("node", "bad")].reason


def test_jobs_that_still_run_elsewhere_are_evidence_enough_and_separate_jobs_count_too():
    farm = Farm(with_hole(length=36000))
    for _ in range(20):
        farm.submit()
    farm.run(4)
    assert (farm.drained, farm.finished, farm.runs["bad"]) == ({"bad"}, {}, 6)


def test_three_owners_need_no_comparison_and_get_back_their_retries_and_their_place():
    farm = Farm(lambda _, job: (1, FAULTS["no account"] if job.submission == 1 else FAILURE), cpus=1)
    farm.scheduler.node_joined("bad", machine(1, Odd=True), [], 0)
    held = farm.submit(owner="ann", requirements="TARGET.Odd")
    farm.submit(owner="cyd", requirements="TARGET.Odd")
    retried = farm.submit(owner="bob", requirements="TARGET.Odd", on_exit=ExitPolicy(retries=9))
    farm.run(4)
    assert farm.drained == {"bad"}
    assert (farm.job(held).state, farm.job(retried).completions) == (State.WAITING, 0)


def test_a_job_that_may_not_run_twice_keeps_its_failure():
    farm = Farm(with_hole())
    farm.submit(16, rerunnable=False)
    farm.run(15)
    assert (farm.states, farm.drained) == ({State.FAILED: 6, State.COMPLETED: 10}, {"bad"})


def test_it_is_tried_again_and_rests_for_longer_until_it_is_mended():
    farm = Farm(with_hole(), {"black_hole_rest": "10s"})
    farm.submit(1000)
    farm.run(16)
    assert "after 20s" in farm.scheduler.pauses[Scope("node", "bad")].reason
    farm.behave = lambda *_: (30, SUCCESS)
    farm.run(25)
    assert (farm.scheduler.pauses, set(farm.states)) == ({}, {State.COMPLETED})
    assert any(jobs.node == "bad" for jobs in farm.finished.values())


@pytest.mark.parametrize("fault", ["exit", "no program"])
@pytest.mark.parametrize("names", [("w1",), ("w1", "w2", "w3")])
def test_jobs_that_fail_everywhere_drain_nothing_and_run_once(names, fault):
    farm = Farm(lambda *_: (1, FAULTS[fault]), names=names)
    farm.submit(40)
    farm.run(3)
    assert (farm.drained, farm.runs.total(), farm.scheduler.placed) == (set(), 40, {})


@pytest.mark.parametrize("seed", range(3))
def test_nor_do_jobs_that_often_fail(seed):
    chance = random.Random(seed)
    farm = Farm(lambda *_: (1, FAILURE) if chance.random() < 0.6 else (3, SUCCESS), cpus=1)
    farm.submit(150)
    farm.run(20)
    assert (farm.drained, farm.runs.total(), len(farm.finished)) == (set(), 150, 150)


def test_nor_does_one_job_that_keeps_failing_while_its_like_run_elsewhere():
    farm = Farm(lambda _, job: (1, FAILURE) if job.index == 2 else (36000, SUCCESS), cpus=1)
    farm.submit(3, on_exit=ExitPolicy(retries=6))
    farm.run(60)
    assert (farm.drained, farm.states) == (set(), {State.FAILED: 1})


def test_a_node_that_met_a_run_of_bad_jobs_is_cleared_when_they_fail_elsewhere():
    def behave(_, job):
        return (1, FAILURE) if 2 <= job.index < 22 else (100, SUCCESS)

    farm = Farm(behave, cpus=1)
    farm.submit(24)
    farm.run(25)
    assert (farm.states, farm.scheduler.pauses) == ({State.FAILED: 20, State.COMPLETED: 4}, {})
    assert max(jobs.attempt for jobs in farm.finished.values()) == 2


def test_at_most_half_of_the_workers_are_drained_and_none_if_that_is_off():
    def behave(node, _):
        return (36000, SUCCESS) if node == "good" else (1, FAILURE)

    for variables, most in (({}, 2), ({"black_hole_jobs": 0}, 0)):
        farm = Farm(behave, variables, cpus=1, names=("good", "b1", "b2", "b3"))
        farm.submit(60)
        farm.run(4)
        assert len(farm.scheduler.pauses) == most


def test_a_lone_failure_stands_within_seconds_and_so_does_one_that_a_new_head_finds():
    farm = Farm(with_hole(length=36000), cpus=1)
    id = farm.submit(3)
    farm.run(1)
    (doubted,) = farm.scheduler.placed["bad"].values()
    entry = farm.scheduler.ledger.entries[id]
    saved = Snapshot(id, 0, [entry.submission], [jobs.__copy__() for jobs in entry.ranges])
    successor = Scheduler(farm.scheduler.settings, saved)
    successor.tick(1, farm.now)
    assert [view.jobs.exit_code for view in successor.ledger.changes.finished] == [1]
    farm.run(5)
    assert (doubted.state, doubted.exit_code, farm.drained) == (State.FAILED, 1, set())


def test_a_node_that_cannot_be_spared_does_not_gather_doubted_jobs_without_end(monkeypatch):
    monkeypatch.setattr(black_holes, "_REMEMBERED", 10)
    farm = Farm(with_hole(length=36000), cpus=1, names=("bad", "good"))
    monkeypatch.setattr(farm.scheduler.black_holes, "_can_spare", lambda _: False)
    farm.submit(40)
    farm.run(3)
    assert 0 < len(farm.scheduler.placed["bad"]) <= 11


def test_a_restore_adopts_the_attempt_that_followed_an_excused_failure(tmp_path):
    site, path = Site(bad=machine(1)), tmp_path / "queue.db"
    id = site.submit()
    with closing(QueueStore(path)) as store:
        store.commit(prepare(site.scheduler.ledger.take_changes()))
        key = store.seal_key()
    [(_, first)] = site.starts()
    site.end(id, outcome=black_holes.excuse("bad", FAILURE))
    [(_, second)] = site.starts()
    Journal(str(tmp_path)).add(seals.sealed(key, "bad", first), FAILURE)
    told = [
        Journal(str(tmp_path)).testify("bad", 0),
        testimony.Testimony("good", [(seals.sealed(key, "good", second), 5.0)], []),
    ]
    report = catch_up(path, site.scheduler.settings, told, 0, 10)
    assert (report.replayed, report.adopted) == (1, 1)


def test_how_an_arrays_jobs_fared_is_forgotten_once_it_has_ended():
    site = Site(w1=machine(2))
    for _ in range(20):
        id = site.submit(2)
        site.starts()
        site.end(id, 0, 1)
    assert len(site.scheduler.attempts.kinship._families) == 1
