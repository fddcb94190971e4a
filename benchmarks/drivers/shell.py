"""Runs commands, times calls, and waits."""

import shlex
import subprocess
import time
from collections.abc import Callable


class Failed(Exception):
    """A command failed, or did not do its work."""


def call(command: str) -> str:
    done = subprocess.run(shlex.split(command), stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise Failed(f"`{command}` exited {done.returncode}: {(done.stderr or done.stdout).strip()[-300:]}")
    return done.stdout


def until(condition: Callable[[], object], what: str, patience: float = 30, pause: float = 0.01) -> None:
    deadline = time.monotonic() + patience
    while not condition():
        if time.monotonic() > deadline:
            raise Failed(f"waited {patience:.0f} s in vain for {what}")
        time.sleep(pause)


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Failed(otherwise)


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began
