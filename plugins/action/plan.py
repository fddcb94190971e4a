"""Checks the inventory, builds Roost's wheel, and returns what every host is to be."""

from pathlib import Path
from typing import Any, ClassVar

from ansible.errors import AnsibleError
from ansible.utils.display import Display
from ansible.utils.vars import transform_to_native_types

from ..plugin_utils import wheels
from ..plugin_utils.action import Action, Values
from ..plugin_utils.mistakes import refusal


class ActionModule(Action):
    _requires_connection = False
    #: If a survey follows, it refuses the inventory, with the hosts' own mistakes added.
    ARGUMENTS: ClassVar[Values] = {"survey_follows": {"type": "bool", "default": False}}

    def act(self, arguments: Values, variables: Values) -> Values:
        if (strategy := self._task.get_play().strategy).endswith(("free", "host_pinned")):
            return {
                "failed": True,
                "msg": f"The strategy {strategy} ignores run_once and any_errors_fatal, which these playbooks need."
                " No host has changed. Run them with ANSIBLE_STRATEGY=linear.",
            }
        groups = transform_to_native_types(variables["groups"])
        head = next(iter(groups.get("roost_head", ())), variables["inventory_hostname"])
        chosen = variables["hostvars"][head].get("roost_cache_dir")
        cache = (
            Path(chosen if chosen and isinstance(chosen, str) else "~/.cache/roost").expanduser().resolve()
        )
        wheels.load_schema(cache)
        from ..plugin_utils.inventory import GROUPS
        from ..plugin_utils.plan import plan

        hosts = {host for group in GROUPS for host in groups.get(group, ())}
        site = plan(groups, {host: _ours(variables["hostvars"][host]) for host in hosts})
        for warning in site.pop("warnings"):
            Display().warning(warning)
        if site["mistakes"]:
            surveyed = arguments["survey_follows"] and not hosts.isdisjoint(variables["ansible_play_hosts"])
            return site if surveyed else refusal(site["mistakes"])
        wheel = wheels.build(cache)
        return site | {
            "cache_dir": str(cache),
            "wheel": str(wheel),
            "release": f"/opt/roost/{wheel.parent.name}",
        }


def _ours(variables: Values) -> Values:
    """Only these are read, since reading a variable evaluates its template."""
    from ..plugin_utils.inventory import is_ours

    return {name: _read(variables, name) for name in variables if is_ours(name) or name == "ansible_host"}


def _read(variables: Values, name: str) -> Any:
    from ..plugin_utils.inventory import Unreadable
    from ..plugin_utils.variables import SECRET

    try:
        return transform_to_native_types(variables[name], redact=False)
    except AnsibleError as error:
        return Unreadable("it cannot be evaluated or decrypted" if name in SECRET else error.message)
