"""Starting and removing a whole lab."""

import shutil

from lab import containers, machine
from lab.shell import say
from lab.state import Lab


def up(lab: Lab, kind: str = "container", workers: int = 2) -> None:
    """Start the lab, or leave it as it is if it is up."""
    hosts = containers.hosts(kind, workers)
    if machine.is_up(lab) if kind == "machine" else containers.is_up(lab, hosts):
        say(f"The {lab.name} lab is already up")
        return
    down(lab)
    lab.make_keys()
    if kind == "machine":
        machine.up(lab)
    else:
        containers.up(lab, hosts)


def down(lab: Lab) -> None:
    if lab.folder.exists():
        say(f"Removing the {lab.name} lab")
    lab.disconnect()
    machine.down(lab)
    if shutil.which("podman"):
        containers.down(lab)
    lab.forget()
