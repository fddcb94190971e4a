"""Has a node make a key, and gives it a certificate for that key from the site's CA."""

from typing import ClassVar

from ..plugin_utils import wheels
from ..plugin_utils.action import Action, Values


class ActionModule(Action):
    ARGUMENTS: ClassVar[Values] = {
        "name": {"required": True},
        "group": {"required": True},
        "release": {"required": True},
        "authority": {"required": True},
        "kinds": {"type": "list", "elements": "str", "default": []},
        "hosts": {"type": "list", "elements": "str", "default": []},
    }

    def act(self, arguments: Values, variables: Values) -> Values:
        wheels.load_scheduler()
        from ..plugin_utils.authority import Authority

        key = {name: arguments[name] for name in ("name", "group", "release")}
        held = self.on_node("credentials", key, variables)
        if not held["public_key"]:  # Check mode, and no key yet.
            return {"changed": True}
        authority = Authority(arguments["authority"])
        if self._task.check_mode and not authority.exists():
            return {"changed": True}
        subject = (str(variables["inventory_hostname"]), arguments["kinds"], arguments["hosts"])
        wanted = {
            "certificate": authority.certify(held["certificate"], held["public_key"], *subject),
            "ca": authority.certificate,
        }
        if all(held[name] == text for name, text in wanted.items()):
            return {"changed": held["changed"]}
        self.on_node("credentials", key | wanted, variables)
        return {"changed": True}
