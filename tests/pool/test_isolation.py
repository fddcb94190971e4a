"""Real jobs break real limits in root's pool. molecule/ repeats these on sites, on both cgroup versions."""

import os
import subprocess
from pathlib import Path

import pytest
from tests.support.waiting import until

BREACHES = {
    "memory": ("python3 -c 'bytearray(300 << 20)'", "--memory=100MB", "memory limit of 100MB"),
    "shared memory": ("head -c 300M /dev/zero >/dev/shm/x", "--memory=100MB", "memory limit of 100MB"),
    "disk": (
        "head -c 60M /dev/zero >a; head -c 60M /dev/zero >/tmp/b",
        "--disk=100MB",
        "disk limit of 100MB",
    ),
    "processes": ("for i in $(seq 500); do sleep 600 & done", "--cpus=1", "process limit of 100"),
}


@pytest.mark.parametrize("breach", BREACHES)
def test_a_breach_stops_the_job_and_spares_its_neighbour(pool, user1, breach):
    script, option, reason = BREACHES[breach]
    neighbour = pool.submit("echo up; sleep 600", user=user1)
    pool.says(neighbour, "up")
    job = pool.finish(pool.submit(f"{script}\nsleep 600", option, user=user1))
    assert job["state"] == "failed"
    assert reason in job["reason"]
    assert pool.job(neighbour)["state"] == "running"


def test_a_job_may_use_all_that_it_asked_for(pool):
    script = "head -c 99M /dev/zero >/tmp/x && python3 -c 'bytearray(80 << 20)'"
    job = pool.finish(pool.submit(script, "--disk=100MB", "--memory=100MB"))
    assert job["state"] == "completed"
    assert job["usage"]["memory"] >= 60 << 20
    assert job["usage"]["disk"] >> 20 == 99


def test_page_cache_is_not_the_jobs_memory(pool):
    script = """head -c 300M /dev/zero >/tmp/x
        python3 -c "import mmap; f = open('/tmp/x', 'r+b'); mmap.mmap(f.fileno(), 0).find(b'y')" """
    job = pool.finish(pool.submit(script, "--memory=200MB"))
    assert job["state"] == "completed"
    assert job["usage"]["memory"] < 50 << 20


def test_a_node_that_declares_more_cpus_than_it_has_limits_by_quota(make_pool):
    pool = make_pool({}, f"--cpus={os.cpu_count() + 1}")
    script = "for i in 1 2 3 4; do timeout 2 sh -c 'while :; do :; done' & done; wait"
    usage = pool.finish(pool.submit(script))["usage"]
    assert 0 < usage["cpu_seconds"] <= 1.1 * usage["wall_seconds"]
    assert pool.sh("env -u OMP_NUM_THREADS nproc").stdout == f"{len(os.sched_getaffinity(0))}\n"


def test_jobs_see_nothing_of_each_other_or_of_their_predecessors(pool, user1):
    folders = "/tmp /var/tmp /dev/shm"
    litter = f"for d in {folders}; do echo secret >$d/mine; done; ipcmk -M 1024 >/dev/null"
    look = f"find {folders} . -mindepth 1; pgrep sleep; ipcs -m | grep 0x; true"
    id = pool.submit(f"{litter}; echo up; sleep 600", user=user1)
    pool.says(id, "up")
    assert pool.sh(look, user=user1).stdout == ""
    pool.sh(litter, user=user1)
    assert pool.sh(look, user=user1).stdout == ""


def test_nothing_of_a_job_remains(pool, user2):
    deep = "python3 -c \"import os\nfor _ in range(3000): os.mkdir('d'); os.chdir('d')\""
    pool.sh(f"setsid sleep 600 & cd /tmp; {deep}; chmod 0 d; head -c 50M /dev/urandom >x; sync x", user=user2)
    assert not [path for path in Path("/proc").glob("[0-9]*") if _owner(path) == user2.pw_uid]
    assert not [path for path in pool.cgroups() if path.name.startswith("job-")]
    assert "/run/roost-job" not in Path("/proc/mounts").read_text()
    assert max(path.stat().st_blocks * 512 for path in (pool.folder / "worker").rglob("*")) < 40 << 20
    until(lambda: not os.listdir(pool.folder / "worker/attempts"), "the record to go")


def _owner(process):
    try:
        return process.stat().st_uid if (process / "cmdline").read_bytes() else None
    except OSError:
        return None


def test_a_job_cannot_touch_what_confines_it(pool, user1):
    attempts = ["rm -f ../ballast", ": >../ballast", "ls /proc/1/fd/", f"ls {pool.folder}/keys"]
    for attempt in attempts:
        assert pool.sh(attempt, user=user1, check=False).returncode in (1, 2), attempt
    assert pool.sh("kill -9 1; kill -STOP 1; echo on", user=user1).stdout == "on\n"


def test_a_group_can_be_exempt_from_the_pid_namespace(make_pool, user1, user2):
    pool = make_pool({"roost_no_pid_namespace_groups": [user1.pw_name]})
    host = os.readlink("/proc/self/ns/pid") + "\n"
    look = "setsid sleep 600 & echo $! >pid; readlink /proc/self/ns/pid"
    assert pool.sh(look, user=user1).stdout == host
    assert not os.path.exists(f"/proc/{(pool.cwd / 'pid').read_text().strip()}")
    assert pool.sh("readlink /proc/self/ns/pid", user=user2).stdout != host


def test_a_worker_that_cannot_enforce_a_quota_refuses_to_start(make_pool):
    pool = make_pool()
    pool.stop()
    hide = f"mount --bind /dev/null /dev/loop-control && exec {pool.command} pool start --dir {pool.folder}"
    done = subprocess.run(["unshare", "--mount", "sh", "-c", hide], capture_output=True, text=True)
    assert done.returncode == 1
    assert "cannot enforce disk" in done.stderr
    assert "roost_waive_isolation" in done.stderr
    assert (pool.processes(), pool.cgroups()) == ([], [])


def test_a_job_that_fills_its_disk_and_cleans_up_is_still_told_why_it_failed(pool):
    job = pool.finish(pool.submit("trap 'rm /tmp/x' EXIT; head -c 200M /dev/zero >/tmp/x", "--disk=100MB"))
    assert "exceeded its disk limit of 100MB" in job["reason"]
