"""The other sites that this host reaches. Each has an envoy: an agent in a process of its own, with its own key."""

import asyncio
import logging
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from msgspec.structs import replace

from roost.config.daemons import AgentConfig, Credentials
from roost.config.places import POOL_SOCKET
from roost.config.sites import credential_files
from roost.model.node import Endpoint
from roost.wire import calls, notify

log = logging.getLogger(__name__)

_LONGEST_PAUSE = 60


def describe(config: AgentConfig) -> calls.Host:
    """The host as its own site's agent tells of it."""
    settings, head = config.settings, config.head.name
    own = settings.site_name or head.partition(".")[0]
    aliases = {
        host: name for name, other in settings.sites.items() for host in (other.head, other.standby) if host
    }
    heads = (endpoint.name for endpoint in config.heads)
    aliases |= dict.fromkeys(("localhost", config.name, config.name.partition(".")[0], *heads), own)
    sockets = {own: config.socket} | {name: _socket(config, name) for name in settings.sites if name != own}
    defaults = settings.default_universe, settings.submit_templates
    grid = config.compute_elements, Path(config.credentials.ca).read_text() if config.compute_elements else ""
    return calls.Host(config.name, settings.sharing, *defaults, own, sockets, aliases, *grid)


def envoys(config: AgentConfig) -> dict[str, AgentConfig]:
    return {
        name: replace(
            config,
            state_dir=f"{config.state_dir}/sites/{name}",
            credentials=Credentials(
                **{
                    part: f"{os.path.dirname(config.credentials.key)}/{file}"
                    for part, file in credential_files(name).items()
                }
            ),
            head=Endpoint(other.head, other.address or other.head, other.head_port),
            standby=Endpoint(other.standby, other.standby_address or other.standby, other.head_port)
            if other.standby
            else None,
            port=other.port,
            socket=_socket(config, name),
            delegates={},
            host_key_files=(),
            settings=replace(
                config.settings, shared_paths=other.shared_paths, shared_domain=other.shared_domain
            ),
        )
        for name, other in config.settings.sites.items()
        if other.head
    }


async def keep_running(name: str) -> NoReturn:
    """Whatever becomes of an envoy, the host goes on serving its own site."""
    loop, pause = asyncio.get_running_loop(), 0.1
    while True:
        began = loop.time()
        try:
            envoy = await asyncio.create_subprocess_exec(
                sys.executable,
                "-I" if sys.flags.isolated else "-P",
                "-m",
                "roost.agent.envoy",
                name,
                sys.argv[1],
            )
            try:
                log.warning("the agent for the site %s ended with status %d", name, await envoy.wait())
                if envoy.returncode == notify.HOPELESS:
                    log.error(
                        "the site %s is out of reach until that is mended and this agent restarted", name
                    )
                    await asyncio.Event().wait()
            finally:
                with suppress(ProcessLookupError):
                    envoy.terminate()
        except OSError as error:
            log.warning("cannot start the agent for the site %s: %s", name, error)
        pause = 0.1 if loop.time() - began > _LONGEST_PAUSE else min(pause * 2, _LONGEST_PAUSE)
        await asyncio.sleep(pause)


def _socket(config: AgentConfig, name: str) -> str:
    pool = config.settings.sites[name].pool
    return f"{pool}/{POOL_SOCKET}" if pool else f"{os.path.dirname(config.socket)}/site-{name}.sock"
