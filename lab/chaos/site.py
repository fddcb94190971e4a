"""The campaign's own lab, and the site on it."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import yaml

from lab import containers, labs
from lab.shell import LabError, run, say
from lab.state import CHECKOUT, Lab

SUBMIT, CE, DATABASE = "roost-submit", "roost-ce", "roost-db"
WORKERS = ("roost-w1", "roost-w2", "roost-w3")
#: The last one's files are on the file system that hangs.
USERS = ("user1", "user2", "pilot1")
#: As the nodes see them: the campaign's shared folder, and the files of inside/.
SHARED = "/home/chaos"
BIN = f"{SHARED}/bin"
_HERE = Path(__file__).parent


@dataclass(frozen=True)
class Site:
    lab: Lab
    #: PostgreSQL and two heads, or else SQLite and one.
    has_standby: bool

    @property
    def heads(self) -> tuple[str, ...]:
        return ("roost-head", "roost-head2") if self.has_standby else ("roost-head",)

    @property
    def databases(self) -> tuple[str, ...]:
        return (DATABASE,) if self.has_standby else ()

    @property
    def nodes(self) -> tuple[str, ...]:
        """The hosts that have Roost."""
        return (*self.heads, SUBMIT, CE, *WORKERS)

    @property
    def hosts(self) -> tuple[str, ...]:
        return (*self.nodes, *self.databases)

    def seen_here(self, shared: str) -> Path:
        """A path under the nodes' /home."""
        return self.lab.folder / shared.lstrip("/")

    def on(self, host: str, command: str) -> str:
        """Run it as root."""
        return run(*self.lab.ssh(f"root@{host}", command))

    def start(self) -> None:
        labs.down(self.lab)
        self.lab.make_keys()
        containers.up(
            self.lab, dict.fromkeys(self.nodes, "chaos") | dict.fromkeys(self.databases, "database")
        )
        self.furnish()
        for host in self.hosts:
            self.on(host, f"{BIN}/prepare.sh {'hanging' * (host in (SUBMIT, *WORKERS))}")
        self.roll_out()

    def furnish(self) -> None:
        shutil.copytree(_HERE / "inside", self.seen_here(BIN))
        for path in (self.seen_here(BIN), *self.seen_here(BIN).iterdir()):
            path.chmod(0o755)
        for name in ("shared", "transferred"):
            (folder := self.seen_here(f"{SHARED}/slow/{name}")).mkdir(parents=True)
            folder.chmod(0o777)
        (witness := self.seen_here(f"{SHARED}/witness")).touch()
        witness.chmod(0o666)

    def roll_out(self) -> None:
        inventory = shutil.copytree(_HERE / "inventory", self.lab.folder / "inventory", dirs_exist_ok=True)
        members = {
            "roost_head": self.heads,
            "roost_database": self.databases,
            "roost_submit": (SUBMIT,),
            "roost_ce": (CE,),
            "roost_workers": WORKERS,
        }
        groups = {group: {"hosts": dict.fromkeys(hosts)} for group, hosts in members.items() if hosts}
        (inventory / "hosts.yml").write_text(yaml.safe_dump(groups))
        (inventory / "group_vars/all/name.yml").write_text(yaml.safe_dump({"lab_name": self.lab.name}))
        say(f"Rolling the site out on {', '.join(self.hosts)}")
        rollout = subprocess.run(
            [Path(sys.executable).with_name("ansible-playbook"), "-i", inventory, "playbooks/site.yml"],
            cwd=CHECKOUT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if rollout.returncode:
            raise LabError(f"the rollout failed:\n{rollout.stdout}")

    def await_workers(self) -> None:
        self.on(SUBMIT, f"roost nodes --wait 300 {' '.join(WORKERS)}")
