"""Ships Roost and the packages that it needs on this node, and has the node install them."""

from pathlib import Path
from typing import ClassVar

from ..plugin_utils import wheels
from ..plugin_utils.action import Action, Values


class ActionModule(Action):
    TRANSFERS_FILES = True
    ARGUMENTS: ClassVar[Values] = {
        "path": {"required": True},
        "python": {"required": True},
        "wheel": {"required": True},
        "platform": {"type": "dict", "required": True},
        "cache": {"required": True},
    }

    def act(self, arguments: Values, variables: Values) -> Values:
        if self._task.check_mode:
            return {"changed": True}
        platform, shell = wheels.Platform(**arguments["platform"]), self._connection._shell
        archives = (
            wheels.dependencies(Path(arguments["cache"]), platform),
            wheels.own(Path(arguments["wheel"])),
        )
        shipped = [
            self._transfer_file(str(path), shell.join_path(shell.tmpdir, f"{number}-{path.name}"))
            for number, path in enumerate(archives)
        ]
        return self.on_node(
            "release",
            {"path": arguments["path"], "python": arguments["python"], "archives": shipped},
            variables,
        )
