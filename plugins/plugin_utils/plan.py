"""Works out what each of an inventory's hosts is to be. Data in, data out."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from ipaddress import ip_network
from typing import Any
from urllib.parse import urlsplit

from msgspec import to_builtins

from roost.cli.names import DIALECT_COMMANDS
from roost.config.settings import AccountPool
from roost.config.sites import AGENT_PORT, HEAD_PORT

from . import database, sites
from .cache import digest
from .inventory import Host, Inventory, Variables

_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1")
_PORTS = {"head": HEAD_PORT, "agent": AGENT_PORT}
_BDII_PORT = 2170
_CLOSED_TO_MPI = (
    "The workers' firewall may block MPI between hosts. "
    "Set roost_mpi_networks to their network, or to [] if jobs do not need that."
)


def plan(groups: Mapping[str, Sequence[str]], variables: Mapping[str, Variables]) -> dict[str, Any]:
    """With mistakes, the plan is only good for surveying the hosts."""
    inventory = Inventory(groups, variables)
    head, hosts, mistakes = inventory.head, inventory.hosts, inventory.mistakes.lines()
    heads = [host.name for host in inventory.heads]
    operator_hosts = heads if head.rollout.operator_hosts is None else head.rollout.operator_hosts
    workers = sum("worker" in host.daemons for host in hosts.values())
    ces = [_ce_url(host) for host in hosts.values() if "ce" in host.daemons]
    return {
        "mistakes": mistakes,
        "warnings": inventory.warnings.lines(),
        "head": head.name,
        "heads": heads,
        "has_database": bool(inventory.databases or head.rollout.postgresql),
        "database_host": next((host.name for host in inventory.databases), ""),
        "ca_dir": inventory.ca_dir,
        "other_ca_dirs": sorted(
            {other["ca_dir"] for host in hosts.values() for other in _sites(host).values()}
        ),
        "outsiders": sites.members(head.rollout.outside_hosts, operator_hosts),
        "pools": [
            {"name": name, "gid": pool.first_uid, "accounts": pool.accounts(name)}
            for name, pool in inventory.pools.items()
        ],
        "users": sorted({*_named_users(inventory), *_accounts(inventory.pools)}),
        # The heads come first, and in their order.
        "members": {name: _member(hosts[name], name in operator_hosts) for name in (*heads, *hosts)},
        "rolled_out": [name for name, host in hosts.items() if not host.enrols],
        "models": {_model(host): host.parts["worker"].values for host in hosts.values() if host.enrols},
        "nodes": {
            name: _node(host, inventory, workers, ces) | ({} if mistakes else _software(host))
            for name, host in hosts.items()
        },
    }


def _node(host: Host, inventory: Inventory, workers: int, ces: list[str]) -> dict[str, Any]:
    head = inventory.head
    ports = {daemon: port for daemon, port in _PORTS.items() if daemon in host.daemons}
    ports |= {"portal": host.parts["portal"].settings.portal_port} if "portal" in host.daemons else {}
    ports |= {"database": host.rollout.database_port} if host.has_database else {}
    return {
        "daemons": host.daemons,
        "kinds": host.kinds,
        "address": _address(host),
        "heads": [
            {"name": one.name, "address": "127.0.0.1" if one is host else _address(one), "port": HEAD_PORT}
            for one in inventory.heads
        ],
        **(_store(host, inventory) if "head" in host.daemons else {}),
        "https_names": sorted({host.name, _address(host)}),
        "compute_elements": ces if "agent" in host.daemons else [],
        "delegated": _accounts(host.pools) if "ce" in host.daemons else {},
        # As the inventory wrote them, so that defaults stay in the schema.
        "settings": {daemon: host.parts[daemon].values for daemon in host.daemons},
        "ports": ports | {f"site {name}": other["port"] for name, other in _sites(host).items()},
        "sites": _sites(host),
        **(_grid(host) if "ce" in host.daemons else {"public_ports": []}),
        **(_portal(host) if "portal" in host.daemons else {}),
        "journal": [
            f"{key}={value:d}"
            for key, value in (
                ("SystemMaxUse", host.rollout.log_size),
                ("MaxRetentionSec", host.rollout.keep_journal),
            )
            if value
        ],
        "open_firewall": host.rollout.open_firewall,
        "firewall_zones": list(host.rollout.firewall_zones),
        "mpi": _mpi(host, workers),
        "commands": _commands(host),
        "min_uid": host.parts[host.daemons[0]].settings.min_uid if host.daemons else 0,
        "logins": _logins(host, head),
        "ignore_uids": list(host.rollout.ignore_uids),
        "max_clock_skew": int(host.rollout.max_clock_skew),
    }


def _store(head: Host, inventory: Inventory) -> dict[str, Any]:
    if not inventory.databases:
        return {"database": database.on_site_server(head)}
    server = inventory.databases[0]
    section = database.on_own_server(_address(server), server.rollout.database_port)
    return {"database": section, "database_login": database.login(head.name)}


def _grid(host: Host) -> dict[str, Any]:
    settings = host.parts["ce"].settings
    return {
        "ce_url": _ce_url(host),
        "public_ports": [settings.ce_port, *[_BDII_PORT] * settings.ce_bdii],
        "bdii": settings.ce_bdii,
        "apel_folder": settings.apel.folder.rstrip("/") if settings.apel else "",
        "apel_group": settings.apel.group if settings.apel else "",
    }


def _ce_url(host: Host) -> str:
    settings = host.parts["ce"].settings
    return _url(host, settings.ce_port, has_own_certificate=bool(settings.ce_host_certificate))


def _portal(host: Host) -> dict[str, Any]:
    settings = host.parts["portal"].settings
    url = settings.portal_url or _url(
        host, settings.portal_port, has_own_certificate=bool(settings.portal_key)
    )
    names = {host.name, _address(host), urlsplit(url).hostname or host.name, "localhost"}
    return {"portal_url": url.rstrip("/"), "portal_names": sorted(names)}


def _url(host: Host, port: int, *, has_own_certificate: bool) -> str:
    """A certificate that the site supplies has only DNS names. Its CA's has the address too, which needs no DNS."""
    name = _address(host)
    if has_own_certificate and re.fullmatch(r"[0-9.]+|.*:.*", name):
        name = host.name
    return f"https://{f'[{name}]' if ':' in name else name}:{port}"


def _logins(host: Host, head: Host) -> dict[str, Any]:
    if not (host.limits_users and host.is_only_for_jobs):
        return {}
    return {
        "restrict": host.rollout.logins == "jobs",
        "strays": host.rollout.stray_processes,
        "min_uid": host.parts["worker"].settings.min_uid,
        "users": [*head.parts["head"].settings.operators, *host.rollout.login_users],
        "groups": list(host.rollout.login_groups),
    }


def _sites(host: Host) -> dict[str, dict[str, Any]]:
    return sites.reached(host.parts["agent"].settings) if "agent" in host.daemons else {}


def _mpi(host: Host, workers: int) -> dict[str, Any]:
    """Networks are written as ufw lists them."""
    networks = host.rollout.mpi_networks if "worker" in host.daemons else ()
    is_settled = networks is not None or workers < 2 or host.parts["worker"].settings.desktop
    return {
        "networks": [
            re.sub(r"(?<=\.)(\d+)/32$|/128$", r"\1", str(ip_network(text))) for text in networks or ()
        ],
        "warning": "" if is_settled else _CLOSED_TO_MPI,
    }


def _commands(host: Host) -> dict[str, Any]:
    """The commands of one batch system are those of one package in `roost.cli`."""
    names: dict[str, list[str]] = {}
    if "agent" in host.daemons and host.rollout.dialect_commands != "never":
        for name, module in DIALECT_COMMANDS.items():
            names.setdefault(module.partition(".")[0], []).append(name)
    return {"names": names, "shadow": host.rollout.dialect_commands == "always"}


def _software(host: Host) -> dict[str, Any]:
    return {
        "packages": to_builtins(host.packages),
        "package_manager": host.rollout.package_manager,
        "python_package": host.rollout.python_package,
    }


def _member(host: Host, operators: bool) -> dict[str, Any]:
    member: dict[str, Any] = {"kinds": host.kinds}
    if "agent" in host.daemons:
        member |= {"address": _address(host), "operators": operators}
        local = host.rollout.submit_users if {"roost_submit", "roost_head"} & set(host.groups) else ()
        if "ce" in host.daemons and host.pools:
            member["pools"] = {name: pool.count for name, pool in host.pools.items()}
        if local is not None:
            member["users"] = [*local, *(_accounts(host.pools) if "ce" in host.daemons else ())]
    elif _address(host) != host.name and not host.enrols:
        member["address"] = _address(host)
    if (power := host.parts["power"]).values.get("roost_start_command"):
        member["power"] = power.values
    if host.enrols:
        member["model"] = _model(host)
    return member


def _model(host: Host) -> str:
    """The same for machines that will offer the same. The start command is what chooses their size."""
    command = str(host.variables.get("roost_start_command")).replace(host.name, "")
    return digest(
        [command.encode(), json.dumps(host.parts["worker"].values, sort_keys=True, default=str).encode()]
    )


def _address(host: Host) -> str:
    """A loopback `ansible_host` is a tunnel or a local connection, which the other hosts do not share."""
    ssh = str(host.variables.get("ansible_host") or host.name)
    return host.rollout.address or (host.name if _LOOPBACK.fullmatch(ssh) else ssh)


def _accounts(pools: Mapping[str, AccountPool]) -> dict[str, int | None]:
    return {account: uid for name, pool in pools.items() for account, uid in pool.accounts(name).items()}


def _named_users(inventory: Inventory) -> Iterator[str]:
    """A directory that lists no accounts still answers for these."""
    values = inventory.head.parts["head"].values
    yield from values.get("roost_operators", ())
    yield from values.get("roost_user_limits", ())
    yield from _users_within(values)
    for host in inventory.hosts.values():
        yield from host.rollout.submit_users or ()


def _users_within(values: Mapping[str, Any]) -> Iterator[str]:
    """Of queues, groups and reservations."""
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _users_within(value)
        elif key == "users" and isinstance(value, list):
            yield from value
