"""Users cannot act on each other's jobs, and strangers cannot join."""

import pytest
from cluster import ENDED, FIND_SCRIPT, LINGER, Job, unique
from lab.shell import wait_for

from roost.wire import pki


def test_a_user_cannot_control_or_read_another_users_job(site):
    secret = unique("secret")
    job = site.submit(f"echo {secret} | tee /tmp/f /run/roost-job/sandbox/f; {LINGER}").started()
    other = site.folder("user2")
    for verb in ("cancel", "hold", "logs"):
        done = other.run(f"roost {verb} {job.id}")
        assert done.rc != 0
        assert secret not in done.stdout + done.stderr
    assert secret in job.folder.output(f"roost logs {job.id}")

    pid = site.on(site.worker).check_output(FIND_SCRIPT)
    files = f"/proc/{pid}/root/tmp/f /proc/{pid}/root/run/roost-job/sandbox/f"
    assert site.on(site.worker).check_output(f"cat {files}").split() == [secret, secret]
    pattern = f"'[{secret[0]}]{secret[1:]}'"  # It does not match the script that holds it.
    search = f"grep -rls -D skip {pattern} {files} /var/lib/roost /run/roost-job* /tmp /home/user1 || true"
    for host in {site.worker, site.head}:
        assert site.on(host, "user2").check_output(search) == ""
    assert site.submit(search, user="user2", under="/tmp").stdout() == ""
    assert job.record()["state"] == "running"


def test_a_user_cannot_submit_in_another_users_name(site):
    folder = site.folder("user2")
    describe = "executable = /usr/bin/id\narguments = -un\noutput = who\n"
    folder.write("plain.sub", f"{describe}queue\n")
    folder.write("forged.sub", f'{describe}+Owner = "user1"\nqueue\n')

    def owner(job_id):
        return Job(folder, job_id).result()["owner"], folder.output("cat who && rm who")

    assert owner(folder.output("USER=user1 LOGNAME=user1 roost submit plain.sub")) == ("user2", "user2")
    forged = folder.run("roost submit forged.sub")
    if forged.rc == 0:
        assert owner(forged.stdout.strip()) == ("user2", "user2")
    else:
        assert "Owner" in forged.stderr


def test_a_job_stays_in_its_cgroups_and_gains_no_privilege(site):
    script = """
        find /sys/fs/cgroup -path '*roost*' -writable ! -type l ! -name cgroup.event_control || true
        test ! -S /run/dbus/system_bus_socket || echo the system bus
        grep -E '^(NoNewPrivs|Seccomp):' /proc/self/status
        grep invocation_id /proc/keys || true  # systemd puts that key in the unit's session keyring.
    """
    unconfined = site.on(site.worker).check_output("grep Seccomp: /proc/1/status").split()
    assert site.submit(script).stdout().split() == ["NoNewPrivs:", "1", *unconfined]


def test_the_agent_serves_a_file_system_that_is_mounted_after_it_has_started(site):
    head, point = site.on(site.head), f"/mnt/{unique('later')}"
    head.check_output(f"mkdir {point} && mount -t tmpfs -o mode=1777 none {point}")
    try:
        assert site.submit("echo there", under=point).stdout() == "there"
    finally:
        head.check_output(f"umount -l {point} && rmdir {point}")


def test_root_cannot_submit(site):
    done = site.on(site.head).run("roost run -- true")
    assert done.rc != 0
    assert "root" in done.stderr


def test_a_worker_with_a_certificate_from_another_ca_is_refused(site):
    ca_key, key = pki.new_key(), pki.new_key()
    certificate = pki.sign(
        ca_key, pki.new_ca(ca_key, site.head), pki.public_key(key), site.worker, ["worker"]
    )
    files = {"key": "/run/foreign.key", "certificate": "/run/foreign.crt"}
    site.write(site.worker, files["key"], key.decode())
    site.write(site.worker, files["certificate"], certificate.decode())
    # The worker still trusts the site's CA, so it is the head that must refuse.
    with site.worker_with("credentials", **files):
        log = f"journalctl _PID={site.main_pid(site.worker, 'worker')}"
        wait_for(lambda: "may not trust" in site.on(site.worker).check_output(log), "the head to hang up")
        assert site.on(site.head).run(f"roost nodes --wait 2 {site.worker}").rc == 1


@pytest.mark.parametrize("under", [None, "/tmp"], ids=["shared", "transferred"])
@pytest.mark.parametrize("command", ["output", "log"])
def test_a_path_that_links_to_a_file_of_root_does_no_harm(site, under, command):
    victim = f"/run/{unique('victim')}"
    for host in site.hosts:
        site.write(host, victim, "untouched")
    folder = site.folder(under=under)
    folder.write(
        "job.sub", f"executable = /bin/echo\narguments = harm\n{command} = link\nhold = true\nqueue\n"
    )
    job = folder.submit("job.sub")
    # Only now, since a path that the user may not write is refused at submission.
    folder.output(f"ln -sf {victim} link && roost release {job.id}")
    job.until("held", *ENDED)
    again = folder.run(f"ln -sf {victim} link && roost submit job.sub")
    assert again.rc != 0
    assert "link" in again.stderr
    for host in site.hosts:
        assert site.on(host).check_output(f"cat {victim}; stat -c ' %U %a' {victim}") == "untouched root 644"
