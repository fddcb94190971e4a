"""Real accounts that last as long as a test needs them."""

import os
import pwd
import subprocess
from contextlib import contextmanager


def require_root():
    assert os.geteuid() == 0, "this test needs root"


@contextmanager
def temporary_account(name, *options):
    """`options` are useradd's."""
    require_root()
    subprocess.run(["/usr/sbin/useradd", "--no-create-home", "--home-dir=/", *options, name], check=True)
    try:
        yield pwd.getpwnam(name)
    finally:
        subprocess.run(["/usr/sbin/userdel", "--force", name], check=True, capture_output=True)


def as_account(account):
    """Arguments for subprocess."""
    if account is None:
        return {}
    groups = os.getgrouplist(account.pw_name, account.pw_gid)
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": groups}
