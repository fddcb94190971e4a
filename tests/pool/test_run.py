"""`roost run` behaves like the command that it runs."""

import hashlib
import os
import random
import signal
import subprocess
from functools import partial

import pytest
from tests.support.waiting import until


def test_streams_and_exit_code(pool):
    done = pool.sh("echo out; echo one >/dev/stderr; echo two >/dev/stderr; exit 7", check=False)
    assert (done.returncode, done.stdout, done.stderr) == (7, "out\n", "one\ntwo\n")


def test_output_arrives_while_the_job_runs(pool):
    with pool.popen("run", "--", "sh", "-c", "echo ready; read x; echo got $x", stdin=subprocess.PIPE) as run:
        assert run.stdout.readline() == "ready\n"
        assert run.communicate("it\n")[0] == "got it\n"


def test_binary_data_goes_both_ways_unchanged(pool):
    data = random.Random(1).randbytes(20_000_000)
    done = pool.roost("run", "--", "cat", input=data, text=False)
    assert hashlib.sha256(done.stdout).digest() == hashlib.sha256(data).digest()


def test_arguments_stay_text(pool):
    words = ["a b", "$HOME", "$(Process)", "", "--cpus", "*", "å\n"]
    assert pool.roost("run", "--", "printf", "[%s]", *words).stdout == "".join(f"[{word}]" for word in words)


def test_the_environment_comes_along_but_not_the_login_session(pool):
    env = {"COLOUR": "red", "TMPDIR": "/elsewhere", "SSH_AUTH_SOCK": "/x"}
    done = pool.sh('echo "$COLOUR $TMPDIR [$SSH_AUTH_SOCK] $ROOST_CPUS"', "--cpus=2", env=env)
    assert done.stdout == "red /tmp [] 2\n"


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        (["no-such-program"], 127, "cannot run no-such-program: No such file"),
        (["/usr/share"], 126, "cannot run /usr/share: Permission denied"),
        (["sh", "-c", "kill -SEGV $$"], 139, "was killed by signal 11 (SIGSEGV)"),
        (["./missing"], 125, "missing does not exist"),
    ],
)
def test_failures_have_a_shells_exit_codes(pool, command, status, message):
    done = pool.roost("run", "--", *command, check=False)
    assert done.returncode == status
    assert message in done.stderr


def test_a_job_that_no_worker_could_run_is_refused(pool):
    done = pool.roost("run", "--cpus=5", "--", "true", check=False)
    assert done.returncode == 125
    assert done.stderr.startswith("roost: the job cannot run: no worker has 5 CPUs; it could run with 4 CPUs")
    assert pool.jobs() == []


def test_ctrl_c_cancels_the_job_shows_its_last_words_and_stops_a_calling_script(pool):
    script = "trap 'echo bye; exit' TERM; echo $ROOST_JOB_ID; sleep 600 & wait"
    default = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with pool.popen("run", "--", "sh", "-c", script, preexec_fn=default) as run:
        id = run.stdout.readline().strip()
        run.send_signal(signal.SIGINT)
        assert (run.stdout.read(), run.wait(30)) == ("bye\n", -signal.SIGINT)
    assert pool.job(id)["state"] == "cancelled"


def test_a_slow_reader_gets_all_the_output_of_a_job_that_has_ended(pool, shared):
    with pool.popen("run", "--", "sh", "-c", "head -c 1000000 /dev/zero; touch done", cwd=shared) as run:
        until((shared / "done").exists, "the program to end")
        until(
            lambda: not [path for path in pool.cgroups() if path.name.startswith("job-")], "its init to end"
        )
        assert (len(run.stdout.read()), run.wait(30)) == (1_000_000, 0)


def test_output_that_is_lost_is_never_a_success(pool):
    with pool.popen("run", "--", "sh", "-c", "echo up; cat", stdin=subprocess.PIPE) as run:
        assert run.stdout.readline() == "up\n"
        helpers = pool.processes(f"helper\0{pool.folder}/worker")
        (console,) = (pid for pid in helpers if os.getsid(pid) == pid)
        os.kill(console, signal.SIGKILL)
        assert run.wait(30) == 125
        assert "did not arrive" in run.stderr.read()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_job_ends_when_its_client_does(pool, number):
    with pool.popen("run", "--", "sh", "-c", "echo $ROOST_JOB_ID; sleep 600") as run:
        id = run.stdout.readline().strip()
        run.send_signal(number)
    assert pool.finish(id)["state"] == "cancelled"


def test_a_closed_pipe_ends_the_job_quietly(pool):
    with pool.popen("run", "--", "sh", "-c", "echo $ROOST_JOB_ID; yes") as run:
        id = run.stdout.readline().strip()
        run.stdout.close()
        assert (run.wait(30), run.stderr.read()) == (141, "")
    assert pool.finish(id)["state"] == "cancelled"


def test_a_run_waits_its_turn(pool):
    blocker = pool.submit("sleep 600", "--cpus=4")
    with pool.popen("run", "--", "echo", "my turn") as run:
        until(lambda: [job["state"] for job in pool.jobs()] == ["running", "waiting"])
        pool.roost("cancel", blocker)
        assert run.communicate(timeout=30)[0] == "my turn\n"


def test_a_job_inherits_only_its_three_streams_and_default_signals(pool):
    assert pool.sh("ls /proc/$$/fd").stdout.split() == ["0", "1", "2"]
    masks = pool.roost("run", "--", "grep", "^Sig[BI]", "/proc/self/status").stdout.split()[1::2]
    assert [int(mask, 16) & 0x7FFFFFFF for mask in masks] == [0, 0]


def test_output_and_error_keep_their_order_when_they_share_a_destination(pool):
    done = pool.sh("for i in 1 2 3; do echo o$i; echo e$i >&2; done", stderr=subprocess.STDOUT)
    assert done.stdout.split() == ["o1", "e1", "o2", "e2", "o3", "e3"]


@pytest.mark.parametrize("closed", ["<&-", ">&-", "2>&-"])
def test_a_closed_stream_is_harmless(pool, closed):
    script = f"{pool.command} run -- sh -c 'cat; echo out; echo err >&2; exit 3' </dev/null {closed}"
    done = subprocess.run(["sh", "-c", script], cwd=pool.cwd, env={"ROOST_SOCKET": pool.socket}, timeout=60)
    assert done.returncode == 3


def test_a_missing_interpreter_is_named(pool, private):
    (private / "x").write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    (private / "x").chmod(0o755)
    assert "with its interpreter '/bin/sh\\r'" in pool.roost("run", "--", "./x", check=False).stderr


def test_a_command_runs_from_a_folder_that_its_user_cannot_enter(pool, shared, user1):
    shared.chmod(0o700)
    assert pool.sh("ls; echo hello", user=user1, cwd=shared).stdout == "hello\n"
