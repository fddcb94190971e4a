"""A pool's queue goes from SQLite to PostgreSQL, and by a backup either way."""

import json

import pytest
import yaml

pytestmark = [pytest.mark.slow, pytest.mark.sqlite]


def store(pool, database, verb, *arguments, **how):
    config = yaml.safe_load((pool.folder / "config/head.yml").read_text()) | {"database": database}
    (path := pool.cwd / "head.yml").write_text(yaml.safe_dump(config))
    return pool.roost("store", verb, "--config", path, *arguments, **how)


def refusal(pool, database):
    (path := pool.cwd / "pool.yml").write_text(yaml.safe_dump({"roost_postgresql": database}))
    return pool.roost("pool", "start", "--dir", pool.folder, "--config", path, check=False).stderr


def seen(pool, finished):
    tokens = [line.split()[0] for line in pool.roost("token", "list").stdout.splitlines()]
    return pool.jobs(), pool.job(finished), pool.roost("usage", "--json").stdout, tokens


def test_a_site_moves_with_all_that_it_has_and_can_go_back(make_pool, postgres):
    pool, database = make_pool(), postgres.database()
    pool.finish(finished := pool.submit("exit 3"))
    held = pool.submit("true", "--hold")
    pool.roost("token", "create")
    before = seen(pool, finished)
    assert "another daemon" in store(pool, database, "move", check=False).stderr
    pool.stop()
    assert "`roost store move` moves it" in refusal(pool, database)

    files = {path: path.read_bytes() for path in (pool.folder / "head").glob("*.db")}
    assert [json.loads(store(pool, database, "move").stdout)["changed"] for _ in range(2)] == [True, False]
    assert "the queue is in PostgreSQL" in refusal(pool, None)
    pool.start({"roost_postgresql": database})
    assert seen(pool, finished) == before
    pool.roost("release", held)
    assert pool.finish(held)["state"] == "completed"
    assert int(later := pool.submit("true", "--hold")) == int(held) + 1
    store(pool, database, "backup", "backup")
    assert "only for SQLite" in store(pool, database, "migrate", "head", "--to=6", check=False).stderr
    pool.stop()
    assert files == {path: path.read_bytes() for path in files}

    postgres.sql("DROP TABLE roost_queue.live", database["name"])
    assert "has no table live" in store(pool, database, "check", check=False).stderr
    for home in (database, None):
        store(pool, home, "restore", "--replace", "backup")
        store(pool, home, "check")
    pool.start({})
    assert [job["id"] for job in pool.jobs()] == [f"{later}.0"]
    assert before[3][1] not in seen(pool, finished)[3]
    pool.stop()
    assert "has a queue of its own" in store(pool, database, "move", check=False).stderr


def test_a_head_on_sqlite_never_loads_postgresqls_library(pool):
    with open(f"/proc/{pool.daemon('head')}/maps") as libraries:
        assert "psycopg" not in libraries.read()
    config = pool.folder / "config/head.yml"
    imports = pool.roost("store", "status", "--config", config, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert ("roost.store" in imports, "psycopg" in imports) == (True, False)
