"""A real worker that fails every job."""

import pytest
from tests.support.second_worker import second_worker

pytestmark = pytest.mark.slow


def test_it_is_drained_and_every_job_completes_on_the_other(make_pool, private):
    pool = make_pool({}, "--cpus=2")
    (private / "work.sh").write_text(
        '#!/bin/sh\ngrep -q "^Broken = true" "$_CONDOR_MACHINE_AD" && exit 127\nsleep 0.3\n'
    )
    (private / "work.sh").chmod(0o755)
    with second_worker(pool, "hole", {"roost_properties": {"Broken": True}}):
        job = pool.submit_file("executable = work.sh\nqueue 20\n", cwd=private)
        pool.roost("wait", job)
        status = pool.roost("status", check=False)
        assert status.returncode == 1
        assert "drained by the head: " in status.stdout
        assert "hole" not in {one["node"] for one in pool.jobs(job)}
        pool.roost("resume", "hole")
        assert pool.roost("status").returncode == 0
