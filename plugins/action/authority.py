"""Makes the site's CA on the controller, unless the hosts already trust another."""

from typing import ClassVar

from ..plugin_utils import wheels
from ..plugin_utils.action import Action, Values


class ActionModule(Action):
    _requires_connection = False
    ARGUMENTS: ClassVar[Values] = {
        "path": {"required": True},
        "head": {"required": True},
        "nodes": {"type": "list", "elements": "dict", "required": True},
    }

    def act(self, arguments: Values, variables: Values) -> Values:
        wheels.load_scheduler()
        from ..plugin_utils.authority import Authority

        authority = Authority(arguments["path"])
        authority.check(arguments["head"], {node["name"]: node["ca"] for node in arguments["nodes"]})
        missing = not authority.exists()
        if missing and not self._task.check_mode:
            authority.create(arguments["head"])
        return {"changed": missing, "path": str(authority.folder)}
