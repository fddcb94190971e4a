"""Which job starts, and where."""

import pytest
from tests.support.site import Site, machine

from roost.model import template
from roost.model.errors import RoostError
from roost.model.files import Route
from roost.model.job import JobId, State
from roost.model.outcome import Outcome, Usage
from roost.model.spec import Chunk, ExitPolicy
from roost.model.units import GIB
from roost.policy import search


def test_rank_chooses_among_the_nodes_that_requirements_leave():
    site = Site(slow=machine(Speed=1), fast=machine(Speed=3), banned=machine(Speed=9), unknown=machine())
    site.submit(4, requirements='Machine != "banned"', rank="Speed")
    assert site.nodes() == ["fast", "slow", "unknown"]


def test_without_a_rank_jobs_pack_to_keep_whole_nodes_free():
    site = Site(a=machine(4), b=machine(4))
    site.submit(5)
    assert site.nodes() == ["a", "a", "a", "a", "b"]


def test_expressions_see_what_is_left_of_a_slot():
    site = Site(a=machine(8, memory=8))
    site.submit(8, chunks=(Chunk(1, GIB),), requirements="Memory > 5 * 1024 && TotalMemory == 8192")
    assert len(site.starts()) == 3


def test_expressions_see_the_jobs_attributes_and_its_request():
    site = Site(small=machine(2, Tag="x"), large=machine(8, memory=64, Tag="x"), other=machine(8, memory=64))
    site.submit(attributes={"Want": '"x"', "Ok": "Tag == Want"}, requirements="Ok && RequestMemory >= 8192")
    assert site.nodes() == ["large"]


def test_members_of_an_array_may_each_require_their_own_node():
    site = Site(a=machine(), b=machine(), c=machine())
    site.submit(2, rows=(("c",), ("a",)), requirements=f'Machine == "{template.column(0)}"')
    assert site.nodes() == ["c", "a"]


@pytest.mark.parametrize(
    "asked",
    [
        lambda n: {"chunks": (Chunk(1, (5000 + n) << 20),)},
        lambda n: {"chunks": (Chunk(1, n + 1 << 20, gpus=1),)},
        lambda n: {"chunks": (Chunk(1, n + 1 << 20, resources=(("fpga", 1),)),)},
        lambda n: {"requirements": f'Machine == "b" && {n} >= 0'},
    ],
)
def test_different_jobs_that_do_not_fit_are_not_tried_one_by_one(asked, monkeypatch):
    large = machine(4, gpus={"t4": 1}, resources={"fpga": 1})
    site = Site({"max_draining": 0}, a=large, b=large)
    site.scheduler.node_left("b")
    site.submit(chunks=(Chunk(1, 4 * GIB, gpus=1, resources=(("fpga", 1),)),))
    passing = site.submit(chunks=(Chunk(1, GIB),))
    site.starts()
    tries = []
    for real in (search.best, search.offer_on):
        monkeypatch.setattr(search, real.__name__, lambda *given, real=real: tries.append(1) or real(*given))
    for n in range(200):
        site.submit(**asked(n))
    assert site.ids() == []
    site.end(passing)
    assert site.ids() == []
    assert len(tries) < 5


def test_a_job_that_needs_a_shared_folder_runs_only_where_it_is():
    site = Site(
        none=machine(), foreign=machine(shared=("/home",), domain="x"), ours=machine(shared=("/home",))
    )
    site.submit(3, route=Route(True, ("/home",)))
    assert site.nodes() == ["ours"]


def test_users_share_the_cores_and_each_orders_their_own_jobs():
    site = Site(a=machine(4))
    site.submit(100, owner="ann", name="first")
    site.submit(1, owner="ann", name="urgent", priority=5)
    site.submit(100, owner="bo", name="later")
    assert [order.spec.name for _, order in site.starts()] == ["urgent", "later", "first", "later"]


def test_priority_gives_no_advantage_over_other_users():
    site = Site(a=machine(1))
    site.submit(owner="ann")
    site.submit(owner="bo", priority=1000)
    assert [order.owner for _, order in site.starts()] == ["ann"]


def test_a_job_that_no_node_could_run_starts_when_one_joins():
    site = Site(a=machine(2))
    site.submit(chunks=(Chunk(3),))
    assert site.nodes() == []
    site.scheduler.node_joined("b", machine(3), [], 0)
    assert site.nodes() == ["b"]


def test_jobs_whose_files_are_out_of_reach_take_no_slot():
    site = Site(a=machine(2, shared=("/home",)))
    site.submit(name="transferred")
    site.submit(name="in place", route=Route(True, ("/home",)))
    site.scheduler.host_left("login")
    assert [order.spec.name for _, order in site.starts()] == ["in place"]
    site.scheduler.host_joined("login")
    assert [order.spec.name for _, order in site.starts()] == ["transferred"]


def test_a_job_that_does_not_fit_blocks_no_other():
    site = Site(a=machine(2))
    site.submit(chunks=(Chunk(3),))
    site.submit()
    assert [order.attempt.submission for _, order in site.starts()] == [2]


@pytest.mark.parametrize(
    ("policy", "codes", "state"),
    [
        (ExitPolicy(), [1], State.FAILED),
        (ExitPolicy(retries=2), [1, 1, 1], State.FAILED),
        (ExitPolicy(retries=2), [1, 0], State.COMPLETED),
        (ExitPolicy(retries=5, success_code=2), [0, 2], State.COMPLETED),
        (ExitPolicy(retries=5, retry_until="ExitCode == 13"), [1, 13], State.FAILED),
        (ExitPolicy(finish_if="ExitCode == 0"), [1, 1, 1, 0], State.COMPLETED),
        (ExitPolicy(finish_if="NumJobStarts >= 2"), [0, 0], State.COMPLETED),
        (ExitPolicy(finish_if="Nonsense"), [0], State.COMPLETED),
        (ExitPolicy(retries=5, hold_if="ExitCode == 9"), [1, 9], State.HELD),
    ],
)
def test_exit_policy(policy, codes, state):
    site = Site(a=machine())
    site.submit(on_exit=policy)
    for code in codes:
        ((node, order),) = site.starts()
        site.scheduler.attempt_ended(node, order.attempt, Outcome("exited", code), 0)
    assert site.starts() == []
    assert site.scheduler.ledger.changes.events[-1].jobs.state is state


def test_kept_output_holds_only_the_disk_that_it_takes():
    site = Site(a=machine())
    site.submit()
    ((_, order),) = site.starts()
    site.scheduler.attempt_ended("a", order.attempt, Outcome("undelivered", 0, usage=Usage(disk=5)), 0)
    node = site.scheduler.board.fleet.node("a")
    assert node.kind.whole[2] - node.room[2] == 1 << 20


def test_a_users_costly_requirements_take_turns_and_delay_nobody_else():
    site = Site(a=machine(4))
    steps = "; ".join(f"a{n + 1} = a{n} + a{n}" for n in range(15))
    for number in range(3):
        site.submit(owner="costly", requirements=f"[a0 = 1; {steps}].a15 > {number}")
    site.submit(owner="plain", requirements="TotalCpus > 0")
    assert sorted(order.owner for _, order in site.starts()) == ["plain"]
    assert site.scheduler.next_wake(site.now) > site.now
    for _ in range(6):
        site.now += 1
        site.starts()
    assert len(site.scheduler.placed["a"]) == 4


def test_a_delivery_counts_even_if_an_old_report_of_failure_overtakes_it():
    site = Site(a=machine())
    site.submit()
    ((_, order),) = site.starts()
    kept = Outcome("undelivered", 0, reason="no room")
    site.scheduler.attempt_ended("a", order.attempt, kept, 0)
    site.scheduler.control("release", JobId(1), "", 0)
    for outcome in (kept, Outcome("exited", 0)):
        site.scheduler.attempt_ended("a", order.attempt, outcome, 0)
    assert [view.jobs.state for view in site.scheduler.ledger.changes.finished] == [State.COMPLETED]


@pytest.mark.parametrize("before_the_lease", [True, False])
def test_holding_a_job_on_a_silent_node_warns_that_it_may_still_run(before_the_lease):
    site = Site(a=machine(shared=("/home",)))
    site.submit(route=Route(True, ("/home",)))
    site.starts()
    site.scheduler.node_left("a")
    site.scheduler.tick(0 if before_the_lease else 9999, 0)
    site.scheduler.control("hold", JobId(1), "held by ann", 0)
    site.scheduler.tick(9999, 0)
    (jobs,) = site.scheduler.ledger.find(JobId(1))
    assert (jobs.state, "may still be writing shared files" in jobs.reason) == (State.HELD, True)


def test_only_the_node_that_has_an_attempt_can_end_it():
    site = Site(a=machine(), b=machine())
    site.submit()
    ((_, order),) = site.starts()
    site.scheduler.attempt_ended("b", order.attempt, Outcome("exited", 0), 0)
    assert site.scheduler.placed["a"][order.attempt].state is State.RUNNING


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"requirements": "Memory >"}, "requirements is not a valid expression"),
        ({"arguments": ("a\0b",)}, "NUL"),
        ({"arguments": (template.column(0),)}, "NUL"),
        ({"environment": {"A": "x" * (9 << 20)}}, "limited to 8MB"),
        ({"name": "n" * 256}, "limited to 255"),
        ({"count": 300_000, "requirements": "ProcId > 0"}, "200,000 jobs with different requests"),
    ],
)
def test_admission_refuses_and_changes_nothing(spec, message):
    site = Site()
    with pytest.raises(RoostError, match=message):
        site.submit(**spec)
    assert not site.scheduler.ledger.entries
