from __future__ import annotations

DOCUMENTATION = """
module: daemon
short_description: Keep a systemd unit installed, enabled, running, and up to date with its files
description:
  - Remembers on the node which content the unit was last given. Unlike a handler, it therefore
    still restarts the unit in the run after one that was interrupted.
  - Returns once the unit is ready. If it does not start, fails with what it logged.
author: The Roost developers
options:
  name: {description: The unit without its suffix., type: str, required: true}
  unit: {description: The unit file's text. Without it the file stays as it is., type: str}
  restart_on: {description: Files whose change needs a restart., type: list, elements: path, default: []}
  restart_for: {description: Text whose change needs a restart., type: str}
  reload_on: {description: Files whose change needs a reload., type: list, elements: path, default: []}
"""

import hashlib
import json
import os
import time
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.layout import UNITS, is_as_written, replace, text_of

APPLIED = Path("/var/lib/roost/rollout")


def install(module: AnsibleModule, path: Path, text: str | None) -> dict[str, str]:
    """Returns the difference that it makes."""
    old = text_of(path)
    if text is None or (text == old and is_as_written(path)):
        return {}
    if not module.check_mode:
        replace(path, text)
    return {"before": old, "after": text, "before_header": str(path), "after_header": str(path)}


def fingerprint(paths: list[str]) -> dict[str, str]:
    return {path: hashlib.sha256(text_of(Path(path)).encode()).hexdigest() for path in paths}


def steps(unit: dict[str, str], applied: dict[str, object], wanted: dict[str, dict[str, str]]) -> list[str]:
    """The systemctl verbs that bring the unit up to date."""
    verbs = ["daemon-reload"] if unit["NeedDaemonReload"] == "yes" else []
    if unit["UnitFileState"] != "enabled":
        verbs.append("enable")
    stale = [change for change, files in wanted.items() if files and applied.get(change) != files]
    if unit["ActiveState"] != "active":
        # A restart also ends the wait of a unit that keeps failing.
        return [*verbs, "restart" if wanted["restart"] else "start"]
    return verbs + stale[:1]


def journal(module: AnsibleModule, name: str, since: float) -> list[str]:
    """What the unit's own processes wrote, without the repeats of one that is restarting."""
    module.run_command(["journalctl", "--sync"])
    query = ["journalctl", f"_SYSTEMD_UNIT={name}", f"--since=@{since:.6f}", "--output=cat", "--lines=40"]
    return list(dict.fromkeys(module.run_command(query)[1].splitlines()))


def main() -> None:
    files = {"type": "list", "elements": "path", "default": []}
    module = AnsibleModule(
        {
            "name": {"type": "str", "required": True},
            "unit": {"type": "str"},
            "restart_on": files,
            "restart_for": {"type": "str"},
            "reload_on": files,
        },
        supports_check_mode=True,
    )
    os.umask(0o022)
    name = f"{module.params['name']}.service"
    difference = install(module, UNITS / name, module.params["unit"])
    query = ["systemctl", "show", "--property=ActiveState,UnitFileState,NeedDaemonReload", name]
    unit = dict(line.split("=", 1) for line in module.run_command(query, check_rc=True)[1].splitlines())
    record = APPLIED / f"{name}.json"
    wanted = {change: fingerprint(module.params[f"{change}_on"]) for change in ("restart", "reload")}
    if module.params["restart_for"]:
        wanted["restart"]["text"] = module.params["restart_for"]
    verbs = steps(unit, json.loads(text_of(record) or "{}"), wanted)
    if verbs and not module.check_mode:
        began = time.time()
        if {"restart", "reload"} & set(verbs):
            record.unlink(missing_ok=True)  # If this run fails, nobody knows which files the unit has read.
        for verb in verbs:
            status, _, complaint = module.run_command(
                ["systemctl", verb, *[name] * (verb != "daemon-reload")]
            )
            if status:
                said = "\n".join(journal(module, name, began)) or complaint
                module.fail_json(f"{name} did not {verb}: {said}", changed=True)
        APPLIED.mkdir(parents=True, exist_ok=True)
        replace(record, json.dumps(wanted), 0o600)  # It has a hash of the secrets.
    module.exit_json(changed=bool(verbs or difference), steps=verbs, diff=difference)


if __name__ == "__main__":
    main()
