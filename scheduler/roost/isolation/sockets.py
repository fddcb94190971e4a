"""Keeps container daemons and systemd from jobs. What they start is outside the job's limits, and may be root's."""

import os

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
_OF_A_USER = ("docker.sock", "podman/podman.sock", "bus", "systemd/private")


def hide(uid: int) -> None:
    """In the job's mount namespace. A link in the user's own folder is not followed."""
    for path in (*_OF_ROOT, *(f"/run/user/{uid}/{name}" for name in _OF_A_USER)):
        if not os.access(path, os.F_OK, follow_symlinks=False):
            continue
        try:
            found = os.open(path, os.O_PATH)
        except OSError:
            continue
        try:
            if path in _OF_ROOT or os.readlink(f"/proc/self/fd/{found}") == path:
                linux.mount(os.devnull, f"/proc/self/fd/{found}", flags=linux.MS_BIND)
        except NotADirectoryError:
            continue
        finally:
            os.close(found)
