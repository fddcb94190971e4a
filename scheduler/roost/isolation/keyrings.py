"""The kernel's keyrings, in which Kerberos, AFS and others keep secrets. No namespace of a job's parts them."""

import errno
import os

from roost.isolation import linux

_SYS_KEYCTL = {"x86_64": 250, "aarch64": 219, "riscv64": 219, "ppc64le": 271, "s390x": 280}.get(
    os.uname().machine
)
_JOIN_SESSION_KEYRING, _CLEAR, _LINK, _GET_PERSISTENT = 1, 7, 8, 22
_PROCESS, _USER, _USER_SESSION, _OWN_UID = -2, -4, -5, -1
#: The kernel lacks the call or the operation, or a container's filter denies it. A job then has no use of it either.
_ABSENT = (errno.ENOSYS, errno.EOPNOTSUPP, errno.EPERM)


def begin_session() -> None:
    """Whoever inherits a session keyring can read all of it, and systemd gives a whole unit one.

    Call this as root, so that the new one is not taken from a user's quota of keys.
    """
    _keyctl(_JOIN_SESSION_KEYRING, None)


def empty_own() -> None:
    """Those of this process's account, which outlast its processes."""
    for keyring in (_USER, _USER_SESSION, _keyctl(_GET_PERSISTENT, _OWN_UID, _PROCESS)):
        if keyring:
            _keyctl(_CLEAR, keyring)
    _keyctl(_LINK, _USER, _USER_SESSION)  # As the kernel first made them.


def _keyctl(*arguments: int | None) -> int:
    try:
        return linux.syscall("keyctl", _SYS_KEYCTL, *arguments) if _SYS_KEYCTL else 0
    except OSError as error:
        if error.errno not in _ABSENT:
            raise
        return 0
