"""Running the programs that the lab is made of, and waiting for what they do."""

import shlex
import subprocess
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


class LabError(Exception):
    """Shown as one message, without a traceback."""


def say(message: str) -> None:
    print(f"==> {message}", flush=True)


def run(*command: object) -> str:
    """The command's output. Raises LabError with its messages if it fails."""
    words = [str(word) for word in command]
    done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise LabError(f"{shlex.join(words)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def succeeds(*command: object) -> bool:
    try:
        run(*command)
    except LabError:
        return False
    return True


def wait_for(condition: Callable[[], T | None], what: str, seconds: float = 90) -> T:
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise LabError(f"waited {seconds:g} s for {what}")
        time.sleep(0.1)
    return value
