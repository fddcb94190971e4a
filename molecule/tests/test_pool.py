"""A personal pool beside the site, under this host's cgroup version."""

from cluster import unique


def test_roots_pool_enforces_limits_and_leaves_nothing(site):
    host, folder = site.on(site.worker), f"/var/tmp/{unique('pool')}"
    cgroups = "find /sys/fs/cgroup -name 'roost-????????' | sort"
    before = host.check_output(cgroups)
    run = f"cd /tmp && ROOST_SOCKET={folder}/agent.sock roost run"
    try:
        assert "Not enforced" not in host.check_output(f"roost pool start --dir {folder}")
        breach = host.run(f"{run} --memory 100MB -- python3 -c 'bytearray(300 << 20)'")
        assert (breach.rc, "memory limit of 100MB" in breach.stderr) == (137, True), breach
        assert host.check_output(f"{run} -- echo hello") == "hello"
    finally:
        host.check_output(f"roost pool stop --dir {folder} && rm -r {folder}")
    assert host.run(f"pgrep -f '{folder}[/]'").rc == 1
    assert host.check_output(cgroups) == before
