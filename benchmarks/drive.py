"""Calls a function of `benchmarks.drivers` in another process, so that it runs beside a system's commands."""

import json
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import ParamSpec, TypeVar

from benchmarks.drivers.shell import Failed

P = ParamSpec("P")
T = TypeVar("T")


def drive(prefix: list[str], function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """The result travels as JSON."""
    done = subprocess.run(
        [*prefix, "python3", "-B", "-m", "benchmarks.drive"],
        input=pickle.dumps(partial(function, *args, **kwargs)),
        capture_output=True,
    )
    if done.returncode:
        raise Failed(done.stderr.decode(errors="replace").strip() or f"status {done.returncode}")
    result: T = json.loads(done.stdout)
    return result


if __name__ == "__main__":
    with open(os.dup(1), "w") as answer:
        os.dup2(2, 1)  # HyperQueue prints as it goes.
        try:
            json.dump(pickle.load(sys.stdin.buffer)(), answer)
        except Failed as error:
            sys.exit(str(error))
