"""Ships Roost's wheel and those that it needs on this node, and has the node install them."""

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
        others = wheels.dependencies(Path(arguments["cache"]), wheels.Platform(**arguments["platform"]))
        folder = self._connection._shell.tmpdir
        shipped = {
            name: self._transfer_file(str(path), self._connection._shell.join_path(folder, path.name))
            for name, path in (("wheel", Path(arguments["wheel"])), ("dependencies", others))
        }
        return self.on_node(
            "release", {"path": arguments["path"], "python": arguments["python"]} | shipped, variables
        )
