"""Where a job has neither cgroup nor PID namespace, and its init was killed, only its environment marks it."""

import os
import signal
from contextlib import suppress
from pathlib import Path

from roost.isolation import linux


def end(*variables: str) -> None:
    """Kill every process that started with each NAME=value."""
    marks, found = set(map(os.fsencode, variables)), True
    while found:
        found = False
        for environment in Path("/proc").glob("[0-9]*/environ"):
            with suppress(OSError):
                if marks.issubset(_read_as_owner(environment).split(b"\0")):
                    os.kill(int(environment.parent.name), signal.SIGKILL)
                    found = True


def _read_as_owner(path: Path) -> bytes:
    """Root would need CAP_SYS_PTRACE, which an agent's unit withholds."""
    owner = path.stat()
    linux.open_files_as(owner.st_uid, owner.st_gid)
    try:
        return path.read_bytes()
    finally:
        linux.open_files_as(os.geteuid(), os.getegid())
