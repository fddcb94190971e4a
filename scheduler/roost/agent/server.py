"""Starts the agent's parts: the link to the head, the commands' socket, the workers' port and job logs."""

import asyncio
import logging
import os
import socket
from collections.abc import Awaitable, Callable
from functools import partial

from roost import service
from roost.agent import sites
from roost.agent.clients import Clients
from roost.agent.errands import Errands
from roost.agent.joblogs import JobLogs
from roost.agent.local import LocalJobs
from roost.agent.owners import Owners
from roost.agent.uplink import Uplink
from roost.agent.workers import Workers
from roost.config.daemons import AgentConfig
from roost.model.errors import RoostError
from roost.wire import calls, notify, tls
from roost.wire.heads import stay_connected
from roost.wire.unix import listen_unix

log = logging.getLogger(__name__)


async def serve(config: AgentConfig) -> None:
    envoys = sites.envoys(config)
    for envoy in envoys.values():
        _listen(envoy).close()  # Commands wait for an agent whose socket is there.
    chores = (partial(sites.keep_running, name) for name in envoys)
    await serve_site(config, sites.describe(config), Uplink(config), *chores)


async def serve_site(
    config: AgentConfig, host: calls.Host, uplink: Uplink, *chores: Callable[[], Awaitable[object]]
) -> None:
    owners = Owners(config)
    workers = Workers(config, uplink, owners)
    errands = Errands(config, uplink, owners, workers)
    uplink.on_order = lambda order: service.spawn(errands.obey(order))
    clients = Clients(config, host, uplink, workers)
    port = await tls.serve(
        workers.accept, config.listen, config.port, tls.context(config.credentials, server=True)
    )
    listener = _listen(config)
    commands = await asyncio.start_unix_server(clients.accept, sock=listener, limit=1 << 20, backlog=4096)
    log.info("serving commands at %s and workers on port %d", config.socket, config.port)
    notify.ready()
    try:
        await asyncio.gather(
            stay_connected(config.heads, tls.context(config.credentials, server=False), uplink.session),
            stay_connected(
                config.heads,
                tls.context(config.credentials, server=False),
                LocalJobs(config, uplink, owners).session,
            ),
            workers.checkpoints.keep_tidy(),
            JobLogs(config.name, uplink, owners).run(),
            *(chore() for chore in chores),
        )
    finally:
        clients.closing = True
        commands.close()
        port.close()


def _listen(config: AgentConfig) -> socket.socket:
    try:
        return listen_unix(config.socket, 0o666 if os.geteuid() == 0 else 0o600)
    except OSError as error:
        raise RoostError(f"cannot listen at {config.socket}: {error.strerror}") from None
