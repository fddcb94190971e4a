from __future__ import annotations

DOCUMENTATION = """
module: roll_back
short_description: Put back the release before the given one, if the given one is current
description:
  - Takes migrated stores back, and restores the earlier release's units. Restarts nothing.
  - Removes the portal if the earlier release has none.
  - Returns the C(daemons) to bring up to date, in the order to start them.
author: The Roost developers
options:
  release: {description: The release to leave., type: path, required: true}
  keep_settings:
    description: Keep each daemon's present settings if the earlier release accepts them.
    type: bool
    required: true
"""

import os
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import commands, manuals
from ..module_utils.layout import CONFIG, UNITS, names_database, replace, text_of
from ..module_utils.releases import CURRENT, PREVIOUS, PROVEN, REJECTED, point, saved_files, target

DAEMONS = ("head", "agent", "ce", "portal", "worker")


def take_stores_back(module: AnsibleModule, release: Path, earlier: Path, daemons: list[str]) -> None:
    """Even a release that is not yet proven has made the migrations that its code needs."""
    for daemon in {"head", "ce"}.intersection(daemons):
        ask = [f"{earlier}/bin/roost", "store", "format", daemon]
        complaint = module.run_command([*ask, f"--check=/var/lib/roost/{daemon}"])[2]
        is_on_trial, unit = target(PROVEN) != release, f"roost-{daemon}.service"
        if is_on_trial and " has format " not in complaint:
            continue
        format = module.run_command(ask, check_rc=True)[1]
        command = [f"{release}/bin/roost", "store", "migrate", daemon, f"--to={format.strip()}"]
        if is_on_trial:  # One that keeps restarting would migrate again at once.
            module.run_command(["systemctl", "stop", unit], check_rc=True)
        status, _, complaint = module.run_command(command)
        if status:
            module.run_command(["systemctl", "start", "--no-block", unit])
            module.fail_json(f"The host keeps its release: {complaint.strip()}")


def refuse_to_leave_the_queue(module: AnsibleModule, earlier: Path) -> None:
    path = CONFIG / "head.yml"
    if names_database(text_of(path)) and not names_database(text_of(saved_files(earlier) / path.name)):
        status, _, _ = module.run_command([f"{earlier}/bin/roost", "check-config", "head", str(path)])
        if status or not module.params["keep_settings"]:
            module.fail_json(
                "The queue has moved to PostgreSQL, and the earlier release would not find it there."
            )


def restore_settings(module: AnsibleModule, earlier: Path, daemon: str) -> None:
    path = CONFIG / f"{daemon}.yml"
    saved = text_of(saved_files(earlier) / path.name)
    if module.params["keep_settings"]:
        status, _, complaint = module.run_command([f"{earlier}/bin/roost", "check-config", daemon, str(path)])
        if not status:
            return
        module.warn(
            f"roost-{daemon} has its settings from before the upgrade; run the earlier collection's site.yml. "
            f"The earlier release refuses today's: {complaint.strip()}"
        )
    if saved:
        replace(path, saved)


def retire_portal(module: AnsibleModule) -> None:
    module.run_command(["systemctl", "disable", "--now", "roost-portal.service"], check_rc=True)
    (UNITS / "roost-portal.service").unlink()
    (CONFIG / "portal.yml").unlink(missing_ok=True)


def main() -> None:
    module = AnsibleModule(
        {"release": {"type": "path", "required": True}, "keep_settings": {"type": "bool", "required": True}},
        supports_check_mode=True,
    )
    os.umask(0o022)
    release, earlier = Path(module.params["release"]), target(PREVIOUS)
    daemons = [daemon for daemon in DAEMONS if (UNITS / f"roost-{daemon}.service").exists()]
    if target(CURRENT) != release or not earlier:
        # An earlier run may have been cut short before the restarts.
        module.exit_json(changed=False, daemons=daemons if target(REJECTED) == release else [])
    refuse_to_leave_the_queue(module, earlier)
    loses_portal = "portal" in daemons and not any(earlier.glob("lib/*/site-packages/roost/portal"))
    if loses_portal:
        daemons.remove("portal")
    if not module.check_mode:
        take_stores_back(module, release, earlier, daemons)
        if target(PROVEN) == release:
            PROVEN.unlink()
        if loses_portal:
            retire_portal(module)
        for daemon in daemons:
            restore_settings(module, earlier, daemon)
        for unit in set(UNITS.glob("roost-*.service")) - {UNITS / "roost-database.service"}:
            # A daemon that the host has gained since has no earlier unit.
            saved = text_of(saved_files(earlier) / unit.name)
            replace(unit, saved or unit.read_text().replace(str(release), str(earlier)))
        point(REJECTED, release)
        point(CURRENT, earlier)
        commands.link({name for name in commands.linked() if (commands.FOLDER / name).exists()})
        manuals.link()
        PREVIOUS.unlink()
    module.exit_json(changed=True, daemons=daemons, diff={"before": f"{release}\n", "after": f"{earlier}\n"})


if __name__ == "__main__":
    main()
