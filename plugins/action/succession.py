"""Takes the CA's folder through one step of replacing the CA."""

from typing import ClassVar

from ..plugin_utils import wheels
from ..plugin_utils.action import Action, Values


class ActionModule(Action):
    _requires_connection = False
    ARGUMENTS: ClassVar[Values] = {"step": {"choices": ["make", "sign", "retire"], "required": True}}

    def act(self, arguments: Values, variables: Values) -> Values:
        wheels.load_scheduler()
        from ..plugin_utils.authority import Authority

        authority = Authority.of_site(variables)
        steps = {
            "make": lambda: authority.make_successor(variables["__roost_site"]["head"]),
            "sign": authority.let_successor_sign,
            "retire": authority.retire,
        }
        if not self._task.check_mode:
            steps[arguments["step"]]()
        return {"changed": True}
