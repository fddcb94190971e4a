"""Runs that must leave bare hosts as they are."""

import pytest
from cluster import changed_hosts, said

EVERYTHING = "find /etc /opt /srv /usr/local /var/lib -name ldap -prune -o -printf '%p %T@\n'"
SKEW = "ls /usr/lib/*/faketime/libfaketime.so.1 >/etc/ld.so.preload; echo +10m >/etc/faketimerc"


def snapshot(cluster):
    return {
        (host, line)
        for host in cluster.hosts
        for line in cluster.on(host).check_output(EVERYTHING).splitlines()
    }


@pytest.fixture
def faulty_hosts(cluster):
    """The CE's clock is fast. On one worker, a local account hides the directory's."""
    ce, worker = cluster.on(cluster.ce), cluster.on("roost-w2")
    ce.check_output(SKEW)
    worker.check_output("usermod --uid 2902 user2; echo dirk:x:5999:100::/:/bin/sh >>/etc/passwd")
    yield
    ce.check_output("rm /etc/ld.so.preload")
    worker.check_output("usermod --uid 2002 user2; sed -i /^dirk:/d /etc/passwd")


@pytest.mark.usefixtures("faulty_hosts")
def test_every_mistake_is_told_in_one_run_and_no_host_changes(cluster, edited):
    queues = {
        "short": {"max_walltime": "2 fortnights"},
        "long": {"max_waltime": "30d"},
        "fast": {"requirements": "infiniband =="},
        "gpu": {"nodes": ["gpu[1-4]"]},
    }
    inventory = edited(
        {"roost_worker": {"hosts": {"roost-w3": None}}},
        head={"roost_queues": queues, "roost_operator": ["ann"]},
        ce={"roost_ce_rules": [{"subject": "/CN=.*", "pool": "atlas"}], "roost_ca_passphrase": ["hunter2"]},
        w1={"roost_memory": "16 gigs", "roost_scratch_dir": "{{ scratch }}"},
    )
    assert "dirk" not in cluster.on(cluster.head).check_output("getent passwd")
    before = snapshot(cluster)
    rollout = cluster.roll_out(inventory=inventory)
    assert rollout.returncode != 0
    for mistake in (
        "roost-w3: roost_worker is not one of Roost's groups; did you mean roost_workers?",
        "roost-head: roost_operator is not one of Roost's variables; did you mean roost_operators?",
        "roost-head: roost_queues.short.max_walltime: '2 fortnights' is not a",
        "roost-head: roost_queues.long: max_waltime is not a setting; did you mean max_walltime?",
        "roost-head: roost_queues: fast: requirements is not a valid expression",
        "roost-head: roost_queues.gpu: no worker serves this queue",
        "roost-ce: roost_ce_rules names the pool 'atlas', which roost_pool_accounts lacks",
        "roost-ce: roost_ca_passphrase: expected text, got list",
        "roost-w1: roost_memory: '16 gigs' is not a size",
        "roost-w1: roost_scratch_dir: 'scratch' is undefined",
        "roost-ce: the clock is 10m ahead of the controller's",
        "roost-w2: the user user2 has uid 2902, but 2002 on roost-head, roost-w1",
        "roost-w2: the user dirk has uid 5999, but 5001 on roost-head, roost-w1",
    ):
        assert mistake in said(rollout), rollout.stdout
    assert "hunter2" not in rollout.stdout
    assert snapshot(cluster) == before
    assert not (cluster.lab.folder / "ca").exists()


def test_a_bare_site_can_be_previewed(cluster):
    before = snapshot(cluster)
    preview = cluster.roll_out("--check", "--diff")
    assert preview.returncode == 0, preview.stdout
    assert changed_hosts(preview) == set(cluster.hosts)
    for line in (
        "install python3.11",
        "open 7460/tcp in firewalld's zone work",
        "open 443/tcp in ufw",
        "+Description=Roost worker",
        '"grid001": 7013',
    ):
        assert line in preview.stdout
    assert snapshot(cluster) == before
    assert not (cluster.lab.folder / "ca").exists()
