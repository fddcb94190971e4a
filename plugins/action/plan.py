"""Checks the inventory, builds Roost's wheel, and returns what every host is to be."""

from pathlib import Path

from ansible.utils.vars import transform_to_native_types

from ..plugin_utils import wheels
from ..plugin_utils.action import Action, Values


class ActionModule(Action):
    _requires_connection = False

    def act(self, arguments: Values, variables: Values) -> Values:
        groups = transform_to_native_types(variables["groups"])
        inventory = {host: _ours(variables["hostvars"][host]) for host in groups["all"]}
        head = next(iter(groups.get("roost_head", ())), variables["inventory_hostname"])
        chosen = _ours(variables["hostvars"][head]).get("roost_cache_dir")
        cache = Path(chosen or "~/.cache/roost").expanduser().resolve()
        wheels.load_schema(cache)
        from ..plugin_utils.plan import InventoryError, plan

        try:
            site = plan(groups, inventory)
        except InventoryError as error:
            mistakes = str(error).splitlines()
            return {
                "failed": True,
                "msg": "The inventory is refused; no host has changed.",
                "mistakes": mistakes,
            }
        wheel = wheels.build(cache)
        return site | {
            "cache_dir": str(cache),
            "wheel": str(wheel),
            "release": f"/opt/roost/{wheel.parent.name}",
        }


def _ours(variables: Values) -> Values:
    """Only these are read, since reading a variable evaluates its template."""
    wanted = {
        name: variables[name] for name in variables if name.startswith("roost_") or name == "ansible_host"
    }
    return dict(transform_to_native_types(wanted, redact=False))
