from __future__ import annotations

DOCUMENTATION = """
module: store
short_description: Try a head's settings on their database, before the head has them
description:
  - Likewise tries a password in C(database-password.trial), and then installs it.
  - Fails if the database has no queue, unless the head may start empty.
  - With O(move), stops the head, moves its SQLite store there, and installs the settings. If that fails, the head
    is started again as it was.
author: The Roost developers
options:
  settings: {description: The text of the head's file., type: str, required: true}
  move: {description: The head has a queue in SQLite., type: bool, required: true}
  against_empty_start: {description: Why the head must not start empty; empty if it may., type: str, required: true}
"""

import json
import os

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.layout import CONFIG, CURRENT, DATABASE_PASSWORD, HEAD_STATE, UNITS, replace

TRIAL = CONFIG / "head.trial"
TRIAL_PASSWORD = DATABASE_PASSWORD.with_suffix(".trial")
UNIT = "roost-head.service"


def store(module: AnsibleModule, *arguments: str) -> tuple[int, str, str]:
    """As the head's account, which must be able to read the keys."""
    command = [
        "runuser",
        "--user=roost",
        "--",
        f"{CURRENT}/bin/roost",
        "store",
        *arguments,
        f"--config={TRIAL}",
    ]
    result: tuple[int, str, str] = module.run_command(command, cwd="/")
    return result


def move(module: AnsibleModule) -> None:
    is_installed = (UNITS / UNIT).exists()
    if is_installed:
        module.run_command(["systemctl", "stop", UNIT], check_rc=True)
    status, _, complaint = store(module, "move")
    if status:
        if is_installed:
            module.run_command(["systemctl", "start", UNIT])
        module.fail_json(f"The move failed, and the head keeps its settings: {complaint.strip()}")
    replace(CONFIG / "head.yml", module.params["settings"])


def adopt_password() -> bool:
    """Whether there is a new one."""
    if not TRIAL_PASSWORD.exists():
        return False
    is_new = not DATABASE_PASSWORD.exists() or DATABASE_PASSWORD.read_bytes() != TRIAL_PASSWORD.read_bytes()
    TRIAL_PASSWORD.replace(DATABASE_PASSWORD)
    return is_new


def main() -> None:
    text = {"type": "str", "required": True}
    module = AnsibleModule(
        {"settings": text, "move": {"type": "bool", "required": True}, "against_empty_start": text},
        supports_check_mode=True,
    )
    if module.check_mode:  # The database may not exist yet.
        module.exit_json(changed=module.params["move"])
    os.umask(0o022)
    password = TRIAL_PASSWORD if TRIAL_PASSWORD.exists() else DATABASE_PASSWORD
    replace(TRIAL, module.params["settings"].replace(str(DATABASE_PASSWORD), str(password)))
    try:
        status, output, complaint = store(module, "status", "--json")
        if status:
            module.fail_json(f"The head keeps its settings: {complaint.strip()}")
        if module.params["move"]:
            move(module)
        elif not json.loads(output)["queue"]:
            if objection := module.params["against_empty_start"]:
                module.fail_json(f"The database has no queue, though the site has run before. {objection}")
            (HEAD_STATE / "queue-seen").unlink(missing_ok=True)
        module.exit_json(changed=adopt_password() or module.params["move"])
    finally:
        TRIAL_PASSWORD.unlink(missing_ok=True)
        TRIAL.unlink(missing_ok=True)


if __name__ == "__main__":
    main()
