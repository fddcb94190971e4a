"""Ways past the limits that only an accepted job can reach. Where one cuts, the answer says what was left."""

import os
import shutil
from contextlib import ExitStack, contextmanager

from tests.limits.rig import timed
from tests.limits.ways import answer
from tests.support.waiting import until

from roost.model.job import JobId
from roost.model.node import Scope

#: ext4 allows a file 65,000 names.
_LINKS = 50_000


@contextmanager
def _arc_job(rig, script, **options):
    job = rig.alice.submit(script, **options)
    yield job
    rig.alice.act("clean", job)
    until(lambda: not (rig.pool.sessions / job).exists(), "the session to go")


def _glite_job(rig):
    """Its id, and the CE's."""
    text = '[Executable = "/bin/true"; StdOutput = "out"; OutputSandbox = {"out"}]'
    rig.file("job.jdl", text)
    id = rig.glite_says("wms-job-submit", "-a", "--nomsg", "job.jdl").strip()
    return id, id.rpartition("/")[2]


def long_list_of_outputs(rig):
    with _arc_job(rig, "yes out | head -c 10485760 >list", outputs=["@list"]) as job:
        return timed(lambda: rig.alice.finish(job, "FAILED")["Error"])


def huge_file_of_a_running_job(rig):
    with _arc_job(rig, "truncate -s 2560M big; echo up; sleep 600") as job:
        until(lambda: rig.alice.get(job, "out").text == "up\n", "the file")
        return timed(lambda: answer(rig.alice.get(job, "big")))


def many_outputs(count):
    """They are put beside the job's own as links: a job would take far longer to make and send them."""

    def attempt(rig):
        id, key = _glite_job(rig)
        until(lambda: "Done" in rig.glite_says("wms-job-status", id), "the job to end")
        (out,) = (rig.pool.sessions / key).rglob("out")
        with ExitStack() as stack:
            for number in range(count // _LINKS):
                (folder := out.with_name(str(number))).mkdir()
                stack.callback(shutil.rmtree, folder)
                (folder / "0").touch()
                stack.callback(os.close, at := os.open(folder, os.O_RDONLY))
                for name in range(1, _LINKS):
                    os.link("0", str(name), src_dir_fd=at, dst_dir_fd=at)
            return rig.glite("wms-job-output", "--dir", "fetched", id)

    return attempt


def many_events(rig):
    with rig.client(rig.root) as client:
        client.pause(Scope("site"), "")
        id, key = _glite_job(rig)
        (view,) = until(lambda: [v for v in client.jobs(everyone=True) if v.grid and v.grid.job_id == key])
        job = JobId(view.jobs.submission)
        for action in ("hold", "release") * 250 + ("cancel",):
            client.control(action, job)
        client.resume(Scope("site"))

    def shown():
        report = rig.glite_says("wms-job-logging-info", "-v", "1", id)
        return f"{report.count('=    LRMS')} of the head's events, to {report.rpartition('Event: ')[2].split()[0]}"

    return timed(shown)


def many_rescues(rig):
    """The last that counts must be written anew, and no other."""
    old = [rig.pool.cwd / rig.file(f"failing.dag.rescue{number:03}", "") for number in range(1, 9991)]
    rig.file("false.sub", "executable = /bin/false\nqueue\n")
    submitted = rig.command("condor_submit_dag", rig.file("failing.dag", "JOB a false.sub\n"))
    assert not submitted.answer, submitted.answer
    until(
        lambda: (rig.pool.cwd / "failing.dag.metrics").exists() and old[998].stat().st_size, "the DAG to fail"
    )
    found = list(rig.pool.cwd.glob("failing.dag.rescue*"))
    written = [path.suffix for path in found if path.stat().st_size]
    for path in found:
        path.unlink()
    return submitted._replace(answer=f"wrote only {' '.join(written)}, and added {len(found) - len(old)}")


def long_line_of_mail(rig):
    text = f'notification = always\n+Long = "{"x" * 10_000}"\nemail_attributes = Long\nqueue'
    submitted = rig.submit_file(text)
    assert not submitted.answer, submitted.answer
    message = rig.relay.awaits("(true) completed")
    return submitted._replace(
        answer=f"the longest has {max(map(len, message.text.splitlines())):,} characters"
    )
