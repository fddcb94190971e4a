"""What a job cannot do. Each test reaches only for what it has made, since `make guards` runs it unguarded."""

import os
import shutil
import signal
import socket
import struct
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from tests.support.accounts import as_account, temporary_account

from roost.isolation import keyrings, wipe
from roost.isolation.accounts import Account

pytestmark = pytest.mark.slow

#: For `python3 -c`: `add` or `find` the key of that name in each of the keyrings with these numbers.
KEYS = f"""
import ctypes, os, sys
call, (verb, name, *rings) = ctypes.CDLL(None).syscall, map(os.fsencode, sys.argv[1:])
keyctl = {keyrings._SYS_KEYCTL}
for ring in map(int, rings):
    ring = ring or call(keyctl, 22, -1, -2)  # The persistent one, if the kernel has those.
    if verb == b"add":
        print(call(keyctl - 2, b"user", name, b"hush", 4, ring) > 0, flush=True)
    else:
        print(call(keyctl, 10, ring, b"user", name, 0) > 0)
"""
SESSION, USER, PERSISTENT = "-3", "-4", "0"


def neighbour(site, user, script=":"):
    id = site.submit(f"{script}; echo up; exec sleep 600", user=user)
    site.says(id, "up")
    return id


def succeeded(site, user, attempts):
    """Those of the shell commands that work in a job."""
    script = "".join(f"( {attempt} ) >/dev/null 2>&1 && echo {n}\n" for n, attempt in enumerate(attempts))
    *numbers, end = site.sh(f"{script}echo end", user=user).stdout.split()
    assert end == "end"
    return [attempts[int(n)] for n in numbers]


def sleeping(user):
    found = subprocess.run(["pgrep", "-xu", user.pw_name, "sleep"], capture_output=True, check=False)
    return list(map(int, found.stdout.split()))


def connect(path, kind="SOCK_STREAM"):
    return f"""python3 -c 'from socket import *; socket(AF_UNIX, {kind}).connect("{path}")'"""


def test_a_job_reads_no_key_and_no_store(site, user1):
    files = [*site.folder.glob("keys/*.key"), site.folder / "head/queue.db"]
    assert len(files) > 2
    assert all(path.exists() for path in files)
    seen = f"test -d {site.folder}/keys"
    assert succeeded(site, user1, [seen, *(f"head -c1 {path}" for path in files)]) == [seen]


def test_a_job_cannot_reach_the_keeper(site, user1):
    agent, keeper = connect(site.socket), connect(site.folder / "keeper/keeper.sock", "SOCK_SEQPACKET")
    assert succeeded(site, user1, [agent, keeper]) == [agent]


def test_a_job_cannot_leave_its_cgroups_or_change_their_limits(site, user1):
    neighbour(site, user1)
    (parents, theirs) = zip(
        *((path.parent, path) for path in site.cgroups() if "job-" in path.name), strict=True
    )
    attempts = [f"echo $$ >{folder}/cgroup.procs" for folder in {*parents, *theirs}]
    for folder in set(parents):
        for file in ("memory.max", "memory.limit_in_bytes", "memory.memsw.limit_in_bytes", "pids.max"):
            attempts.append(f"for f in {folder}/job-*/{file}; do echo 4000000 >$f && exit; done")
        attempts.append(f"for f in {folder}/job-*; do mkdir $f/own && rmdir $f/own && exit; done")
    assert succeeded(site, user1, attempts) == []


def test_a_job_cannot_have_systemd_start_something_for_it(site, user1, shared):
    """Its owner logs in after it has started."""
    folder, go = Path(f"/run/user/{user1.pw_uid}"), shared / "logged-in"
    folder.parent.mkdir(exist_ok=True)
    paths = [
        folder / "bus",
        folder / "systemd/private",
        folder.parent.with_name(f"roost-test-{user1.pw_uid}"),
    ]
    attempts = [*map(connect, paths), "test -S /run/dbus/system_bus_socket"]
    tries = "".join(f"{attempt} 2>/dev/null && echo reached {n}\n" for n, attempt in enumerate(attempts))
    job = site.submit(f"echo begun; until [ -e {go} ]; do sleep 0.05; done\n{tries}echo tried", user=user1)
    site.says(job, "begun")
    with ExitStack() as stack:
        (folder / "systemd").mkdir(parents=True)
        stack.callback(shutil.rmtree, folder)
        for path in paths:
            listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            listener.bind(str(path))
            stack.callback(path.unlink)
            listener.listen()
            path.chmod(0o666)
        go.touch()
        site.finish(job)
    assert site.roost("logs", job).stdout == "begun\nreached 2\ntried\n"


def test_a_job_cannot_raise_the_sites_ulimits(site, user1):
    assert succeeded(site, user1, ["ulimit -n 512", "ulimit -n 513"]) == ["ulimit -n 512"]


def test_an_owner_cannot_enlarge_a_running_job(site, user1):
    id = site.submit("sleep 600", "--memory=100MB", "--disk=100MB", "--walltime=1h", user=user1)
    site.reach(id, "running")
    for more in ("--memory=200MB", "--disk=200MB", "--walltime=2h"):
        assert "only an operator" in site.roost("edit", id, more, user=user1, check=False).stderr


def test_a_job_has_no_variable_of_the_daemons(site, user1):
    assert b"OF_THE_DAEMONS" in Path(f"/proc/{site.daemon('isolation.keeper')}/environ").read_bytes()
    assert "OF_THE_DAEMONS" not in site.sh("env; cat /proc/*/environ; true", user=user1).stdout


def test_a_job_finds_no_file_of_the_last_one(site, user1, user2):
    """A volume that is being wiped is passed over, so it may take a few jobs to meet a used one."""
    volumes = []
    while len(volumes) == len(set(volumes)):
        script = "cat /tmp/left /var/tmp/left; stat -c %d /tmp; echo hush | tee /tmp/left >/var/tmp/left"
        *left, volume = site.sh(script, user=(user1, user2)[len(volumes) % 2], check=False).stdout.split()
        assert left == []
        volumes.append(volume)


def test_a_job_sees_no_temporary_file_of_its_neighbour(site, user1):
    with ExitStack() as stack:
        places = [stack.enter_context(tempfile.TemporaryDirectory(dir=top)) for top in wipe.TEMPORARY[:3]]
        for place in places:
            os.chmod(place, 0o777)
        neighbour(site, user1, f"set -e; for d in {' '.join(places)}; do mkdir -p $d; touch $d/f; done")
        assert succeeded(site, user1, [f"ls {place}/f" for place in places]) == []


def test_a_job_shares_no_system_v_memory(site, user1):
    segment = subprocess.check_output(["ipcmk", "-M1024", "-p0666"], text=True).split()[-1]
    try:
        assert succeeded(site, user1, [f"ipcs -mi {segment} | grep bytes=1024"]) == []
    finally:
        subprocess.run(["ipcrm", "-m", segment], check=True)


def test_jobs_share_no_session_keyring(site, user1, user2):
    script = f'python3 -c "$0" add a-job {SESSION}; python3 -c "$0" find a-job {SESSION}; exec sleep 600'
    id = site.roost("submit", "--", "/bin/sh", "-c", script, KEYS, user=user1).stdout.strip()
    site.says(id, "True\nTrue")
    assert (
        site.roost("run", "--", "python3", "-c", KEYS, "find", "a-job", SESSION, user=user2).stdout
        == "False\n"
    )


def test_a_pool_accounts_next_holder_finds_no_key(private):
    # A wipe ends every process of the uid, so it is one that no other test has had.
    with temporary_account(
        f"roost-k{os.getpid()}", f"--uid={1_000_000 + os.getpid()}", "--no-log-init"
    ) as user:

        def keys(verb):
            command = ["/usr/bin/python3", "-c", KEYS, verb, "a-holder", USER, PERSISTENT]
            return subprocess.check_output(command, text=True, **as_account(user)).split()

        keys("add")
        assert keys("find")[0] == "True"
        wipe.wipe(Account(user.pw_name, user.pw_uid, user.pw_gid, (), str(private), ""), "", [])
        assert keys("find") == ["False", "False"]


@pytest.fixture
def gain(shared, user2):
    """A script that prints what two privileged programs give it: a user's id, and a harmless capability."""
    shutil.copy("/usr/bin/id", shared)
    shutil.chown(shared / "id", user2.pw_name)
    (shared / "id").chmod(0o4755)
    shutil.copy("/usr/bin/grep", shared)
    version_2_effective, wake_alarm = 0x02000001, 1 << 35 - 32
    os.setxattr(
        shared / "grep", "security.capability", struct.pack("<5I", version_2_effective, 0, 0, wake_alarm, 0)
    )
    return f"{shared}/id -un; {shared}/grep -c 'CapEff:.*[1-9]' /proc/self/status; true"


def test_a_job_gains_nothing_from_set_uid_programs_or_file_capabilities(site, gain, user1):
    assert site.sh(gain, user=user1).stdout.split() == [user1.pw_name, "0"]
    inside = site.tool("condor_ssh_to_job", neighbour(site, user1), gain, user=user1)
    assert inside.stdout.split() == [user1.pw_name, "0"]


def test_a_site_can_allow_them(make_pool, gain, user1, user2):
    assert make_pool({"roost_allow_setuid": True}).sh(gain, user=user1).stdout.split() == [user2.pw_name, "1"]


def test_a_job_cannot_signal_its_init(site, user1):
    """Init is the owner's until the program has started, so the job gives it a moment."""
    script = "for i in $(seq 50); do kill -0 $PPID || exit 0; sleep 0.1; done; echo reached"
    assert site.sh(script, user=user1).stdout == ""


def test_a_job_cannot_signal_a_neighbour_of_the_same_owner(site, user1):
    neighbour(site, user1, "sleep 600 & sleep 0.1")
    assert sleeping(user1)
    assert succeeded(site, user1, [f"kill -0 {pid}" for pid in sleeping(user1)]) == []


def test_a_job_cannot_write_its_own_ending(site, user1):
    record = f"{site.folder}/worker/attempts/$ROOST_JOB_ID.1"
    id = site.submit(f"echo 'exit 0 itself 0 0 0' >>{record} && echo forged; echo up; sleep 600", user=user1)
    site.says(id, "up")
    assert (site.folder / f"worker/attempts/{id}.0.1").exists()
    assert "forged" not in site.roost("logs", id).stdout


def test_no_process_outlives_its_job(site, user1):
    try:
        site.finish(
            site.submit("(trap '' TERM HUP; setsid sleep 600 &) >/dev/null 2>&1; sleep 0.2", user=user1)
        )
        assert sleeping(user1) == []
    finally:
        for pid in sleeping(user1):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
