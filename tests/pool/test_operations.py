"""What operators do to a running site, and the site's own commands on workers."""

import json
import socket
from datetime import timedelta

import pytest
from tests.support.waiting import until

from roost.wire import pki

pytestmark = pytest.mark.slow


def node(pool):
    return json.loads(pool.roost("nodes", "--json").stdout)[0]


def problems(pool):
    done = pool.roost("status", "--json", check=False)
    found = [item["problem"] for item in json.loads(done.stdout)["problems"]]
    assert done.returncode == bool(found)
    return found


def why(pool, id):
    return pool.roost("why", id).stdout.splitlines()[0]


def test_a_drained_node_finishes_its_jobs_and_stays_drained_through_restarts(make_pool, shared):
    pool = make_pool({}, "--cpus=2")
    name = node(pool)["name"]
    assert problems(pool) == []
    running = pool.submit("echo up; until [ -e go ]; do sleep 0.05; done", cwd=shared)
    pool.says(running, "up")
    with pool.popen("drain", "--wait", "--reason=new disk", name) as draining:
        until(lambda: node(pool)["state"] == "draining", "the drain")
        waiting = pool.submit("true")
        assert draining.poll() is None
        (shared / "go").touch()
        assert draining.wait(30) == 0
    assert pool.job(running)["state"] == "completed"
    pool.stop()
    pool.start()
    assert (node(pool)["state"], problems(pool)) == ("drained", ["drained by root: new disk"])
    assert "every suitable worker is drained" in why(pool, waiting)
    pool.roost("resume", name)
    pool.roost("wait", waiting)


def test_a_drains_deadline_requeues_without_using_a_retry(make_pool):
    pool = make_pool()
    name = node(pool)["name"]
    id = pool.submit('echo up; [ "$ROOST_ATTEMPT" = 2 ] || sleep 600')
    pool.says(id, "up")
    pool.roost("drain", "--deadline=1s", "--wait", "--reason=fire", name)
    assert (pool.job(id)["state"], pool.job(id)["reason"]) == ("waiting", f"{name} was drained by root: fire")
    pool.roost("resume", name)
    pool.roost("wait", id)


def test_pausing_a_user_or_the_site(make_pool, user1, user2):
    pool = make_pool()
    pool.roost("pause", "--user", user1.pw_name, "--reason=overload")
    paused = pool.submit("true", user=user1)
    pool.roost("wait", pool.submit("true", user=user2))
    assert f"user {user1.pw_name} is paused by root: overload" in why(pool, paused)
    pool.roost("pause", "--site")
    pool.roost("resume", "--user", user1.pw_name)
    assert "the site is paused by root" in why(pool, paused)
    pool.roost("resume", "--site")
    pool.roost("wait", paused)


def test_only_operators_pause_and_only_what_exists(pool, user1):
    assert "is not an operator" in pool.roost("pause", "--site", user=user1, check=False).stderr
    assert "has no worker nowhere" in pool.roost("drain", "nowhere", check=False).stderr
    assert problems(pool) == []


def test_a_failing_check_takes_a_node_out_until_it_recovers(make_pool, shared):
    checks = {"scratch": f"test -e {shared}/ok || {{ echo not mounted; exit 1; }}"}
    pool = make_pool({"roost_health_checks": checks, "roost_health_interval": "1s"})
    id = pool.submit("true")
    assert problems(pool) == ["unhealthy: the check 'scratch' failed: not mounted"]
    assert pool.job(id)["state"] == "waiting"
    (shared / "ok").touch()
    pool.roost("wait", id)
    (shared / "ok").unlink()
    until(lambda: node(pool)["state"] == "unhealthy", "the next check")


def test_a_missing_shared_folder_and_a_hung_check_are_problems(make_pool):
    variables = {"roost_shared_paths": ["/no/such"], "roost_health_checks": {"slow": "sleep 600"}}
    pool = make_pool(variables | {"roost_hook_timeout": "1s"})
    assert node(pool)["reason"] == (
        "the check 'shared /no/such' failed with status 1; the check 'slow' did not finish in 1s"
    )


def test_prologue_and_epilogue_surround_a_job_and_a_failure_costs_the_job_nothing(make_pool, shared, user1):
    note = f'echo "%s $ROOST_ATTEMPT $ROOST_OWNER $(id -u)" >>{shared}/trail'
    hooks = {
        "roost_prologue": f'{note % "before"}; [ "$ROOST_ATTEMPT" = 2 ]',
        "roost_epilogue": note % "after",
    }
    pool = make_pool(hooks | {"roost_health_interval": "1s"})
    (shared / "trail").touch()
    (shared / "trail").chmod(0o666)
    id = pool.submit("echo job >>trail", user=user1, cwd=shared)
    pool.roost("wait", id)
    who = f"{user1.pw_name} 0"
    assert (shared / "trail").read_text() == f"before 1 {who}\nbefore 2 {who}\njob\nafter 2 {who}\n"
    assert "its prologue failed with status 1" in pool.roost("why", id).stdout


def test_status_reports_a_portal_that_is_not_listening(make_pool):
    pool = make_pool()
    with socket.create_server(("127.0.0.1", 0)) as portal:
        port = portal.getsockname()[1]
        with (pool.folder / "config/head.yml").open("a") as config:
            config.write(f"portal_port: {port}\n")
        pool.kill("head")
        until(lambda: not problems(pool), "the site to be whole")
    assert problems(pool) == [f"its portal is not listening on port {port}"]


def test_status_warns_of_a_certificate_that_will_expire(make_pool, monkeypatch):
    pool = make_pool()
    keys = pool.folder / "keys"
    monkeypatch.setattr(pki, "NODE_LIFE", timedelta(days=10, hours=1))
    ca = ((keys / "ca.key").read_bytes(), (keys / "ca.pem").read_bytes())
    public = pki.public_key((keys / "node.key").read_bytes())
    (keys / "node.pem").write_bytes(pki.sign(*ca, public, node(pool)["name"], ("head", "agent", "worker")))
    pool.kill("agent")
    assert problems(pool) == ["its certificate expires in 10d; run site.yml to renew it"]
