"""Checks an inventory and works out what each of its hosts is to be. Data in, data out."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec import to_builtins

from roost.config.daemons import HEAD_PORT
from roost.config.parse import convert
from roost.config.settings import PREFIX, AccountPool
from roost.model.errors import RoostError, did_you_mean

from .package_order import PackageOrder, derive
from .variables import SCHEMAS, RolloutSettings, names

#: The daemons that each group's hosts run.
GROUPS = {
    "roost_head": ("head", "agent"),
    "roost_ce": ("agent", "ce"),
    "roost_submit": ("agent",),
    "roost_workers": ("worker",),
}
_KNOWN = sorted({name for schema in SCHEMAS.values() for name in names(schema)})
_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1")

Variables = Mapping[str, Any]


class InventoryError(RoostError):
    """Every mistake found, one a line."""


@dataclass(frozen=True)
class _Host:
    name: str
    groups: list[str]
    variables: Variables

    @property
    def daemons(self) -> list[str]:
        return sorted({daemon for group in self.groups for daemon in GROUPS[group]})

    @property
    def kinds(self) -> list[str]:
        return [daemon for daemon in self.daemons if daemon != "ce"]

    @property
    def rollout(self) -> RolloutSettings:
        return convert(self.settings("rollout"), RolloutSettings)

    @property
    def pools(self) -> dict[str, AccountPool]:
        return convert(self.variables.get("roost_pool_accounts") or {}, dict[str, AccountPool])

    @property
    def packages(self) -> PackageOrder:
        rollout = self.rollout
        return derive(rollout.packages, rollout.package_rules, rollout.package_presets)

    def settings(self, part: str) -> dict[str, Any]:
        """As the inventory wrote them, so that defaults stay in the schema."""
        return {
            key: self.variables[key] for key in names(SCHEMAS[part]) if self.variables.get(key) is not None
        }


@dataclass
class _Mistakes:
    hosts: dict[str, list[str]] = field(default_factory=dict)

    def add(self, problem: str, *hosts: str) -> None:
        self.hosts.setdefault(problem, []).extend(hosts)

    def refuse(self) -> None:
        lines = [f"{_some(hosts)}: {problem}" if hosts else problem for problem, hosts in self.hosts.items()]
        if lines:
            raise InventoryError("\n".join(lines))


def plan(groups: Mapping[str, Sequence[str]], variables: Mapping[str, Variables]) -> dict[str, Any]:
    """`variables` holds each host's `roost_` variables and its `ansible_host`."""
    members = {group: set(groups.get(group, ())) for group in GROUPS}
    hosts = {
        name: _Host(name, [group for group in GROUPS if name in members[group]], variables[name])
        for name in sorted(set().union(*members.values()))
    }
    mistakes = _Mistakes()
    _check_groups(groups, hosts, mistakes)
    for host in hosts.values():
        _check_variables(host, hosts, mistakes)
    mistakes.refuse()
    pools = _site_pools(hosts, mistakes)
    mistakes.refuse()

    head = hosts[groups["roost_head"][0]]
    operator_hosts = head.rollout.operator_hosts
    if operator_hosts is None:
        operator_hosts = (head.name,)
    head_address = _address(head)
    return {
        "head": head.name,
        "ca_dir": head.rollout.ca_dir or f"~/.local/share/roost/ca/{head.name}",
        "pools": _pool_table(pools),
        "members": {name: _member(host, name in operator_hosts) for name, host in hosts.items()},
        "nodes": {name: _node(host, head.name, head_address) for name, host in hosts.items()},
    }


def _node(host: _Host, head: str, head_address: str) -> dict[str, Any]:
    return {
        "daemons": host.daemons,
        "kinds": host.kinds,
        "head": {
            "name": head,
            "address": "127.0.0.1" if host.name == head else head_address,
            "port": HEAD_PORT,
        },
        "https_names": sorted({host.name, _address(host)}),
        "delegated": _accounts(host.pools) if "ce" in host.daemons else {},
        "settings": {daemon: host.settings(daemon) for daemon in host.daemons},
        "packages": to_builtins(host.packages),
        "package_manager": host.rollout.package_manager,
    }


def _member(host: _Host, operators: bool) -> dict[str, Any]:
    member: dict[str, Any] = {"kinds": host.kinds}
    if "agent" in host.daemons:
        member |= {"address": _address(host), "operators": operators}
        local = host.rollout.submit_users if {"roost_submit", "roost_head"} & set(host.groups) else ()
        if local is not None:
            member["users"] = [*local, *(_accounts(host.pools) if "ce" in host.daemons else ())]
    return member


def _address(host: _Host) -> str:
    """A loopback `ansible_host` is a tunnel or a local connection, which the other hosts do not share."""
    ssh = str(host.variables.get("ansible_host") or host.name)
    return host.rollout.address or (host.name if _LOOPBACK.fullmatch(ssh) else ssh)


def _accounts(pools: Mapping[str, AccountPool]) -> dict[str, int]:
    return {account: uid for name, pool in pools.items() for account, uid in pool.accounts(name).items()}


def _pool_table(pools: Mapping[str, AccountPool]) -> list[dict[str, Any]]:
    return [
        {"name": name, "gid": pool.first_uid, "accounts": pool.accounts(name)} for name, pool in pools.items()
    ]


def _site_pools(hosts: Mapping[str, _Host], mistakes: _Mistakes) -> dict[str, AccountPool]:
    """Workers need every pool, wherever the inventory defines it."""
    pools: dict[str, AccountPool] = {}
    for host in hosts.values():
        for name, pool in host.pools.items():
            if pools.setdefault(name, pool) != pool:
                mistakes.add(
                    f"roost_pool_accounts: the pool {name} differs from that of other hosts", host.name
                )
    owners: dict[int, str] = {}
    for name, pool in pools.items():
        for uid in pool.accounts(name).values():
            if owners.setdefault(uid, name) != name:
                mistakes.add(f"roost_pool_accounts: the uids of {owners[uid]} and {name} overlap")
    return pools


def _check_groups(
    groups: Mapping[str, Sequence[str]], hosts: Mapping[str, _Host], mistakes: _Mistakes
) -> None:
    heads = groups.get("roost_head", ())
    if len(heads) != 1:
        mistakes.add(f"the group roost_head must have exactly one host; it has {_some(heads) or 'none'}")
    for group, members in groups.items():
        if group.startswith(PREFIX) and (strays := [name for name in members if name not in hosts]):
            mistakes.add(f"{group} is not one of Roost's groups{did_you_mean(group, list(GROUPS))}", *strays)


def _check_variables(host: _Host, hosts: Mapping[str, _Host], mistakes: _Mistakes) -> None:
    problems = [
        f"{name} is not one of Roost's variables{did_you_mean(name, _KNOWN)}"
        for name in host.variables
        if name.startswith(PREFIX) and name not in _KNOWN
    ]
    for part in ("rollout", *host.daemons):
        try:
            convert(host.settings(part), SCHEMAS[part])
        except RoostError as error:
            problems.append(str(error))
    if not problems:
        try:
            _ = host.pools
        except RoostError as error:
            problems.append(f"roost_pool_accounts: {error}")
        problems += [
            f"roost_operator_hosts names {name}, which is not a head, CE or submit host"
            for name in host.rollout.operator_hosts or ()
            if name not in hosts or "agent" not in hosts[name].daemons
        ]
    try:
        _ = host.packages
    except RoostError as error:
        problems += str(error).splitlines()
    for problem in dict.fromkeys(problems):
        mistakes.add(problem, host.name)


def _some(hosts: Sequence[str]) -> str:
    return ", ".join(hosts[:3]) + (f" and {len(hosts) - 3} more" if len(hosts) > 3 else "")
