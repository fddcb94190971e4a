"""However many different jobs one user has waiting, a round of placement does a bounded amount of work on them."""

import pytest
from tests.support.gangs import SCATTER, GangSite, wide
from tests.support.site import Site, machine

from roost.model.desktop import Desktop
from roost.model.spec import Chunk
from roost.model.template import INDEX
from roost.model.units import GIB, MIB
from roost.policy.backlog import Backlog
from roost.policy.layout import Layout
from roost.policy.matching import Matcher
from roost.policy.patience import TRIES

MANY = 8 * TRIES
NEVER = {"attributes": {"N": INDEX}, "requirements": "N < 0 || CurrentTime < 0"}


def counted(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given, **named: calls.append(1) or real(*given, **named))
    return calls


def one_round(site):
    site.scheduler.place(site.now, 500)


def unlike(site, **spec):
    for number in range(MANY):
        site.submit(walltime=100 + number, **spec)


def volatile():
    site = Site(w1=machine(4), w2=machine(4))
    site.submit(MANY, **NEVER)
    return site


def for_an_absent_node():
    site = Site(w1=machine(4), w2=machine(4))
    unlike(site, requirements='Machine == "w2"')
    site.scheduler.node_left("w2")
    return site


def over_a_quota():
    site = Site({"limits": {"max_running_memory": "1GB"}}, w1=machine(4))
    site.submit(chunks=(Chunk(1, MIB),))
    site.ids()
    unlike(site)
    return site


def unwelcome():
    site = Site(w1=machine(4))
    site.scheduler.node_hosting("w1", Desktop('TARGET.Owner == "bob"'), 0)
    unlike(site)
    return site


def gangs():
    site = Site(w1=machine(4), w2=machine(4))
    unlike(site, **wide(2, placement=SCATTER), requirements="CurrentTime < 0")
    return site


def preempting():
    queues = {"low": {"default": True}, "high": {"priority": 1, "preempts": ["low"]}}
    site = Site({"queues": queues}, w1=machine(4))
    site.submit(MANY, queue="high", **NEVER)
    return site


@pytest.mark.parametrize(
    "flooded", [volatile, for_an_absent_node, over_a_quota, unwelcome, gangs, preempting]
)
def test_another_users_job_starts_in_the_first_round_which_is_short(flooded, monkeypatch):
    site = flooded()
    assert site.ids() == []
    choices = counted(monkeypatch, Backlog, "first")
    for _ in range(3):
        site.scheduler.tick(10, site.now)
        id = site.submit(owner="bob", chunks=(Chunk(1, MIB),))
        choices.clear()
        one_round(site)
        assert site.job(id).on_node
        assert len(choices) < 6 * TRIES
        site.end(id)


def test_new_shapes_are_matched_a_user_at_a_time():
    site = Site(w1=machine(4))
    unlike(site, cpus=8)
    site.submit(owner="ann", walltime=5)
    own, shared = site.submit(owner="bob"), site.submit(owner="eve", walltime=5)
    site.scheduler.place(site.now, 10)
    assert site.job(own).on_node
    assert site.job(shared).on_node


def test_the_users_own_plain_job_does_not_wait_for_the_retries():
    site = volatile()
    site.ids()
    site.scheduler.tick(10, site.now)
    id = site.submit()
    one_round(site)
    assert site.job(id).on_node
    assert site.scheduler.is_retrying


def test_the_users_last_job_gets_its_turn_however_often_the_earlier_ones_are_due_again():
    site = volatile()
    id = site.submit(requirements="CurrentTime > 5")
    assert site.ids() == []
    site.now = 10
    for _ in range(MANY // TRIES + 2):
        site.scheduler.tick(10, site.now)
        one_round(site)
    assert site.job(id).on_node


def test_the_users_last_job_gets_its_turn_on_a_site_that_others_keep_full():
    site = Site(w1=machine(1))
    running = site.submit(owner="bob")
    site.ids()
    site.submit(MANY, **NEVER)
    id = site.submit(requirements="CurrentTime >= 0")
    for _ in range(MANY // TRIES + 2):
        site.submit(owner="bob")
        site.scheduler.tick(10, site.now)
        assert site.ids() == []
        site.end(running)
        if (running := site.ids()[0]) == id:
            break
    assert running == id


def test_a_node_is_kept_for_a_large_job_behind_many_for_which_none_can_be():
    site = Site(w1=machine(2))
    site.submit(owner="eve", walltime=60)
    site.ids()
    site.submit(MANY, **NEVER)
    id = site.submit(cpus=2)
    site.ids()
    for _ in range(MANY // TRIES + 2):
        small = site.submit(owner="bob")
        if site.ids():
            site.end(small)
    assert [site.scheduler.board.backlog.next_of(one.line) for one in site.scheduler.board.claims.all] == [
        site.job(id)
    ]


def test_jobs_that_a_quota_turned_down_start_once_it_has_room():
    site = Site({"limits": {"max_running_memory": "3GB"}}, w1=machine(4), w2=machine(1, 64))
    first = site.submit(chunks=(Chunk(1, 2 * GIB),), requirements='Machine == "w2"')
    unlike(site)
    assert site.ids() == [first]
    site.end(first)
    assert site.ids() == [first + 1]


def test_nodes_that_look_the_same_are_judged_once(monkeypatch):
    site = Site(**{f"w{number}": machine(4) for number in range(50)})
    site.ids()
    verdicts = counted(monkeypatch, Matcher, "_evaluate")
    site.submit(requirements="Memory < 0 || CurrentTime < 0")
    assert site.ids() == []
    assert len(verdicts) == 1


def test_a_random_rank_is_drawn_for_each_node(monkeypatch):
    site = Site(**{f"w{number}": machine(4) for number in range(50)})
    verdicts = counted(monkeypatch, Matcher, "_evaluate")
    id = site.submit(rank="Random(1000)")
    assert site.ids() == [id]
    assert len(verdicts) == 50


def test_jobs_that_differ_in_size_share_a_verdict_unless_it_depends_on_that():
    site = Site(w1=machine(8, 64, Arch="X86_64"))
    small, large = ({"chunks": (Chunk(1, size * GIB),)} for size in (1, 2))
    ids = [
        site.submit(**size, requirements=text)
        for text in ("true", "RequestMemory > 1500")
        for size in (small, large)
    ]
    assert site.ids() == [ids[0], ids[1], ids[3]]


def test_a_waiting_job_of_many_chunks_is_not_laid_out_for_each_other_job_and_still_starts(monkeypatch):
    site = GangSite(**{f"w{number}": machine(4) for number in range(100)})
    blocker = site.submit(owner="eve", chunks=(Chunk(1, 5 * GIB),), walltime=600)
    site.settle()
    id = site.submit(chunks=tuple(Chunk(1, 5 * GIB + number * MIB) for number in range(100)))
    tries = counted(monkeypatch, Layout, "_add")
    for _ in range(100):
        small = site.submit(owner="bob", chunks=(Chunk(1, MIB),), walltime=60)
        one_round(site)
        site.end(small)
    site.scheduler.take_orders()
    assert len(tries) < 20_000
    site.end(blocker)
    assert site.settle() == [id]
