"""The Python package as a user installs it. molecule/hosts does the same for the collection."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from tests.ansible.checkout import repository


@pytest.fixture
def home():
    """Not under /tmp, which a job does not see."""
    with tempfile.TemporaryDirectory(prefix="roost-pip-", dir="/var/lib") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_package_runs_a_personal_pool(home, source):
    def run(*command):
        done = subprocess.run(command, cwd=home, input="", capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    copy, pip = repository(home / "copy"), (sys.executable, "-m", "pip")
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", copy)
    run("/usr/bin/python3", "-m", "venv", "--without-pip", "venv")
    run(*pip, "--python=venv", "install", "--no-compile", next(home.glob("*.whl"), f"git+file://{copy}"))
    run("rm", "-r", copy)
    run("venv/bin/roost", "pool", "start", "--dir=pool")
    try:
        job = 'eval "$(venv/bin/roost pool env --dir=pool)"; venv/bin/roost run -- expr 6 "*" 7'
        assert run("sh", "-c", job) == "42\n"
    finally:
        run("venv/bin/roost", "pool", "stop", "--dir=pool")
