"""The accounts whose files the agent moves, and the fork server whose children become them."""

from roost.config.daemons import AgentConfig
from roost.isolation import accounts
from roost.isolation.accounts import Account
from roost.isolation.spawner import Spawner
from roost.model.errors import RoostError
from roost.model.spec import TESTER
from roost.transfer.supervision import HELPER


class Owners:
    def __init__(self, config: AgentConfig) -> None:
        self._config = config
        self.helpers = Spawner(HELPER, config.state_dir)
        self.helpers.start()

    async def account(self, name: str) -> Account:
        """Not even the head can have the agent act as a system account."""
        config = self._config
        account = await accounts.account(name)
        if account.uid < config.settings.min_uid and name not in (
            config.pool_owner,
            TESTER,
            *config.delegates,
        ):
            raise RoostError(f"{name} is a system account on {config.name}")
        return account
