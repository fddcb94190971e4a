"""Starts the agent's three parts: the link to the head, the commands' socket and the workers' port."""

import asyncio
import logging
import os

from roost.agent.clients import Clients
from roost.agent.uplink import Uplink
from roost.agent.workers import Workers
from roost.config.daemons import AgentConfig
from roost.model.errors import RoostError
from roost.wire import notify, tls
from roost.wire.link import stay_connected
from roost.wire.unix import listen_unix

log = logging.getLogger(__name__)


async def serve(config: AgentConfig) -> None:
    uplink = Uplink(config)
    workers = Workers(config, uplink)
    clients = Clients(config, uplink, workers)
    port = await tls.serve(
        workers.accept, config.listen, config.port, tls.context(config.credentials, server=True)
    )
    try:
        listener = listen_unix(config.socket, 0o666 if os.geteuid() == 0 else 0o600)
    except OSError as error:
        raise RoostError(f"cannot listen at {config.socket}: {error.strerror}") from None
    commands = await asyncio.start_unix_server(clients.accept, sock=listener, limit=1 << 20, backlog=4096)
    log.info("serving commands at %s and workers on port %d", config.socket, config.port)
    notify.ready()
    try:
        await stay_connected(config.head, tls.context(config.credentials, server=False), uplink.session)
    finally:
        clients.closing = True
        commands.close()
        port.close()
