"""The file that each daemon reads: its own settings, and how it is wired to the others."""

from typing import Any

from msgspec import Struct

from roost.config.database import Database
from roost.config.places import AGENT_SOCKET
from roost.config.portal import PortalSettings
from roost.config.power import PowerSettings
from roost.config.settings import AgentSettings, CeSettings, HeadSettings, Path, Port, WorkerSettings
from roost.config.sites import AGENT_PORT, HEAD_PORT
from roost.model.node import Endpoint, Kind

_KEEPER_SOCKET = "/run/roost-jobs/keeper.sock"


class Section(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    pass


class Credentials(Section, frozen=True):
    """PEM files."""

    key: Path
    certificate: Path
    ca: Path


class Member(Section, frozen=True):
    """What the head lets one host of the inventory do."""

    kinds: tuple[Kind, ...]
    #: Where other hosts reach this one, and the port of its agent.
    address: str = ""
    port: Port = AGENT_PORT
    #: The only accounts that the host's agent may speak for. None: any but system accounts.
    users: tuple[str, ...] | None = None
    #: Of a CE's host: its pools of accounts, and how many each has.
    pools: dict[str, int] = {}
    #: Whether operators have their rights when they ask from this host.
    operators: bool = False
    #: It belongs to another site, whose rollout gives it its certificate.
    outside: bool = False
    #: Of a worker that the head starts and stops.
    power: PowerSettings | None = None
    #: Of one that also enrols at each start: its key in `models`.
    model: str = ""


class DaemonConfig(Section, frozen=True, kw_only=True):
    name: str
    state_dir: Path
    credentials: Credentials
    #: A personal pool's owner, who runs jobs whatever their uid.
    pool_owner: str = ""
    #: A file of names and values, kept apart so that no diff of this one shows them.
    secrets: Path | None = None


class HeadConfig(DaemonConfig, frozen=True, kw_only=True):
    #: None listens on every address.
    listen: str | None = None
    port: Port = HEAD_PORT
    members: dict[str, Member]
    #: None keeps the queue in SQLite, in `state_dir`.
    database: Database | None = None
    #: A file, if it exists, with the serial numbers in hexadecimal of certificates that are not admitted.
    revoked: Path | None = None
    #: For machines that enrol: what signs for them, and each model's settings.
    enrolment: Credentials | None = None
    models: dict[str, dict[str, Any]] = {}
    #: Empty if the site has none.
    portal_url: str = ""
    #: Where it is to be listening on this host. A pool has none: its portal is started on demand.
    portal_port: Port | None = None
    settings: HeadSettings = HeadSettings()

    @property
    def heads(self) -> list[Endpoint]:
        """As the other hosts reach them. The first gives the site its name."""
        return [
            Endpoint(name, member.address or name, self.port)
            for name, member in self.members.items()
            if "head" in member.kinds
        ]

    @property
    def pools(self) -> dict[str, dict[str, int]]:
        """By CE."""
        return {name: member.pools for name, member in self.members.items() if member.pools}

    @property
    def lasting_workers(self) -> set[str]:
        """Not those that are made anew at each start."""
        return {
            name for name, member in self.members.items() if "worker" in member.kinds and not member.model
        }


class NodeConfig(DaemonConfig, frozen=True, kw_only=True):
    """Of a daemon that joins the head."""

    #: The inventory's first, which gives the site its name. Either may be the one that leads.
    head: Endpoint
    standby: Endpoint | None = None

    @property
    def heads(self) -> tuple[Endpoint, ...]:
        return (self.head, self.standby) if self.standby else (self.head,)


class AgentConfig(NodeConfig, frozen=True, kw_only=True):
    listen: str | None = None
    port: Port = AGENT_PORT
    socket: Path = AGENT_SOCKET
    keeper_socket: Path = _KEEPER_SOCKET
    #: Local service accounts, and the accounts (name to uid) that each may act for.
    delegates: dict[str, dict[str, int]] = {}
    #: The grid host certificate and its key, which the delegates may have.
    host_key_files: tuple[Path, ...] = ()
    #: By the portal's account: the certificate and key that the site supplies for it.
    portal_key_files: dict[str, tuple[Path, ...]] = {}
    #: The URLs of the site's compute elements, for the gLite commands.
    compute_elements: tuple[str, ...] = ()
    settings: AgentSettings = AgentSettings()


class WorkerConfig(NodeConfig, frozen=True, kw_only=True):
    keeper_socket: Path = _KEEPER_SOCKET
    settings: WorkerSettings = WorkerSettings()


class CeConfig(DaemonConfig, frozen=True, kw_only=True):
    """`credentials` are those of the HTTPS server. They carry no node kind."""

    listen: str | None = None
    agent_socket: Path = AGENT_SOCKET
    #: Where clients reach it, as https://HOST:PORT.
    url: str = ""
    settings: CeSettings = CeSettings()

    @property
    def public_url(self) -> str:
        return self.url or f"https://{self.listen or self.name}:{self.settings.ce_port}"


class PortalConfig(DaemonConfig, frozen=True, kw_only=True):
    """`credentials` are as the CE's. A pool's portal is handed its socket, and does not use them."""

    agent_socket: Path = AGENT_SOCKET
    settings: PortalSettings = PortalSettings()


SCHEMAS: dict[str, type[DaemonConfig]] = {
    "head": HeadConfig,
    "agent": AgentConfig,
    "worker": WorkerConfig,
    "ce": CeConfig,
    "portal": PortalConfig,
}
