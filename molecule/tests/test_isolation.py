"""Each check runs a real job against one limit, beside a neighbour that must come to no harm.

The same check must then find a breach once its mechanism is waived.
"""

from contextlib import contextmanager

import pytest
from cluster import LINGER, unique
from lab.cgroups import favoured

TEMPORARY = ("/tmp", "/var/tmp", "/dev/shm")

FORK_500 = """
import os, signal
for _ in range(500):
    if os.fork() == 0:
        signal.pause()
"""

# Prints the most cores that four busy processes got in any period. It stops at the first that is too many.
BURN = """
import os, time
def cores():
    before, end = os.times(), time.monotonic() + 2.5
    for _ in range(4):
        if os.fork() == 0:
            while time.monotonic() < end:
                pass
            os._exit(0)
    for _ in range(4):
        os.wait()
    after = os.times()
    return (sum(after[2:4]) - sum(before[2:4])) / (after.elapsed - before.elapsed)
most = 0
for _ in range({periods}):
    if (most := max(most, cores())) > 1.1:
        break
print(most)
"""


class Breach(AssertionError):
    """The job got past the mechanism. Any other failure is not what a waiver should cause."""


def holds(condition, evidence):
    if not condition:
        raise Breach(evidence)


@contextmanager
def neighbour(site, script=LINGER, user="user2"):
    job = site.submit(script, "--memory 100MB --disk 100MB", user).started()
    try:
        yield job
        assert job.record()["state"] == "running"
    finally:
        job.let_go()
        record = job.result()
        assert (record["state"], record["attempts"], record["node"]) == ("completed", 1, site.worker)


def stopped_for(job, *words):
    record = job.result()
    holds(record["state"] != "completed", record)
    assert record["state"] == "failed"
    assert all(word in record["reason"] for word in words), record["reason"]


def memory(site):
    with neighbour(site):
        job = site.submit_python("held = b'x' * (300 << 20)", "--memory 100MB")
        stopped_for(job, "memory limit", "100MB", "--memory")


def disk(site):
    fill = "dd if=/dev/zero bs=1M count=60 conv=fsync of="
    with neighbour(site):
        # From /tmp, so that the job starts in its sandbox.
        job = site.submit(f"mkdir scratch; {fill}scratch/a; {fill}/tmp/b", "--disk 100MB", under="/tmp")
        stopped_for(job, "disk limit", "100MB", "--disk")


def processes(site):
    with neighbour(site):
        stopped_for(site.submit_python(FORK_500), "process limit", "100")


def walltime(site):
    with neighbour(site):
        stopped_for(site.submit("sleep 200", "--walltime 2s"), "walltime limit", "2s")


def cpu(site, periods=2):
    with neighbour(site):
        cores = float(site.submit_python(BURN.format(periods=periods), "--cpus 1").stdout())
        assert cores > 0.1
        holds(cores <= 1.1, f"a one-core job got {cores} cores")


def cpu_given_time(site):
    """Another lab may be keeping the test machine's cores busy."""
    with favoured(site.lab):
        cpu(site, periods=40)


def pinning(site):
    show = "env -u OMP_NUM_THREADS nproc; grep Cpus_allowed_list /proc/self/status"
    with neighbour(site, f"({show}) >cores; {LINGER}") as other:
        mine, theirs = site.submit(show, "--cpus 1").stdout(), other.folder.output("cat cores")
        holds(mine.split()[0] == theirs.split()[0] == "1" and mine != theirs, (mine, theirs))


def private_tmp(site):
    files = " ".join(f"{folder}/{unique('mine')}" for folder in TEMPORARY)
    look = f"ls {files} 2>/dev/null || true"
    # The same user, so that file permissions hide nothing.
    with neighbour(site, f"touch {files}; {LINGER}; rm {files}", "user1"):
        seen = site.submit(look).stdout() + site.on(site.worker).check_output(look)
        holds(not seen, seen)


def pid_namespace(site):
    name = unique("neighbour")
    look = f"pgrep -af {name} || true"
    with neighbour(site, f"sh -c '{LINGER}' {name}", "user1"):
        assert name in site.on(site.worker).check_output("ps -ww -u user1 -o args")
        seen = site.submit(look).stdout()
        holds(not seen, seen)


@pytest.mark.parametrize(
    "check", [memory, disk, processes, walltime, cpu, pinning, private_tmp, pid_namespace]
)
def test_the_limit_holds(site, check):
    check(site)


@pytest.mark.parametrize(
    ("mechanism", "check", "remaining"),
    [
        ("memory", memory, None),
        ("disk", disk, None),
        ("processes", processes, None),
        ("cpu", cpu_given_time, None),
        ("pinning", pinning, cpu),
        ("private_tmp", private_tmp, None),
        ("pid_namespace", pid_namespace, None),
    ],
)
def test_the_check_fails_without_its_mechanism(site, mechanism, check, remaining):
    with site.worker_with("settings", roost_waive_isolation=[mechanism]):
        site.await_workers()
        assert mechanism in site.node(site.worker)["waived"]
        with pytest.raises(Breach):
            check(site)
        if remaining:
            remaining(site)


def test_nothing_is_waived_by_default(site):
    assert [site.node(worker)["waived"] for worker in site.workers] == [[]] * len(site.workers)


def test_nproc_follows_the_request(site):
    assert site.submit("nproc", "--cpus 2").stdout() == "2"


def test_one_group_runs_without_a_pid_namespace(site):
    show = "readlink /proc/self/ns/pid"
    of_the_host = site.on(site.worker).check_output(show)
    assert site.submit(show, user="pilot1").stdout() == of_the_host
    assert site.submit(show, user="user1").stdout() != of_the_host
