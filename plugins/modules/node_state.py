from __future__ import annotations

DOCUMENTATION = """
module: node_state
short_description: Read, in one call, all that the roles need to know of a node
description: Changes nothing. C(python) is empty on a node that has none new enough for Roost.
author: The Roost developers
options:
  name:
    description: The node's inventory name, which is returned with its state.
    type: str
    required: true
  users:
    description: Accounts to look up by name, since a directory may not list them.
    type: list
    elements: str
    default: []
  commands:
    description: The C(names) of each batch system's commands to link, and whether they may C(shadow) real ones.
    type: dict
    required: true
"""

import hashlib
import os
import platform
import pwd
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import commands
from ..module_utils.layout import (
    CA,
    CONFIG,
    CURRENT,
    DATABASE_PASSWORD,
    HEAD_STATE,
    LOGINS,
    OPENED,
    UNITS,
    completion_mark,
    database_data,
    is_as_written,
    names_database,
    text_of,
)
from ..module_utils.releases import COMMAND, PREVIOUS, PROVEN, REJECTED

OLDEST_PYTHON = (3, 11)
LINKS = (CURRENT, PREVIOUS, PROVEN, REJECTED, COMMAND)


class Python(NamedTuple):
    #: Names its minor version, so that a release keeps its interpreter when `python3` moves on.
    path: str = ""
    version: str = ""
    #: Such as `rc1`.
    prerelease: str = ""


def find_python(module: AnsibleModule) -> Python:
    """The system's own if it will do, since it gets security updates. A pre-release is the last resort."""
    beside = [path for folder in ("/usr/bin", "/usr/local/bin") for path in Path(folder).glob("python3.*")]
    last_resort = Python()
    for path in (Path("/usr/bin/python3"), *sorted(beside, reverse=True)):
        if re.fullmatch(r"python3(\.\d+)?", path.name) and path.exists():
            version = module.run_command([str(path), "--version"])[1]
            found = re.match(r"Python ((\d+)\.(\d+)\.\d+)(\w*)", version)
            if found and (int(found[2]), int(found[3])) >= OLDEST_PYTHON:
                last_resort = Python(str(path.resolve()), found[1], found[4])
                if not last_resort.prerelease:
                    break
    return last_resort


def releases(python: Python) -> list[str]:
    """Those that are whole, and run on this Python."""
    return [
        str(path)
        for path in CURRENT.parent.glob("*-*")
        if completion_mark(path, python.version).exists()
        and str((path / "bin/python").resolve()) == python.path
    ]


def managed_files() -> dict[str, str]:
    """The hashes of the settings. One with the wrong owner or mode counts as missing."""
    return {
        str(path): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in CONFIG.glob("*.yml")
        if is_as_written(path)
    }


def uids(names: Iterable[str]) -> dict[str, int]:
    found = {}
    for name in names:
        with suppress(KeyError):
            found[name] = pwd.getpwnam(name).pw_uid
    return found


def main() -> None:
    module = AnsibleModule(
        {
            "name": {"type": "str", "required": True},
            "users": {"type": "list", "elements": "str", "default": []},
            "commands": {"type": "dict", "required": True},
        },
        supports_check_mode=True,
    )
    if not Path("/run/systemd/system").is_dir():
        module.fail_json("Roost needs a host that runs systemd")
    python = find_python(module)
    if python.prerelease:
        module.warn(
            f"{python.path} is a pre-release, which lacks security fixes. Give the host a repository "
            "with a later one, and name its package in roost_python_package."
        )
    names, left_out = commands.choose(module, module.params["commands"])
    for reason in left_out:
        module.warn(f"{module.params['name']}: {reason}")
    has_moved = (HEAD_STATE / "in-postgresql").exists()
    module.exit_json(
        name=module.params["name"],
        clock=time.time(),
        python=python.path,
        prerelease=bool(python.prerelease),
        platform={
            "python_version": python.version,
            "machine": platform.machine(),
            "glibc": platform.libc_ver()[1],
        },
        debian=Path("/etc/debian_version").exists(),
        selinux=module.selinux_enabled(),
        opened_ports=OPENED.exists(),
        login_rules=LOGINS.exists(),
        releases=releases(python),
        links={str(link): os.readlink(link) for link in LINKS if link.is_symlink()},
        commands=sorted(names),
        linked_commands=sorted(commands.linked()),
        login=os.environ.get("SUDO_USER", "root"),
        accounts=list(uids(["roost", "roost-ce", "roost-portal", "roost-test"])),
        uids=uids(module.params["users"]),
        # As one text, which costs Ansible far less than thousands of values. Of two entries, the first counts.
        listed_uids="\n".join(f"{entry.pw_name}:{entry.pw_uid}" for entry in reversed(pwd.getpwall())),
        programs=[
            name
            for name in ("mkfs.ext4", "tar", "criu", "apptainer", "podman", "firewall-cmd", "ufw")
            if module.get_bin_path(name)
        ],
        daemons=[
            path.stem for path in CONFIG.glob("*.yml") if (UNITS / f"roost-{path.stem}.service").exists()
        ],
        files=managed_files(),
        ca=text_of(CA),
        site_files=sorted(map(str, CA.parent.glob("site-*"))),
        queue=(HEAD_STATE / "queue.db").exists() and not has_moved,
        uses_database=has_moved or names_database(text_of(CONFIG / "head.yml")),
        database_password=DATABASE_PASSWORD.exists(),
        database_data=str(data) if (data := database_data()) and data.exists() else "",
        secrets=(CONFIG / "secrets").exists(),
    )


if __name__ == "__main__":
    main()
