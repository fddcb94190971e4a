"""Does for a pool what the roles do for a site: makes keys, and writes each daemon's configuration."""

import os
import pwd
import random
import socket
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import yaml
from msgspec import structs

from roost.client.reading import read_file
from roost.config.daemons import SCHEMAS
from roost.config.database import Database
from roost.config.logs import PoolSettings
from roost.config.mapping import unknown_groups
from roost.config.parse import convert, parse_with
from roost.config.portal import PortalSettings
from roost.config.settings import AgentSettings, CeSettings, HeadSettings, Settings
from roost.isolation.accounts import user_name
from roost.model.errors import RoostError, did_you_mean
from roost.model.hostlist import host_list
from roost.pool.folder import GATEWAY, PoolFolder
from roost.wire import pki

_LOOPBACK = "127.0.0.1"
_DATABASE = "roost_postgresql"
#: Below the default of ip_local_port_range.
_PORTS = range(16384, 32768)
_SETTINGS: dict[str, type[Settings]] = {
    daemon: next(field.type for field in structs.fields(schema) if field.name == "settings")
    for daemon, schema in SCHEMAS.items()
} | {"pool": PoolSettings}


def read_variables(file: str) -> dict[str, Any]:
    def checked(variables: Any) -> dict[str, Any]:
        if not isinstance(variables, dict):
            raise RoostError("expected lines such as `roost_cpus: 4`")
        known = [name for settings in _SETTINGS.values() for name in settings.__struct_encode_fields__]
        known.append(_DATABASE)
        for name in variables:
            if name not in known:
                raise RoostError(f"a pool has no variable {name}{did_you_mean(str(name).lower(), known)}")
        given = {name: value for name, value in variables.items() if value is not None}
        if _DATABASE in given:
            convert(given[_DATABASE], Database)
        for daemon, settings in _SETTINGS.items():
            convert(_for(daemon, given), settings)
        groups = convert(_for("head", given), HeadSettings).groups
        if unknown := unknown_groups(convert(_for("ce", given), CeSettings).ce_rules, groups):
            raise RoostError(unknown[0])
        for name, other in convert(_for("agent", given), AgentSettings).sites.items():
            if not other.pool:
                raise RoostError(f"roost_sites.{name}: a pool reaches only other pools, as {{pool: FOLDER}}")
        for name, queue in convert(_for("head", given), HeadSettings).queues.items():
            if queue.gateways and not ("roost_forward" in given and GATEWAY in host_list(queue.gateways)):
                raise RoostError(
                    f"roost_queues.{name}: a pool's one gateway is called {GATEWAY}, and needs roost_forward"
                )
        return given

    return parse_with(read_file(str(file)), file, checked)


def prepare(folder: PoolFolder, variables: dict[str, Any]) -> None:
    _make_folders(folder)
    os.umask(0o077)
    name, owner = socket.gethostname().partition(".")[0] or "localhost", user_name(os.geteuid())
    variables = {"roost_shared_paths": ["/"], "roost_min_uid": 1, "roost_ce_port": 8443} | variables
    last = [int(folder.portal_port.read_text() or 0)] if folder.portal_port.exists() else []
    portal_port, head_port, agent_port = islice(free_ports(last), 3)
    head = {"name": name, "address": _LOOPBACK, "port": head_port}
    member: dict[str, Any] = {
        "kinds": ["head", "agent", "worker"],
        "address": _LOOPBACK,
        "port": agent_port,
        "operators": True,
    }
    wiring: dict[str, dict[str, Any]] = {
        "head": {"listen": _LOOPBACK, "port": head_port, "members": {name: member}},
        "agent": {"head": head, "listen": _LOOPBACK, "port": agent_port, "socket": str(folder.socket)},
        "worker": {"head": head, "keeper_socket": str(folder.keeper_socket)},
    }
    if _DATABASE in variables:
        wiring["head"]["database"] = variables[_DATABASE]
    wiring["agent"]["keeper_socket"] = str(folder.keeper_socket)
    node, server = _make_keys(folder.path / "keys", name)
    folder.config("ce").unlink(missing_ok=True)
    if variables.get("roost_ce_rules"):
        ce = convert(_for("ce", variables), CeSettings)
        pools = ce.pool_accounts
        accounts = {
            account: uid or _uid_of(account)
            for key, pool in pools.items()
            for account, uid in pool.accounts(key).items()
        }
        member["pools"] = {key: pool.count for key, pool in pools.items()}
        wiring["agent"]["delegates"] = {owner: accounts}
        if ce.ce_host_key:
            wiring["agent"]["host_key_files"] = [ce.ce_host_certificate, ce.ce_host_key]
        wiring["agent"]["compute_elements"] = [f"https://{_LOOPBACK}:{variables['roost_ce_port']}"]
        wiring["ce"] = {"listen": _LOOPBACK, "agent_socket": str(folder.socket), "credentials": server}
    variables = {"roost_portal_port": portal_port} | variables
    _wire_portal(folder, convert(_for("portal", variables), PortalSettings), owner, wiring)
    folder.config(GATEWAY).unlink(missing_ok=True)
    forward = variables.pop("roost_forward", None)
    if forward:
        wiring["head"]["members"][GATEWAY] = {"kinds": ["worker"]}
        wiring[GATEWAY] = wiring["worker"] | {
            "name": GATEWAY,
            "credentials": _issue(folder.path / "keys", GATEWAY, GATEWAY, ("worker",)),
            "settings": _for("worker", variables) | {"roost_forward": forward},
        }
    folder.config("pool").write_text(yaml.safe_dump(_for("pool", variables)))
    for daemon, own in wiring.items():
        common = {
            "name": name,
            "state_dir": str(folder.path / daemon),
            "credentials": node,
            "pool_owner": owner,
        }
        folder.config(daemon).write_text(
            yaml.safe_dump(
                common | ({} if daemon == GATEWAY else {"settings": _for(daemon, variables)}) | own
            )
        )


def _wire_portal(
    folder: PoolFolder, portal: PortalSettings, owner: str, wiring: dict[str, dict[str, Any]]
) -> None:
    if not portal.portal:
        return folder.portal_port.unlink(missing_ok=True)
    scheme = "http"
    if portal.portal_certificate and portal.portal_key:
        from roost.web import certificates

        scheme, files = "https", (portal.portal_certificate, portal.portal_key)
        certificates.check(certificates.from_files(*files), *files)
        wiring["agent"]["portal_key_files"] = {owner: list(files)}
    folder.portal_port.write_text(str(portal.portal_port))
    wiring["head"]["portal_url"] = (
        portal.portal_url or f"{scheme}://{_LOOPBACK}:{portal.portal_port}"
    ).rstrip("/")
    wiring["portal"] = {"agent_socket": str(folder.socket)}
    return None


def remember(folder: PoolFolder, variables: dict[str, Any]) -> None:
    folder.config("variables").write_text(yaml.safe_dump(variables))


def _for(daemon: str, variables: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value for name, value in variables.items() if name in _SETTINGS[daemon].__struct_encode_fields__
    }


def _make_folders(folder: PoolFolder) -> None:
    """Root's pool serves every account, so they must be able to reach its socket."""
    umask = os.umask(0o022)
    try:
        folder.path.mkdir(0o700, parents=True, exist_ok=True)
        folder.check_owner()
        if not folder.exists():
            if taken := next(
                (path for path in (*folder.subfolders, folder.socket) if os.path.lexists(path)), None
            ):
                raise RoostError(
                    f"{taken} is not a pool's, and a pool needs that name; choose another folder"
                )
            folder.lock.touch(0o600)
        for path in folder.subfolders:
            path.mkdir(0o700, exist_ok=True)
        folder.check_owner()
        if os.geteuid() == 0:
            folder.path.chmod(folder.path.stat().st_mode | 0o011)
    finally:
        os.umask(umask)


def _make_keys(keys: Path, name: str) -> tuple[dict[str, str], dict[str, str]]:
    """The credentials of the node and of the CE's HTTPS server. Only the CA lasts from one start to the next."""
    ca_key, ca = keys / "ca.key", keys / "ca.pem"
    if not ca.exists():
        ca_key.write_bytes(pki.new_key())
        ca.write_bytes(pki.new_ca(ca_key.read_bytes(), "a personal pool"))
    node = _issue(keys, "node", name, ("head", "agent", "worker"))
    return node, _issue(keys, "ce", name, (), ("localhost", _LOOPBACK))


def _issue(
    keys: Path, stem: str, name: str, kinds: tuple[str, ...], hosts: tuple[str, ...] = ()
) -> dict[str, str]:
    key, certificate, ca = keys / f"{stem}.key", keys / f"{stem}.pem", keys / "ca.pem"
    key.write_bytes(pki.new_key())
    public = pki.public_key(key.read_bytes())
    certificate.write_bytes(
        pki.sign((keys / "ca.key").read_bytes(), ca.read_bytes(), public, name, kinds, hosts)
    )
    return {"key": str(key), "certificate": str(certificate), "ca": str(ca)}


def free_ports(preferred: list[int]) -> Iterator[int]:
    """Not those that the kernel hands out: any connection could take one while its daemon is not listening."""
    others = (port for port in random.sample(_PORTS, len(_PORTS)) if port not in preferred)
    for port in chain(filter(None, preferred), others):
        try:
            socket.create_server((_LOOPBACK, port)).close()
        except OSError:
            continue
        yield port


def _uid_of(account: str) -> int:
    try:
        return pwd.getpwnam(account).pw_uid
    except KeyError:
        raise RoostError(
            f"roost_pool_accounts has no first_uid for {account}, which does not exist"
        ) from None
