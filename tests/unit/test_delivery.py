"""What the submit host accepts from a worker, over a real socket."""

import os
import socket
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from roost.model.errors import RoostError
from roost.model.files import Files
from roost.model.spec import JobSpec
from roost.transfer import delivery, joblog
from roost.transfer.stream import Entry, Sender
from roost.wire.frames import Channel


@pytest.fixture
def deliver(tmp_path):
    (tmp_path / "source").write_text("new")
    folder = tmp_path / "job"
    folder.mkdir()
    (folder / "result").write_text("old")

    def deliver(names, files, may_commit=lambda: None, allowance=None, extra_mode=0, attempt="7.0.1"):
        ours, theirs = socket.socketpair()
        with ours, theirs, ThreadPoolExecutor() as threads:
            threads.submit(
                delivery.receive,
                JobSpec(str(folder), "x", files=files),
                attempt,
                Channel(theirs),
                may_commit,
                allowance,
            )
            sender = Sender(Channel(ours))
            for name in names:
                sender.file(str(tmp_path / "source"), name, extra_mode)
            problem = sender.finish().problem
        return problem, {path.name: path.read_text() for path in folder.iterdir()}

    return deliver


DECLARED = Files(outputs=("result",), collect="none")


def test_a_declared_output_replaces_the_old_file(deliver):
    assert deliver(["sandbox/result"], DECLARED) == ("", {"result": "new"})


def test_a_dead_workers_delivery_that_comes_late_does_not_spoil_the_next(deliver, tmp_path):
    def come_late():
        spec = JobSpec(str(tmp_path / "job"), "x", files=DECLARED)
        cut_short = SimpleNamespace(save=lambda file, _: file.write(b"n"))
        delivery._Delivery(spec, "7.0.1", allow_links=True).add(
            Entry(b"sandbox/result", "file", 0o644), cut_short
        )

    assert deliver(["sandbox/result"], DECLARED, come_late)[1]["result"] == "new"


@pytest.mark.parametrize("attempt", ["7.0.1", "7.0.3"])
def test_a_delivery_clears_away_what_a_killed_one_left(deliver, tmp_path, attempt):
    left = []
    deliver(["sandbox/result"], DECLARED, lambda: left.extend((tmp_path / "job").glob(".*")))
    [partial] = left
    partial.write_text("ne")
    assert deliver(["sandbox/result"], DECLARED, attempt=attempt) == ("", {"result": "new"})


@pytest.mark.parametrize(
    "name", ["sandbox/other", "io/stdout", "sandbox/result/../../x", "/etc/x", "sandbox"]
)
def test_anything_undeclared_fails_the_whole_delivery(deliver, name):
    problem, files = deliver(["sandbox/result", name], DECLARED)
    assert name in problem
    assert files == {"result": "old"}


def test_no_output_is_set_uid(deliver, tmp_path):
    deliver(["sandbox/program"], Files(outputs=("program",)), extra_mode=0o6755)
    assert (tmp_path / "job/program").stat().st_mode & 0o7100 == 0o100


def test_a_stale_attempt_overwrites_nothing(deliver):
    def stale():
        raise RoostError("stale")

    assert deliver(["sandbox/result"], DECLARED, stale) == ("stale", {"result": "old"})


def test_a_services_files_are_bounded(deliver):
    problem, files = deliver(["sandbox/a", "sandbox/b"], Files(), allowance=5)
    assert "larger than the job's disk limit" in problem
    assert files == {"result": "old"}


def test_log_records_of_unknown_fate_are_written_once(tmp_path):
    log, records = str(tmp_path / "log"), [b"%03d event\n...\n" % n for n in range(4)]
    joblog.append_all({log: records[:3]}, in_doubt=False)
    joblog.append_all({log: records[1:], os.devnull: records}, in_doubt=True)
    assert (tmp_path / "log").read_bytes() == b"".join(records)
