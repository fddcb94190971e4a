"""What makes the shared tests prove more here than in the containers."""

from cluster import MB


def test_it_is_debian_13_with_cgroup_v2(site):
    host = site.on(site.worker)
    assert host.system_info.codename == "trixie"
    assert host.check_output("stat -f -c %T /sys/fs/cgroup") == "cgroup2fs"


def test_it_has_enough_swap_for_a_job_to_escape_its_memory_limit_into(site):
    assert int(site.on(site.worker).check_output("swapon --show=SIZE --bytes --noheadings")) > 300 * MB
