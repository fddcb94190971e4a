"""All that placement knows: the rules, the nodes and what runs on them, and what waits."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from math import ceil

from msgspec.structs import replace

from roost.config.settings import HeadSettings
from roost.model.hostlist import host_list
from roost.model.job import AttemptId, Jobs
from roost.model.node import Machine, Reservation
from roost.model.scratch import SHARED, Kept
from roost.policy.backlog import Backlog
from roost.policy.claims import Claims
from roost.policy.demand import Demand
from roost.policy.fleet import Fleet, Kind, Node, Tenant
from roost.policy.parties import Parties, Party
from roost.policy.rules import Rules
from roost.policy.shapes import LICENCE, Shapes
from roost.policy.shares import Records, Shares

_NODES_PER_CLAIM = 20
_MOST_CLAIMS = 100


@dataclass
class Gates:
    """What holds jobs back, whatever the room."""

    site_paused: bool = False
    paused_owners: set[str] = field(default_factory=set)
    paused_queues: set[str] = field(default_factory=set)
    #: Submit hosts whose agents are connected, and others that jobs have come from.
    present_hosts: set[str] = field(default_factory=lambda: {""})
    absent_hosts: set[str] = field(default_factory=set)
    #: The attributes of jobs that any desktop has asked about. Demands include them.
    job_names: frozenset[str] = frozenset()


class Board:
    """Other rules need a new board."""

    def __init__(self, settings: HeadSettings, records: Records, gates: Gates) -> None:
        self.rules, self.gates = Rules(settings), gates
        self.fleet = Fleet()
        self.shapes = Shapes(self.fleet)
        self.shares = Shares(settings, records, self.shapes)
        self.parties = Parties(self.rules, self.shares)
        self.backlog = Backlog(self.rules, self.shapes, self.shares, gates.paused_owners)
        self.claims = Claims(self.fleet, self.shapes, self.shares)
        self.reservations: dict[str, Reservation] = {}
        #: The nodes that keep scratch.
        self.keepers: set[Node] = set()
        self.preemptors = [name for name, queue in settings.queues.items() if queue.preempts]
        self._preemptible = {name for queue in settings.queues.values() for name in queue.preempts}

    @property
    def most_claims(self) -> int:
        most = self.rules.settings.max_draining
        return min(ceil(self.fleet.known / _NODES_PER_CLAIM), _MOST_CLAIMS) if most is None else most

    def eligible(self) -> int:
        """The shapes that some node suits and no gate holds back.

        A job whose submit host is away would only hold a slot while it waited for its files.
        """
        shapes, gates = self.shapes, self.gates
        shut = [shapes.tagged("queue", name) for name in gates.paused_queues]
        shut += [shapes.tagged("host", name) for name in gates.absent_hosts]
        for name, scale in shapes.scales.items():
            if name.startswith(LICENCE) and name.removeprefix(LICENCE) not in (SHARED, *self.rules.licences):
                shut.append(scale.above(0))
        mask = 0 if gates.site_paused else shapes.matched
        for some in shut:
            mask &= ~some
        return mask

    def suited(self, kinds: Iterable[Kind]) -> int:
        """The shapes that suit any of the kinds."""
        mask = 0
        for kind in kinds:
            mask |= kind.shapes
        return mask

    def retire(self, node: Node) -> None:
        """The inventory no longer has it."""
        self.fleet.enlisted.discard(node.name)
        self.set_state(node, up=False, barred=node.barred)
        self.describe(node, None)
        self.keep_only(node, ())

    def describe(self, node: Node, machine: Machine | None) -> None:
        kind = None
        if machine:
            bookings = (
                item for item in sorted(self.reservations.items()) if node.name in host_list(item[1].nodes)
            )
            queues = self.rules.queues_on(node.name, machine)
            kind = self.fleet.kind(machine, queues, tuple(bookings), suspends=self.rules.suspends(queues))
        if kind is not node.kind:
            self.claims.clear(node)
            if kind:
                self.shapes.consider(kind, is_new=not kind.nodes)
            self.fleet.set_kind(node, kind)
            self.parties.resize(self.fleet.cpus)
            if (quota := self.parties.shared_scratch).limit or (machine and SHARED in machine.scratch):
                quota.limit = max([one.extras.get(SHARED, 0) for one in self.fleet.kinds.values()], default=0)
                self.reconsider(self.shapes.scales[quota.measure].above(0))

    def keep(self, node: Node, kept: Kept, *, is_gone: bool = False) -> None:
        if is_gone == (kept.key in node.kept):
            sign = -1 if is_gone else 1
            kept = node.kept.setdefault(kept.key, replace(kept, node=node.name))
            self.fleet.charge(node, kept.holds, sign)
            if kept.kind == SHARED:
                self.parties.shared_scratch.used += sign * kept.size
                self.reconsider(self.shapes.scales[LICENCE + SHARED].above(0))
            if is_gone:
                del node.kept[kept.key]
            (self.keepers.add if node.kept else self.keepers.discard)(node)

    def keep_only(self, node: Node, all_kept: Iterable[Kept]) -> None:
        for kept in list(node.kept.values()):
            self.keep(node, kept, is_gone=True)
        for kept in all_kept:
            self.keep(node, kept)

    def set_state(self, node: Node, *, up: bool, barred: bool) -> None:
        if barred or not up:
            self.claims.clear(node)
        if not up:
            node.idle_since = None
        self.shapes.stuck = 0
        self.fleet.set_state(node, up=up, barred=barred)

    def set_start(self, node: Node, start: str) -> None:
        if start != node.start:
            node.start = start
            self.claims.clear(node)
            if node.takes_jobs:
                self.fleet.freed[node] = None
                self.shapes.may_preempt = self.shapes.matched

    def book(self, reservations: Mapping[str, Reservation]) -> None:
        if reservations != self.reservations:
            self.reservations = dict(reservations)
            for node in self.fleet.nodes.values():
                self.describe(node, node.kind.machine if node.kind else None)

    def offer(self, jobs: Jobs, priority: int, party: Party, demand: Demand) -> None:
        """The range waits."""
        if demand.host not in self.gates.present_hosts:
            self.gates.absent_hosts.add(demand.host)
        self.backlog.add(jobs, priority, party, demand)

    def withdraw(self, jobs: Jobs, priority: int) -> Party:
        """The range no longer waits."""
        line = self.backlog.remove(jobs, priority)
        for claim in self.claims.of(line)[line.count :]:
            self.claims.drop(claim)
        return line.party

    def move_in(self, node: Node, tenant: Tenant, now: float) -> None:
        node.tenants[tenant.jobs.attempt_id] = tenant
        node.idle_since = None
        self._charge(node, tenant, 1, now)

    def move_out(self, node: Node, attempt: AttemptId, now: float) -> None:
        self._charge(node, node.tenants.pop(attempt), -1, now)
        if node.up and not node.tenants:
            node.idle_since = now

    def reconsider(self, mask: int = -1) -> None:
        """These shapes may fit although no node has gained room. By default, any."""
        self.shapes.hopeful |= (mask | self.shapes.gangs) & self.shapes.matched
        self.shapes.may_preempt, self.shapes.stuck = self.shapes.matched, 0
        self.fleet.freed |= {claim.node: None for claim in self.claims.all}
        for quota in self.parties.quotas():
            quota.saving = None
        for user in self.shares.users.values():
            if user.quotas:
                self.shares.touch(user)

    def _charge(self, node: Node, tenant: Tenant, sign: int, now: float) -> None:
        """A suspended job keeps its place within quotas, so that it can go on, but is charged no usage."""
        self.fleet.charge(node, tenant.holds, sign)
        if tenant.phase == "leaving" or tenant.party.queue_name in self._preemptible:
            node.guests += sign
            self.fleet.hosts[node] = None
            if not node.guests:
                del self.fleet.hosts[node]
        if tenant.phase == "suspended":
            node.owed += sign * tenant.grant.cpus
        if not tenant.is_charged:
            return
        if not tenant.jobs.kept:
            tenant.party.charge(tenant.grant, tenant.licences, sign)
            if sign < 0 and tenant.party.limits_memory:
                self.shapes.quota_freed()
        if tenant.holds.cpus and not tenant.jobs.yielded:
            self.shares.charge(tenant.party.account, tenant.grant, sign, None if tenant.waits else now)
        else:
            self.shares.touch(tenant.party.account)
