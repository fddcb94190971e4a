"""Puts the CE together, serves HTTPS, and clears away what has expired."""

import asyncio
import logging
import sqlite3
from asyncio import FIRST_COMPLETED
from contextlib import closing
from pathlib import Path

from aiohttp import web

from roost.accounting import publisher
from roost.ce import accounting, delegations, mapping, records
from roost.ce.batch import Batch
from roost.ce.expiry import Expiry
from roost.ce.identity import tokens
from roost.ce.identity.authenticator import Authenticator
from roost.ce.information import Information
from roost.ce.intake import Intake
from roost.ce.lifecycle import Lifecycle
from roost.ce.rest import exchange
from roost.ce.rest.delegations import DelegationsResource
from roost.ce.rest.jobs import JobsResource
from roost.ce.rest.session import SessionResource
from roost.ce.rest.site import SiteResource
from roost.ce.sessions import Sessions
from roost.ce.store import Store
from roost.ce.wms import service as wms
from roost.config.daemons import CeConfig
from roost.model.errors import RoostError
from roost.store import damage
from roost.store.database import Format, open_database
from roost.web import connections
from roost.wire import door, notify

log = logging.getLogger(__name__)

FILE = "ce.db"
FORMAT = Format(mapping.SCHEMA, oldest=2)
JOBS_FILE, JOBS_FORMAT = "jobs.db", Format(records.SCHEMA + delegations.SCHEMA, oldest=2)
STORES = {FILE: FORMAT, JOBS_FILE: JOBS_FORMAT, publisher.FILE: publisher.FORMAT}
_SWEEP_SECONDS = 300


async def serve(config: CeConfig) -> None:
    with (
        closing(open_database(Path(config.state_dir, FILE), FORMAT)) as database,
        closing(Store(Path(config.state_dir, JOBS_FILE), JOBS_FORMAT)) as store,
    ):
        await _serve(config, database, store)


async def _serve(config: CeConfig, database: sqlite3.Connection, store: Store) -> None:
    settings, authenticator = config.settings, Authenticator(config, keeps_keys=True)
    await authenticator.load()
    with damage.loading(path := Path(config.state_dir, FILE)), damage.watching(path):
        mapper = mapping.Mapper(config, database)
    with damage.loading(path := Path(config.state_dir, JOBS_FILE)), damage.watching(path):
        jobs = records.Records(store)
        proxies = delegations.Delegations(store, Path(config.state_dir), authenticator, mapper.bans)
    sessions, batch = Sessions(Path(config.state_dir)), Batch(config.agent_socket)
    lifecycle = Lifecycle(config, jobs, sessions, batch, proxies)
    intake, expiry = Intake(config, lifecycle, mapper), Expiry(settings, lifecycle, mapper.bans)

    async def settle() -> None:
        with damage.watching(Path(config.state_dir, FILE)):
            await mapper.leases.keep_settling(jobs.accounts)

    background: list[asyncio.Task[None]] = [asyncio.create_task(store.run())]
    background.append(asyncio.create_task(authenticator.keep_current()))
    await expiry.stop_banned()
    await lifecycle.recover()
    background.append(asyncio.create_task(lifecycle.driver.run()))
    background.append(asyncio.create_task(settle()))

    information = Information(config)
    application = web.Application(
        middlewares=[exchange.gate(authenticator, mapper, settings.max_request_rate)]
    )
    application.add_routes(SiteResource(config, information).routes())
    application.add_routes(JobsResource(lifecycle, intake, information).routes())
    application.add_routes(SessionResource(lifecycle).routes())
    application.add_routes(DelegationsResource(proxies, jobs).routes())
    application.add_routes(wms.routes(lifecycle, intake, information))
    runner = web.AppRunner(application, shutdown_timeout=1)
    await runner.setup()
    try:
        sockets = door.listeners(config.listen, settings.ce_port)
    except OSError as error:
        raise RoostError(
            f"cannot listen at {config.listen or 'port'} {settings.ce_port}: {error.strerror}"
        ) from None
    server = connections.serve(runner, sockets, authenticator.listener, max_field_size=2 * tokens.MOST_BYTES)
    try:
        log.info("serving grid clients on port %d", settings.ce_port)
        if not (settings.ce_rules and (settings.ce_trusted_cas or settings.ce_token_issuers)):
            log.warning(
                "everyone is refused until roost_ce_rules and roost_ce_trusted_cas or roost_ce_token_issuers are set"
            )
        notify.ready()
        accounting.start(config)
        shortest = min(settings.ce_upload_wait, settings.ce_keep_sessions)
        while True:
            try:
                await expiry.expire()
            except (RoostError, sqlite3.Error) as error:
                log.warning("cannot check every job for expiry: %s", error)
            pause = min(max(shortest / 10, 0.2), _SWEEP_SECONDS)
            for failed in (await asyncio.wait(background, timeout=pause, return_when=FIRST_COMPLETED))[0]:
                failed.result()
    finally:
        server.close()
        await runner.cleanup()
