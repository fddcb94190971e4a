from __future__ import annotations

DOCUMENTATION = """
module: package_state
short_description: See which site packages are missing, and who provides what the others need
description: Changes nothing, and reads only the node's own package database.
author: The Roost developers
extends_documentation_fragment: roost.cluster.packages
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.package_manager import PackageManager
from ..module_utils.package_task import serve
from ..module_utils.providers import faults


def act(module: AnsibleModule, manager: PackageManager) -> dict[str, Any]:
    missing = sorted(set(module.params["names"]) - manager.installed())
    found = faults(manager, module.params["stand_ins"])
    return {
        "unsound": sorted({*missing, *(fault.package for fault in found)}),
        "msg": "; ".join([*(f"{name} is not installed" for name in missing), *map(str, found)]),
    }


if __name__ == "__main__":
    serve(act)
