"""The system calls that Python's os module lacks."""

import ctypes
import errno
import os
import time

CLONE_NEWNS, CLONE_NEWIPC, CLONE_NEWPID = 0x20000, 0x8000000, 0x20000000
CLONE_NEWTIME = 0x80
MS_RDONLY, MS_NOSUID, MS_NODEV, MS_NOEXEC, MS_BIND, MS_REC, MS_SLAVE = (
    0x1,
    0x2,
    0x4,
    0x8,
    0x1000,
    0x4000,
    0x80000,
)

_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE, _PR_SET_CHILD_SUBREAPER = 1, 4, 36
_PR_SET_KEEPCAPS, _PR_SET_NO_NEW_PRIVS, _PR_CAP_AMBIENT, _PR_CAP_AMBIENT_RAISE = 8, 38, 47, 2
_CAPABILITY_VERSION_3 = 0x20080522
# These numbers are the same on every architecture but Alpha and MIPS.
_SYS_FSOPEN, _SYS_FSCONFIG, _SYS_FSMOUNT = 430, 431, 432
_FSCONFIG_SET_FLAG, _FSCONFIG_SET_STRING, _FSCONFIG_CMD_CREATE = 0, 1, 6
_CLOEXEC, _MNT_DETACH = 1, 2
_IN_MODIFY, _FALLOC_FL_KEEP_SIZE = 2, 1
_SYS_IOPRIO_SET = {"x86_64": 251, "aarch64": 30, "riscv64": 30, "ppc64le": 273, "s390x": 282}
_IOPRIO_WHO_PROCESS, _IOPRIO_IDLE = 1, 3 << 13

_libc = ctypes.CDLL(None, use_errno=True)
_mount, _unshare, _setns, _prctl = _libc.mount, _libc.unshare, _libc.setns, _libc.prctl
_sigtimedwait, _SignalSet, _Timespec = _libc.sigtimedwait, ctypes.c_ulong * 32, ctypes.c_long * 2
_mount.argtypes = (ctypes.c_char_p, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_ulong, ctypes.c_char_p)


def _checked(result: int, what: str) -> int:
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number), what)
    return result


def syscall(what: str, number: int, *arguments: int | bytes | None) -> int:
    return _checked(_libc.syscall(number, *arguments), what)


def mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    result = _mount(os.fsencode(source), os.fsencode(target), kind.encode(), flags, options.encode())
    _checked(result, f"mount on {target}")


def unmount(target: str) -> None:
    """At once, even if it is in use."""
    _checked(_libc.umount2(os.fsencode(target), _MNT_DETACH), f"unmount of {target}")


def unshare(flags: int) -> None:
    _checked(_unshare(flags), "unshare")


def setns(descriptor: int, kind: int) -> None:
    _checked(_setns(descriptor, kind), "setns")


def reserve(descriptor: int, size: int) -> None:
    """Set blocks aside for the file to grow to that size, if its file system can."""
    offset, length = ctypes.c_int64(0), ctypes.c_int64(size)
    if (
        _libc.fallocate(descriptor, _FALLOC_FL_KEEP_SIZE, offset, length)
        and ctypes.get_errno() != errno.EOPNOTSUPP
    ):
        _checked(-1, "fallocate")


def trim_heap() -> None:
    """Give back the free pages within the heap. By itself, glibc gives back only those at its top."""
    _libc.malloc_trim(0)


def watch_writes(path: str) -> int:
    """A descriptor that has something to read once the file has been written to from this host."""
    descriptor = _checked(_libc.inotify_init1(os.O_CLOEXEC), "inotify")
    _checked(_libc.inotify_add_watch(descriptor, os.fsencode(path), _IN_MODIFY), path)
    return descriptor


def next_signal(numbers: tuple[int, ...], seconds: float) -> int:
    """Takes one of these blocked standard signals, or returns zero if none comes in time.

    Python 3.11's `sigtimedwait` makes one up if the process is stopped or frozen past the deadline.
    """
    wanted, deadline = _SignalSet(sum([1 << number - 1 for number in numbers])), time.monotonic() + seconds
    while True:
        whole, part = divmod(max(deadline - time.monotonic(), 0), 1)
        if (number := _sigtimedwait(wanted, None, _Timespec(int(whole), int(part * 1e9)))) > 0:
            return int(number)
        if ctypes.get_errno() != errno.EINTR:
            return 0


def become_subreaper() -> None:
    _checked(_prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0), "prctl")


def become_dumpable() -> None:
    """After a change of user, so that its files in /proc are that user's."""
    _checked(_prctl(_PR_SET_DUMPABLE, 1, 0, 0, 0), "prctl")


def open_files_as(uid: int, gid: int) -> None:
    """For this thread alone. Without the right to, nothing changes."""
    _libc.setfsgid(gid)
    _libc.setfsuid(uid)


def signal_on_parent_death(number: int) -> None:
    _checked(_prctl(_PR_SET_PDEATHSIG, number, 0, 0, 0), "prctl")


def take_lowest_priority() -> None:
    """For CPU and for I/O. Children inherit both."""
    os.setpriority(os.PRIO_PROCESS, 0, 19)
    if number := _SYS_IOPRIO_SET.get(os.uname().machine):
        syscall("ioprio_set", number, _IOPRIO_WHO_PROCESS, 0, _IOPRIO_IDLE)


def forgo_new_privileges() -> None:
    _checked(_prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "prctl")


def keep_capabilities() -> None:
    """Through a change of user, though not in effect."""
    _checked(_prctl(_PR_SET_KEEPCAPS, 1, 0, 0, 0), "prctl")


def pass_on_only(capabilities: tuple[int, ...]) -> None:
    """Give up all others, and let the next program have these."""
    high, low = divmod(sum(1 << number for number in capabilities), 1 << 32)
    header, sets = (
        (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0),
        (ctypes.c_uint32 * 6)(*[low] * 3, *[high] * 3),
    )
    _checked(_libc.capset(header, sets), "capset")
    for number in capabilities:
        _checked(_prctl(_PR_CAP_AMBIENT, _PR_CAP_AMBIENT_RAISE, number, 0, 0), "prctl")


def children() -> list[int]:
    """This process's."""
    return _families().get(os.getpid(), [])


def descendants(of: int = 0) -> list[int]:
    """Of that process or else of this one, parents first."""
    families = _families()
    found = families.pop(of or os.getpid(), [])
    for pid in found:
        found += families.pop(pid, [])
    return found


def _families() -> dict[int, list[int]]:
    """Each process's children. Not every kernel has /proc/self/task/*/children."""
    found: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb") as stat:
                found.setdefault(int(stat.read().rpartition(b")")[2].split()[1]), []).append(int(name))
        except (OSError, IndexError):
            continue
    return found


def syncfs(descriptor: int) -> None:
    _checked(_libc.syncfs(descriptor), "syncfs")


def sync_folder(path: str | os.PathLike[str], *, file_system: bool = False) -> None:
    """Put the folder's entries on disk, or all of its file system."""
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        (syncfs if file_system else os.fsync)(descriptor)
    finally:
        os.close(descriptor)


def mount_detached(device: str, kind: str, flags: tuple[str, ...]) -> int:
    """Mount a device on no folder, and return its root. The mount ends when that descriptor is closed."""
    what = f"mount of {device}"
    context = syscall(what, _SYS_FSOPEN, kind.encode(), _CLOEXEC)
    try:
        syscall(what, _SYS_FSCONFIG, context, _FSCONFIG_SET_STRING, b"source", device.encode(), 0)
        for flag in flags:
            syscall(what, _SYS_FSCONFIG, context, _FSCONFIG_SET_FLAG, flag.encode(), None, 0)
        syscall(what, _SYS_FSCONFIG, context, _FSCONFIG_CMD_CREATE, None, None, 0)
        mounted = syscall(what, _SYS_FSMOUNT, context, _CLOEXEC, MS_NOSUID | MS_NODEV)
    finally:
        os.close(context)
    try:
        return os.open(".", os.O_RDONLY | os.O_DIRECTORY, dir_fd=mounted)
    finally:
        os.close(mounted)
