"""Backing up a running head, and restoring it under workers that have moved on."""

import gzip
import json
import os
import shutil
import signal
from contextlib import contextmanager

import pytest
from msgspec import msgpack
from msgspec.structs import replace
from tests.support.waiting import until

from roost.model import testimony

pytestmark = pytest.mark.slow

LINGER = "echo started; until [ -e go ]; do sleep 0.05; done"


@pytest.fixture
def site(make_pool, shared):
    pool = make_pool({}, "--cpus=3", "--memory=2GB")
    pool.cwd = shared
    return pool


def store(pool, verb, *arguments, daemon="head", **how):
    config = next(pool.folder.rglob(f"{daemon}.yml"))
    return pool.roost("store", verb, "--config", config, *arguments, **how)


@contextmanager
def head_down(pool):
    """Its supervisor is stopped, so that it starts no other."""
    supervisor = pool.daemon("pool")
    os.kill(supervisor, signal.SIGSTOP)
    try:
        pool.kill("head")
        store(pool, "testify", "told", daemon="worker")
        yield
    finally:
        os.kill(supervisor, signal.SIGCONT)


def lose_and_restore(pool):
    with head_down(pool):
        shutil.rmtree(pool.folder / "head")
        (pool.folder / "head").mkdir()
        return json.loads(
            store(pool, "restore", "backup", "told", *["--replace"] * bool(pool.database)).stdout
        )


def test_a_restore_reruns_nothing_adopts_running_jobs_and_reuses_no_id(site):
    count = 'echo "$ROOST_JOB_ID" >>ran'
    finished = site.submit(count)
    site.finish(finished)
    running = site.submit(f"{count}; {LINGER}")
    site.says(running, "started")
    held, ends_later, starts_later = (
        site.submit(script, "--hold") for script in (count, f"{count}; exit 3", f"{count}; {LINGER}")
    )
    store(site, "backup", "backup")

    site.roost("release", ends_later, starts_later)
    site.finish(ends_later)
    gone = site.submit(count)
    site.finish(gone)
    array = site.submit(f'{count}; [ "$ROOST_JOB_INDEX" = 0 ] || {{ {LINGER}; }}', "--count=4")
    site.says(f"{array}.1", "started")
    site.says(starts_later, "started")
    never_started = site.submit(count, "--hold")
    report = lose_and_restore(site)

    assert (report["adopted"], report["replayed"], report["forgotten"], report["unheard"]) == (3, 2, 1, [])
    assert 0 <= report["restored"] - report["taken"] < 600
    assert site.job(finished)["state"] == "completed"
    assert site.job(held)["state"] == "held"
    assert (site.job(ends_later)["state"], site.job(ends_later)["exit_code"]) == ("failed", 3)
    assert "there is no job" in site.roost("jobs", gone, check=False).stderr
    assert int(site.submit("true", "--hold")) == report["next_id"] > int(never_started)

    (site.cwd / "go").touch()
    for id in (running, starts_later, f"{array}.1", f"{array}.0"):
        assert (site.finish(id)["state"], site.job(id)["attempts"]) == ("completed", 1)
    assert "no worker has it" in site.job(f"{array}.3")["reason"]
    assert site.roost("wait", array, check=False).returncode == 1
    ran = (site.cwd / "ran").read_text().split()
    assert len(ran) == len(set(ran)) == 7


def test_a_job_cancelled_after_the_backup_comes_back_held(site):
    job = site.submit(LINGER)
    site.says(job, "started")
    store(site, "backup", "backup")
    site.roost("cancel", job)
    site.finish(job)
    until(lambda: not os.listdir(site.folder / "worker/attempts"), "the worker to forget the job")
    lose_and_restore(site)
    assert site.job(job)["state"] == "held"
    assert "may have been cancelled" in site.job(job)["reason"]


def test_a_worker_cannot_invent_or_alter_a_job(site):
    waiting = site.submit("true", "--hold")
    store(site, "backup", "backup")
    site.finish(site.submit("true"))
    running = site.submit(LINGER)
    site.says(running, "started")
    with head_down(site):
        told = msgpack.decode(gzip.decompress((site.cwd / "told").read_bytes()), type=testimony.Testimony)
        [(order, began)], [ending] = told.present, told.ended
        told.present = [(replace(order, spec=replace(order.spec, folder="/root")), began)]
        told.ended = [replace(ending, attempt=replace(ending.attempt, submission=int(waiting)))]
        (site.cwd / "told").write_bytes(gzip.compress(msgpack.encode(told)))
        report = json.loads(store(site, "restore", "--replace", "backup", "told").stdout)
    assert (report["adopted"], report["replayed"], report["distrusted"]) == (0, 0, 1)
    assert [(job["id"], job["state"]) for job in site.jobs()] == [(f"{waiting}.0", "held")]
    assert report["next_id"] > int(running)
    assert site.database or list((site.folder / "head").glob("replaced-*.db"))


def test_a_restore_harms_no_store_by_mistake(site):
    job = site.submit("true", "--hold")
    store(site, "backup", "backup")
    whole = (site.cwd / "backup").read_bytes()
    (site.cwd / "cut").write_bytes(whole[: len(whole) // 2])
    (site.cwd / "other").write_bytes(gzip.compress(b"not a store" * 100))

    assert "File exists" in store(site, "backup", "backup", check=False).stderr
    assert "another daemon" in store(site, "restore", "--replace", "backup", check=False).stderr
    with head_down(site):
        assert "--replace" in store(site, "restore", "backup", check=False).stderr
        assert "damaged" in store(site, "restore", "--replace", "cut", check=False).stderr
        assert "not a database" in store(site, "restore", "--replace", "other", check=False).stderr
    assert site.job(job)["state"] == "held"


def test_a_dag_goes_on_from_the_backup_and_runs_no_node_beside_itself(site):
    (site.cwd / "n.sub").write_text(
        "shell = echo $(JOB) >>ran; until [ -e $(JOB) ]; do sleep 0.05; done; echo end-$(JOB) >>ran\nqueue\n"
    )
    (site.cwd / "x.dag").write_text("JOB A n.sub\nJOB B n.sub\nPARENT A CHILD B\n")
    (ran := site.cwd / "ran").touch()
    id = site.roost("submit", "x.dag").stdout.strip()
    until(lambda: ran.read_text(), "the first node")
    store(site, "backup", "backup")
    (site.cwd / "A").touch()
    until(lambda: "B" in ran.read_text(), "the second node")
    lose_and_restore(site)
    assert site.finish(int(id) + 2)["state"] == "cancelled"
    (site.cwd / "B").touch()
    assert site.finish(id)["state"] == "completed"
    assert ran.read_text().split() == ["A", "end-A", "B", "B", "end-B"]
