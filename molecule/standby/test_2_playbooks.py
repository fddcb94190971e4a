"""The other playbooks, with two heads and a database."""

import re

import pytest
from cluster import LINGER
from lab import containers
from lab.shell import wait_for
from operations.operating import changes
from pair import CE, DB, HEAD, HEAD2, HEADS, W1

pytestmark = [pytest.mark.campaign, pytest.mark.timeout(1800)]
PASSWORD = "a 'pass' word: $1\\"


def back_up(desk, **how):
    [backup] = re.findall(r"The backup is in (\S+)", desk.play("backup", **how))
    return backup


def test_a_preview_finds_nothing_to_change(desk):
    assert changes(desk.play("site", "--check")) == 0


def test_the_ca_is_replaced_under_jobs(desk):
    with desk.busy():
        desk.play("replace_ca")
    assert desk.leader() in HEADS


def test_an_upgrade_and_its_rollback_take_both_heads(desk):
    hosts = (*HEADS, DB, CE, W1)
    before = desk.releases(*HEADS)
    new = desk.release("next", {"__init__.py": (r"\Z", "\n# Another release.\n")})
    with desk.busy():
        desk.play("upgrade", collection=new)
        links = {desk.site.on(host).check_output("readlink /opt/roost/current") for host in hosts}
        assert len(links) == 1
        assert desk.releases(*HEADS) != before
        desk.play("rollback", collection=new)
    assert desk.releases(*HEADS) == before


def test_the_site_is_operated_while_the_first_head_is_off(desk):
    containers.stop(desk.site.lab, HEAD)
    try:
        desk.play("drain", target=W1)
        assert "drained" in desk.site.node(W1)["reason"]
        desk.play("resume", target=W1)
        assert desk.site.submit("echo served").stdout() == "served"
        back_up(desk, fails=True)  # Ansible's status tells of the host that it could not reach.
    finally:
        containers.start(desk.site.lab, HEAD)
    assert desk.leader() in HEADS


def test_a_removed_head_is_shut_out_of_the_database_and_can_be_added_again(desk):
    assert "The site needs roost-db" in desk.play("remove", target=DB, fails=True)
    assert "The site needs" in desk.play("remove", target="roost_head", fails=True)
    node = desk.site.on(HEAD2)
    node.check_output("cp -a /etc/roost/pki /root/pki")
    files = "sslkey=/root/pki/store.key sslcert=/root/pki/store.crt sslrootcert=/root/pki/ca.crt"
    program = (
        f"import psycopg; psycopg.connect('host={DB} dbname=roost user=roost sslmode=verify-full {files}')"
    )
    with desk.busy():
        desk.play("remove", target=HEAD2)
        desk.play("add", target=HEAD2)
    assert "certificate revoked" in node.run("/opt/roost/current/bin/python -c %s", program).stderr
    assert desk.leader() in HEADS


def test_a_lost_database_host_is_restored(desk):
    running, backup = desk.site.submit(LINGER).started(), back_up(desk)
    containers.replace(desk.site.lab, DB)
    assert "roost-db has no queue" in desk.play("site", fails=True)
    desk.play("restore", backup=backup)
    running.let_go()
    assert (running.result()["state"], running.record()["attempts"]) == ("completed", 1)


def test_a_site_returns_to_sqlite_only_by_a_restore(desk):
    desk.play("remove", target=HEAD2)
    desk.set_groups(head=[HEAD])
    desk.play("site")
    running, backup = desk.site.submit(LINGER).started(), back_up(desk)
    desk.set_groups(database=[])
    assert "no longer names" in desk.play("site", fails=True)
    desk.play("restore", backup=backup, force="true")
    desk.site.on(DB).check_output("systemctl stop roost-database")
    running.let_go()
    assert (running.result()["state"], running.record()["attempts"]) == ("completed", 1)


def test_a_move_to_the_site_s_own_server_fails_safely_and_shows_no_password(desk):
    server = desk.site.on(DB)
    server.check_output("echo 'hostssl own owner all scram-sha-256' >>/etc/roost/pg_hba.conf")
    server.check_output("systemctl start roost-database")
    desk.sql(f"CREATE ROLE owner LOGIN PASSWORD $q${PASSWORD}$q$")
    desk.sql("CREATE DATABASE own OWNER owner")
    desk.sql("REVOKE CREATE ON DATABASE own FROM owner")
    own = {"hosts": [DB], "name": "own", "user": "owner"}
    trusted = own | {"ca": "/etc/roost/pki/ca.crt"}
    with desk.busy():
        desk.set_variables(roost_postgresql=own, roost_database_password=PASSWORD)
        assert "The head keeps its settings" in desk.play("move_store", "--limit=roost_head", fails=True)
        desk.set_variables(roost_postgresql=trusted, roost_database_password=PASSWORD)
        assert "The move failed" in desk.play("move_store", "--limit=roost_head", fails=True)
        desk.sql("GRANT CREATE ON DATABASE own TO owner")
        assert "'pass'" not in desk.play("move_store", "--diff", "-vvv")
    head = desk.site.on(HEAD, "user1")
    assert head.run("grep -rsF \"'pass'\" /etc/roost /etc/systemd/system").stdout == ""
    assert "'pass'" not in desk.site.on(HEAD).check_output("journalctl")
    desk.set_variables(roost_postgresql=trusted, roost_database_password="mistyped")
    assert "The head keeps its settings" in desk.play("site", "--limit=roost_head", fails=True)
    assert desk.site.on(HEAD).file("/etc/roost/database-password").content_string == PASSWORD
    desk.sql("CREATE DATABASE empty OWNER owner")
    server.check_output("echo 'hostssl empty owner all scram-sha-256' >>/etc/roost/pg_hba.conf")
    server.check_output("systemctl reload roost-database")
    desk.set_variables(roost_postgresql=trusted | {"name": "empty"}, roost_database_password=PASSWORD)
    assert "The database has no queue" in desk.play("site", "--limit=roost_head", fails=True)
    assert desk.site.submit("echo served").stdout() == "served"


def test_uninstalling_keeps_the_database_unless_told_otherwise(desk):
    desk.set_variables()
    desk.set_groups(database=[DB])
    assert "roost-db has the queue" in desk.play("uninstall", target=DB, fails=True)
    data = desk.site.on(DB).file("/var/lib/postgresql/roost")
    desk.play("uninstall", target="all")
    wait_for(lambda: desk.site.on(DB).run("pgrep -x postgres").rc, "PostgreSQL to end")
    assert data.exists
    desk.play("uninstall", target="all", purge="true")
    assert not data.exists
