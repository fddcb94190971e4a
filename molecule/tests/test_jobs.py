"""Everyday use of a site."""

from cluster import LINGER, MB

BIG_JOB = """#!/usr/bin/python3
held = b"x" * (500 << 20)
with open("big.dat", "wb") as out:
    for _ in range(1024):
        out.write(held[: 1 << 20])
print("wrote it")
"""


def test_run_streams_output_and_returns_the_exit_code(site):
    done = site.folder().run("roost run -- sh -c 'echo $(id -un) $(hostname); exit 3'")
    user, host = done.stdout.split()
    assert (done.rc, user) == (3, "user1")
    assert host in site.workers


def test_a_job_from_tmp_that_requests_nothing_has_room_and_gets_its_output_back(site):
    folder = site.folder(under="/tmp")
    folder.write("big.py", BIG_JOB)
    folder.write("big.sub", "executable = big.py\noutput = big.out\nerror = big.err\nqueue\n")
    try:
        assert folder.submit("big.sub").result()["state"] == "completed"
        assert folder.output("cat big.out") == "wrote it"
        assert folder.output("stat -c '%s %U' big.dat") == f"{1024 * MB} user1"
    finally:
        folder.run("rm big.dat")


def test_page_cache_is_not_reported_as_memory(site):
    fill_cache = "dd if=/dev/zero of=/tmp/cached bs=1M count=300 conv=fsync; cat /tmp/cached >/dev/null"
    hold = f"""python3 -c 'import os; held = b"x" * (60 << 20); os.system("{LINGER}")'"""
    job = site.submit(f"{fill_cache}; {hold}", "--memory 500MB --disk 1GB").started()
    job.let_go()
    record = job.result()
    assert record["state"] == "completed"
    assert 60 * MB <= record["usage"]["memory"] < 150 * MB
