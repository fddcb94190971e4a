"""Ending what a job has left, where only the environment marks it."""

import signal
import subprocess
import sys

import pytest

NOBODY = 65534
AS_AN_AGENT = "--bounding-set=-all,+setuid,+setgid,+chown,+dac_override,+fowner,+kill"


@pytest.mark.slow
def test_an_agent_that_may_trace_nobody_ends_a_users_strays(tmp_path):
    ending = f"from roost.isolation import strays; strays.end('MARK={tmp_path}')"
    marked = {"MARK": str(tmp_path)}
    with subprocess.Popen(["/bin/sleep", "600"], env=marked, user=NOBODY, group=NOBODY) as stray:
        try:
            subprocess.run(["setpriv", AS_AN_AGENT, sys.executable, "-c", ending], check=True)
            assert stray.wait(5) == -signal.SIGKILL
        finally:
            stray.kill()
