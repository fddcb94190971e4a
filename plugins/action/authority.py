"""Makes the site's CA on the controller, unless the hosts' past forbids this run."""

from typing import ClassVar

from ..plugin_utils import guards, wheels
from ..plugin_utils.action import Action, Values


class ActionModule(Action):
    _requires_connection = False
    ARGUMENTS: ClassVar[Values] = {
        "nodes": {"type": "list", "elements": "dict", "required": True},
        "intent": {"required": True},
        "admitted": {"type": "list", "elements": "str", "default": []},
        "backup": {"default": ""},
        "force": {"type": "bool", "required": True},
    }

    def act(self, arguments: Values, variables: Values) -> Values:
        wheels.load_scheduler()
        from ..plugin_utils.authority import Authority

        site, authority = variables["__roost_site"], Authority.of_site(variables)
        missing, states = not authority.exists(), {node["name"]: node for node in arguments["nodes"]}
        # A CA that the controller has may know more than a backup's, so it stays.
        source = Authority.of_site(variables, arguments["backup"] if missing else "")
        source.check(site["head"], {name: state["ca"] for name, state in states.items()})
        register = source.register
        may_start_empty = guards.may_start_empty(
            site, states, arguments["intent"], register.hosts("issued"), force=arguments["force"]
        )
        objections = guards.objections(
            site,
            states,
            intent=arguments["intent"],
            certified=register.hosts("issued"),
            removed=register.hosts("removed").difference(arguments["admitted"]),
            force=arguments["force"],
        )
        if found := list(objections):
            return {"failed": True, "msg": "This run is refused; no host has changed.", "reasons": found}
        unlocked = authority.unlocked_keys()
        if not self._task.check_mode:
            if missing and source.exists():
                authority.copy_from(source)
            elif missing:
                authority.create(site["head"])
            for path in unlocked:
                authority.lock(path)
            for name in arguments["admitted"]:
                register.admit(name)
        return {
            "changed": missing or bool(unlocked),
            "revoked": register.revoked(),
            "against_empty_start": "" if may_start_empty else guards.EMPTY_START,
        }
