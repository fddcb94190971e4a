"""One user's file system hangs, for real. Only that user waits, and nothing of theirs piles up."""

from contextlib import suppress
from pathlib import Path

import pytest
from lab import hanging
from tests.conftest import open_folder
from tests.support.accounts import require_root
from tests.support.waiting import until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def site(make_module_pool):
    """It has one CPU, so a job that kept its place would stop everyone."""
    return make_module_pool(
        {"roost_file_timeout": "2s", "roost_default_disk": "100MB"}, "--cpus=1", "--memory=1GB"
    )


def mounted(parent):
    require_root()
    with (
        open_folder("/tmp") as files,
        open_folder(parent) as path,
        hanging.mount(files, path, seconds=170) as mount,
    ):
        yield mount


@pytest.fixture
def far():
    """Its files are transferred."""
    yield from mounted("/tmp")


@pytest.fixture
def near():
    """Jobs use it in place."""
    yield from mounted("/var/lib")


@pytest.fixture
def bystander(site, user2, private):
    def runs():
        text = "executable = /bin/echo\narguments = done\noutput = out\nlog = log\nqueue\n"
        (private / "log").unlink(missing_ok=True)
        job = site.submit_file(text, private, user=user2)
        site.tool("condor_wait", "-wait", "30", "log", job, cwd=private, user=user2)
        assert (private / "out").read_text() == "done\n"

    return runs


def helpers(site, user):
    found = []
    for pid in site.processes("roost.transfer.helper"):
        with suppress(OSError):
            found += [pid] * (
                Path(f"/proc/{pid}").joinpath("status").read_text().count(f"Uid:\t{user.pw_uid}\t")
            )
    return found


def on_hold(site, mount, user, commands):
    return site.submit_file(f"executable = /bin/cat\nhold = true\n{commands}\nqueue\n", mount.path, user=user)


def test_a_submission_and_logs_wait_alone(site, far, user1, bystander):
    done = site.submit("echo hello", cwd=far.path, user=user1)
    site.finish(done)
    (far.path / "job.sh").write_text("#!/bin/sh\n")
    with far.hung():
        commands = [
            site.popen(*words, user=user1) for words in (("submit", far.path / "job.sh"), ("logs", done))
        ]
        bystander()
        assert [command.poll() for command in commands] == [None, None]
    submitted, logs = (command.communicate(timeout=30)[0] for command in commands)
    assert (site.finish(submitted.strip())["state"], logs) == ("completed", "hello\n")


def test_a_job_log_catches_up_once_after_the_daemons_restart(site, far, user1, private, bystander):
    job = site.submit_file(
        f"executable = /bin/true\nlog = {far.path}/log\nhold = true\nqueue\n", private, user=user1
    )
    until(lambda: (log := far.path / "log").exists() and log.read_text(), "the submission to be logged")
    with far.hung():
        site.roost("release", job, user=user1)
        assert site.finish(job)["state"] == "completed"
        for daemon in ("agent", "worker"):
            (stuck,) = until(lambda: len(found := helpers(site, user1)) == 1 and found, "one helper")
            site.kill(daemon, 15)
            bystander()
            assert (stuck in helpers(site, user1)) == (daemon == "worker")
    site.tool("condor_wait", "-wait", "30", far.path / "log", user=user1)
    assert (far.path / "log").read_text().count("005 (") == 1


@pytest.mark.parametrize("place", ["far", "near"])
def test_a_job_that_cannot_get_its_input_or_folder_is_held(site, user1, bystander, place, request):
    mount = request.getfixturevalue(place)
    (mount.path / "in").write_text("data")
    job = on_hold(site, mount, user1, "input = in\noutput = out")
    with mount.hung():
        site.roost("release", job, user=user1)
        bystander()
        assert "stood still for 2s, the limit of roost_file_timeout" in site.reach(job, "held")["reason"]
    site.roost("release", job, user=user1)
    assert site.finish(job)["state"] == "completed"
    assert (mount.path / "out").read_text() == "data"


def test_output_is_kept_until_it_can_be_delivered(site, far, user1, bystander):
    job = on_hold(site, far, user1, "arguments = /etc/passwd\noutput = out")
    with far.hung():
        site.roost("release", job, user=user1)
        assert "its output is kept" in until(
            lambda: "stood still" in (why := site.job(job)["reason"]) and why
        )
        bystander()
    site.roost("release", job, user=user1)
    assert site.finish(job)["state"] == "completed"
    assert (far.path / "out").read_text() == Path("/etc/passwd").read_text()


def test_a_job_that_waits_for_its_input_is_cancelled_at_once(pool, far, user1):
    (far.path / "in").write_text("data")
    job = on_hold(pool, far, user1, "input = in")
    with far.hung():
        pool.roost("release", job, user=user1)
        until(lambda: len(helpers(pool, user1)) == 2, "the transfer to begin")
        pool.roost("cancel", job, user=user1)
        assert pool.finish(job)["state"] == "cancelled"
