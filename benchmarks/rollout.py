"""Prints the table of docs/rollout.md: Roost's rollout beside that of Slurm by an ordinary Ansible role."""

import argparse
import os
import re
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

import yaml
from lab.containers import hosts
from lab.labs import down, up
from lab.shell import LabError, run, say
from lab.state import CACHE, CHECKOUT, Lab

LAB = Lab("bench")
PLAYBOOKS = {"Roost": "playbooks/site.yml", "Slurm": "benchmarks/peers/rollout-baseline.yml"}
JOBS = {"Roost": "roost run -- true", "Slurm": "srun --chdir=/ true"}


def write_inventory(system: str, nodes: int) -> Path:
    head, ce, *workers = hosts("slurm", nodes - 2)
    groups = {"roost_head": [head], "roost_ce": [ce], "roost_submit": [head], "roost_workers": workers}
    variables = {
        "ansible_ssh_args": f"-F {LAB.ssh_config}",
        "ansible_user": "root",
        "roost_ca_dir": str(LAB.folder / "ca"),
        "roost_cache_dir": str(CACHE / "wheels"),
        "roost_ce_trusted_cas": ["/etc/roost-lab/grid-ca.pem"],
    }
    everyone = {"hosts": dict.fromkeys([head, ce, *workers]), "vars": variables}
    ours = {group: {"hosts": dict.fromkeys(names)} for group, names in groups.items() if system == "Roost"}
    (LAB.folder / "munge.key").write_bytes(os.urandom(1024))
    inventory = LAB.folder / "hosts.yml"
    inventory.write_text(yaml.safe_dump({"all": everyone} | ours, sort_keys=False))
    return inventory


def play(playbook: str, inventory: Path, role: Path) -> tuple[float, int]:
    """The seconds that it took, and the changes that it made."""
    command = [Path(sys.executable).with_name("ansible-playbook"), "-i", inventory, playbook]
    os.sync()  # Or the first to flush a file pays for the images too.
    began = time.monotonic()
    output = run(*command, f"--extra-vars=baseline_role={role}")
    return time.monotonic() - began, sum(map(int, re.findall(r" changed=(\d+)", output)))


def measure(system: str, nodes: int, role: Path) -> dict[str, float]:
    """On fresh containers."""
    down(LAB)
    try:
        up(LAB, "slurm", nodes - 2)
        inventory = write_inventory(system, nodes)
        if system == "Roost":
            play(
                "playbooks/parts/inventory.yml", inventory, role
            )  # Builds the wheel, as Slurm's packages are built.
        cold, _ = play(PLAYBOOKS[system], inventory, role)
        again, changes = play(PLAYBOOKS[system], inventory, role)
        run(*LAB.ssh("user1@roost-head", f"timeout 120 {JOBS[system]}"))
    finally:
        down(LAB)
    if changes and system == "Roost":
        raise LabError(f"the second rollout made {changes} changes")
    say(f"{system} on {nodes} nodes: {cold:.1f} s cold, {again:.1f} s again")
    return {"Cold": cold, "No change": again}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.rollout", description=__doc__)
    parser.add_argument("role", type=Path, help="a clone of github.com/galaxyproject/ansible-slurm")
    parser.add_argument("--nodes", type=int, nargs="+", choices=range(3, 203), metavar="N", default=[4, 24])
    parser.add_argument("--runs", type=int, default=3)
    given = parser.parse_args()
    role = given.role.resolve()
    if not (role / "tasks/main.yml").exists():
        parser.error(f"{role} is not an Ansible role")
    os.chdir(CHECKOUT)  # Both get the settings of ansible.cfg.
    os.umask(0o022)
    rows = ["| | Roost, s | Slurm's role, s | Ratio |", "|---|---|---|---|"]
    for nodes in given.nodes:
        times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for _ in range(given.runs):
            for system in PLAYBOOKS:
                for kind, seconds in measure(system, nodes, role).items():
                    times[kind][system].append(seconds)
        for kind, found in times.items():
            cells = [f"{median(runs):.1f} ({min(runs):.1f} to {max(runs):.1f})" for runs in found.values()]
            ratio = median(found["Roost"]) / median(found["Slurm"])
            rows.append(f"| {kind}, {nodes} nodes | {' | '.join(cells)} | {ratio:.2f} |")
    print("\n".join(rows))


if __name__ == "__main__":
    try:
        main()
    except LabError as error:
        sys.exit(f"benchmark: {error}")
