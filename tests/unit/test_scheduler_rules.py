"""Queues, groups, limits and counted resources."""

from collections import Counter

import pytest
from tests.support.site import Site, machine, settings_of

from roost.config.policy import could_serve
from roost.model.errors import RoostError
from roost.model.job import Caller, JobId, State
from roost.model.node import Pause, Scope
from roost.model.spec import Chunk, ExitPolicy
from roost.model.units import GIB

HOUR = 3600
UNIVERSITY = {
    "short": {"max_walltime": "2h"},
    "normal": {"max_walltime": "24h", "default": True},
    "long": {"max_walltime": "30d"},
    "owners": {"priority": 10, "unix_groups": ["physics"], "nodes": ["wn[01:02]"]},
}
GROUPS = {
    "vo.irfu.cea.fr": {"share": 40, "users": ["ann", "al"], "identities": ["/O=CEA/.*"]},
    "atlas": {
        "share": 80,
        "groups": {
            "production": {"share": 3, "users": ["bo"]},
            "analysis": {"share": 1, "unix_groups": ["atlas"]},
        },
    },
}
CY = Caller("cy", 1002, groups=("atlas", "physics"))


def owners(site):
    return Counter(order.owner for _, order in site.starts())


@pytest.mark.parametrize(
    ("asked", "queue", "walltime"),
    [(0, "normal", 24 * HOUR), (2 * HOUR, "short", 2 * HOUR), (2 * HOUR + 1, "normal", 2 * HOUR + 1)],
)
def test_a_job_is_routed_by_its_walltime(asked, queue, walltime):
    site = Site({"queues": UNIVERSITY})
    spec = site.spec(site.submit(owner=CY, walltime=asked))
    assert (spec.queue, spec.walltime) == (queue, walltime)


def test_a_job_is_routed_by_its_size_where_queues_differ_in_that():
    site = Site(
        {"queues": {"single": {"max_cpus": 1, "default": True}, "multi": {"min_cpus": 8, "max_cpus": 8}}}
    )
    assert [site.spec(site.submit(cpus=cpus)).queue for cpus in (1, 8)] == ["single", "multi"]
    with pytest.raises(RoostError, match="at most 1 CPU, not 4; queue multi takes only jobs of at least 8"):
        site.submit(cpus=4)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"queue": "shrot"}, "no queue shrot; did you mean short"),
        ({"queue": "short", "walltime": 3 * HOUR}, "queue short allows a job at most 2h of walltime, not 3h"),
        ({"walltime": 800 * HOUR}, "no queue takes the job"),
        ({"queue": "owners"}, "ann may not use queue owners"),
        (
            {"group": "atlas/production"},
            "ann does not belong to group atlas/production, only to vo.irfu.cea.fr",
        ),
        ({"group": "vo"}, "no group vo"),
        ({"licences": (("matlap", 1),)}, "did you mean matlab"),
        ({"licences": (("matlab", 3),)}, "the site has 2 matlab licences, and the job needs 3"),
        ({"on_exit": ExitPolicy(retry_memory=(9 * GIB,))}, "user ann allows a job at most 8GB of memory"),
        ({"count": 6}, "user ann is limited to 5 waiting jobs"),
        ({"count": 6, "hold": True}, "user ann is limited to 5 waiting jobs"),
        ({"chunks": (Chunk(resources=(("gpu:a100", 1),)),)}, "not the name of a resource"),
    ],
)
def test_what_the_rules_refuse(spec, message):
    limits = {"max_waiting": 5, "max_memory": "8GB"}
    site = Site(
        {"queues": UNIVERSITY, "groups": GROUPS, "licences": {"Matlab": 2}, "limits": limits}, a=machine()
    )
    with pytest.raises(RoostError, match=message):
        site.submit(vet=True, **spec)
    assert not site.scheduler.ledger.entries


@pytest.mark.parametrize(
    ("owner", "asked", "group"),
    [
        ("ann", "", "vo.irfu.cea.fr"),
        (CY, "", "atlas/analysis"),
        (Caller("atlas001", 5001, groups=("atlas",), identities=("/O=CEA/CN=X",)), "", "vo.irfu.cea.fr"),
        (Caller("atlas001", 5001, identities=("/O=Evil/O=CEA/CN=X",)), "", ""),
        ("bo", "Atlas.Production", "atlas/production"),
        ("bo", "production", "atlas/production"),
    ],
)
def test_membership(owner, asked, group):
    site = Site({"groups": GROUPS})
    assert site.spec(site.submit(owner=owner, group=asked)).group == group


def test_a_queue_has_its_nodes_and_its_priority():
    queues = UNIVERSITY | {"kept": {"exclusive": True, "requirements": "spare", "users": ["ann"]}}
    site = Site({"queues": queues}, wn01=machine(), wn03=machine(), wn04=machine(spare=True))
    site.submit(9)
    site.submit(9, owner=CY, queue="owners")
    site.submit(9, queue="kept")
    assert {node: order.spec.queue for node, order in site.starts()} == {
        "wn01": "owners",
        "wn03": "normal",
        "wn04": "kept",
    }


def test_a_paused_queue_starts_nothing_until_it_is_resumed():
    site = Site({"queues": UNIVERSITY}, a=machine(2))
    site.scheduler.set_pause(Scope("queue", "short"), Pause("disk", "op", 0), 0)
    short, normal = site.submit(queue="short"), site.submit()
    assert (site.ids(), site.why(short).reason) == ([normal], "queue short is paused by op: disk")
    site.scheduler.set_pause(Scope("queue", "short"), None, 0)
    assert site.ids() == [short]


def test_jobs_outlive_their_queue_and_their_group():
    site = Site({"queues": UNIVERSITY, "groups": GROUPS}, a=machine())
    running, short, long = (site.submit(owner="bo", walltime=hours * HOUR) for hours in (1, 1, 99))
    assert site.ids() == [running]
    site.reload(queues={"day": {"max_walltime": "24h"}}, groups={"atlas": {}})
    assert {share.group: share.running_cpus for share in site.scheduler.shares(0)} == {"atlas": 1}
    site.end(running)
    assert site.ids() == [short]
    site.end(short)
    assert site.ids() == []
    assert "its queue long no longer exists" in site.why(long).reason
    site.reload()
    assert site.ids() == [long]


def test_shares_are_relative_to_siblings_and_what_is_unused_flows_on():
    for users, expected in (
        (("ann", "bo", CY), {"ann": 12, "bo": 18, "cy": 6}),
        (("ann", CY), {"ann": 12, "cy": 24}),
        (("ann", "al"), {"ann": 18, "al": 18}),
    ):
        site = Site({"groups": GROUPS}, a=machine(36, memory=36))
        for user in users:
            site.submit(100, owner=user)
        assert owners(site) == expected


def test_who_has_used_less_goes_first_until_that_is_forgotten():
    site = Site({"groups": GROUPS, "half_life": "1h"}, a=machine(2))
    first = site.submit(2)
    site.starts()
    site.now = HOUR
    site.end(first, 0, 1)
    second = site.submit(owner="al")
    site.starts()
    site.now = 2 * HOUR
    site.end(second)
    usage = {share.user: share.usage for share in site.scheduler.shares(site.now) if share.user}
    assert usage == pytest.approx({"ann": 0.5, "al": 0.5})
    site.submit(2)
    site.submit(2, owner="bo")
    assert owners(site) == {"bo": 2}


def test_usage_weighs_memory_and_gpus():
    site = Site({"groups": {"all": {"everyone": True}}}, a=machine(8, memory=64, gpus={"a100": 1}))
    site.submit(owner="ann", chunks=(Chunk(1, GIB),))
    site.submit(owner="bo", chunks=(Chunk(1, 40 * GIB),))
    site.submit(owner="cy", chunks=(Chunk(1, GIB, gpus=1),))
    site.starts()
    usage = {share.user: share.usage for share in site.scheduler.shares(60) if share.user}
    assert usage == pytest.approx({"ann": 0.05, "bo": 0.5, "cy": 0.45})


@pytest.mark.parametrize(
    ("variables", "expected", "reason"),
    [
        (
            {"limits": {"max_running": 2}, "user_limits": {"bo": {"max_running": 3}}},
            (2, 3),
            "user ann is limited to 2",
        ),
        ({"limits": {"max_running_memory": "3GB"}}, (3, 3), "limited to 3GB of running memory"),
        ({"queues": {"q": {"max_running_cpus": 4}}}, (2, 2), "queue q is limited to 4 running CPUs"),
        ({"queues": {"q": {"per_user": {"max_running": 1}}}}, (1, 1), "user ann in queue q is limited to 1"),
        ({"groups": {"g": {"cap": 25, "groups": {"h": {"users": ["ann"]}}}}}, (4, 9), "its cap of 25%"),
    ],
)
def test_limits_on_running_jobs(variables, expected, reason):
    site = Site(variables, a=machine(16, memory=16))
    id = site.submit(9)
    site.submit(9, owner="bo")
    assert owners(site) == dict(zip(("ann", "bo"), expected, strict=True))
    assert reason in site.why(id, 8).reason
    site.end(id)
    assert owners(site) == {"ann": 1}


def test_a_job_that_names_no_memory_gets_a_cores_share_but_no_more_than_its_limit():
    site = Site({"queues": {"q": {"max_memory": "3GB"}}}, a=machine(4, memory=8))
    site.submit(cpus=1, vet=True)
    site.submit(cpus=3, vet=True)
    assert [order.grant.memory for _, order in site.starts()] == [2 * GIB, 3 * GIB]


def test_licences_are_counted_and_saved_up_for_the_job_that_comes_first():
    site = Site({"licences": {"matlab": 3}}, a=machine(8))
    small = site.submit(9, licences=(("MATLAB", 1),), walltime=60)
    assert site.ids() == [small] * 3
    large = site.submit(owner="bo", licences=(("matlab", 3),))
    assert site.ids() == []
    assert "the site has 3 matlab licences, with 3 taken" in site.why(large).reason
    assert (site.why(large).start, site.why(small, 6).start) == (60, 120)
    site.end(small, 0, 1)
    assert site.ids() == []
    site.end(small, 2)
    assert site.ids() == [large]


def test_gpus_by_count_and_type_and_custom_resources():
    site = Site(plain=machine(1), mixed=machine(8, gpus={"a100": 2, "t4": 1}, resources={"fpga": 2}))
    site.submit()
    assert site.nodes() == ["plain"]
    site.submit(2, chunks=(Chunk(gpus=1, gpu_type="T4"),))
    site.submit(2, chunks=(Chunk(gpus=2),))
    site.submit(3, chunks=(Chunk(resources=(("FPGA", 1),)),))
    grants = [(order.grant.gpus, order.grant.gpu_type, order.grant.resources) for _, order in site.starts()]
    assert grants[:2] == [(1, "t4", ()), (2, "a100", ())]
    assert grants[2:] == [(0, "", (("fpga", 1),))] * 2


def test_cancelled_jobs_make_room_among_the_waiting():
    site = Site({"queues": {"q": {"max_waiting": 2}}})
    id = site.submit(2, vet=True, hold=True)
    site.scheduler.control("cancel", JobId(id, 0), "", 0)
    assert site.job(site.submit(vet=True)).state is State.WAITING


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"queues": {"a": {"default": True}, "b": {"default": True}}}, "only one can be the default"),
        ({"queues": {"a": {"preempts": ["b"]}, "b": {}}}, "a: it preempts b, so it needs a higher priority"),
        ({"queues": {"a": {"requirements": "x =="}}}, "a: requirements is not a valid expression"),
        ({"queues": {"a": {"nodes": ["wn[3:1]"]}}}, "a: nodes:"),
        ({"queues": {"a": {"nodes": ["wn1,wn2"]}}}, "a: nodes:"),
        ({"queues": {"a": {"groups": ["atlsa"]}}, "groups": {"atlas": {}}}, "did you mean atlas"),
        ({"queues": {"a": {"max_waltime": "1h"}}}, "max_waltime"),
        ({"groups": {"a": {"groups": {"b/c": {}}}}}, "'b/c' is not a name"),
        ({"groups": {"a": {"identities": ["("]}}}, "not a regular expression"),
        (
            {"reservations": {"r": {"start": "2030-01-02T00:00:00Z", "end": "2030-01-01T00:00:00Z"}}},
            "must end after",
        ),
    ],
)
def test_mistakes_in_the_inventory(variables, message):
    with pytest.raises(RoostError, match=message):
        settings_of(**variables)


def test_the_inventory_alone_tells_whether_a_worker_could_serve_a_queue():
    queues = settings_of(
        queues={
            "named": {"nodes": ["wn[01:09]", "gpu*"]},
            "fast": {"requirements": "speed > 2"},
            "arm": {"requirements": 'Arch == "aarch64"'},
            "kept": {"exclusive": True, "nodes": ["wn05"]},
        }
    ).queues

    def served(name, **properties):
        return [queue for queue in queues if could_serve(queues, queue, name, properties)]

    assert served("wn09", speed=3) == ["named", "fast", "arm"]
    assert served("wn10", Arch="X86_64") == []
    assert served("wn05", speed=3) == ["kept"]


@pytest.mark.parametrize("default", [{}, {"default_memory": "2GB"}])
def test_no_default_size_keeps_a_job_waiting_for_ever_at_a_limit(default):
    site = Site({"limits": {"max_running_memory": "3GB"}, **default}, a=machine(4))
    site.submit(cpus=4, vet=True)
    assert [order.grant.memory for _, order in site.starts()] == [3 * GIB]


@pytest.mark.parametrize(
    ("other", "advice"),
    [({}, "it would start now in queue b"), ({"max_memory": "1GB"}, ""), ({"max_running": 0}, "")],
)
def test_advice_names_only_a_queue_that_would_start_the_job(other, advice):
    site = Site({"queues": {"a": {"nodes": ["a"]}, "b": {"nodes": ["b"], **other}}}, a=machine(), b=machine())
    id = site.submit(2, queue="a", chunks=(Chunk(1, 4 * GIB),))
    site.starts()
    assert site.why(id, 1).advice == advice


def test_an_operator_routes_a_job_by_its_owners_rights():
    site = Site({"queues": {"all": {}, "bos": {"users": ["bo"], "routed": True, "priority": 1}}}, a=machine())
    ids = [site.submit(owner=owner, queue="all") for owner in ("ann", "bo")]
    site.edit(constraint="true", by="root", queue="")
    assert [site.spec(id).queue for id in ids] == ["all", "bos"]


def test_why_when_only_a_larger_share_of_memory_is_free():
    site = Site({"limits": {"max_running_memory": "5GB"}}, small=machine(1, 1), large=machine(1, 5))
    id = site.submit(2, rank="-TotalMemory")
    assert site.nodes() == ["small"]
    assert site.why(id, 1).reason.startswith("it names no memory")


def test_no_advice_counts_on_what_is_saved_up_for_another_job():
    site = Site({"limits": {"max_running_cpus": 4}}, a=machine(16))
    site.submit(cpus=2, walltime=100)
    site.starts()
    site.submit(cpus=4)
    id = site.submit(cpus=2)
    assert site.ids() == []
    assert (site.why(id).advice, site.why(id).start) == ("", 100)
