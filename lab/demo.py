"""Rolls a site out on the demo lab and runs a first job."""

import shlex
import subprocess
import sys
from pathlib import Path

from lab.shell import LabError, say
from lab.state import CHECKOUT, Lab

_ROLLOUT = ("ansible-playbook", "-i", "inventories/lab", "playbooks/site.yml")
_JOB = """roost run -- sh -c 'echo "Hello from $(id -un) on $(hostname), with $(nproc) CPU"'"""


def show(lab: Lab) -> None:
    say(shlex.join(_ROLLOUT))
    if subprocess.call([Path(sys.executable).with_name(_ROLLOUT[0]), *_ROLLOUT[1:]], cwd=CHECKOUT):
        raise LabError("the rollout failed; the lab stays up for you to look at, and `make down` removes it")
    say(f"As user1 on roost-head: {_JOB}")
    if subprocess.call(lab.ssh("user1@roost-head", _JOB), stdin=subprocess.DEVNULL):
        raise LabError("the job failed")
    print(
        "\nThe site is up. To submit another job, log in as user1 (as root, or with sudo):\n\n"
        f"    {shlex.join(lab.ssh('user1@roost-head'))}\n"
        "    roost run -- hostname\n"
        "    roost nodes\n\n"
        "`make down` removes the lab."
    )
