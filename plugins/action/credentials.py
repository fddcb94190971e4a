"""Has a node make a key, and gives it a certificate for that key from the site's CA."""

from typing import TYPE_CHECKING, ClassVar

from ..plugin_utils import wheels
from ..plugin_utils.action import Action, Values

if TYPE_CHECKING:
    from ..plugin_utils.authority import Authority


class ActionModule(Action):
    ARGUMENTS: ClassVar[Values] = {
        "name": {"required": True},
        "group": {"required": True},
        "release": {"required": True},
        "renew": {"type": "bool", "default": False},
        "subject": {"default": ""},
        "kinds": {"type": "list", "elements": "str", "default": []},
        "hosts": {"type": "list", "elements": "str", "default": []},
    }

    def act(self, arguments: Values, variables: Values) -> Values:
        wheels.load_scheduler()
        from ..plugin_utils.authority import Authority

        key = {name: arguments[name] for name in ("name", "group", "release")}
        return self.certify(
            Authority.of_site(variables), str(variables["inventory_hostname"]), key, arguments, variables
        )

    def certify(
        self, authority: "Authority", entry: str, key: Values, claims: Values, variables: Values
    ) -> Values:
        """`entry` is the host's name in the CA's register, and `key` has the module's arguments."""
        from roost.wire.pki import serial

        host = claims.get("subject") or str(variables["inventory_hostname"])
        held = self.on_node("credentials", key, variables)
        if serial(held["certificate"].encode()) in authority.register.serials("revoked", entry):
            held = self.on_node("credentials", key | {"new_key": True}, variables)
        if self._task.check_mode and not (held["public_key"] and authority.exists()):
            return {"changed": True}
        old = "" if claims["renew"] else held["certificate"]
        wanted = {
            "certificate": authority.certify(old, held["public_key"], host, claims["kinds"], claims["hosts"]),
            "ca": authority.trusted,
        }
        if not self._task.check_mode:
            authority.register.note(entry, serial(wanted["certificate"].encode()))
        if all(held[name] == text for name, text in wanted.items()):
            return {"changed": held["changed"]}
        self.on_node("credentials", key | wanted, variables)
        return {"changed": True}
