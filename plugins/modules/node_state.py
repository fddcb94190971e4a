from __future__ import annotations

DOCUMENTATION = """
module: node_state
short_description: Read, in one call, all that the roles need to know of a node
description: Changes nothing. Fails on a node that has no Python new enough for Roost.
author: The Roost developers
options:
  name:
    description: The node's inventory name, which is returned with its state.
    type: str
    required: true
"""

import hashlib
import os
import platform
import pwd
import re
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.layout import CA, CONFIG, CURRENT, UNITS, completion_mark, text_of

OLDEST_PYTHON = (3, 11)


def find_python(module: AnsibleModule) -> tuple[str, str] | None:
    """The system's own Python if it will do, since any account can run it and it gets security updates."""
    beside = [path for folder in ("/usr/bin", "/usr/local/bin") for path in Path(folder).glob("python3.*")]
    for path in (Path("/usr/bin/python3"), *sorted(beside, reverse=True)):
        if re.fullmatch(r"python3(\.\d+)?", path.name) and path.exists():
            version = module.run_command([str(path), "--version"])[1]
            found = re.match(r"Python ((\d+)\.(\d+)\.\d+)", version)
            if found and (int(found[2]), int(found[3])) >= OLDEST_PYTHON:
                return str(path), found[1]
    return None


def managed_files() -> dict[str, str]:
    """The hashes of the rendered files. One with the wrong owner or mode counts as missing."""
    return {
        str(path): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in (*CONFIG.glob("*.yml"), *UNITS.glob("roost-*.service"))
        if (path.stat().st_uid, path.stat().st_mode & 0o7777) == (0, 0o644)
    }


def has_account(name: str) -> bool:
    try:
        pwd.getpwnam(name)
    except KeyError:
        return False
    return True


def main() -> None:
    module = AnsibleModule({"name": {"type": "str", "required": True}}, supports_check_mode=True)
    if not Path("/run/systemd/system").is_dir():
        module.fail_json("Roost needs a host that runs systemd")
    found = find_python(module)
    if not found:
        module.fail_json(
            "Roost needs Python {}.{} or newer in /usr/bin or /usr/local/bin".format(*OLDEST_PYTHON)
        )
    python, version = found
    module.exit_json(
        name=module.params["name"],
        python=python,
        platform={"python_version": version, "machine": platform.machine(), "glibc": platform.libc_ver()[1]},
        releases=[
            str(path) for path in CURRENT.parent.glob("*-*") if completion_mark(path, version).exists()
        ],
        links={
            link: os.readlink(link) for link in (str(CURRENT), "/usr/local/bin/roost") if os.path.islink(link)
        },
        accounts=[name for name in ("roost", "roost-ce") if has_account(name)],
        programs=[name for name in ("mkfs.ext4",) if module.get_bin_path(name)],
        daemons=[
            path.stem for path in CONFIG.glob("*.yml") if (UNITS / f"roost-{path.stem}.service").exists()
        ],
        files=managed_files(),
        ca=text_of(CA),
    )


if __name__ == "__main__":
    main()
