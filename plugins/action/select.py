"""The hosts that roost_target names. Unlike a play's pattern, a part that matches nothing is a mistake."""

from typing import ClassVar

from ansible.errors import AnsibleActionFail
from ansible.inventory.manager import split_host_pattern
from ansible.plugins.loader import lookup_loader

from ..plugin_utils.action import Action, Values
from ..plugin_utils.register import Register


class ActionModule(Action):
    _requires_connection = False
    ARGUMENTS: ClassVar[Values] = {
        "pattern": {"required": True},
        "kind": {"choices": ["worker", "cloud machine", "host", "host or former host"], "required": True},
    }

    def act(self, arguments: Values, variables: Values) -> Values:
        site, kind, parts = (
            variables["__roost_site"],
            arguments["kind"],
            split_host_pattern(arguments["pattern"]),
        )
        if not parts:
            raise AnsibleActionFail("Name the hosts, as in -e roost_target=wn07,wn08")
        eligible = set(site["rolled_out"])
        if kind == "worker":
            eligible = {name for name, node in site["nodes"].items() if "worker" in node["daemons"]}
        elif kind == "cloud machine":
            eligible = site["nodes"].keys() - eligible
        former = Register(site["ca_dir"]).hosts("issued") - eligible if "former" in kind else set()
        lookup = lookup_loader.get(
            "ansible.builtin.inventory_hostnames", loader=self._loader, templar=self._templar
        )

        def matches(patterns: list[str]) -> set[str]:
            return eligible.intersection(lookup.run(patterns, variables)) if patterns else set()

        present = [part for part in parts if part not in former]
        if unknown := [part for part in present if not matches([part.lstrip("!&")])]:
            raise AnsibleActionFail(f"roost_target: the site has no {kind} {', '.join(unknown)}")
        chosen = matches(present)
        if left_out := sorted(chosen.difference(variables["ansible_play_hosts_all"])):
            raise AnsibleActionFail(f"roost_target names {', '.join(left_out)}, which --limit leaves out")
        return {"changed": False, "hosts": sorted(chosen | former.intersection(parts))}
