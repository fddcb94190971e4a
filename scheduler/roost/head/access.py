"""Whom a host may speak for, and what that person may do."""

from dataclasses import dataclass

from roost.config.daemons import HeadConfig
from roost.model.errors import RoostError
from roost.model.job import Caller
from roost.model.spec import TESTER


@dataclass(frozen=True, slots=True)
class Asker:
    caller: Caller
    host: str
    is_operator: bool
    may_submit: bool
    may_test: bool

    def may_control(self, owner: str) -> bool:
        return self.is_operator or owner == self.caller.user

    def check_control(self, owner: str, job: object) -> None:
        if not self.may_control(owner):
            raise RoostError(f"job {job} belongs to {owner}")


def identify(config: HeadConfig, host: str, caller: Caller) -> Asker:
    """System accounts may look at the queue, but own nothing in it."""
    member = config.members[host]
    is_pool_owner = caller.user == config.pool_owner
    is_root = caller.uid == 0
    is_operator = member.operators and (is_pool_owner or is_root or caller.user in config.settings.operators)
    may_test = is_operator or (member.operators and caller.user == TESTER)
    if member.users is not None and caller.user not in member.users and not may_test:
        raise RoostError(f"the inventory does not let {caller.user} use Roost from {host}")
    return Asker(caller, host, is_operator, is_pool_owner or caller.uid >= config.settings.min_uid, may_test)
