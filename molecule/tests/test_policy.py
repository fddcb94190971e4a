"""What scheduling policy needs of the kernel: changing limits, freezing jobs, and guarding devices."""

from contextlib import contextmanager

import yaml
from cluster import LINGER
from lab.shell import wait_for

SMALL = "--memory 100MB --disk 100MB"
CORES = "grep Cpus_allowed_list /proc/self/status"


@contextmanager
def head_with(site, **variables):
    path, host = "/etc/roost/head.yml", site.on(site.head)
    original = host.file(path).content_string
    changed = yaml.safe_load(original)
    changed["settings"] |= variables

    def reload(text, *, has_queues):
        site.write(site.head, path, text)
        host.check_output(f"kill -HUP {site.main_pid(site.head, 'head')}")
        wait_for(lambda: bool(site.node(site.worker)["queues"]) == has_queues, "the head to reload")

    try:
        reload(yaml.safe_dump(changed), has_queues=True)
        yield
    finally:
        site.cancel_all()
        reload(original, has_queues=False)


def test_raising_a_running_jobs_memory_and_disk_lets_it_pass_the_old_limits(site):
    grow = "python3 -c 'held = b\"x\" * (150 << 20)'; dd if=/dev/zero of=/tmp/x bs=1M count=150 conv=fsync"
    raised, left = (site.submit(f"{LINGER}; {grow}", SMALL, user).started() for user in ("user1", "user2"))
    operator = site.on(site.head)
    assert "only an operator" in raised.folder.run(f"roost edit {raised.id} --memory 250MB").stderr
    refused = operator.run(f"roost edit {raised.id} --memory 100TB")
    assert (refused.rc, site.worker in refused.stderr) == (1, True), refused
    operator.check_output("roost edit --constraint 'Owner == \"user1\"' --memory 250MB --disk 250MB")
    raised.let_go()
    left.let_go()
    record = raised.result()
    assert (record["state"], record["attempts"]) == ("completed", 1), record
    assert record["usage"]["disk"] > 100 << 20
    assert "memory limit of 100MB" in left.result()["reason"]


def test_a_lowered_memory_limit_holds_but_never_kills_at_once(site):
    script = f"head -c 60M /dev/zero >/dev/shm/a; {LINGER}; head -c 60M /dev/zero >/dev/shm/b"
    job, operator = site.submit(script, "--memory 250MB --disk 100MB").started(), site.on(site.head)
    assert "it is using 6" in operator.run(f"roost edit {job.id} --memory 40MB").stderr
    operator.check_output(f"roost edit {job.id} --memory 100MB")
    assert job.record()["state"] == "running"
    job.let_go()
    assert "memory limit of 100MB" in job.result()["reason"]


def test_an_owners_job_suspends_a_guests_which_later_finishes(site):
    queues = {
        "guest": {"default": True, "when_preempted": "suspend"},
        "owner": {"priority": 10, "users": ["user1"], "nodes": [site.worker], "preempts": ["guest"]},
    }
    whole = f"--cpus {site.node(site.worker)['cpus']} {SMALL}"
    ticker = "(while :; do echo >>ticks; sleep 0.1; done) & until [ -e ticks ]; do sleep 0.1; done"
    with head_with(site, roost_queues=queues):
        guest = site.submit(f"{CORES}; {ticker}; {LINGER}; {CORES}", whole, "user2").started()
        owner = site.submit(f"{CORES}; {LINGER}", f"--queue owner {whole}").started()
        guest.until("suspended")
        ticks = guest.folder.output("wc -l <ticks")
        guest.let_go()
        site.on(site.worker).check_output("systemctl restart roost-worker")
        site.await_workers()
        assert (guest.record()["state"], guest.folder.output("wc -l <ticks")) == ("suspended", ticks)
        owner.let_go()
        assert guest.stdout().splitlines() == [owner.stdout()] * 2
        assert guest.record()["attempts"] == 1


def test_a_job_can_open_only_its_own_gpu(site):
    """The GPUs are stand-ins that no driver serves, so a permitted open fails with another error."""
    host, nodes = site.on(site.worker), ["/dev/stand-in0", "/dev/stand-in1"]
    look = f'for gpu in {" ".join(nodes)}; do cat $gpu 2>&1 | grep -q "not permitted" || echo $gpu; done'
    try:
        for minor, node in enumerate(nodes):
            host.check_output(f"mknod -m 666 {node} c 60 {minor}")
        with site.worker_with("settings", roost_gpus=[{"type": "t4", "devices": [node]} for node in nodes]):
            site.await_workers()
            first = site.submit(f"{look}; {LINGER}", f"--gpus 1 {SMALL}").started()
            second = site.submit(f"{look}; echo $CUDA_VISIBLE_DEVICES", f"--gpu-type t4 {SMALL}")
            assert (second.stdout().split(), site.submit(look, SMALL).stdout()) == ([nodes[1], "0"], "")
            first.let_go()
            assert first.stdout() == nodes[0]
    finally:
        host.check_output(f"rm -f {' '.join(nodes)}")
