"""Real daemons on stores that are old, damaged or full of old jobs."""

import os
import signal
import sqlite3
from contextlib import closing

import pytest
from benchmarks import history
from tests.support.waiting import until

from roost.store import maintenance, queue

pytestmark = [pytest.mark.slow, pytest.mark.sqlite]


def contents(store):
    return [part.read_bytes() for part in (store, store.with_name(f"{store.name}-wal"))]


def test_a_pool_migrates_prunes_and_bounds_its_logs_and_stops_at_damage(make_pool, tmp_path):
    (folder := tmp_path / "pool").mkdir()
    for name in ("head", "logs"):
        (folder / name).mkdir()
    (folder / "pool.lock").touch()
    (folder / "logs/agent.log").write_text("an old line\n" * 5000)
    history.fill(store := folder / "head/queue.db", 300)
    maintenance.migrate(store, queue.FORMAT, 6)

    pool = make_pool({"roost_keep_history": "1s", "roost_log_size": "20KB"}, folder=folder)
    assert store.with_suffix(".format-6").exists()
    id = pool.submit("true", "--hold")
    until(lambda: pool.roost("history", "--all", "--json").stdout == "[]\n", "the history to go")
    assert "removed from the history" in pool.roost("why", "1", check=False).stderr
    assert " 300 " in pool.roost("usage", "--days=400").stdout.splitlines()[-1]
    until(lambda: (folder / "logs/agent.log").stat().st_size < 10_000, "the log to be cut")
    assert (folder / "logs/agent.log.1").stat().st_size == 20 << 10

    os.kill(head := pool.daemon("head"), signal.SIGTERM)
    until(lambda: pool.daemon("head") != head and pool.jobs(), "the next head")
    with closing(sqlite3.connect(store)) as database:
        with database:
            database.execute("UPDATE live SET record = x'c1' WHERE submission = ?", (id,))
        os.kill(head := pool.daemon("head"), signal.SIGSTOP)
    before = contents(store)
    os.kill(head, signal.SIGKILL)
    until((folder / "logs/refusal").exists, "the next head to give up")
    refused = pool.roost("pool", "start", "--dir", folder, check=False)
    assert "is damaged: a record cannot be read" in refused.stderr
    pool.stop()
    assert contents(store) == before
    assert before[1]
    log = (folder / "logs/head.log").read_text()
    assert (log.count("is damaged"), log.count("Traceback")) == (1, 0)
