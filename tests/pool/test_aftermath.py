"""What a killed process or a full disk leaves behind does no harm later."""

import os
import signal
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
from tests.support.waiting import until

from roost.isolation.record import Record

pytestmark = pytest.mark.slow


@contextmanager
def small_disk(folder, size):
    """Gives what fills it."""

    def fill():
        with suppress(OSError), (folder / "filler").open("ab", buffering=0) as filler:
            while True:
                filler.write(bytes(1 << 16))

    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "roost-test", folder], check=True)
    try:
        yield fill
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_local_job_s_program_does_not_outlive_its_init(pool):
    (pool.cwd / "job").write_text("#!/bin/sh\necho $$ $PPID >$ROOST_ATTEMPT.ids\nexec sleep 100\n")
    (pool.cwd / "job").chmod(0o755)
    id = pool.submit_file("universe = local\nexecutable = job\nqueue\n")

    def ids(attempt):
        path = pool.cwd / f"{attempt}.ids"
        return map(int, until(lambda: path.exists() and path.read_text().split(), f"attempt {attempt}"))

    try:
        program, init = ids(1)
        os.kill(init, signal.SIGKILL)
        ids(2)
        with suppress(FileNotFoundError, ProcessLookupError):
            assert Path(f"/proc/{program}/cmdline").read_text() == ""
    finally:
        pool.roost("cancel", id)


def test_an_exit_is_recorded_on_a_disk_that_has_filled_since_the_order(tmp_path):
    with small_disk(tmp_path, "64k") as fill:
        record = Record(str(tmp_path / "1.0.1"))
        record.write("order", "x" * (os.sysconf("SC_PAGESIZE") - len('order ""\nexit 0')))
        fill()
        os.write(record.descriptor, b"exit 0 itself 1.0 0.5 4096\n")
        assert record.read().get("exit") == "0 itself 1.0 0.5 4096"
        record.remove()


def test_output_that_a_worker_s_full_disk_has_dropped_is_not_delivered(make_pool, shared):
    """The job's writes succeed, into the page cache. Only later does the volume's image fail to grow."""
    (scratch := shared / "scratch").mkdir()
    with small_disk(scratch, "64M") as fill, ExitStack() as stack:
        pool = make_pool({"roost_scratch_dir": str(scratch), "roost_disk": "1GB"}, "--cpus=1")
        stack.callback(pool.stop)
        gate = f"until [ -e {shared}/%s ]; do sleep 0.05; done"
        evict = "sync result; dd if=result iflag=nocache count=0"
        id = pool.submit(
            f"echo up; {gate % 'full'}; seq 500000 >result; {evict}; touch {shared}/written; {gate % 'free'}"
        )
        pool.says(id, "up")
        fill()
        (shared / "full").touch()
        until((shared / "written").exists, "the job to write")
        (scratch / "filler").unlink()
        (shared / "free").touch()
        job = pool.finish(id)
        assert (pool.cwd / "result").read_text().split("\n")[-2:] == ["500000", ""]
        assert (job["state"], job["attempts"]) == ("completed", 2)


def test_a_dag_whose_disk_fills_is_held_and_then_finishes(pool, shared, private):
    (private / "node.sub").write_text(
        f"executable = /bin/sh\ninitialdir = {shared}\narguments = wait\nqueue\n"
    )
    (shared / "wait").write_text("touch begun; until [ -e go ]; do sleep 0.05; done")
    (folder := shared / "dag").mkdir()
    with small_disk(folder, "256k") as fill:
        (folder / "a.dag").write_text(f"JOB A {private}/node.sub\n")
        dag = pool.roost("submit", "a.dag", cwd=folder).stdout.strip()
        until((shared / "begun").exists, "its node to start")
        fill()
        (shared / "go").touch()
        assert "the DAG cannot go on" in pool.reach(dag, "held")["reason"]
        (folder / "filler").unlink()
        pool.roost("release", dag)
        assert pool.finish(dag)["state"] == "completed"
