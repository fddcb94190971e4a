"""Makes the PostgreSQL cluster on a node, and gives it the CA's list of revoked certificates."""

from ..plugin_utils import wheels
from ..plugin_utils.action import Action, Values
from ..plugin_utils.cache import digest


class ActionModule(Action):
    def act(self, arguments: Values, variables: Values) -> Values:
        wheels.load_scheduler()
        from ..plugin_utils.authority import Authority

        authority = Authority.of_site(variables)
        # No two signatures are alike, so the lists themselves cannot be compared.
        wanted = {
            "mark": digest(text.encode() for text in (authority.trusted, *authority.register.revoked()))
        }
        found = self.on_node("database", wanted, variables)
        if not (found["is_listed"] or self._task.check_mode):
            self.on_node("database", wanted | {"revocations": authority.revocation_lists()}, variables)
        return found | {"changed": found["changed"] or not found["is_listed"]}
