"""python -m lab demo | up NAME [--machine | --packaging] | down [NAME...]"""

import argparse
import os
import re
import shutil
import sys

from lab import containers, demo, machine
from lab.shell import LabError, say
from lab.state import CACHE, LABS, Lab


def up(lab: Lab, kind: str = "container") -> None:
    """Start the lab, or leave it as it is if it is up."""
    hosts = machine if kind == "machine" else containers
    if hosts.is_up(lab):
        say(f"The {lab.name} lab is already up")
        return
    down(lab)
    lab.make_keys()
    hosts.up(lab, kind)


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
    starting.set_defaults(kind="container")
    kinds = starting.add_mutually_exclusive_group()
    for kind, meaning in (
        ("machine", "one virtual machine, not four containers"),
        ("packaging", "containers that have dnf and rpmbuild too"),
    ):
        kinds.add_argument(f"--{kind}", dest="kind", action="store_const", const=kind, help=meaning)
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
        up(arguments.lab, arguments.kind)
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
