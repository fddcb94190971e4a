"""What makes the shared tests prove more here than in the containers."""

from cluster import MB


def test_it_is_debian_13_with_cgroup_v2(site):
    host = site.on(site.worker)
    assert host.system_info.codename == "trixie"
    assert host.check_output("stat -f -c %T /sys/fs/cgroup") == "cgroup2fs"


def test_it_has_enough_swap_for_a_job_to_escape_its_memory_limit_into(site):
    assert int(site.on(site.worker).check_output("swapon --show=SIZE --bytes --noheadings")) > 300 * MB


def test_a_pool_without_root_uses_the_limits_that_systemd_delegates(site):
    """The image has no pam_systemd, so the test starts the user's manager as a login would."""
    host, user = site.on(site.worker), site.on(site.worker, "user2")
    uid = host.user("user2").uid
    override = "/run/systemd/system/user@.service.d"
    lines = r"[Service]\nPAMName=\nEnvironment=XDG_RUNTIME_DIR=/run/user/%%i\n"
    host.check_output(f"mkdir -p {override} && printf '{lines}' >{override}/test.conf")
    host.check_output(f"systemctl daemon-reload && systemctl start user@{uid}")
    roost = f"XDG_RUNTIME_DIR=/run/user/{uid} roost"
    try:
        greeting = user.check_output(f"{roost} pool start")
        assert "cannot enforce: pinning, pid_namespace, private_tmp, disk." in greeting
        breach = user.run(f"{roost} run --memory 100MB -- python3 -c 'bytearray(300 << 20)'")
        assert "memory limit of 100MB" in breach.stderr
        assert user.check_output(f"{roost} run -- echo hello") == "hello"
    finally:
        user.check_output(f"{roost} pool stop")
        host.check_output(f"systemctl stop user@{uid}")
