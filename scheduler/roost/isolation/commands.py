"""Runs one of the site's own shell commands."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress

from roost.isolation.volume import SYSTEM_PATH
from roost.model.units import format_duration

_TAIL_BYTES = 1 << 20


def run(command: str, variables: Mapping[str, str], secrets: Mapping[str, str], seconds: int) -> str:
    """Returns how it failed, in words that any user may read, or nothing if it succeeds."""
    try:
        # A file, which a daemon that the command starts cannot hold open.
        with tempfile.TemporaryFile() as output:
            process = subprocess.Popen(
                ["/bin/sh", "-c", command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd="/",
                env={"PATH": SYSTEM_PATH, **secrets, **variables},
                umask=0o022,
                start_new_session=True,
            )
            if not process.wait(seconds):
                return ""
            output.seek(max(output.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            said = output.read().decode(errors="replace")
    except subprocess.TimeoutExpired:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        return f"did not finish in {format_duration(seconds)}"
    except OSError as error:
        return f"could not start: {error}"
    for name, secret in sorted(secrets.items(), key=lambda item: -len(item[1])):
        said = said.replace(secret, f"${name}") if secret else said
    last = said.strip().rpartition("\n")[2][-300:]
    return f"failed: {last}" if last else f"failed with status {process.returncode}"
