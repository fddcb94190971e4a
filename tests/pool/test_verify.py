"""`roost verify` and the test jobs that it runs."""

import json

import pytest

LIMITS = ("memory", "disk", "processes", "walltime", "cpu", "pinning", "private_tmp", "pid_namespace")


def results(pool, *options, **how):
    done = pool.roost("verify", "--json", *options, check=False, **how)
    [found] = json.loads(done.stdout).values()
    return done.returncode, found


@pytest.mark.slow
def test_every_limit_is_proven_on_a_full_and_drained_worker(make_pool):
    pool = make_pool({}, "--cpus=1")
    job = pool.submit("echo started; sleep 600")
    pool.says(job, "started")
    [node] = json.loads(pool.roost("nodes", "--json").stdout)
    pool.roost("drain", node["name"])
    assert results(pool) == (0, dict.fromkeys(("job", *LIMITS), "ok"))
    assert (pool.job(job)["state"], pool.job(job)["attempts"]) == ("running", 1)


@pytest.mark.slow
def test_a_waived_mechanism_is_shown_as_such(make_pool):
    pool = make_pool({"roost_waive_isolation": ["memory", "private_tmp"]}, "--cpus=1")
    status, found = results(pool)
    assert status == 0
    assert [check for check, result in found.items() if result != "ok"] == ["memory", "private_tmp"]
    assert found["memory"] == "waived"


@pytest.mark.slow
def test_a_failure_is_given_with_its_cause(make_pool):
    done = make_pool({"roost_prologue": "echo no licence; false"}).roost("verify", check=False)
    assert done.returncode == 1
    assert done.stdout.splitlines()[1].split()[1:3] == ["FAILED", "-"]
    assert "its prologue failed: no licence" in done.stdout


def test_only_an_operator_gets_past_the_queue(pool, user1):
    assert results(pool, "--quick") == (0, {"job": "ok"})
    assert "only an operator" in pool.roost("verify", user=user1, check=False).stderr
    assert "has no worker wn9" in pool.roost("verify", "wn9", check=False).stderr
