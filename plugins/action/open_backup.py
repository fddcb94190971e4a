"""Checks that a backup is whole, is this site's, and can be read by this release."""

import sqlite3
import tempfile
from pathlib import Path
from typing import ClassVar

from ansible import constants
from ansible.errors import AnsibleActionFail

from ..plugin_utils import backups, wheels
from ..plugin_utils.action import Action, Values


class ActionModule(Action):
    _requires_connection = False
    ARGUMENTS: ClassVar[Values] = {"path": {"type": "path", "required": True}}

    def act(self, arguments: Values, variables: Values) -> Values:
        wheels.load_schema(Path(variables["__roost_site"]["cache_dir"]))
        from roost.model.errors import RoostError
        from roost.store import maintenance, queue

        from ..plugin_utils.authority import Authority

        if not arguments["path"]:
            raise AnsibleActionFail("Name a folder that backup.yml made, with -e roost_backup=FOLDER")
        backup, authority = Path(arguments["path"]).resolve(), Authority.of_site(variables)
        until_the_run_ends = constants.DEFAULT_LOCAL_TMP  # type: ignore[attr-defined]
        try:
            with (
                (backup / backups.STORE).open("rb") as source,
                tempfile.TemporaryDirectory(dir=until_the_run_ends) as trial,
            ):
                taken = maintenance.unpack(source, Path(trial, "queue.db"), queue.FORMAT)
            heads, its_ca = ((backup / name).read_text() for name in (backups.HEAD, "ca/ca.crt"))
        except (OSError, sqlite3.Error, RoostError) as error:
            raise AnsibleActionFail(f"{backup} cannot be restored: {error}") from None
        if authority.exists() and not authority.knows(its_ca):
            raise AnsibleActionFail(
                f"{backup} is of another site than the CA in {authority.folder}, or is newer than that"
            )
        return {
            "changed": False,
            "store": str(backup / backups.STORE),
            "ca": str(backup / "ca"),
            "heads": heads.splitlines(),
            "taken": int(taken),
            "scratch": tempfile.mkdtemp(dir=until_the_run_ends),
        }
