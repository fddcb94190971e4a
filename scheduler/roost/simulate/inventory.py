"""Reads variables from an Ansible inventory. Ansible itself does the reading, and fills in templates."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Collection
from typing import Any

from roost.model.errors import RoostError

Variables = dict[str, Any]

_TEMPLATE = re.compile(r"\{[{%#]|__ansible_")
_ENVIRONMENT = {
    "ANSIBLE_INVENTORY_UNPARSED_FAILED": "1",
    "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "1",
    "ANSIBLE_FORCE_COLOR": "0",
    "ANSIBLE_NOCOLOR": "1",
    "PYTHONWARNINGS": "ignore",
    "ANSIBLE_VERBOSITY": "0",
    "ANSIBLE_LOAD_CALLBACK_PLUGINS": "0",
    "ANSIBLE_CALLBACK_RESULT_FORMAT": "json",
}


def read(
    path: str, of_head: Collection[str], of_workers: Collection[str], on_other: Callable[[set[str]], None]
) -> tuple[Variables, dict[str, Variables]]:
    """Those variables of the head, and of each worker. `on_other` is told the names of the head's others."""
    os.stat(path)
    listing = json.loads(_ansible("ansible-inventory", path, "--list"))
    heads, workers = _hosts(listing, "roost_head"), _hosts(listing, "roost_workers")
    if not heads or not workers:
        group = "roost_workers" if heads else "roost_head"
        raise RoostError(f"{path} has no hosts in {group}; for a file of variables, use --config")
    hostvars = listing["_meta"]["hostvars"]
    on_other(hostvars.get(heads[0], {}).keys() - of_head)
    found = [
        (host, {name: value for name, value in hostvars.get(host, {}).items() if name in wanted})
        for host, wanted in [(heads[0], of_head), *((worker, of_workers) for worker in workers)]
    ]
    _fill_in(path, found)
    return found[0][1], dict(found[1:])


def _hosts(listing: dict[str, Any], group: str) -> list[str]:
    members = listing.get(group, {})
    within = (host for child in members.get("children", ()) for host in _hosts(listing, child))
    return list(dict.fromkeys((*members.get("hosts", ()), *within)))


def _fill_in(path: str, hosts: list[tuple[str, Variables]]) -> None:
    """A listing leaves templates and encrypted values as they are. `debug` runs here, and touches no host."""
    pending = [
        (host, variables, name)
        for host, variables in hosts
        for name, value in variables.items()
        if _TEMPLATE.search(json.dumps(value))
    ]
    if not pending:
        return
    lookups = [f"{{{{ hostvars[{host!r}][{name!r}] | to_json }}}}" for host, _, name in pending]
    with tempfile.NamedTemporaryFile("w", suffix=".json") as extra:
        json.dump({"lookups": lookups}, extra)
        extra.flush()
        output = _ansible("ansible", path, "localhost", "-mdebug", "-amsg={{lookups}}", f"-e@{extra.name}")
    for (_, variables, name), text in zip(pending, _message(output), strict=True):
        variables[name] = json.loads(text)


def _message(output: str) -> Any:
    return json.loads(output.partition(" => ")[2])["msg"]


def _ansible(command: str, inventory: str, *arguments: str) -> str:
    program = shutil.which(
        command, path=os.pathsep.join((*os.get_exec_path(), os.path.dirname(sys.executable)))
    )
    if program is None:
        raise RoostError(f"reading an inventory needs {command}; run this on the controller, or use --config")
    done = subprocess.run(
        [program, f"--inventory={inventory}", *arguments],
        env=os.environ | _ENVIRONMENT,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        said = (
            _message(done.stdout[done.stdout.index(" FAILED! ") :])
            if " FAILED! => " in done.stdout
            else done.stderr
        )
        raise RoostError(f"Ansible cannot read {inventory}: {' '.join(said.split())[:600]}")
    return done.stdout
