"""Pool accounts over their whole life, and bans, on real daemons."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml
from lab.gridca import new_authority
from tests.ce.grid import GridUser, adl
from tests.support.accounts import as_account, temporary_account
from tests.support.second_ce import second_ce
from tests.support.waiting import until

from roost.client.api import Client
from roost.model.errors import RoostError
from roost.model.grid import GridOrigin
from roost.model.lease import Holder
from roost.model.spec import JobArray, JobSpec
from roost.wire.leases import Leased, TakeLease

pytestmark = pytest.mark.slow

#: How many accounts each has. Each test has a pool of accounts to itself, for those whose names begin with its own.
POOLS = {"one": 1, "two": 2, "ban": 2, "late": 2}
PREFIX = f"roost-l{os.getpid()}"


@pytest.fixture(scope="module")
def land():
    """A folder that jobs see, and the accounts that have their homes in it."""
    folder = Path(tempfile.mkdtemp(prefix="roost-leases-", dir="/var/lib"))
    folder.chmod(0o755)
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, folder)
        (folder / "scratch").mkdir()
        for path in (folder / "scratch", folder):
            path.chmod(0o755)
        (folder / "common").mkdir()
        (folder / "common").chmod(0o1777)
        accounts, uids = {}, iter(range(59000 + os.getpid() % 140 * 7, 60000))
        for name in (f"{pool}{n + 1:03}" for pool, count in POOLS.items() for n in range(count)):
            options = f"--home-dir={folder / name}", f"--uid={next(uids)}"
            accounts[name] = stack.enter_context(temporary_account(PREFIX + name, *options))
            (folder / name).mkdir(0o700)
            os.chown(folder / name, accounts[name].pw_uid, accounts[name].pw_gid)
        yield folder, accounts


@pytest.fixture(scope="module")
def ca(tmp_path_factory):
    return new_authority(tmp_path_factory.mktemp("leases"))


@pytest.fixture(scope="module")
def site(land, ca, make_module_pool):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    variables = {
        "roost_ce_port": port,
        "roost_ce_trusted_cas": [str(ca.install(ca.file.with_name("certificates")).parent)],
        "roost_ce_voms_servers": {"vo": [{"subject": "/DC=test/O=Grid/CN=voms", "issuer": ca.subject}]},
        "roost_ce_rules": [
            {"fqan": "/vo/Role=production", "pool": f"{PREFIX}two", "group": "vo/production"},
            *({"subject": f".*/CN={pool} .*", "pool": PREFIX + pool} for pool in POOLS),
        ],
        "roost_groups": {"vo": {"groups": {"production": {}}}},
        "roost_pool_accounts": {PREFIX + pool: {"count": count} for pool, count in POOLS.items()},
        "roost_ce_lease_idle": "2s",
        "roost_user_scratch": str(land[0] / "scratch"),
        "roost_wipe_paths": [str(land[0] / "common")],
        "roost_default_disk": "100MB",
    }
    pool = make_module_pool(variables, "--cpus=4", "--memory=2GB")
    pool.ce_port = port
    return pool


def leases(site, pool):
    return json.loads(site.roost("ce", "leases", "--json", PREFIX + pool).stdout)


def attempt(user, script="true"):
    """The status and reason of a new job, whether the whole request is refused or not."""
    reply = user.request("POST", "jobs?action=new", adl(script), {"Accept": "application/json"})
    if reply.status != 201:
        return reply.status, reply.text
    (row,) = json.loads(reply.body)["job"]
    return int(row["status-code"]), row.get("id") or row["reason"]


def test_two_ces_agree_on_accounts_and_serve_known_users_without_the_head(site, ca):
    ann, bob = ca.user("two ann"), ca.user("two bob")
    producer = ann.proxy(voms=[ca.host("voms").attributes(ann, "vo", "/vo/Role=production", "/vo")])
    with second_ce(site) as other:
        users = [
            GridUser(site, ann),
            GridUser(other, producer),
            GridUser(other, ann),
            GridUser(site, producer),
        ]
        jobs = [user.submit("id -un") for user in users]
        for user, job in zip(users, jobs, strict=True):
            user.finish(job)
        ran_as = [user.get(job, "out").text.strip() for user, job in zip(users, jobs, strict=True)]
        assert ran_as == [f"{PREFIX}two001", f"{PREFIX}two002"] * 2
        assert sorted(users[0].ids()) == sorted([jobs[0], jobs[3]])
        assert attempt(GridUser(other, bob))[0] == 403

        os.kill(head := site.daemon("head"), signal.SIGSTOP)
        try:
            site.kill("ce")
            until(lambda: (site.folder / "logs/ce.log").read_text().count("serving grid") == 2, "the CE")
            job = users[3].submit("id -un")
        finally:
            os.kill(head, signal.SIGKILL)
        users[3].finish(job)
        assert users[3].get(job, "out").text.strip() == ran_as[3]
        assert [len(lease["ces"]) for lease in leases(site, "two")] == [2, 2]

    names = "AcctGroup", "x509userproxysubject", "x509UserProxyFirstFQAN"
    shown = site.tool("condor_history", "-limit", "1", "-af:,", *names).stdout
    assert shown == f"vo.production, {ann.subject}, /vo/Role=production\n"
    found = json.loads(site.roost("ce", "map", "--json", "--proxy", producer.file).stdout)
    assert (found["rule"], found["group"], found["account"]) == (1, "vo/production", ran_as[1])


def test_an_idle_account_changes_hands_only_once_it_is_wiped(site, land, ca):
    folder, account = land[0], land[1]["one001"]
    old, new = GridUser(site, ca.user("one old")), GridUser(site, ca.user("one new"))
    home, scratch = folder / "one001", folder / "scratch" / account.pw_name
    (precious := folder / "precious").mkdir()
    (precious / "file").touch()
    for path in (precious, precious / "file"):
        os.chown(path, account.pw_uid, account.pw_gid)
    job = old.submit(
        f"set -e; cd {home}; mkdir -p .ssh/shut {folder}/common/shut; touch .ssh/shut/key {folder}/common/shut/x; "
        f"touch {scratch}/x; ln -s {precious} link; ln -s {precious} {folder}/common/link; "
        f"chmod 0 .ssh/shut {folder}/common/shut; chmod 777 ."
    )
    old.finish(job)
    (number,) = [one["id"] for one in json.loads(site.roost("history", "--json", user=account).stdout)]
    site.finish(site.submit("touch $SCRATCHDIR/x", "--scratch=local:20MB", user=account, cwd=home))
    assert len(json.loads(site.roost("scratch", "list", "--json").stdout)) == 1
    status, reason = attempt(new)
    assert (status, "every account of the pool" in reason) == (403, True)

    (stuck := home / "root's").mkdir()
    (stuck / "file").touch()
    with subprocess.Popen(["sleep", "600"], cwd="/", **as_account(account)) as stray:
        try:
            old.act("clean", job)
            until(lambda: leases(site, "one")[0]["state"] == "idle", "the account to be idle")
            assert attempt(new)[0] == 503
            assert stray.wait(10) == -signal.SIGKILL
        finally:
            stray.kill()
    until(lambda: "cannot remove" in leases(site, "one")[0]["note"], "the wipe to fail", 120)
    (lease,) = leases(site, "one")
    assert (lease["state"], f"cannot remove {str(stuck)!r}" in lease["note"]) == ("dirty", True), lease
    assert "could not be wiped" in site.roost("status", check=False).stdout

    shutil.rmtree(stuck)
    job = until(lambda: (tried := attempt(new, "id -un"))[0] == 201 and tried[1], "the account to be wiped")
    assert [*home.iterdir(), *scratch.iterdir(), *(folder / "common").iterdir()] == []
    assert (home.stat().st_mode & 0o777, (precious / "file").exists()) == (0o700, True)
    assert json.loads(site.roost("scratch", "list", "--json").stdout) == []
    new.finish(job)
    assert new.get(job, "out").text.strip() == account.pw_name
    assert attempt(old)[0] == 403

    assert len(json.loads(site.roost("history", "--json", user=account).stdout)) == 1
    assert (
        site.tool(
            "condor_history",
            "-af",
            "ClusterId",
            "-constraint",
            f"ClusterId == {int(float(number))}",
            user=account,
        ).stdout
        == ""
    )
    assert "there is no job" in site.roost("why", number, user=account, check=False).stderr
    assert site.job(number)["state"] == "completed"


def test_only_a_ce_speaks_of_grid_users(site, land):
    with Client(site.socket) as client:
        with pytest.raises(RoostError, match="only a compute element"):
            client.submit([JobArray(JobSpec("/", "/bin/true", grid=GridOrigin("/CN=boss")))])
        with pytest.raises(RoostError, match="only a compute element"):
            client.call(TakeLease(Holder(f"{PREFIX}ban", "/CN=boss")), Leased)
    assert "not an operator" in site.roost("ce", "leases", user=land[1]["ban001"], check=False).stderr


def test_a_ban_kills_jobs_and_keeps_the_evidence(site, ca):
    mallory = GridUser(site, ca.user("ban mallory"))
    brief = "<WipeTime>1</WipeTime>"
    running, waiting = mallory.submit("sleep 600"), mallory.submit(inputs=["never"], application=brief)
    mallory.reach(running, "RUNNING")
    (number,) = [job["id"] for job in site.jobs("--all") if job["owner"] == f"{PREFIX}ban001"]

    path = site.folder / "config/ce.yml"
    config = yaml.safe_load(path.read_text())
    ban = {"subject": mallory.credential.subject, "reason": "ticket 7"}
    config["settings"] |= {"roost_ce_bans": [ban], "roost_ce_upload_wait": "2s"}
    path.write_text(yaml.safe_dump(config))
    site.kill("ce", signal.SIGTERM)
    site.reach(number, "cancelled")
    assert attempt(mallory) == (403, f"{ban['subject']} is banned from this site\n")
    assert f"killing {waiting}" in (site.folder / "logs/ce.log").read_text()
    later = GridUser(site, ca.user("ban other")).submit(application=brief)
    until(lambda: not (site.folder / "ce/sessions" / later).exists(), "a later job to expire")
    assert {running, waiting} <= {path.name for path in (site.folder / "ce/sessions").iterdir()}
    assert leases(site, "ban")[0]["state"] == "leased"

    told = site.roost("ce", "map", ban["subject"], check=False)
    assert (told.returncode, "ticket 7" in told.stdout) == (1, True)
    assert "Rule 1    no: there is no fqan, and it needs /vo/Role=production\n" in told.stdout


def test_a_restored_head_learns_leases_from_the_ce_and_wipes_the_other_accounts(site, land, ca):
    config, user = site.folder / "config/head.yml", GridUser(site, ca.user("late ann"))
    site.roost("store", "backup", "--config", config, backup := site.folder / "backup")
    user.finish(user.submit(f"touch {land[0]}/late001/hers"))
    (litter := land[0] / "late002/unknown").touch()
    os.kill(supervisor := site.daemon("pool"), signal.SIGSTOP)
    try:
        site.kill("head")
        site.roost("store", "restore", "--config", config, "--replace", backup)
    finally:
        os.kill(supervisor, signal.SIGCONT)
    until(lambda: [one["state"] for one in leases(site, "late")] == ["leased", "doubtful"], "the CE's word")
    site.roost("nodes", "--wait", "60")
    assert GridUser(site, ca.user("late bob")).output("id -un") == f"{PREFIX}late002\n"
    assert ((land[0] / "late001/hers").exists(), litter.exists()) == (True, False)
