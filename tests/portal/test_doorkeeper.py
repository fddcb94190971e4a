"""What a burst of requests from someone who is not signed in can cost."""

import asyncio
from collections import Counter
from types import SimpleNamespace

import uvloop

from roost.model.errors import BadSecret
from roost.portal.doorkeeper import Doorkeeper
from roost.web.errors import status_of


def test_a_burst_of_wrong_secrets_does_not_take_the_connections_that_others_need():
    async def refuse(request, reply):
        await asyncio.sleep(0)
        raise BadSecret("never existed")

    async def burst():
        config = SimpleNamespace(agent_socket="", settings=SimpleNamespace(portal_port=1, max_request_rate=1))
        keeper = Doorkeeper(config)
        keeper.agent.ask = refuse
        attempts = (keeper.admit(f"roost_{number:043}", "127.0.0.1") for number in range(1500))
        return Counter(map(status_of, await asyncio.gather(*attempts, return_exceptions=True)))

    statuses = uvloop.run(burst())
    assert 20 <= statuses[401] <= 120
    assert statuses[429] == 1500 - statuses[401]
