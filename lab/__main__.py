"""The lab's command line: `python -m lab --help`."""

import argparse
import os
import re
import sys

from lab import containers, demo
from lab.labs import down, up
from lab.shell import LabError, say
from lab.state import CACHE, LABS, Lab

_ON_ONE_HOST = {
    "stop": (containers.stop, "cut one container's power"),
    "start": (containers.start, "start a container that was stopped"),
    "replace": (containers.replace, "replace one container by a bare one of the same name and address"),
}


def _named(name: str) -> Lab:
    if not re.fullmatch(r"[a-z][a-z0-9]{0,15}", name):
        raise argparse.ArgumentTypeError("use up to 16 lower-case letters and digits")
    return Lab(name)


def _workers(text: str) -> int:
    if not 0 <= int(text) <= containers.MAX_WORKERS:
        raise argparse.ArgumentTypeError(f"a lab has at most {containers.MAX_WORKERS} workers")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser("python -m lab")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("demo", help="start the demo lab, roll a site out on it and run a job")
    starting = commands.add_parser("up", help="start a lab of bare hosts")
    starting.add_argument("lab", type=_named)
    starting.add_argument("--workers", type=_workers, default=2, help="beside the head and the CE; default 2")
    starting.set_defaults(kind="container")
    kinds = starting.add_mutually_exclusive_group()
    for kind, meaning in (
        ("machine", "one virtual machine, not containers"),
        ("packaging", "containers that have dnf and rpmbuild too"),
        ("batch", "containers that have MPI, Lmod and Podman too"),
        ("standby", "also roost-head2, and roost-db, which can install PostgreSQL"),
        ("guarded", "containers that have firewalls and LDAP too; roost-w1 is Debian 11, with Python 3.9"),
    ):
        kinds.add_argument(f"--{kind}", dest="kind", action="store_const", const=kind, help=meaning)
    for verb, (_, meaning) in _ON_ONE_HOST.items():
        command = commands.add_parser(verb, help=meaning)
        command.add_argument("lab", type=_named)
        command.add_argument("host")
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
        up(arguments.lab, arguments.kind, arguments.workers)
    elif arguments.command in _ON_ONE_HOST:
        _ON_ONE_HOST[arguments.command][0](arguments.lab, arguments.host)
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
