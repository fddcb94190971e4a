"""Links and pipes that another user has put where an output is to go, in a folder such as /tmp.

The kernel's `fs.protected_symlinks` and `fs.protected_fifos` guard a program that opens a name to create it. Delivery
renames instead, so it applies their rule itself.
"""

import errno
import os
import stat

_OPEN_TO_ALL = stat.S_ISVTX | stat.S_IWOTH
#: As in the kernel.
_MOST_LINKS = 40


def followed(path: str) -> str:
    """Where the links at this name lead."""
    for _ in range(_MOST_LINKS):
        if not stat.S_ISLNK(mode_unless_planted(path)):
            return path
        folder, name = os.path.split(os.path.join(os.path.dirname(path), os.readlink(path)))
        path = os.path.join(os.path.realpath(folder), name)
    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)


def mode_unless_planted(path: str) -> int:
    """Zero if nothing is there. In a sticky folder, no other user can replace what has passed this check."""
    try:
        found = os.lstat(path)
    except FileNotFoundError:
        return 0
    if found.st_uid != os.geteuid():
        folder = os.stat(os.path.dirname(path))
        if folder.st_mode & _OPEN_TO_ALL == _OPEN_TO_ALL and found.st_uid != folder.st_uid:
            raise PermissionError(errno.EACCES, "another user has put something there", path)
    return found.st_mode
