"""When a job ends, nothing of it remains."""

import pytest
from cluster import FIND_SCRIPT, LINGER, unique
from lab.shell import wait_for

PLACES = "/tmp /var/tmp /dev/shm /run/roost-job/sandbox"


@pytest.mark.parametrize("user", ["user1", "pilot1"], ids=["with a PID namespace", "without"])
def test_a_daemonised_child_dies_with_its_job(site, user):
    name = unique("daemon")
    daemon = f"(setsid sh -c 'trap \"\" TERM HUP; touch ready; while :; do sleep 1; done' {name} &)"
    job = site.submit(
        f"{daemon} >/dev/null 2>&1; until [ -e ready ]; do sleep 0.1; done; {LINGER}", user=user
    )
    job.started()
    find = f"pgrep -u {user} -f {name}"
    assert site.on(site.worker).run(find).rc == 0
    job.let_go()
    assert job.result()["state"] == "completed"
    assert site.on(site.worker).run(find).rc == 1


@pytest.mark.parametrize("ending", ["exit", "cancel"])
def test_no_process_mount_cgroup_or_file_remains(site, ending):
    host, name = site.on(site.worker), unique("litter")
    litter = f"for d in {PLACES}; do mkdir $d/{name}; touch $d/{name}/f; chmod 0 $d/{name}; done"
    job = site.submit(f"{litter}; {LINGER}").started()
    cgroup = f"job-{job.record()['id']}.*"
    probes = {
        "processes": FIND_SCRIPT,
        "mounts": "grep -ls ' /run/roost-job ' /proc/[0-9]*/mountinfo",
        "cgroups": f"find /sys/fs/cgroup -name '{cgroup}'",
        "records": "ls -A /var/lib/roost/worker/attempts",
        # The worker holds every volume open, in use or not.
        "files": f"find /proc/{site.main_pid(site.worker, 'worker')}/fd/*/ -xdev -name {name}",
    }

    def found():
        return {what for what, probe in probes.items() if host.run(probe).stdout}

    assert found() == set(probes)
    if ending == "exit":
        job.let_go()
    else:
        job.folder.output(f"roost cancel {job.id}")
    job.result()
    wait_for(lambda: not found(), "the job's remains to go", 30)
    assert name not in site.submit(f"ls -A {PLACES}", user="user2").stdout()
