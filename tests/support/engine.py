"""A head's engine and store in this process, with no daemon around them."""

import asyncio
from contextlib import asynccontextmanager, closing

from tests.support.site import Site, machine

from roost.config.daemons import HeadConfig
from roost.config.parse import convert
from roost.head.access import identify
from roost.head.engine import Engine
from roost.head.tenure import Tenure
from roost.model.job import Caller


class Head(Site):
    def __init__(self, home, members, variables):
        members = {"login": {"kinds": ["agent"], "operators": True}, "w": {"kinds": ["worker"]}} | members
        settings = {f"roost_{name}": value for name, value in variables.items()}
        unread = {
            "state_dir": "/unused",
            "credentials": dict.fromkeys(("key", "certificate", "ca"), "/unused"),
        }
        config = convert({"name": "head", "members": members, "settings": settings} | unread, HeadConfig)
        tenure = Tenure(config)
        tenure.home = home
        self.engine = Engine(config, tenure)
        self.scheduler, self.store, self.now = (
            self.engine.scheduler,
            self.engine.store,
            self.engine.clock.now(),
        )
        self.scheduler.host_joined("login")
        self.scheduler.node_joined("w", machine(1000, 10_000), [], self.now)

    def asker(self, user, uid=1000, host="login", **more):
        return identify(self.engine.config, host, Caller(user, uid, **more))


@asynccontextmanager
async def running(home, members=(), **variables):
    head = Head(home, dict(members), variables)
    with closing(head.engine):
        task = asyncio.create_task(head.engine.run())
        try:
            yield head
        finally:
            task.cancel()
