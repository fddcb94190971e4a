from __future__ import annotations

DOCUMENTATION = """
module: pool_accounts
short_description: Make the accounts that grid users' jobs run as
description:
  - One call serves hundreds of accounts. Each gets a private home and no login shell.
  - An account or group that exists, locally or in a directory, is left alone if its id is right.
  - Nothing is made for a pool without a gid, or for one whose accounts all exist.
author: The Roost developers
options:
  pools:
    description: Each pool's C(name), C(gid), and C(accounts) as a mapping of names to uids.
    type: list
    elements: dict
    required: true
"""

import grp
import os
import pwd
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ansible.module_utils.basic import AnsibleModule

#: Local, because /home may be shared, and root may not be able to write to it.
HOMES = Path("/var/lib/roost/homes")


def is_missing(module: AnsibleModule, lookup: Callable[[str], Sequence[Any]], name: str, wanted: int) -> bool:
    try:
        found = lookup(name)[2]
    except KeyError:
        return True
    if found != wanted:
        module.fail_json(f"{name} has the id {found} on this host, but roost_pool_accounts gives it {wanted}")
    return False


def main() -> None:
    module = AnsibleModule(
        {"pools": {"type": "list", "elements": "dict", "required": True}}, supports_check_mode=True
    )
    os.umask(0o022)
    commands = []
    for pool in module.params["pools"]:
        wanted = {} if pool["gid"] is None else pool["accounts"]
        missing = {name: uid for name, uid in wanted.items() if is_missing(module, pwd.getpwnam, name, uid)}
        if missing and is_missing(module, grp.getgrnam, pool["name"], pool["gid"]):
            commands.append(["groupadd", f"--gid={pool['gid']}", "--", pool["name"]])
        # --system only spares them subordinate ids, which older versions of useradd cannot be told otherwise.
        shared = ["useradd", f"--gid={pool['gid']}", f"--base-dir={HOMES}", "--shell=/usr/sbin/nologin"]
        shared += ["--no-log-init", "--create-home", "--key=HOME_MODE=0700", "--system"]
        commands += [[*shared, f"--uid={uid}", "--", name] for name, uid in missing.items()]
    if commands and not module.check_mode:
        HOMES.mkdir(parents=True, exist_ok=True)
        for program, *arguments in commands:
            module.run_command([module.get_bin_path(program, required=True), *arguments], check_rc=True)
    module.exit_json(changed=bool(commands), made=[command[-1] for command in commands])


if __name__ == "__main__":
    main()
