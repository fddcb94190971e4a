"""The file systems that a job sees. Its transfers see the same, so a path means the same to both."""

import os

from roost.isolation import keyrings, linux
from roost.isolation.folders import TMP, VAR_TMP

#: Where a volume is mounted, in the job's own mount namespace only.
MOUNT_POINT = "/run/roost-job"

#: The volume's device or folder, whether it is a device, and whether temporary folders are private.
View = tuple[str, bool, bool]
#: A uid, a gid and groups. None stays as it is, in a pool without root.
Identity = tuple[int, int, tuple[int, ...]] | None

_HARMLESS = linux.MS_NOSUID | linux.MS_NODEV


def enter(view: View, lent: dict[str, str] | None = None) -> None:
    """`lent` are folders of the host, each with the place in the volume at which it is to be seen too."""
    source, is_device, private_tmp = view
    linux.unshare(linux.CLONE_NEWNS)
    # As a slave, the job still gets what autofs and CVMFS mount later, and passes nothing back.
    linux.mount("none", "/", flags=linux.MS_REC | linux.MS_SLAVE)
    if is_device:
        linux.mount(source, MOUNT_POINT, "ext4", _HARMLESS)
    else:
        linux.mount(source, MOUNT_POINT, flags=linux.MS_BIND)
    if private_tmp:
        for folder, place in (lent or {}).items():
            linux.mount(folder, f"{MOUNT_POINT}/{place}", flags=linux.MS_BIND)
        linux.mount(f"{MOUNT_POINT}/{TMP}", "/tmp", flags=linux.MS_BIND)
        linux.mount(f"{MOUNT_POINT}/{VAR_TMP}", "/var/tmp", flags=linux.MS_BIND)


def keep_apart(*, processes: bool, shared_memory: bool) -> None:
    """What only the job itself needs, after `enter`."""
    if processes:
        linux.mount("proc", "/proc", "proc", _HARMLESS | linux.MS_NOEXEC)
    if shared_memory:
        linux.unshare(linux.CLONE_NEWIPC)
        linux.mount("tmpfs", "/dev/shm", "tmpfs", _HARMLESS, "mode=1777,size=100%")


def join(cgroups: list[str]) -> None:
    for path in cgroups:
        descriptor = os.open(path, os.O_WRONLY)
        os.write(descriptor, b"0")
        os.close(descriptor)


def become(identity: Identity, *, for_good: bool) -> None:
    if identity:
        uid, gid, groups = identity
        keyrings.begin_session()
        os.setgroups(groups)
        os.setresgid(gid, gid, gid)
        os.setresuid(uid, uid, uid if for_good else 0)
