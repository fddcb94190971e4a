"""Has a node make a key, and gives it a certificate for that key from the site's CA."""

from typing import ClassVar

from ..plugin_utils import wheels
from ..plugin_utils.action import Action, Values


class ActionModule(Action):
    ARGUMENTS: ClassVar[Values] = {
        "name": {"required": True},
        "group": {"required": True},
        "release": {"required": True},
        "renew": {"type": "bool", "default": False},
        "kinds": {"type": "list", "elements": "str", "default": []},
        "hosts": {"type": "list", "elements": "str", "default": []},
    }

    def act(self, arguments: Values, variables: Values) -> Values:
        wheels.load_scheduler()
        from roost.wire.pki import serial

        from ..plugin_utils.authority import Authority

        host, authority = str(variables["inventory_hostname"]), Authority.of_site(variables)
        key = {name: arguments[name] for name in ("name", "group", "release")}
        held = self.on_node("credentials", key, variables)
        if serial(held["certificate"].encode()) in authority.register.serials("revoked", host):
            held = self.on_node("credentials", key | {"new_key": True}, variables)
        if self._task.check_mode and not (held["public_key"] and authority.exists()):
            return {"changed": True}
        old = "" if arguments["renew"] else held["certificate"]
        wanted = {
            "certificate": authority.certify(
                old, held["public_key"], host, arguments["kinds"], arguments["hosts"]
            ),
            "ca": authority.trusted,
        }
        if not self._task.check_mode:
            authority.register.note(host, serial(wanted["certificate"].encode()))
        if all(held[name] == text for name, text in wanted.items()):
            return {"changed": held["changed"]}
        self.on_node("credentials", key | wanted, variables)
        return {"changed": True}
