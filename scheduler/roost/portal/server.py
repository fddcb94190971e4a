"""Puts the portal together, serves it, and takes up a renewed certificate."""

import asyncio
import logging
import os
import socket
import ssl

from aiohttp import web

from roost.config.daemons import PortalConfig
from roost.model.errors import RoostError
from roost.portal import assets, gate, pages
from roost.portal.doorkeeper import DOORKEEPER, Doorkeeper
from roost.portal.rest.routes import ROUTES
from roost.web import certificates, connections
from roost.wire import calls, door, notify

log = logging.getLogger(__name__)

_RENEWAL_SECONDS = 30


async def serve(config: PortalConfig) -> None:
    is_own = config.settings.portal_certificate is not None
    tls, pem = None, b""
    if is_own or not config.pool_owner:  # A pool listens only on loopback.
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        certificates.present(tls, pem := await _certificate(config))
    application = web.Application(middlewares=[gate.guard])
    application[DOORKEEPER] = Doorkeeper(config)
    application.on_response_prepare.append(gate.add_headers)
    application.add_routes(
        [web.get("/static/{name}", gate.public(assets.serve)), *ROUTES, *pages.all_routes()]
    )
    runner = web.AppRunner(application, handler_cancellation=True, shutdown_timeout=0.2)
    await runner.setup()
    server = connections.serve(runner, _listeners(config.settings.portal_port), tls)
    try:
        log.info("serving the portal on port %d", config.settings.portal_port)
        notify.ready()
        while True:
            await asyncio.sleep(_RENEWAL_SECONDS)
            try:
                if tls and pem != (pem := await _certificate(config)):
                    certificates.present(tls, pem)
                    log.info("took up a new certificate")
            except RoostError as error:
                log.warning("keeping the old certificate: %s", error)
    finally:
        server.close()
        await runner.cleanup()


def _listeners(port: int) -> list[socket.socket]:
    if inherited := os.environ.get(notify.LISTENER):
        return [socket.socket(fileno=int(inherited))]
    try:
        return door.listeners(None, port)
    except OSError as error:
        raise RoostError(
            f"cannot listen on port {port}: {error.strerror}; set roost_portal_port, or roost_portal to false"
        ) from None


async def _certificate(config: PortalConfig) -> bytes:
    settings, own = config.settings, config.credentials
    paths = settings.portal_certificate or own.certificate, settings.portal_key or own.key
    if settings.portal_certificate:
        pem = await certificates.from_agent(config.agent_socket, calls.AskHostKey(for_portal=True))
    else:
        pem = certificates.from_files(*paths)
    certificates.check(pem, *paths)
    return pem
