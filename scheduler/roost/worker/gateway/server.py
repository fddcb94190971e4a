"""A gateway's daemon. Towards the head and the agents it is a worker."""

import asyncio
import logging

from roost.config.daemons import WorkerConfig
from roost.isolation.record import Record
from roost.model.orders import Start
from roost.wire import notify
from roost.wire.heads import stay_connected
from roost.wire.messages import Health
from roost.worker import machine
from roost.worker.attempt import Attempt
from roost.worker.gateway.attempt import ForwardedAttempt
from roost.worker.gateway.cluster import Cluster
from roost.worker.gateway.node import GatewayNode
from roost.worker.records import surviving
from roost.worker.server import Worker

log = logging.getLogger(__name__)


async def serve(config: WorkerConfig) -> None:
    """However it ends, its jobs stay in the other cluster."""
    assert config.settings.forward
    leave = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(notify.EVACUATE, leave.set)
    node = GatewayNode(config, config.settings.forward)
    try:
        cluster = Cluster(node)
        gateway = Gateway(node, cluster)
        await gateway.recover()
        log.info("forwarding up to %s to %s", machine.summary(node.machine()), node.system.name)
        notify.ready()
        await node.hooks.check()
        async with asyncio.TaskGroup() as group:
            loops = [
                group.create_task(stay_connected(config.heads, node.tls, gateway.session)),
                group.create_task(gateway.keep_time()),
                group.create_task(node.hooks.keep_checking()),
                group.create_task(cluster.keep_listing()),
            ]
            await leave.wait()
            for task in loops:
                task.cancel()
    finally:
        node.hierarchy.remove()


class Gateway(Worker):
    def __init__(self, node: GatewayNode, cluster: Cluster) -> None:
        super().__init__(node)
        self._gateway, self._cluster = node, cluster
        cluster.on_change = self._tell_health

    async def recover(self) -> None:
        for order, stored, lines in surviving(self._node.records, lambda _, lines: "holding" in lines):
            attempt = self._attempts[order.attempt] = self._attempt(order, stored, lines)
            if not attempt.report:
                self._work_on(attempt, attempt.resume)

    def _attempt(self, order: Start, stored: Record, lines: dict[str, str]) -> Attempt:
        attempt = ForwardedAttempt(self._gateway, self._cluster, order, stored, lines)
        attempt.on_news = self._send
        return attempt

    def _tell(self, attempt: Attempt) -> None:
        assert isinstance(attempt, ForwardedAttempt)
        self._send(attempt.news)
        super()._tell(attempt)

    def _tell_health(self) -> None:
        self._send(Health(self._node.hooks.problem or self._cluster.problem))
