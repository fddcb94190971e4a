from __future__ import annotations

DOCUMENTATION = """
module: package_transaction
short_description: Install packages while others are kept out, and give them their real dependencies
description:
  - Installs the missing packages in one transaction of dnf or apt.
  - Where a stand-in is then the only provider of something, installs a real provider beside it.
author: The Roost developers
extends_documentation_fragment: roost.cluster.packages
options:
  exclude:
    description: Packages that must not come in. One that is installed already stays.
    type: list
    elements: str
    required: true
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.package_manager import PackageError, PackageManager
from ..module_utils.package_task import serve
from ..module_utils.providers import faults, repair


def install(manager: PackageManager, names: list[str], exclude: list[str]) -> None:
    manager.refresh()
    # Either manager would take an unknown name for a capability, and install whatever provides it.
    if unknown := sorted(set(names) - manager.offered(names)):
        raise PackageError(f"no repository of this host has a package named {' or '.join(unknown)}")
    try:
        manager.install(names, exclude)
    except PackageError as error:
        without = f" while the rules keep out {', '.join(exclude)}" if exclude else ""
        raise PackageError(f"{', '.join(names)} cannot be installed{without}: {error}") from None


def act(module: AnsibleModule, manager: PackageManager) -> dict[str, Any]:
    stand_ins, before = module.params["stand_ins"], manager.installed()
    missing = sorted(set(module.params["names"]) - before)
    exclude = sorted(set(module.params["exclude"]) - before)
    if module.check_mode:
        wrong, added = faults(manager, stand_ins), missing
    else:
        if missing:
            install(manager, missing, exclude)
        wrong = repair(manager, stand_ins, exclude)
        added = sorted(manager.installed() - before)
    lines = [*(f"install {name}" for name in added), *(f"repair: {fault}" for fault in wrong)]
    return {
        "changed": bool(lines),
        "installed": added,
        "repaired": [str(fault) for fault in wrong],
        "diff": {"prepared": "\n".join(lines)},
    }


if __name__ == "__main__":
    serve(act, exclude={"type": "list", "elements": "str", "required": True})
