"""Every `roost_` variable: the daemons' settings, and those that only the rollout reads."""

from ipaddress import ip_network
from typing import Annotated, Literal

from msgspec import Meta, Struct

from roost.config.base import Size
from roost.config.database import DATABASE_PORT, Server
from roost.config.portal import PortalSettings
from roost.config.power import PowerSettings
from roost.config.settings import PREFIX, AgentSettings, CeSettings, Duration, HeadSettings, WorkerSettings
from roost.config.sites import OutsideHost

from .package_order import PRESETS, PackageRule
from .parameters import PlaybookParameters


class RolloutSettings(Struct, frozen=True, rename=lambda name: PREFIX + name):
    address: Annotated[
        str | None,
        Meta(
            description="The name or address at which the other hosts reach this one. "
            "Default: `ansible_host`, or the inventory name if that is unset or a loopback address."
        ),
    ] = None
    submit_users: Annotated[
        tuple[str, ...] | None,
        Meta(
            description="The only accounts that may submit from this host. Default: all but system accounts."
        ),
    ] = None
    operator_hosts: Annotated[
        tuple[str, ...] | None,
        Meta(description="The hosts on which operators have their rights. Default: the heads."),
    ] = None
    outside_hosts: Annotated[
        dict[str, OutsideHost],
        Meta(
            description="Other sites' submit hosts that this site accepts, as NAME: {address: HOST, port: N, "
            "users: [NAME]}. See docs/sites.md."
        ),
    ] = {}
    postgresql: Annotated[
        Server | None,
        Meta(
            description="The site's own PostgreSQL, to keep the queue in, as {hosts: [HOST], user: NAME, ...}. "
            "See docs/standby.md."
        ),
    ] = None
    database_password: Annotated[
        Annotated[str, Meta(min_length=1)] | None,
        Meta(description="That user's password. Only the heads get it. Keep it in Ansible Vault."),
    ] = None
    database_port: Annotated[
        int, Meta(ge=1024, le=65535, description="The port of PostgreSQL on the host in `roost_database`.")
    ] = DATABASE_PORT
    dialect_commands: Annotated[
        Literal["auto", "always", "never"],
        Meta(
            description="Whether a host with an agent has `condor_submit` and the like in /usr/local/bin: "
            "auto, unless it has that batch system's own commands; always; or never."
        ),
    ] = "auto"
    ca_dir: Annotated[
        str | None,
        Meta(
            description="The controller's folder for the site's certificate authority. "
            "Default: `~/.local/share/roost/ca/` and the head's inventory name."
        ),
    ] = None
    ca_passphrase: Annotated[
        Annotated[str, Meta(min_length=1)] | None,
        Meta(description="Encrypts the CA's key on the controller. Keep it in Ansible Vault."),
    ] = None
    site_passphrases: Annotated[
        dict[str, str],
        Meta(description="The `roost_ca_passphrase` of each site in `roost_sites`. Default: this site's."),
    ] = {}
    secrets: Annotated[
        dict[Annotated[str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_]*\Z")], str],
        Meta(description="Environment variables for the site's own commands on this host. Never shown."),
    ] = {}
    cache_dir: Annotated[
        str | None,
        Meta(description="The controller's folder for built and fetched wheels. Default: `~/.cache/roost`."),
    ] = None
    log_size: Annotated[
        Size | None,
        Meta(
            description="The most disk that the host's whole journal may take. Default: as the host has it. "
            "In a personal pool, each daemon's log: 64MB."
        ),
    ] = None
    keep_journal: Annotated[
        Duration | None,
        Meta(description="How long the host's whole journal is kept. Default: as the host has it."),
    ] = None
    open_firewall: Annotated[
        bool, Meta(description="Open Roost's ports in an active firewalld or ufw. False leaves it alone.")
    ] = True
    firewall_zones: Annotated[
        tuple[str, ...],
        Meta(description="The zones of firewalld to open them in. Default: that of the host's address."),
    ] = ()
    mpi_networks: Annotated[
        tuple[str, ...] | None,
        Meta(
            description="The workers' own networks, such as `10.1.0.0/16`. A worker's active firewall is opened to "
            "them for TCP ports from 1024 up, which MPI's ranks need. `[]` says that none are to be."
        ),
    ] = None
    python_package: Annotated[
        Annotated[str, Meta(pattern=r"^\w[\w.+-]*\Z")] | None,
        Meta(
            description="The package to install if the host's Python is too old, or a pre-release. "
            "Default, only if it is too old: `python3.11` on Debian and Ubuntu, `python3.12` elsewhere."
        ),
    ] = None
    ignore_uids: Annotated[
        tuple[str, ...], Meta(description="Users whose uid on this host may differ from that on others.")
    ] = ()
    logins: Annotated[
        Literal["anyone", "jobs"],
        Meta(
            description="Who may log in to a worker by SSH: anyone, or with `jobs` only those who have a job there, "
            "whose limits the session joins. See docs/logins.md."
        ),
    ] = "anyone"
    stray_processes: Annotated[
        Literal["ignore", "report", "end"],
        Meta(description="What a worker does about users' processes outside jobs: ignore, report or end."),
    ] = "ignore"
    login_users: Annotated[
        tuple[str, ...],
        Meta(description="Accounts that are exempt from those two, as operators and system accounts are."),
    ] = ()
    login_groups: Annotated[
        tuple[str, ...], Meta(description="Unix groups whose members are exempt too.")
    ] = ("sudo", "wheel")
    max_clock_skew: Annotated[
        Duration, Meta(description="How far the host's clock may be from the controller's.")
    ] = Duration(60)
    packages: Annotated[
        tuple[str, ...],
        Meta(description="System packages that this host must have, by name. See docs/packages.md."),
    ] = ()
    package_rules: Annotated[
        tuple[PackageRule, ...],
        Meta(
            description="Rules {package: NAME, before: [NAME], never_stands_in_for: [NAME], optional: BOOL}. "
            "See docs/packages.md."
        ),
    ] = ()
    package_presets: Annotated[
        tuple[str, ...],
        Meta(description=f"Ready-made packages and rules, added to the host's own: {', '.join(PRESETS)}."),
    ] = ()
    package_manager: Annotated[
        Literal["auto", "apt", "dnf"],
        Meta(description="apt, dnf, or auto for apt on Debian and its derivatives and dnf elsewhere."),
    ] = "auto"

    def __post_init__(self) -> None:
        for text in self.mpi_networks or ():
            try:
                ip_network(text)
            except ValueError as error:
                raise ValueError(f"roost_mpi_networks: {error}") from None


#: The variables of each daemon, of the rollout, and of the other playbooks.
SCHEMAS: dict[str, type[Struct]] = {
    "rollout": RolloutSettings,
    "head": HeadSettings,
    "portal": PortalSettings,
    "agent": AgentSettings,
    "worker": WorkerSettings,
    "power": PowerSettings,
    "ce": CeSettings,
    "playbooks": PlaybookParameters,
}
#: No result or message holds their values. Whatever needs one reads the variable itself.
SECRET = ("roost_ca_passphrase", "roost_site_passphrases", "roost_secrets", "roost_database_password")


def names(schema: type[Struct]) -> tuple[str, ...]:
    return schema.__struct_encode_fields__
