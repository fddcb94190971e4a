"""What the two package modules share."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .apt import Apt
from .dnf import Dnf
from .package_manager import PackageError, PackageManager

_ARGUMENTS = {
    "names": {"type": "list", "elements": "str", "required": True},
    "stand_ins": {"type": "dict", "required": True},
    "manager": {"type": "str", "choices": ["auto", "apt", "dnf"], "default": "auto"},
}


def serve(act: Callable[[AnsibleModule, PackageManager], dict[str, Any]], **arguments: Any) -> None:
    module = AnsibleModule({**_ARGUMENTS, **arguments}, supports_check_mode=True)
    chosen = module.params["manager"]
    with_apt = Path("/etc/debian_version").exists() if chosen == "auto" else chosen == "apt"
    try:
        module.exit_json(**act(module, Apt(module) if with_apt else Dnf(module)))
    except PackageError as error:
        module.fail_json(str(error))
