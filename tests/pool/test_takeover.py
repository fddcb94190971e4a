"""Two heads on PostgreSQL, as real processes: each way of losing the leader, while a job runs."""

import json
import signal

import pytest
import yaml
from tests.support.heads import two_heads
from tests.support.waiting import until

from roost.store import homes

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def running_pair(make_module_pool, postgres):
    with two_heads(make_module_pool({}, "--cpus=4"), postgres.database()) as pair:
        yield pair


@pytest.fixture
def pair(running_pair, shared):
    """Afterwards, a job that ran throughout ends well, at its first attempt, and no term has had two leaders."""
    pair, pool = running_pair, running_pair.pool
    pair.settled()
    job = pool.submit("echo run >>runs; until [ -e go ]; do sleep 0.1; done", cwd=shared)
    until((shared / "runs").exists, "the job to start")
    yield pair
    (shared / "go").touch()
    ended = pool.finish(job)
    assert (ended["state"], ended["attempts"], (shared / "runs").read_text()) == ("completed", 1, "run\n")
    terms = [term for head in pair.heads.values() for term in head.terms()]
    assert len(terms) == len(set(terms))
    assert not any("Traceback" in head.log() for head in pair.heads.values())


def takes_over(pair, standby, name):
    """A submission that was made meanwhile is answered, and is there once."""
    id = pair.pool.submit("true", f"--name={name}", "--hold")
    assert [job["id"] for job in pair.pool.jobs() if job["name"] == name] == [f"{id}.0"]
    assert pair.status()["leader"] == standby.name


def test_a_killed_leader_is_replaced_and_all_that_it_acknowledged_is_there(pair):
    leader, standby = pair.settled()
    held = pair.pool.submit("true", "--hold")
    pair.pool.roost("token", "create", "--name=lasting")
    leader.kill()
    takes_over(pair, standby, "after-a-kill")
    assert pair.pool.job(held)["state"] == "held"
    assert "lasting" in pair.pool.roost("token", "list").stdout
    assert f"{leader.name}  it is not standing by" in pair.pool.roost("status", check=False).stdout
    leader.start()


def test_a_leader_that_is_stopped_hands_over_with_the_latest_settings(pair):
    leader, standby = pair.settled()
    config = yaml.safe_load(standby.config.read_text())
    config["members"]["newcomer"] = {"kinds": ["worker"]}
    standby.config.write_text(yaml.safe_dump(config))
    standby.process.send_signal(signal.SIGHUP)
    leader.process.terminate()
    assert leader.process.wait() == 0
    takes_over(pair, standby, "after-a-stop")
    assert "newcomer" in pair.pool.roost("nodes").stdout
    leader.start()


def test_a_frozen_leader_wakes_as_a_standby(pair):
    leader, standby = pair.settled()
    leader.process.send_signal(signal.SIGSTOP)
    takes_over(pair, standby, "after-a-freeze")
    leader.process.send_signal(signal.SIGCONT)
    assert pair.settled() == (standby, leader)
    assert leader.process.poll() is None


def test_a_leader_cut_from_the_database_stops_by_itself(pair):
    leader, standby = pair.settled()
    before = leader.log().count("has not renewed its lease")
    leader.to_database.cut()
    takes_over(pair, standby, "after-a-cut")
    until(lambda: leader.log().count("has not renewed its lease") > before, "the leader to step down")
    leader.to_database.mend()
    assert pair.settled() == (standby, leader)


def test_a_leader_cut_from_its_nodes_gives_way(pair):
    leader, standby = pair.settled()
    leader.from_nodes.reset()
    takes_over(pair, standby, "after-giving-way")
    leader.from_nodes.mend()
    assert pair.settled() == (standby, leader)
    assert "more nodes reach only the standby" in leader.log()


def test_a_crash_of_the_database_loses_nothing(pair, postgres, private):
    held = pair.pool.submit("true", "--hold")
    postgres.stop(signal.SIGQUIT)
    (private / "job.sh").write_text("#!/bin/sh\n")
    with pair.pool.popen("submit", "--hold", "--name=meanwhile", "job.sh", cwd=private) as waiting:
        postgres.start()
        id = waiting.communicate(timeout=60)[0].strip()
    assert [job["id"] for job in pair.pool.jobs() if job["name"] == "meanwhile"] == [f"{id}.0"]
    assert pair.pool.job(held)["state"] == "held"


def test_no_restore_is_made_while_a_head_leads(pair, private):
    leader, standby = pair.settled()
    config = ("--config", standby.config)
    pair.pool.roost("store", "backup", *config, private / "backup")
    status = json.loads(pair.pool.roost("store", "status", "--json", *config).stdout)
    assert (status["queue"], status["leader"], status["standbys"]) == (True, leader.name, [standby.name])
    standby.kill()
    refused = pair.pool.roost("store", "restore", "--replace", *config, private / "backup", check=False)
    assert f"{leader.name} is using the database" in refused.stderr
    standby.start()


def test_no_head_starts_empty_in_a_database_that_has_lost_its_queue(make_pool, postgres):
    database = postgres.database()
    with two_heads(make_pool({}), database) as pair:
        heads = pair.settled()
        until(lambda: all((head.folder / homes.SEEN).exists() for head in heads), "both to know of the queue")
        for head in heads:
            head.kill()
        postgres.sql("DROP SCHEMA roost_queue, roost_heads CASCADE", database["name"])
        for head in heads:
            head.start()
        until(lambda: all("its queue is gone" in head.log() for head in heads), "both to refuse")
        assert sum(len(head.terms()) for head in heads) == 1
        (heads[1].folder / homes.SEEN).unlink()
        assert pair.settled()[0] is heads[1]
