"""From SQLite to two heads, and through the loss of either."""

import json
import re
import time
from contextlib import ExitStack, contextmanager
from itertools import pairwise

from cluster import LINGER
from operations.operating import changes
from pair import CE, DB, HEAD, HEAD2, HEADS, W1, Stream


def history(desk):
    return json.loads(desk.site.on(HEAD).check_output("roost history --all --json --limit 100000"))


def test_the_queue_moves_to_postgresql_under_running_jobs(desk):
    assert desk.site.submit("echo before").stdout() == "before"
    held, before = desk.site.submit("echo held", "--hold"), history(desk)
    desk.set_groups(head=HEADS, database=[DB])
    assert "Run move_store.yml" in desk.play("site", fails=True)
    assert not desk.site.on(DB).file("/opt/roost").exists
    desk.site.on(DB).check_output("ufw allow 22/tcp && ufw --force enable")
    with desk.busy():
        desk.play("move_store")
    assert all(record in history(desk) for record in before)
    held.folder.output(f"roost release {held.id}")
    assert held.stdout() == "held"
    assert desk.leader() in HEADS


def test_a_second_run_changes_nothing(desk):
    assert changes(desk.play("move_store")) == 0


def test_the_database_admits_only_the_heads_own_logins(desk):
    def log_in(host, key, user="roost", mode="verify-full"):
        files = f"sslkey=/etc/roost/pki/{key}.key sslcert=/etc/roost/pki/{key}.crt"
        options = (
            f"host={DB} dbname=roost user={user} sslmode={mode} sslrootcert=/etc/roost/pki/ca.crt {files}"
        )
        program = f"import psycopg; psycopg.connect({options!r})"
        return desk.site.on(host).run("/opt/roost/current/bin/python -c %s", program).stderr

    assert log_in(HEAD2, "store") == ""
    for host, key in ((W1, "node"), (HEAD, "node"), (HEAD, "portal")):
        assert "certificate authentication failed" in log_in(host, key)
    assert "no pg_hba.conf entry" in log_in(HEAD, "store", user="postgres")
    assert "no pg_hba.conf entry" in log_in(HEAD, "store", mode="disable")


def faults(desk):
    """Each is given the leader, and yields once it is ready with a function that strikes."""

    def cut(incoming, outgoing):
        @contextmanager
        def fault(leader):
            others = [host for host in (*HEADS, DB, CE, W1) if host != leader]
            with ExitStack() as stack:
                yield lambda: stack.enter_context(
                    desk.cut(leader, incoming=incoming(others), outgoing=outgoing(others))
                )

        return fault

    def nodes(others):
        return set(others) - {DB}

    return {
        "kill -9": lambda leader: desk.signalled(leader, "KILL"),
        "frozen": lambda leader: desk.signalled(leader, "STOP"),
        "cut off from everything": cut(list, list),
        "cut off from the database": cut(lambda _: [DB], lambda _: [DB]),
        "heard by nobody": cut(lambda _: [], list),
        "cut off from all but the database": cut(nodes, nodes),
    }


def test_the_standby_takes_over_and_there_are_never_two_leaders(desk, capsys):
    long_jobs = [desk.site.submit(f"echo $$ >>pids; {LINGER}", user="user2").started() for _ in range(2)]
    streams = {host: Stream(desk.site, host) for host in (CE, *HEADS)}
    with desk.witnessed() as reigns:
        for name, fault in faults(desk).items():
            old = desk.leader()
            [new] = set(HEADS) - {old}
            desk.await_attendance()
            streams[CE].first_after(time.time())
            with fault(old) as strike:
                began = time.time()
                strike()
                back = streams[CE].first_after(time.time())
                assert reigns()[-1].address == desk.address(new), name
                desk.site.folder().output("roost run -- true")
                if name == "cut off from everything":  # Its own user can reach no other head.
                    assert all(
                        receipt.answered < reigns()[-1].first for receipt in streams[old].receipts()[-1:]
                    )
            with capsys.disabled():
                print(f"\n{name}: submissions worked again after {back.answered - began:.1f} s", end="")
            streams[old].first_after(time.time())
        terms = reigns()
    assert len(terms) > len(faults(desk))
    assert all(earlier.term < later.term for earlier, later in pairwise(terms)), terms
    results = {host: stream.finish() for host, stream in streams.items()}
    for ids, ran, _ in results.values():
        assert sorted(ran) == sorted(f"{id}.0" for id in ids)
    assert results[CE][2] == ""
    given = [id for ids, _, _ in results.values() for id in ids]
    assert len(set(given)) == len(given)
    for job in long_jobs:
        job.let_go()
        assert (job.result()["state"], job.record()["attempts"]) == ("completed", 1)
        assert len(job.folder.output("cat pids").split()) == 1
    with capsys.disabled():
        print(f"\n{len(terms)} terms, none overlapping; {len(given)} jobs acknowledged, each run once")


def test_either_portal_serves_users_and_metrics(desk):
    token = desk.site.on(HEAD2).check_output("roost token create --metrics --name prometheus")
    for head in HEADS:
        fetch = (
            f"curl -fsS --cacert /etc/roost/pki/ca.crt -H 'Authorization: Bearer {token}' https://{head}:7443"
        )
        assert 'roost_nodes{state="up"} 1' in desk.site.on(CE).check_output(f"{fetch}/metrics")
    assert f"https://{desk.leader()}:7443/" in desk.site.folder().output("roost portal")


def test_a_backup_is_restored_under_running_jobs(desk):
    running, before = desk.site.submit(LINGER).started(), history(desk)
    [backup] = re.findall(r"The backup is in (\S+)", desk.play("backup"))
    later, lost = desk.site.submit(LINGER).started(), desk.site.submit("true", "--hold")
    report = desk.play("restore", backup=backup, force="true")
    assert "Jobs adopted from the workers: 2" in report
    assert history(desk) == before
    assert int(desk.site.submit("true").id) > int(lost.id)
    for job in (running, later):
        job.let_go()
        assert (job.result()["state"], job.record()["attempts"]) == ("completed", 1)
    assert desk.leader() in HEADS
