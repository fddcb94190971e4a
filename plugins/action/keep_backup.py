"""Fetches a copy of the store from the head, and keeps it with the CA in a new folder on the controller."""

import time
from pathlib import Path
from typing import ClassVar

from ansible.errors import AnsibleActionFail

from ..plugin_utils import backups
from ..plugin_utils.action import Action, Values
from ..plugin_utils.cache import made_once
from ..plugin_utils.wheels import COLLECTION


class ActionModule(Action):
    ARGUMENTS: ClassVar[Values] = {"store": {"required": True}, "under": {"type": "path", "required": True}}

    def act(self, arguments: Values, variables: Values) -> Values:
        def fill(folder: Path) -> None:
            backups.copy_authority(Path(variables["__roost_site"]["ca_dir"]).expanduser(), folder / "ca")
            self._connection.fetch_file(arguments["store"], str(folder / backups.STORE))
            backups.check_whole(folder / backups.STORE)
            (folder / backups.HEAD).write_text(
                "".join(f"{name}\n" for name in variables["__roost_site"]["heads"])
            )

        folder = Path(arguments["under"], time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())).resolve()
        if folder.is_relative_to(COLLECTION):
            raise AnsibleActionFail(
                f"roost_backup_dir must be outside {COLLECTION}, or the CA's key gets shipped"
            )
        made_once(folder, fill)
        folder.with_name(f".{folder.name}.lock").unlink()
        return {"changed": True, "path": str(folder)}
