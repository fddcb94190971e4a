"""Pinning on a made-up machine: two NUMA nodes of two cores, each with two hardware threads."""

import pytest

from roost.isolation import topology


@pytest.fixture
def detect(tmp_path):
    for number in range(8):
        folder = tmp_path / f"devices/system/cpu/cpu{number}"
        (folder / f"node{number % 4 // 2}").mkdir(parents=True)
        (folder / "topology").mkdir()
        (folder / "topology/thread_siblings_list").write_text(f"{number % 4},{number % 4 + 4}\n")
    return lambda **options: topology.detect(usable=range(8), sysfs=str(tmp_path), **options)


def pin(cpus, *counts):
    free, taken = set(cpus), []
    for count in counts:
        chosen = topology.choose(free, count)
        free -= set(chosen)
        taken.append(sorted(cpu.number for cpu in chosen))
    return taken


def test_hyperthreads_count_unless_told_not_to(detect):
    assert len(detect(hyperthreads=True)) == 8
    assert [cpu.number for cpu in detect(hyperthreads=False)] == [0, 1, 2, 3]


def test_small_jobs_get_cores_of_their_own_and_leave_a_numa_node_whole(detect):
    assert pin(detect(hyperthreads=True), 1, 1, 4, 2) == [[0], [1], [2, 3, 6, 7], [4, 5]]


def test_a_job_takes_whole_cores_and_spans_nodes_only_when_it_must(detect):
    assert pin(detect(hyperthreads=True), 2, 5) == [[0, 4], [1, 2, 3, 6, 7]]
