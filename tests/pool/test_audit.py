"""Administrative actions are on record, with those that were refused."""

import json
import os
import signal

import pytest
from tests.support.waiting import until

from roost.client.api import Client
from roost.model.node import Scope

pytestmark = pytest.mark.slow


def deeds(pool, *options):
    return json.loads(pool.roost("audit", "--json", *options).stdout)[::-1]


def test_what_operators_do_and_what_users_try_is_on_record(make_pool, user1, user2):
    pool, forged = make_pool(), "disk\nINFO audit: user='x' \x1b[2J"
    own, theirs = pool.submit("true", "--hold"), pool.submit("true", "--hold", user=user1)
    with Client(pool.socket) as client:
        node = client.nodes()[0].name
        client.pause(Scope("node", node), forged)
    pool.roost("edit", "--priority=3", theirs)
    pool.roost("cancel", own)
    pool.roost("drain", "nowhere", check=False)
    for command in (["cancel", theirs], ["audit"]):
        assert pool.roost(*command, user=user2, check=False).returncode == 1
    pool.roost("hold", theirs, user=user1)
    pool.roost("cancel", theirs)
    pool.kill("head")
    config = pool.folder / "config/head.yml"
    start = "lead" if pool.database else "start"
    until(lambda: len(deeds(pool, f"--action={start}")) == 2, "the head to start again")
    config.write_text(config.read_text().replace("\nsettings:\n", "\nsettings:\n  roost_lease: 1h\n"))
    os.kill(pool.daemon("head"), signal.SIGHUP)
    found = until(lambda: (found := deeds(pool))[-1]["action"] == "reload" and found, "the reload")

    name, job = user2.pw_name, f"job {theirs}"
    assert [(one["user"], one["action"], one["outcome"]) for one in found] == [
        ("the head", start, "done"),
        ("root", "drain", "done"),
        ("root", "edit", "done"),
        ("root", "drain", "failed"),
        (name, "cancel", "refused"),
        (name, "list", "refused"),
        ("root", "cancel", "done"),
        ("the head", start, "done"),
        ("the head", "reload", "done"),
    ]
    assert {one["host"] for one in found} == {node}
    assert json.loads(found[1]["detail"]) == {"reason": forged}
    assert (found[6]["subject"], found[6]["result"]) == (f"{job} ({user1.pw_name})", "jobs changed: 1")
    assert found[8]["subject"] == "roost_lease"
    assert deeds(pool, "--user=root", f"--about={job}", "--since=1h") == [found[2], found[6]]
    table, log = pool.roost("audit").stdout, (pool.folder / "logs/head.log").read_text()
    assert table.count("\n") == len(found) + 1
    assert sum(line.split(" ", 2)[2].startswith("INFO audit: ") for line in log.splitlines()) == len(found)
    assert "\x1b" not in table + log
