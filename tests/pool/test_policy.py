"""Queues, shares, reservations and preemption on real pools."""

import grp
import json
import os
import signal
from collections import Counter

import pytest
import yaml
from tests.support.waiting import until

from roost.client.api import Client

pytestmark = pytest.mark.slow


def reload(pool, change):
    """What a rollout does. `change` gets the head's configuration."""
    path = next(pool.folder.rglob("head.yml"))
    config = yaml.safe_load(path.read_text())
    change(config)
    path.write_text(yaml.safe_dump(config))
    log = next(path for path in pool.folder.rglob("*.log") if "serving on port" in path.read_text())
    before, pid = log.read_text().count("reloaded"), pool.daemon("head")
    os.kill(pid, signal.SIGHUP)
    until(lambda: log.read_text().count("reloaded") > before, "the reload")
    assert pool.daemon("head") == pid


def shares(pool):
    return {row["group"]: row for row in json.loads(pool.roost("share", "--groups", "--json").stdout)}


def test_groups_get_their_shares_also_across_a_restart(make_pool, shared, user1, user2):
    groups = {
        "vo.irfu.cea.fr": {"share": 40, "users": [user1.pw_name]},
        "atlas": {"share": 80, "unix_groups": [grp.getgrgid(user2.pw_gid).gr_name]},
    }
    pool = make_pool({"roost_groups": groups}, "--cpus=8", "--memory=8GB")
    pool.cwd = shared
    assert "does not belong" in pool.roost("run", "--group=atlas", "true", user=user1, check=False).stderr
    pool.roost("pause", "--site")
    ids = {
        group: pool.submit("sleep 0.4", "--count=100000", user=user)
        for group, user in zip(groups, (user1, user2), strict=True)
    }
    pool.roost("resume", "--site")

    def core_time(jobs):
        with Client(pool.socket) as client:
            until(lambda: len(list(client.history(jobs, everyone=True))) == jobs, f"{jobs} jobs", 90)
            used = Counter()
            for view in client.history(jobs, everyone=True):
                used[view.group] += view.jobs.since - view.jobs.started
        return used["vo.irfu.cea.fr"] / used.total()

    parts = [core_time(160)]
    pool.kill("head")
    assert shares(pool)["atlas"]["usage"] == pytest.approx(2 / 3, abs=0.05)
    parts.append(core_time(320))
    print("the smaller group's part of the core time:", parts)
    assert parts == pytest.approx([1 / 3] * 2, abs=0.03)
    for alone, other in (tuple(groups), tuple(groups)[::-1]):
        pool.roost("release", ids[alone])
        pool.roost("hold", ids[other])
        until(lambda alone=alone: shares(pool)[alone]["running_cpus"] == 8, f"{alone} to fill the pool")
    pool.roost("cancel", *ids.values())


def test_queues_are_paused_and_reloaded_and_no_job_is_lost(make_pool):
    pool = make_pool({"roost_queues": {"short": {"max_walltime": "2h"}, "normal": {"default": True}}})
    pool.roost("pause", "--queue=short", "--reason=trial")
    id = pool.submit("true", "--walltime=1h")
    assert "waiting: queue short is paused by root: trial" in pool.roost("why", id).stdout
    assert "no queue shrt; did you mean short" in pool.roost("pause", "--queue=shrt", check=False).stderr
    reload(pool, lambda config: config["settings"].update(roost_queues={"day": {"max_walltime": "1d"}}))
    pool.roost("wait", id)
    pool.roost("resume", "--queue=short")
    assert "at most 1d of walltime" in pool.roost("run", "--walltime=2d", "true", check=False).stderr


def test_an_owners_job_suspends_a_guests_through_a_restart_of_the_head(make_pool, shared):
    queues = {
        "guests": {"default": True, "when_preempted": "suspend"},
        "own": {"priority": 1, "preempts": ["guests"]},
    }
    pool = make_pool({"roost_queues": queues}, "--cpus=1")
    pool.cwd = shared
    guest = pool.submit("echo up; until [ -e go ]; do sleep 0.05; done; echo guest >>order")
    pool.says(guest, "up")
    owner = pool.submit(
        "touch go; echo up; until [ -e end ]; do sleep 0.05; done; echo owner >>order", "--queue=own"
    )
    pool.says(owner, "up")
    pool.kill("head")
    assert "suspended: it was preempted, and goes on when" in pool.roost("why", guest).stdout
    (shared / "end").touch()
    pool.roost("wait", owner, guest)
    assert ((shared / "order").read_text(), pool.job(guest)["attempts"]) == ("owner\nguest\n", 1)


def test_a_running_job_passes_its_old_limits_once_an_operator_has_raised_them(pool, shared, user1):
    work = "head -c 100M /dev/zero >$ROOST_SANDBOX/big && head -c 100M /dev/zero | tail >/dev/null"
    script = f"echo up; until [ -e go ]; do sleep 0.05; done; {work}"
    id = pool.submit(script, "--memory=50MB", "--disk=50MB", user=user1, cwd=shared)
    pool.says(id, "up")
    assert "only an operator" in pool.roost("edit", id, "--memory=1GB", user=user1, check=False).stderr
    assert "more memory, and" in pool.roost("edit", id, "--memory=1TB", check=False).stderr
    pool.roost("edit", f'--constraint=Owner == "{user1.pw_name}"', "--memory=400MB", "--disk=200MB")
    (shared / "go").touch()
    pool.roost("wait", id)


def test_a_job_that_runs_out_of_memory_is_retried_with_more(pool):
    job = pool.finish(
        pool.submit("head -c 100M /dev/zero | tail >/dev/null", "--memory=50MB", "--retry-memory=400MB")
    )
    assert (job["state"], job["attempts"], job["request"]["memory"]) == ("completed", 2, 400 << 20)


def test_a_held_job_is_checked_on_release_and_a_site_may_only_warn(make_pool):
    pool = make_pool({}, "--cpus=2")
    id = pool.submit("true", "--cpus=3", "--hold")
    assert "cannot run: no worker has 3 CPUs" in pool.roost("release", id, check=False).stderr
    assert pool.job(id)["state"] == "held"
    reload(pool, lambda config: config["settings"].update(roost_impossible_jobs="warn"))
    pool.roost("release", id)
    assert "\nSmallest change: it could run with 2 CPUs" in pool.roost("why", id).stdout
    pool.roost("edit", id, "--cpus=2")
    pool.roost("wait", id)


def test_a_reservation_is_for_its_users_and_outlives_the_head(make_pool, user1, user2):
    pool = make_pool()
    asked = ("reserve", "course", "--nodes=*", "--duration=1h", "--user", user1.pw_name)
    assert "not an operator" in pool.roost(*asked, user=user1, check=False).stderr
    pool.roost(*asked)
    pool.kill("head")
    assert [one["name"] for one in json.loads(pool.roost("reserve", "--json").stdout)] == ["course"]
    outsider = pool.submit("true", user=user2)
    assert "may not use" in pool.roost("run", "--reservation=course", "true", user=user2, check=False).stderr
    pool.roost("run", "--reservation=course", "true", user=user1)
    why = pool.roost("why", outsider).stdout
    assert "every suitable worker is reserved for course" in why
    assert ", in 59m" in why
    held = pool.submit("true", "--reservation=course", "--hold", user=user1)
    pool.roost("reserve", "course", "--remove")
    pool.roost("wait", outsider)
    pool.roost(*asked[:-1], f"root,{user2.pw_name}")
    assert "may not use reservation" in pool.roost("release", held, user=user1, check=False).stderr
    pool.roost("run", "--reservation=course", "true", user=user2)


def test_a_user_who_may_no_longer_submit_can_still_cancel(make_pool, user1, user2):
    pool = make_pool()
    own, other = (pool.submit("true", "--hold", user=user) for user in (user1, user2))
    reload(pool, lambda config: next(iter(config["members"].values())).update(users=[user2.pw_name]))
    for command in (["run", "true"], ["release", own], ["cancel", other], ["why", other], ["nodes"]):
        assert "does not let" in pool.roost(*command, user=user1, check=False).stderr
    assert len(pool.jobs("--all", user=user1)) == 1
    pool.roost("cancel", own, user=user1)
    assert pool.job(own)["state"] == "cancelled"


def test_a_drain_does_not_wait_for_jobs_that_are_lost(make_pool, shared):
    pool = make_pool({"roost_lease": "1s"})
    id = pool.submit("echo up; sleep 600", cwd=shared)
    pool.says(id, "up")
    name, pid = pool.job(id)["node"], pool.daemon("worker")
    os.kill(pid, signal.SIGSTOP)
    try:
        pool.kill("head")
        assert "jobs that are lost: 1" in pool.roost("drain", "--wait", name).stderr
    finally:
        os.kill(pid, signal.SIGCONT)
    pool.reach(id, "running")


def test_a_job_is_refused_if_its_owner_has_no_account_on_any_worker(make_pool, user1):
    pool = make_pool({"roost_min_uid": user1.pw_uid + 1})
    reload(pool, lambda config: config["settings"].update(roost_min_uid=1))
    done = pool.roost("run", "true", user=user1, check=False)
    assert f"cannot run: no suitable worker can run jobs of {user1.pw_name}" in done.stderr
    (pool.cwd / "two.sub").write_text("executable = /bin/true\nhold = true\nqueue\nhold = false\nqueue\n")
    done = pool.roost("submit", "two.sub", user=user1, check=False)
    assert "job 1 of the submission cannot run: no suitable worker can run jobs of" in done.stderr


def test_status_reports_a_reservation_that_names_no_worker(make_pool):
    repair = {"start": "2099-06-01 08:00", "end": "2099-06-02", "nodes": ["nosuch[1:2]"]}
    done = make_pool({"roost_reservations": {"repair": repair}}).roost("status", check=False)
    assert done.returncode == 1
    assert "reservation repair  the inventory has no worker nosuch1" in done.stdout
