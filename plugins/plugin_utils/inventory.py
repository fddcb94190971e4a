"""An inventory, checked as a whole. A mistake hides no other: what is left of the inventory is checked too."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from roost import classad
from roost.config.mail import PASSWORD
from roost.config.mapping import unknown_groups
from roost.config.parse import convert
from roost.config.policy import Queue, could_serve
from roost.config.settings import PREFIX, AccountPool, CeSettings
from roost.config.sites import AGENT_PORT, HEAD_PORT
from roost.model.errors import RoostError, did_you_mean
from roost.model.hostlist import host_list

from . import database, grid, sites
from .mistakes import Mistakes, some
from .package_order import PackageOrder, derive
from .sieve import Sieve
from .variables import SCHEMAS, RolloutSettings, names

#: The daemons that each group's hosts run.
GROUPS = {
    "roost_head": ("head", "agent", "portal"),
    "roost_ce": ("agent", "ce"),
    "roost_submit": ("agent",),
    "roost_workers": ("worker",),
    "roost_cloud": ("worker",),
    "roost_database": (),
}
_KNOWN = sorted({name for schema in SCHEMAS.values() for name in names(schema)})
_POOLS = "roost_pool_accounts"

Variables = Mapping[str, Any]


@dataclass(frozen=True)
class Unreadable:
    """Stands for the value of a variable whose template fails."""

    reason: str


@dataclass(frozen=True)
class Host:
    name: str
    groups: list[str]
    variables: Variables

    @property
    def daemons(self) -> list[str]:
        return [
            daemon for daemon in self._readers if daemon != "portal" or self.parts[daemon].settings.portal
        ]

    @property
    def _readers(self) -> list[str]:
        return sorted({daemon for group in self.groups for daemon in GROUPS[group]})

    @property
    def kinds(self) -> list[str]:
        return [daemon for daemon in self.daemons if daemon not in ("ce", "portal")]

    @property
    def has_database(self) -> bool:
        return "roost_database" in self.groups

    @property
    def is_just_a_worker(self) -> bool:
        return self.daemons == ["worker"] and not self.has_database

    @property
    def enrols(self) -> bool:
        """It exists only while it is needed, and no rollout contacts it."""
        return "roost_cloud" in self.groups

    @cached_property
    def parts(self) -> dict[str, Sieve[Any]]:
        """Its variables, by the schema that reads them. A pool may be defined on any host."""
        wanted = {part: names(SCHEMAS[part]) for part in ("rollout", "playbooks", "power", *self._readers)}
        given = {
            name: value
            for name, value in self.variables.items()
            if value is not None and not isinstance(value, Unreadable)
        }
        return {
            part: Sieve({name: given[name] for name in keys if name in given}, SCHEMAS[part])
            for part, keys in ({"ce": (_POOLS,)} | wanted).items()
        }

    @property
    def rollout(self) -> RolloutSettings:
        settings: RolloutSettings = self.parts["rollout"].settings
        return settings

    @property
    def is_only_for_jobs(self) -> bool:
        """Nobody has other business there, and the rollout reaches it."""
        if not self.is_just_a_worker or self.enrols:
            return False
        return not (self.parts["worker"].settings.desktop or self.parts["worker"].settings.forward)

    @property
    def limits_users(self) -> bool:
        return (self.rollout.logins, self.rollout.stray_processes) != ("anyone", "ignore")

    @property
    def pools(self) -> dict[str, AccountPool]:
        return convert({_POOLS: self.parts["ce"].values.get(_POOLS, {})}, CeSettings).pool_accounts

    @property
    def packages(self) -> PackageOrder:
        return derive(self.rollout.packages, self.rollout.package_rules, self.rollout.package_presets)


class Inventory:
    def __init__(self, groups: Mapping[str, Sequence[str]], variables: Mapping[str, Variables]) -> None:
        """`variables` holds each host's `roost_` variables and its `ansible_host`."""
        members = {group: set(groups.get(group, ())) for group in GROUPS}
        self.hosts = {
            name: Host(name, [group for group in GROUPS if name in members[group]], variables[name])
            for name in sorted(set().union(*members.values()))
        }
        self.heads = [self.hosts[name] for name in groups.get("roost_head", ())]
        #: The first, which gives the site its name.
        self.head = self.heads[0] if self.heads else Host("", ["roost_head"], {})
        self.databases = [host for host in self.hosts.values() if host.has_database]
        #: Workers need every pool, wherever the inventory defines it.
        self.pools: dict[str, AccountPool] = {}
        self.mistakes, self.warnings = Mistakes(), Mistakes()
        self._check_groups(groups)
        for host in self.hosts.values():
            self._check_variables(host)
            self._check_power(host)
            self._check_desktop(host)
            self._check_logins(host)
        self._check_scratch()
        for head in self.heads:
            self._check_mail(head)
            self._check_portal(head)
        self._check_pools()
        self._check_queues()
        self._check_grid()
        self._check_sites()
        self._check_places()

    @property
    def ca_dir(self) -> str:
        return sites.ca_folder(self.head.name, self.head.rollout.ca_dir)

    def running(self, daemon: str) -> list[Host]:
        return [host for host in self.hosts.values() if daemon in host.daemons]

    def _check_groups(self, groups: Mapping[str, Sequence[str]]) -> None:
        for problem in database.problems(self.heads, self.databases):
            self.mistakes.add(*problem)
        for warning in database.warnings(self.heads, self.databases):
            self.warnings.add(*warning)
        for group, members in groups.items():
            if is_ours(group) and (strays := [name for name in members if name not in self.hosts]):
                hint = did_you_mean(group.lower(), list(GROUPS))
                self.mistakes.add(f"{group} is not one of Roost's groups{hint}", *strays)

    def _check_variables(self, host: Host) -> None:
        problems = []
        for name, value in host.variables.items():
            if is_ours(name) and name not in _KNOWN:
                problems.append(f"{name} is not one of Roost's variables{did_you_mean(name.lower(), _KNOWN)}")
            elif isinstance(value, Unreadable):
                problems.append(f"{name}: {value.reason}")
        problems += [problem for part in host.parts.values() for problem in part.problems]
        problems += [
            f"roost_operator_hosts names {name}, which is not a head, CE or submit host"
            for name in host.rollout.operator_hosts or ()
            if (name not in self.hosts or "agent" not in self.hosts[name].daemons)
            and name not in self.head.rollout.outside_hosts
        ]
        try:
            if not host.parts["rollout"].has_lost("roost_packages", "roost_package_rules"):
                _ = host.packages
        except RoostError as error:
            problems += str(error).splitlines()
        for problem in problems:
            self.mistakes.add(problem, host.name)

    def _check_power(self, host: Host) -> None:
        is_elastic = bool(host.variables.get("roost_start_command"))
        if host.enrols and len(host.groups) > 1:
            self.mistakes.add(f"a host of roost_cloud cannot be in {host.groups[0]} too", host.name)
        elif host.enrols and not is_elastic:
            self.mistakes.add(
                "a host of roost_cloud needs roost_start_command and roost_stop_command", host.name
            )
        elif is_elastic and not host.is_just_a_worker:
            self.mistakes.add(
                "roost_start_command: only a host that is just a worker can be switched off", host.name
            )

    def _check_desktop(self, host: Host) -> None:
        """Whoever sits at a desktop may well be root there, and could then speak for any user."""
        worker, rollout = host.parts.get("worker"), host.parts["rollout"]
        is_open = rollout.settings.submit_users is None and not rollout.has_lost("roost_submit_users")
        if (
            worker
            and worker.settings.desktop
            and is_open
            and "roost_submit" in host.groups
            and "head" not in host.daemons
        ):
            self.mistakes.add(
                "a desktop in roost_submit needs roost_submit_users, to name its users", host.name
            )
        if worker and "roost_desktop_policy" in worker.values and host.variables.get("roost_desktop") is None:
            self.warnings.add("roost_desktop_policy has no effect without roost_desktop: true", host.name)

    def _check_logins(self, host: Host) -> None:
        if "worker" in host.daemons and host.limits_users and not host.is_only_for_jobs:
            self.warnings.add(
                "roost_logins and roost_stray_processes are not applied to a worker that is also a head, CE, "
                "submit host, desktop or gateway, or is in roost_cloud",
                host.name,
            )

    def _check_scratch(self) -> None:
        sharers: dict[object, list[str]] = {}
        for host in self.running("worker"):
            settings = host.parts["worker"].settings
            if settings.scratch.shared:
                sharers.setdefault((settings.scratch.shared, settings.shared_domain), []).append(host.name)
        for hosts in list(sharers.values())[1:]:
            self.mistakes.add(
                "roost_scratch.shared: a site has one shared scratch, so its path and size, and "
                f"roost_shared_domain, must be those of {next(iter(sharers.values()))[0]}",
                *hosts,
            )

    def _check_mail(self, head: Host) -> None:
        mail, rollout = head.parts["head"].settings.mail, head.parts["rollout"]
        if (
            mail
            and mail.user
            and PASSWORD not in rollout.settings.secrets
            and not rollout.has_lost("roost_secrets")
        ):
            self.mistakes.add(f"roost_mail has a user, so roost_secrets needs {PASSWORD}", head.name)

    def _check_pools(self) -> None:
        for host in self.hosts.values():
            for name, pool in host.pools.items():
                if self.pools.setdefault(name, pool) != pool:
                    self.mistakes.add(
                        f"{_POOLS}: the pool {name} differs from that of other hosts", host.name
                    )
        owners: dict[int, str] = {}
        for name, pool in self.pools.items():
            for uid in filter(None, pool.accounts(name).values()):
                if owners.setdefault(uid, name) != name:
                    hosts = [host.name for host in self.hosts.values() if name in host.pools]
                    self.mistakes.add(f"{_POOLS}: the uids of {owners[uid]} and {name} overlap", *hosts)

    def _check_queues(self) -> None:
        head, workers = self.head.parts["head"], self.running("worker")
        queues = {
            name: queue
            for name, queue in convert(head.values.get("roost_queues", {}), dict[str, Queue]).items()
            if _selects_as_meant(name, queue, head)
        }
        if not any(worker.parts["worker"].has_lost("roost_forward") for worker in workers):
            gateways = [worker.name for worker in workers if worker.parts["worker"].settings.forward]
            self._check_gateways(queues, gateways, is_whole=not head.has_lost("roost_queues"))
            workers = [worker for worker in workers if worker.name not in gateways]
        # A worker whose properties were wrong might be the one.
        if not workers or any(worker.parts["worker"].has_lost("roost_properties") for worker in workers):
            return
        for name, queue in queues.items():
            if (
                queue.nodes != ()
                and not queue.gateways
                and not any(
                    could_serve(queues, name, worker.name, worker.parts["worker"].settings.properties)
                    for worker in workers
                )
            ):
                self.mistakes.add(
                    f"roost_queues.{name}: no worker serves this queue; see its nodes and requirements, "
                    "and those of exclusive queues",
                    self.head.name,
                )

    def _check_grid(self) -> None:
        head, ces = self.head.parts["head"], self.running("ce")
        for host in ces:
            settings = host.parts["ce"].settings
            if not head.has_lost("roost_groups"):
                for problem in unknown_groups(settings.ce_rules, head.settings.groups):
                    self.mistakes.add(problem, host.name)
            if not host.parts["ce"].lost:
                for warning in grid.warnings(settings, [other.parts["ce"].settings for other in ces]):
                    self.warnings.add(warning, host.name)

    def _check_gateways(self, queues: Mapping[str, Queue], gateways: list[str], *, is_whole: bool) -> None:
        for name, queue in queues.items():
            for pattern in queue.gateways:
                if not any(gateway in host_list((pattern,)) for gateway in gateways):
                    self.mistakes.add(
                        f"roost_queues.{name}: {pattern} is not a gateway, which is a host of roost_workers that "
                        f"has roost_forward{did_you_mean(pattern, gateways)}",
                        self.head.name,
                    )
        for gateway in gateways:
            if self.hosts[gateway].variables.get("roost_start_command"):
                self.mistakes.add(
                    "roost_forward: a gateway keeps its jobs' records, so it cannot be elastic", gateway
                )
            if is_whole and not any(gateway in host_list(queue.gateways) for queue in queues.values()):
                self.warnings.add(
                    "roost_forward: no queue names this gateway in forward_to or overflow_to", gateway
                )

    def _check_portal(self, head: Host) -> None:
        if "portal" not in head.daemons:
            return
        port = head.parts["portal"].settings.portal_port
        taken = {HEAD_PORT: "the head", AGENT_PORT: "the agent"}
        taken |= {head.parts["ce"].settings.ce_port: "the CE"} if "ce" in head.daemons else {}
        if port in taken:
            self.mistakes.add(f"roost_portal_port: {taken[port]} on this host has port {port}", head.name)

    def _check_sites(self) -> None:
        for host in self.running("agent"):
            for problem in sites.problems(host.parts["agent"].settings, self.head.name, self.ca_dir):
                self.mistakes.add(problem, host.name)
        for name in self.hosts.keys() & self.head.rollout.outside_hosts:
            self.mistakes.add("roost_outside_hosts names one of this site's own hosts", name)
        if not self.head.variables.get("roost_outside_hosts"):
            for host in self.hosts.values():
                if host.rollout.outside_hosts:
                    self.warnings.add("roost_outside_hosts is read only from the head's variables", host.name)

    def _check_places(self) -> None:
        """Such as `roost_queues` among the workers' variables, where the head does not see it."""
        for name in ("roost_postgresql", "roost_database_password"):
            if self.head.variables.get(name) is None:
                for host in self.hosts.values():
                    if host.variables.get(name) is not None and host not in self.heads:
                        self.mistakes.add(f"{name} is read only from the heads' variables", host.name)
        for name in _KNOWN:
            setters = [host.name for host in self.hosts.values() if host.variables.get(name) is not None]
            if setters and name != _POOLS:
                parts = [part for part, schema in SCHEMAS.items() if name in names(schema)]
                readers = {host.name for part in parts for host in self.running(part)}
                if readers and readers.isdisjoint(setters):
                    where = f"the variables of {some(sorted(readers))}"
                    self.warnings.add(f"{name} has no effect here; it is read from {where}", *setters)


def _selects_as_meant(name: str, queue: Queue, head: Sieve[Any]) -> bool:
    """If not, its mistake has been told."""
    try:
        classad.parse(queue.requirements or "true")
        host_list((*(queue.nodes or ()), *queue.gateways))
    except (classad.ClassAdSyntaxError, RoostError):
        return False
    takes_all = queue.exclusive and queue.nodes is None and not queue.requirements
    return not takes_all and not any(place[:3] == ("roost_queues", name, "nodes") for place in head.lost)


def is_ours(name: str) -> bool:
    """Also in the spellings that are surely meant for Roost."""
    return name.lower().replace("-", "_").startswith(PREFIX)
