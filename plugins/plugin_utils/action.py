"""What the collection's action plugins share."""

from abc import abstractmethod
from typing import Any, ClassVar

from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase
from ansible.utils.vars import transform_to_native_types

Values = dict[str, Any]


class Action(ActionBase):
    ARGUMENTS: ClassVar[Values] = {}

    def run(self, tmp: str | None = None, task_vars: Values | None = None) -> Values:
        super().run(tmp, task_vars)
        _, arguments = self.validate_argument_spec(self.ARGUMENTS)
        try:
            return self.act(transform_to_native_types(arguments, redact=False), task_vars or {})
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)

    @abstractmethod
    def act(self, arguments: Values, variables: Values) -> Values:
        """The task's result."""

    def on_node(self, module: str, arguments: Values, variables: Values) -> Values:
        result: Values = self._execute_module(f"roost.cluster.{module}", arguments, task_vars=variables)
        if result.get("failed"):
            raise AnsibleActionFail(result["msg"], result=result)
        return result
