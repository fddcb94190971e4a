"""Jobs outlive the daemons."""

import pytest
from cluster import FIND_SCRIPT, LINGER, Job
from lab.shell import wait_for

COUNTED = f"echo run >>runs; {LINGER}; exit 7"
interruptions = pytest.mark.parametrize(
    "interrupt", ["kill -9 {pid}", "systemctl restart roost-{daemon}"], ids=["kill", "restart"]
)


def await_new_process(site, host, daemon, old):
    def is_back():
        return (
            site.main_pid(host, daemon) not in (0, old)
            and site.on(host).service(f"roost-{daemon}").is_running
        )

    wait_for(is_back, f"roost-{daemon} to come back")
    site.await_workers()


def assert_ran_once(job):
    record = job.result()
    assert (record["exit_code"], record["attempts"]) == (7, 1)
    assert job.folder.output("cat runs") == "run"


@interruptions
def test_an_acknowledged_job_survives_the_head(site, interrupt):
    running = site.submit(COUNTED, f"--cpus {site.node(site.worker)['cpus']}").started()
    folder, pid = site.folder(), site.main_pid(site.head, "head")
    folder.write("job", "#!/bin/sh\necho survived\n")
    submit = f"cd {folder.path} && runuser -u user1 -- roost submit {site.on_worker} job"
    queued = Job(
        folder, site.on(site.head).check_output(f"{submit} && {interrupt.format(pid=pid, daemon='head')}")
    )
    await_new_process(site, site.head, "head", pid)
    assert queued.record()["state"] == "waiting"
    running.let_go()
    assert_ran_once(running)
    assert queued.stdout() == "survived"


@interruptions
def test_a_running_job_survives_the_worker(site, interrupt):
    job = site.submit(COUNTED).started()
    pid = site.main_pid(site.worker, "worker")
    site.on(site.worker).check_output(interrupt.format(pid=pid, daemon="worker"))
    await_new_process(site, site.worker, "worker", pid)
    assert job.record()["state"] == "running"
    job.let_go()
    assert_ran_once(job)


def test_a_job_that_ends_while_the_worker_is_down_reports_its_exit_code(site):
    job, host = site.submit(COUNTED).started(), site.on(site.worker)
    host.check_output("systemctl stop roost-worker")
    try:
        assert host.run(FIND_SCRIPT).rc == 0
        job.let_go()
        wait_for(lambda: host.run(FIND_SCRIPT).rc == 1, "the job to end")
    finally:
        host.check_output("systemctl start roost-worker")
    assert_ran_once(job)


def test_a_worker_runs_jobs_again_after_its_keeper_is_killed(site):
    """Systemd then removes the cgroups under which jobs go."""
    job, pid = site.submit(COUNTED).started(), site.main_pid(site.worker, "worker")
    site.on(site.worker).check_output(f"kill -9 {site.main_pid(site.worker, 'jobs')}")
    await_new_process(site, site.worker, "worker", pid)
    job.let_go()
    record = job.result()
    assert (record["exit_code"], record["attempts"]) == (7, 2)
