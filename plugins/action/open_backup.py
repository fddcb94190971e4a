"""Checks a backup, and gives the controller its CA if that has none. One that it has may know more, so it stays."""

import tempfile
from pathlib import Path
from typing import ClassVar

from ansible import constants
from ansible.errors import AnsibleActionFail

from ..plugin_utils import backups
from ..plugin_utils.action import Action, Values
from ..plugin_utils.cache import made_once


class ActionModule(Action):
    _requires_connection = False
    ARGUMENTS: ClassVar[Values] = {"path": {"type": "path", "required": True}}

    def act(self, arguments: Values, variables: Values) -> Values:
        if not arguments["path"]:
            raise AnsibleActionFail("Name a folder that backup.yml made, with -e roost_backup=FOLDER")
        backup, authority = (
            Path(arguments["path"]).resolve(),
            Path(variables["__roost_site"]["ca_dir"]).expanduser(),
        )
        taken = backups.time_taken(backup / backups.STORE)
        missing = not any(authority.glob("*"))
        if missing and not self._task.check_mode:
            if authority.exists():
                authority.rmdir()
            made_once(authority, lambda folder: backups.copy_authority(backup / "ca", folder))
        until_the_run_ends = constants.DEFAULT_LOCAL_TMP  # type: ignore[attr-defined]
        return {
            "changed": missing,
            "store": str(backup / backups.STORE),
            "taken": taken,
            "scratch": tempfile.mkdtemp(dir=until_the_run_ends),
        }
