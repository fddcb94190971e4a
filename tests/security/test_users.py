"""What a user cannot do. Each test reaches only for what it has made, since `make guards` runs it unguarded."""

import logging
import os
import re
import shutil
import sys
from contextlib import contextmanager

import pytest
from tests.support import portal
from tests.support.waiting import until

from roost import service
from roost.client.api import Client
from roost.model.edit import Edit
from roost.model.errors import RoostError
from roost.model.job import JobId
from roost.model.spec import JobArray, JobSpec

pytestmark = pytest.mark.slow


@contextmanager
def client_of(site, user):
    """A user may send the agent anything, whatever the commands would refuse."""
    os.seteuid(user.pw_uid)
    try:
        with Client(site.socket) as client:
            client.totals()
            os.seteuid(0)
            yield client
    finally:
        os.seteuid(0)


def refusal(call, *arguments):
    try:
        return str(getattr(call(*arguments), "reasons", ""))
    except RoostError as error:
        return str(error)


def answers(site, user, commands, texts, spec, edit):
    """What is said to each way of asking: commands about a held job, files to submit, and bare requests."""
    id = site.submit("true", "--hold", user=user)
    said = {}
    for command in commands:
        done = site.tool(*command.format(id=id).split(), user=user, input="true\n", check=False)
        said[command] = done.stdout + done.stderr
    for name, text in texts.items():
        (site.cwd / name).write_text(text)
        said[text] = site.roost("submit", name, user=user, check=False).stderr
    with client_of(site, user) as client:
        said["Submit"] = refusal(client.submit, [JobArray(JobSpec("/", "/bin/true", hold=True, **spec))])
        said["EditJobs"] = refusal(client.edit, Edit(**edit), JobId(int(id)))
    return said


def submit_file(line):
    return f"executable = /bin/true\n{line}\nhold = true\nqueue\n"


def over_http(site, user, **options):
    body = {"command": ["true"], "folder": str(site.cwd), "hold": True, **options}
    return portal.token(site, user=user).post("/api/v1/jobs", body).text


def without(pattern, said):
    return {asked: answer for asked, answer in said.items() if not re.search(pattern, answer)}


def test_no_dialect_sets_a_jobs_owner(site, user1, user2):
    claim = {"attributes": {"oWnEr": f'"{user2.pw_name}"'}}
    commands = [f'condor_qedit {{id}} Owner "{user2.pw_name}"', f"qsub -h -u {user2.pw_name}"]
    said = answers(site, user1, commands, {"a.sub": submit_file(f'+Owner = "{user2.pw_name}"')}, claim, claim)
    assert without("head sets the attribute|immutable attribute|-u", said) == {}


def test_no_dialect_charges_a_group_that_the_user_is_not_in(site, user1):
    commands = ["roost submit --group theirs -", "qsub -P theirs", "qsub -A theirs"]
    commands += [f'condor_qedit {{id}} {name} "theirs"' for name in ("AcctGroup", "AccountingGroup")]
    texts = {
        "a.sub": submit_file("accounting_group = theirs"),
        "b.sub": submit_file('+AccountingGroup = "theirs.x"'),
    }
    said = answers(site, user1, commands, texts, {"group": "theirs"}, {"group": "theirs"})
    said["HTTP"] = over_http(site, user1, group="theirs")
    assert without("does not belong to group theirs|immutable attribute", said) == {}
    (job,) = site.jobs(user=user1)
    site.tool("qalter", "-P", "theirs", job["id"].partition(".")[0], user=user1)  # It changes only the label.
    assert site.job(job["id"])["group"] == "all"


def test_no_dialect_enters_a_closed_queue(site, user1):
    commands = [
        "roost submit --queue closed -",
        "roost edit {id} --queue closed",
        'condor_qedit {id} Queue "closed"',
    ]
    commands += ["qsub -q closed", "qmove closed {id}"]
    texts = {"a.jdl": 'Executable = "/bin/true"; QueueName = "closed";'}
    said = answers(site, user1, commands, texts, {"queue": "closed"}, {"queue": "closed"})
    said["HTTP"] = over_http(site, user1, queue="closed")
    assert without("may not use queue closed", said) == {}


def test_a_job_cannot_take_another_unix_group(site, user1, user2):
    with client_of(site, user1) as client:
        id = client.submit([JobArray(JobSpec("/", "/bin/true", unix_group=user2.pw_name))]).id
    job = site.settle(id)
    assert f"is not in the group {user2.pw_name}" in job["reason"]


def test_another_user_gets_no_script_or_environment(site, user1, user2):
    id = JobId(int(site.submit("echo hush", "--hold", user=user1, env={"K": "hush"})), 0)
    for user, times in ((user1, 2), (user2, 0)):
        with client_of(site, user) as client:
            assert repr(client.describe(id)).count("hush") == times


def test_an_operator_cannot_make_a_job_run_something_else(site, user1):
    id = JobId(int(site.submit("true", "--hold", user=user1)))
    with Client(site.socket) as client:
        for edit in (Edit(environment={"BASH_ENV": "x"}), Edit(script=b"id"), Edit(arguments=("x",))):
            assert "only its owner" in refusal(client.edit, edit, id)


def _link(make):
    def swap(folder, theirs):
        for path in theirs.iterdir():
            (folder / path.name).unlink(missing_ok=True)
            make(path, folder / path.name)

    return swap


def _rename(folder, theirs):
    folder.rename(folder.with_name("old"))
    folder.symlink_to(theirs)


SWAPS = {"symbolic link": _link(os.symlink), "hard link": _link(os.link), "renamed folder": _rename}


@pytest.mark.parametrize("swap", SWAPS)
def test_a_path_that_is_swapped_after_submission_reaches_no_other_users_file(
    site, private, user1, user2, swap
):
    own, theirs, names = private / "own", private / "theirs", ("in", "out", "log", "staged")
    for folder, user, text in ((own, user1, ""), (theirs, user2, "hush")):
        folder.mkdir(0o700)
        for name in names:
            (folder / name).write_text(text)
            (folder / name).chmod(0o600)
        for path in (folder, *folder.iterdir()):
            shutil.chown(path, user.pw_name)
    text = "executable = /bin/cat\nhold = true\noutput = own/out\nlog = own/log\nqueue\n"
    ids = [site.submit_file(text + "input = own/in\noutput = copy\nqueue\n", user=user1)]
    stage = ("-h", "-W", f"sandbox=PRIVATE,stageout=made@localhost:{own}/staged")
    ids.append(site.tool("qsub", *stage, input="echo x >made\n", user=user1).stdout.partition(".")[0])

    SWAPS[swap](own, theirs)
    site.roost("release", *ids, user=user1)
    until(lambda: all(job["state"] in ("held", "completed", "failed") for job in site.jobs(*ids)))
    with client_of(site, user1) as client:
        client.await_logs()
    assert {path.name: path.read_text() for path in theirs.iterdir()} == dict.fromkeys(names, "hush")
    assert not any("hush" in path.read_text() for path in private.glob("copy"))


@pytest.mark.parametrize("planted", ["link", "pipe"])
def test_output_goes_through_nothing_that_another_user_has_planted(site, private, user1, user2, planted):
    private.chmod(0o1777)
    (precious := private / "precious").write_text("untouched")
    shutil.chown(precious, user1.pw_name)
    id = site.submit("echo hush", "--hold", "--output=out", user=user1)
    (out := private / "out").unlink(missing_ok=True)
    if planted == "link":
        out.symlink_to(precious)
    else:
        os.mkfifo(out)
        out.chmod(0o666)
    os.lchown(out, user2.pw_uid, -1)
    with open(os.open(out if planted == "pipe" else os.devnull, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        site.roost("release", id, user=user1)
        job = site.settle(id)
        assert (precious.read_text(), reader.read()) == ("untouched", b"")
    assert "another user has put something there" in job["reason"]


def test_a_reason_forges_no_record_in_a_job_log(site, private, user1):
    id = site.submit_file(
        "executable = /bin/true\nlog = log\ndeferral_time = time() + 3600\nqueue\n", user=user1
    )
    forged = "x\n...\n005 (999.000.000) 2030-01-01 00:00:00 Job terminated.\r\x1b"
    site.tool("condor_hold", id, "-reason", forged, user=user1)
    text = until(lambda: "held" in (text := (private / "log").read_text()) and text)
    assert re.findall(r"(?m)^\d+", text) == ["000", "012"]
    assert "\x1b" not in text


def test_text_forges_no_line_in_a_daemons_log():
    forged = "x\nINFO forged\r\x1b"
    try:
        raise ValueError(forged)
    except ValueError:
        record = logging.makeLogRecord({"msg": "job %s", "args": (forged,), "exc_info": sys.exc_info()})
    first, *traceback = service._OneLine().format(record).splitlines()
    assert first == r"job x\nINFO forged\r\x1b"
    assert all(line.startswith("| ") and line.isprintable() for line in traceback)
