"""Where a job has neither cgroup nor PID namespace, and its init was killed, only its environment marks it."""

import os
import signal
from contextlib import suppress
from pathlib import Path


def end(*variables: str) -> None:
    """Kill every process that started with each NAME=value."""
    marks, found = set(map(os.fsencode, variables)), True
    while found:
        found = False
        for environment in Path("/proc").glob("[0-9]*/environ"):
            with suppress(OSError):
                if marks.issubset(environment.read_bytes().split(b"\0")):
                    os.kill(int(environment.parent.name), signal.SIGKILL)
                    found = True
