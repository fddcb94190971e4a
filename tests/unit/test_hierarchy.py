"""Making room for jobs' cgroups on v2, and reading them, with plain files for the kernel's."""

import os

import pytest

from roost.isolation import cgroups, hierarchy


def enable_beside_an_orphan(base, monkeypatch):
    """This process is the keeper, and its parent stands for one that does not descend from it."""
    for folder in (base, base / "keeper", base / "jobs"):
        folder.mkdir(parents=True)
        for name in ("procs", "subtree_control", "type"):
            (folder / f"cgroup.{name}").touch()
    (base / "cgroup.controllers").write_text("pids")
    (base / "cgroup.procs").write_text(str(os.getppid()))
    monkeypatch.setattr(hierarchy, "is_v2", lambda: True)
    monkeypatch.setattr(hierarchy, "folders_of", lambda _: {"": str(base)})
    hierarchy.Hierarchy(os.getpid(), "jobs").enable("pids")


def test_a_local_job_that_outlived_its_agent_does_not_keep_a_worker_from_starting(tmp_path, monkeypatch):
    enable_beside_an_orphan(unit := tmp_path / "roost.slice/roost-jobs.service", monkeypatch)
    assert (unit / "keeper/cgroup.procs").read_text() == str(os.getppid())


def test_the_processes_of_another_unit_are_left_where_they_are(tmp_path, monkeypatch):
    with pytest.raises(OSError, match="has other processes"):
        enable_beside_an_orphan(tmp_path / "session-1.scope", monkeypatch)


def test_a_list_that_the_kernel_gives_page_by_page_is_read_whole():
    assert "[stack]" in cgroups.read("/proc/self/smaps")


@pytest.mark.parametrize(
    ("refused", "peak", "is_blamed"), [(0, 9, False), (1, 9, True), (1, 3, False), (1, None, True)]
)
def test_a_job_is_not_blamed_for_a_fork_that_an_outer_limit_refused(tmp_path, refused, peak, is_blamed):
    for name, text in {"events": f"max {refused}", "max": 9, "peak": peak}.items():
        if text:
            (tmp_path / f"pids.{name}").write_text(f"{text}\n")
    assert cgroups.Cgroup({"pids": str(tmp_path)}, v2=False).sample(0).over_processes == is_blamed
