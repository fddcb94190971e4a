"""Every change in this file is made under one long job and a steady stream of short ones."""

import json

import pytest
from lab.shell import wait_for
from operating import changes

HEAD, CE, W1, W2, W3 = HOSTS = ("roost-head", "roost-ce", "roost-w1", "roost-w2", "roost-w3")
MIGRATING = {
    "__init__.py": (r'__version__ = ".*"', '__version__ = "99.0.0"'),
    "store/queue.py": (
        r"\Z",
        "\nfrom roost.store.database import Migration\n"
        'step = Migration("CREATE TABLE later (x)", "DROP TABLE later")\n'
        "FORMAT = FORMAT._replace(migrations=(*FORMAT.migrations, step))",
    ),
}
#: A fault that only a test job finds, and only on the third worker: jobs get all the memory they like.
LEAKY = {
    "isolation/cgroups.py": (
        r"\Z",
        '\nif __import__("socket").gethostname() == "roost-w3":\n'
        "    _Limits = Limits\n"
        "    def Limits(memory, *rest, **more):\n"
        "        return _Limits(None, *rest, **more)\n",
    )
}


@pytest.fixture(scope="module", autouse=True)
def _busy(desk):
    with desk.busy():
        yield


def store_format(desk):
    query = "import sqlite3; print(*sqlite3.connect('/var/lib/roost/head/queue.db').execute('PRAGMA user_version'))"
    return desk.site.on(HEAD).check_output("runuser -u roost -- python3 -c %s", query)


def test_adding_a_worker_restarts_nothing_elsewhere(desk):
    before = desk.processes(HEAD, CE, W1, W2)
    assert "the site has no host roost-w3" in desk.play("add", target=W3, fails=True)
    desk.set_workers(W1, W2, W3)
    assert "roost-w3 ok ok ok ok ok ok ok ok ok" in desk.play("add", target=W3)
    assert desk.processes(HEAD, CE, W1, W2) == before


def test_changing_a_queue_restarts_nothing(desk):
    before, folder = desk.processes(*HOSTS), desk.site.folder()
    desk.set_variables(roost_queues={"normal": {"default": True}, "third": {"nodes": [W3]}})
    desk.play("site")
    assert folder.output("roost run --queue third -- hostname") == W3
    assert desk.processes(*HOSTS) == before


def test_a_drain_outlasts_a_rollout_until_the_worker_is_resumed(desk):
    assert "Name the hosts" in desk.play("drain", fails=True)
    assert changes(desk.play("drain", "--check", target=W2)) == 1
    assert desk.site.node(W2)["state"] == "up"
    desk.play("drain", target=W2, reason="new disk")
    assert changes(desk.play("drain", target=W2, reason="new disk")) == 0
    desk.play("site", "--limit", f"{HEAD},{W2}")
    assert (desk.site.node(W2)["state"], desk.site.node(W2)["reason"]) == (
        "drained",
        "drained by root: new disk",
    )
    desk.play("resume", target=W2)
    assert desk.site.node(W2)["state"] == "up"


def test_a_failed_gate_rolls_its_batch_back_and_migrates_nothing(desk):
    [[old]], format = desk.releases(HEAD), store_format(desk)
    leaky = desk.release("leaky", MIGRATING | LEAKY)
    output = desk.play("upgrade", collection=leaky, fails=True, batch=2)
    assert "roost-w3 memory it used 200MB of 64MB" in output
    [[new]] = desk.releases(HEAD)
    assert new.startswith("99.0.0")
    assert desk.releases(*HOSTS) == [{new}, {new}, {new}, {old}, {old}]
    assert store_format(desk) == format
    assert "was rolled back" in desk.play("site", collection=leaky, fails=True)

    desk.play("rollback", collection=leaky)
    assert desk.releases(*HOSTS) == [{old}] * 5


def test_a_head_that_does_not_start_is_rolled_back_at_once(desk):
    before, others = desk.releases(HEAD), desk.processes(*HOSTS[1:])
    broken = desk.release("broken", {"head/__main__.py": (r"\A", "raise SystemExit('broken on purpose')\n")})
    assert "broken on purpose" in desk.play("upgrade", collection=broken, fails=True)
    assert desk.releases(HEAD) == before
    assert desk.processes(*HOSTS[1:]) == others


def test_an_upgrade_migrates_the_store_and_a_rollback_takes_it_back(desk):
    old, format = desk.releases(*HOSTS), store_format(desk)
    good = desk.release("good", MIGRATING)
    desk.play("upgrade", "--check", collection=good, batch="100%")
    assert desk.releases(*HOSTS) == old
    desk.play("upgrade", collection=good, batch="100%")
    assert all(name.startswith("99.0.0") for names in desk.releases(*HOSTS) for name in names)
    assert store_format(desk) > format
    assert changes(desk.play("upgrade", collection=good)) == 0
    assert len(desk.site.on(HEAD).check_output("ls -d /opt/roost/*-*").split()) == 2
    assert "run rollback.yml" in desk.play("site", "--limit", HEAD, fails=True)

    desk.play("rollback", collection=good)
    assert (desk.releases(*HOSTS), store_format(desk)) == (old, format)
    assert changes(desk.play("rollback", collection=good)) == 0
    assert changes(desk.play("site")) == 0


def test_the_ca_is_replaced_and_the_old_one_opens_nothing(desk):
    def trusted():
        return {desk.site.on(host).file("/etc/roost/pki/ca.crt").content_string for host in HOSTS}

    worker, [old] = desk.site.on(W3), trusted()
    worker.check_output("cp /etc/roost/pki/node.crt /root/old.crt")
    assert "roost-w3 would be cut off" in desk.play("replace_ca", "--limit", f"!{W3}", fails=True)
    desk.play("replace_ca")
    [new] = trusted()
    assert new.count("BEGIN") == 1
    assert new != old
    assert desk.play("verify").count(" ok" * 9) == 3

    desk.play("drain", target=W3)
    worker.check_output("cp /root/old.crt /etc/roost/pki/node.crt && systemctl restart roost-worker")
    wait_for(lambda: "may not trust" in worker.check_output("journalctl -u roost-worker -n 3"), "a refusal")
    desk.play("renew", "--limit", W3)
    desk.play("resume", target=W3)
    assert desk.site.node(W3)["state"] == "up"


def test_a_removed_worker_cannot_rejoin(desk):
    worker = desk.site.on(W3)
    worker.check_output(
        "tar -cf /root/all.tar -C / etc/roost opt/roost $(cd /; echo etc/systemd/system/roost-*)"
    )
    assert f"The site needs {HEAD}" in desk.play("remove", target=HEAD, fails=True)
    desk.play("remove", target=W3)
    assert not worker.file("/etc/roost").exists
    desk.play("remove", target=W3)
    assert "roost-w3 was removed" in desk.play("site", fails=True)

    # The head still has it as a member, so only the revocation keeps it out.
    worker.check_output(
        "tar -xf /root/all.tar -C / && systemctl daemon-reload && systemctl start roost-worker"
    )
    wait_for(lambda: "is revoked" in worker.check_output("journalctl -u roost-worker -n 3"), "a refusal")
    assert desk.site.node(W3)["state"] == "absent"

    key = worker.file("/etc/roost/pki/node.key").sha256sum
    desk.play("add", "--limit", f"{HEAD},{W3}", target=W3)
    assert worker.file("/etc/roost/pki/node.key").sha256sum != key


def test_a_worker_that_has_left_the_inventory_can_still_be_revoked(desk):
    desk.play("drain", target=W3)
    desk.set_variables()
    desk.set_workers(W1, W2)
    desk.play("remove", target=W3)
    worker = desk.site.on(W3)
    wait_for(lambda: "is revoked" in worker.check_output("journalctl -u roost-worker -n 3"), "a refusal")
    desk.play("site")
    status = json.loads(desk.site.on(HEAD).check_output("roost status --json"))
    assert (status["workers"], status["problems"]) == (2, [])
