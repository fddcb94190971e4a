"""Keeps container daemons and systemd from jobs. What they start is outside the job's limits, and may be root's."""

import os
from contextlib import suppress

from roost.isolation import linux

#: Their members may use a daemon that runs as root. A job is in none of them.
GROUPS = ("docker", "podman", "lxd", "incus", "incus-admin")

_OF_ROOT = (
    "/run/dbus/system_bus_socket",  # Through it anyone may have systemd start a manager for their account.
    "/run/docker.sock",
    "/run/podman/podman.sock",
    "/run/containerd/containerd.sock",
    "/run/crio/crio.sock",
    "/var/lib/lxd/unix.socket",
    "/var/snap/lxd/common/lxd/unix.socket",
    "/var/lib/incus/unix.socket",
)
#: Covered whole, since a user's manager and its sockets come with any later login.
_OF_USERS = "/run/user"


def hide() -> None:
    """In the job's mount namespace."""
    for path in _OF_ROOT:
        if os.access(path, os.F_OK):
            with suppress(FileNotFoundError, NotADirectoryError):
                linux.mount(os.devnull, path, flags=linux.MS_BIND)
    if os.access(_OF_USERS, os.F_OK):
        linux.mount("tmpfs", _OF_USERS, "tmpfs", linux.MS_RDONLY, "mode=755")
