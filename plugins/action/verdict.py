"""Refuses a site for its inventory's mistakes and its hosts' together."""

from ansible.utils.display import Display
from ansible.utils.vars import transform_to_native_types

from ..plugin_utils import wheels
from ..plugin_utils.action import Action, Values
from ..plugin_utils.mistakes import refusal


class ActionModule(Action):
    _requires_connection = False

    def act(self, arguments: Values, variables: Values) -> Values:
        wheels.load_scheduler()
        from ..plugin_utils.findings import findings, newcomers

        site = transform_to_native_types(variables["__roost_site"])
        states = {
            host: variables["hostvars"][host]["__roost_state"] for host in variables["ansible_play_hosts"]
        }
        answers = {
            host: transform_to_native_types(state) for host, state in states.items() if "uids" in state
        }
        if mistakes := site["mistakes"] + findings(site, answers):
            return refusal(mistakes)
        for line in newcomers(site, answers):
            Display().warning(line)
        return {}
