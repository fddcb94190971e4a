"""python -m lab demo | up NAME [--machine] | down [NAME...]"""

import argparse
import os
import re
import shutil
import sys

from lab import containers, demo, machine
from lab.shell import LabError, say
from lab.state import CACHE, LABS, Lab


def up(lab: Lab, *, virtual: bool = False) -> None:
    """Start the lab, or leave it as it is if it is up."""
    hosts = machine if virtual else containers
    if hosts.is_up(lab):
        say(f"The {lab.name} lab is already up")
        return
    down(lab)
    lab.make_keys()
    hosts.up(lab)


def down(lab: Lab) -> None:
    if lab.folder.exists():
        say(f"Removing the {lab.name} lab")
    lab.disconnect()
    machine.down(lab)
    if shutil.which("podman"):
        containers.down(lab)
    lab.forget()


def _named(name: str) -> Lab:
    if not re.fullmatch(r"[a-z][a-z0-9]{0,15}", name):
        raise argparse.ArgumentTypeError("use up to 16 lower-case letters and digits")
    return Lab(name)


def main() -> None:
    parser = argparse.ArgumentParser("python -m lab")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("demo", help="start the demo lab, roll a site out on it and run a job")
    starting = commands.add_parser("up", help="start a lab of bare hosts")
    starting.add_argument("lab", type=_named)
    starting.add_argument("--machine", action="store_true", help="one virtual machine, not four containers")
    commands.add_parser("down", help="remove the named labs, or all").add_argument(
        "labs", type=_named, nargs="*"
    )
    arguments = parser.parse_args()
    if os.geteuid() != 0:
        raise LabError("the lab needs root")
    os.umask(0o022)
    if arguments.command == "demo":
        up(Lab("demo"))
        demo.show(Lab("demo"))
    elif arguments.command == "up":
        up(arguments.lab, virtual=arguments.machine)
    else:
        for lab in arguments.labs or {Lab("demo"), *(Lab(folder.name) for folder in LABS.glob("*"))}:
            down(lab)
        if CACHE.exists():
            say(f"Only downloads remain, in {CACHE}; they may be deleted")


if __name__ == "__main__":
    try:
        main()
    except LabError as error:
        sys.exit(f"lab: {error}")
