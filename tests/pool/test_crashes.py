"""Daemons die at bad moments. No job is lost, and none runs twice."""

import os
import random
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, suppress

import pytest
from tests.support.waiting import until

pytestmark = pytest.mark.slow

GATED = "echo run >>runs; echo up; until [ -e go ]; do sleep 0.05; done; echo down; exit 5"


def test_jobs_acknowledged_just_before_the_head_is_killed_are_still_queued(make_pool):
    pool = make_pool()
    head = pool.daemon("head")
    ids = [pool.submit("true", "--hold") for _ in range(5)]
    os.kill(head, signal.SIGKILL)
    assert [(job["id"], job["state"]) for job in pool.jobs()] == [(f"{id}.0", "held") for id in ids]
    assert int(pool.submit("true")) > int(ids[-1])


@pytest.mark.parametrize("daemon", ["head", "agent", "worker", "isolation.keeper"])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_job_runs_on_through_a_restart(make_pool, shared, daemon, number):
    pool = make_pool()
    id = pool.submit(GATED, "--output", pool.cwd / "out", cwd=shared)
    pool.says(id, "up")
    pool.kill(daemon, number)
    (shared / "go").touch()
    job = pool.finish(id)
    assert (job["exit_code"], job["attempts"], (shared / "runs").read_text()) == (5, 1, "run\n")
    assert (pool.cwd / "out").read_text() == "up\ndown\n"
    assert pool.sh("echo next").stdout == "next\n"


def test_a_job_that_ends_while_the_worker_is_down_reports_and_delivers(make_pool, shared):
    pool = make_pool()
    id = pool.submit(GATED, "--output", pool.cwd / "out", cwd=shared)
    pool.says(id, "up")
    supervisor = pool.daemon("pool")
    os.kill(supervisor, signal.SIGSTOP)
    try:
        pool.kill("worker")
        (shared / "go").touch()
        until(lambda: not pool.loop_devices() and not pool.processes("isolation.init"), "the job to end")
    finally:
        os.kill(supervisor, signal.SIGCONT)
    job = pool.finish(id)
    assert (job["exit_code"], job["attempts"], (pool.cwd / "out").read_text()) == (5, 1, "up\ndown\n")


def test_limits_hold_for_an_adopted_job(make_pool, shared):
    pool = make_pool()
    id = pool.submit(
        GATED.replace("exit 5", "head -c 200M /dev/zero >/tmp/x; sleep 600"), "--disk=50MB", cwd=shared
    )
    pool.says(id, "up")
    pool.kill("worker")
    (shared / "go").touch()
    assert "exceeded its disk limit of 50MB" in pool.finish(id)["reason"]


def test_run_loses_and_repeats_nothing_when_every_daemon_restarts(make_pool):
    pool = make_pool()
    with pool.popen("run", "--", "sh", "-c", "cat; exit 9", stdin=subprocess.PIPE) as run:
        for daemon in ("worker", "agent", "head", "worker"):
            lines = [f"{daemon} {n}\n" for n in range(2000)]
            run.stdin.writelines(lines)
            run.stdin.flush()
            assert run.stdout.readline() == lines[0]
            pool.kill(daemon)
            assert [run.stdout.readline() for _ in lines[1:]] == lines[1:]
        assert run.communicate(timeout=60) == ("", "")
    assert run.returncode == 9


def test_every_job_runs_once_and_is_logged_once_under_a_rain_of_kills(make_pool, shared):
    pool = make_pool({}, "--cpus=8")
    count, chance = 300, random.Random(7)
    (shared / "p.sh").write_text(f"#!/bin/sh\necho $1 >>{shared}/runs; sleep 0.2; echo $1\n")
    text = f"executable = {shared}/p.sh\narguments = $(Process)\noutput = o.$(Process)\nlog = log\nqueue {count}\n"
    id = pool.submit_file(text)
    for daemon in ["head", "agent", "worker"] * 4:
        done = len(list(pool.cwd.glob("o.*"))) + chance.randrange(3, 15)
        until(lambda done=done: len(list(pool.cwd.glob("o.*"))) >= min(done, count), "progress", 60)
        pool.kill(daemon)
    pool.roost("wait", id)
    assert sorted(map(int, (shared / "runs").read_text().split())) == list(range(count))
    assert all((pool.cwd / f"o.{n}").read_text() == f"{n}\n" for n in range(count))

    def logged(code):
        lines = (pool.cwd / "log").read_text().splitlines()
        return sorted(int(line.split(".")[1]) for line in lines if line.startswith(f"{code} ("))

    until(lambda: len(logged("005")) >= count, "the log")
    assert logged("000") == logged("005") == list(range(count))
    assert not list(pool.cwd.glob(".roost-*"))


def test_a_silent_workers_jobs_move_on_or_are_lost_by_how_they_write(make_pool, shared):
    pool = make_pool({"roost_lease": "1s"}, "--cpus=2")
    in_place = pool.submit(GATED, cwd=shared)
    moved = pool.submit(f"echo attempt $ROOST_ATTEMPT; until [ -e {shared}/go ]; do sleep 0.05; done")
    pool.says(in_place, "up")
    pool.says(moved, "attempt 1")
    supervisor = pool.daemon("pool")
    os.kill(supervisor, signal.SIGSTOP)
    try:
        pool.kill("worker")
        assert "may still be writing shared files" in pool.reach(in_place, "lost")["reason"]
        pool.reach(moved, "waiting")
        (shared / "go").touch()
    finally:
        os.kill(supervisor, signal.SIGCONT)
    assert (pool.finish(in_place)["attempts"], pool.finish(moved)["attempts"]) == (1, 2)
    assert pool.roost("logs", moved).stdout == "attempt 2\n"


def test_a_pool_whose_every_process_is_killed_starts_again_with_its_queue(make_pool, shared):
    pool = make_pool()
    id = pool.submit(GATED, cwd=shared)
    pool.says(id, "up")
    deadline = time.monotonic() + 30
    while (pids := pool.processes()) and time.monotonic() < deadline:
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
    pool.start()
    (shared / "go").touch()
    job = pool.finish(id)
    assert (job["exit_code"], job["attempts"]) == (5, 2)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("PRAGMA user_version = 99", "has format 99"),
        ("DROP TABLE live", "is damaged"),
        ("garbage", "not a database"),
    ],
)
@pytest.mark.sqlite
def test_a_store_that_cannot_be_read_is_refused_and_left_alone(make_pool, damage, message):
    pool = make_pool()
    pool.stop()
    store = pool.folder / "head/queue.db"
    if damage != "garbage":
        with closing(sqlite3.connect(store)) as database:
            database.execute(damage)
    else:
        store.write_bytes(b"x" * 8192)
    before = store.read_bytes()
    done = pool.roost("pool", "start", "--dir", pool.folder, check=False)
    assert (done.returncode, store.read_bytes(), pool.processes()) == (1, before, [])
    assert message in done.stderr


@pytest.mark.sqlite
def test_a_head_whose_disk_is_full_says_so_and_carries_on_when_there_is_room(make_pool, shared):
    pool = make_pool()
    pool.stop()
    state = pool.folder / "head"
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2M", "roost-test", state], check=True)
    try:
        pool.start()
        id = pool.submit(GATED, cwd=shared)
        pool.says(id, "up")
        with pool.popen("wait", id) as waiting:
            with suppress(OSError):
                (state / "filler").write_bytes(bytes(4 << 20))
            for command in (["submit", "/bin/true"], ["jobs"]):
                refused = pool.roost(*command, check=False)
                assert (refused.returncode, refused.stdout) == (1, "")
                assert "cannot write to its store: database or disk is full" in refused.stderr
            (shared / "go").touch()
            (state / "filler").unlink()
            assert "exited with code 5" in waiting.communicate(timeout=30)[1]
    finally:
        pool.stop()
        subprocess.run(["umount", state], check=True)


def test_a_start_that_a_dying_worker_never_read_is_sent_again(make_pool):
    pool = make_pool({}, "--cpus=1")
    os.kill(pool.daemon("worker"), signal.SIGSTOP)
    with pool.popen("run", "--", "printenv", "ROOST_ATTEMPT") as client:
        until(lambda: [job["state"] for job in pool.jobs()] == ["running"], "the order to be sent")
        pool.kill("worker")
        assert (client.communicate(timeout=60)[0], client.returncode) == ("1\n", 0)


def test_a_job_whose_worker_dies_before_it_begins_is_still_on_its_first_attempt(make_pool, shared):
    pool = make_pool({"roost_prologue": f"cd {shared}; touch begun; until [ -e go ]; do sleep 0.05; done"})
    id = pool.submit("true")
    until((shared / "begun").exists, "the prologue")
    pool.kill("worker")
    (shared / "go").touch()
    assert (pool.finish(id)["state"], pool.job(id)["attempts"]) == ("completed", 1)
