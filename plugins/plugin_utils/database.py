"""What an inventory says of its heads and their PostgreSQL. Data in, data out."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from msgspec import to_builtins

from roost.config.sites import AGENT_PORT, HEAD_PORT

from ..module_utils.layout import CA, DATABASE_PASSWORD, PKI
from .cache import digest
from .mistakes import some

if TYPE_CHECKING:
    from .inventory import Host

#: Beside the head's own settings, what must not depend on which head leads.
_COMMON = ("roost_postgresql", "roost_operator_hosts", "roost_outside_hosts", "roost_ca_dir")


def login(head: str) -> str:
    """The name in the certificate with which a head logs in. No host has it, so no other key of the site's does."""
    return f"store {digest([head.encode()])}"


def problems(heads: list["Host"], servers: list["Host"]) -> Iterator[tuple[str, ...]]:
    """Each with the hosts that have it. `servers` are the hosts of roost_database."""
    if len(heads) not in (1, 2):
        found = some([head.name for head in heads]) or "none"
        yield (f"the group roost_head must have one host, or two for a standby; it has {found}",)
    if len(servers) > 1:
        yield (
            "the group roost_database can have one host, as Roost does not replicate PostgreSQL; "
            "name a replicated one in roost_postgresql",
            *(server.name for server in servers),
        )
    for head in heads:
        if problem := _connection_problem(head, has_server=bool(servers), is_needed=len(heads) == 2):
            yield problem, head.name
    if len(heads) == 2 and (names := _differences(*heads)):
        yield (f"the heads must have the same {', '.join(names)}; set that for the group roost_head",)
    for server in servers:
        if server.rollout.database_port in _ports(server):
            yield "roost_database_port: a daemon on this host has that port", server.name


def warnings(heads: list["Host"], servers: list["Host"]) -> Iterator[tuple[str, str]]:
    for head in heads:
        if len(heads) == 2 and head in servers:
            yield "the database is on this head's host, so the other cannot take over if it fails", head.name
        own = head.rollout.postgresql
        if own and own.tls == "disable" and not all(host.startswith(("/", "127.")) for host in own.hosts):
            yield "roost_postgresql: with tls: disable, the queue crosses the network unprotected", head.name


def on_own_server(address: str, port: int) -> dict[str, Any]:
    """The head's `database` section."""
    files = {"ca": CA, "certificate": PKI / "store.crt", "key": PKI / "store.key"}
    return {"hosts": [address], "port": port} | {part: str(path) for part, path in files.items()}


def on_site_server(head: "Host") -> dict[str, Any] | None:
    if not head.rollout.postgresql:
        return None
    section: dict[str, Any] = to_builtins(head.rollout.postgresql)
    return section | ({"password_file": str(DATABASE_PASSWORD)} if head.rollout.database_password else {})


def _connection_problem(head: "Host", *, has_server: bool, is_needed: bool) -> str:
    is_named = head.variables.get("roost_postgresql") is not None
    if is_named and has_server:
        return "give either roost_postgresql or the group roost_database, not both"
    if is_needed and not (is_named or has_server):
        return "two heads need PostgreSQL: give roost_postgresql, or a host in the group roost_database"
    if head.rollout.database_password and not is_named:
        return "roost_database_password is only for the server in roost_postgresql"
    return ""


def _differences(first: "Host", second: "Host") -> list[str]:
    names = {*first.parts["head"].values, *second.parts["head"].values, *_COMMON}
    return sorted(name for name in names if first.variables.get(name) != second.variables.get(name))


def _ports(host: "Host") -> set[int]:
    ports = {HEAD_PORT, AGENT_PORT}
    ports |= {host.parts["ce"].settings.ce_port} if "ce" in host.daemons else set()
    return ports | ({host.parts["portal"].settings.portal_port} if "portal" in host.daemons else set())
