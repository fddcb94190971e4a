"""Takes jobs from state to state, and keeps the ledger and placement's board in step."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import groupby
from math import inf
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from roost.core import ads, regrowth
from roost.core.agenda import Agenda
from roost.core.arrivals import Arrivals
from roost.core.flows import Flows
from roost.core.ledger import Entry, Ledger
from roost.core.local import Lane, Lanes, lane_of
from roost.core.throttles import Throttles, limits_of
from roost.core.timers import Timers
from roost.core.timetables import deferred_until
from roost.core.transitions import TABLE, Trigger
from roost.model import forwarding, scratch
from roost.model.cards import Phase, phase_of
from roost.model.job import FINAL, AttemptId, Hold, HoldCode, Jobs, State
from roost.model.parallel import total
from roost.model.site import LOCAL
from roost.model.spec import Chunk, JobSpec
from roost.policy.board import Board
from roost.policy.demand import Demand
from roost.policy.fleet import Tenant
from roost.policy.parties import Party
from roost.policy.rules import whole_megabytes

_charged_to, _size = attrgetter("spec.group", "spec.queue", "spec.test_node"), attrgetter("count")


class Moves:
    def __init__(self, ledger: Ledger, board: Board) -> None:
        self.ledger, self.board = ledger, board
        self.lanes = Lanes()
        #: The attempts that each node has.
        self.placed: dict[str, dict[AttemptId, Jobs]] = {}
        #: How many jobs each owner has in each status, with those that linger and without the throttled.
        #: A graph counts only by its nodes' jobs.
        self.tally: Counter[tuple[str, int]] = Counter()
        #: How many unfinished jobs each queue has in each phase.
        self.census: Counter[tuple[str, Phase]] = Counter()
        #: And how many the site has in each state.
        self.states: Counter[State] = Counter()
        #: By queue, group, VO and phase: how many jobs are for workers, and how many CPUs those have or ask for.
        self.loads: defaultdict[tuple[str, str, str, Phase], list[int]] = defaultdict(lambda: [0, 0])
        self.flows, self.arrivals = Flows(), Arrivals(ledger)
        self.agenda, self.throttles = Agenda(), Throttles(ledger)
        #: When the ranges that wait for their time have done so.
        self.deferrals = Timers()
        #: When those that their owners have suspended must go on.
        self.resumptions = Timers()

    def spec(self, jobs: Jobs) -> JobSpec:
        return self.ledger.entries[jobs.submission].template(jobs)

    def party(self, owner: str, spec: JobSpec) -> Party:
        return self.board.parties.get(owner, spec.group, self.board.rules.current_queue(spec, owner))

    def parties_of(self, entry: Entry) -> Iterator[tuple[Party, int]]:
        """Of a new submission's jobs, each with how many in a row it has. Test jobs have none."""
        rules = self.board.rules
        for (_, queue, test_node), run in groupby(entry.submission.arrays, _charged_to):
            if not test_node:
                arrays = list(run)
                is_gone = rules.queues and queue not in rules.queues  # Each job is then routed afresh.
                for alike in ([one] for one in arrays) if is_gone else (arrays,):
                    yield self.party(entry.submission.owner, alike[0].spec), sum(map(_size, alike))

    def asks(self, entry: Entry, jobs: Jobs) -> tuple[Party, Demand]:
        spec, owner = entry.template(jobs), entry.submission.owner
        party = self.party(owner, spec)
        demand = ads.demand(entry, jobs, party.queue_name, self.board.gates.job_names)
        if spec.least_memory or spec.least_disk or spec.gpu_requirements:
            floor = whole_megabytes(spec.least_memory), whole_megabytes(spec.least_disk)
            demand = replace(demand, floor=floor, gpu_requirements=spec.gpu_requirements)
        if party.queue.gateways:
            demand = replace(demand, stays_for=forwarding.obstacle(spec))
        if any(party.ceiling) and not (demand.request.memory and demand.request.disk):
            demand = replace(demand, ceiling=party.ceiling)
        if demand.gang:
            is_open = spec.placement.exclusive or not all(chunk.memory for chunk in spec.chunks)
            ceiling = party.ceiling if not all(c.memory and c.disk for c in spec.chunks) else (0, 0)
            demand = replace(
                demand, ceiling=ceiling, payer=(owner, spec.group) * (is_open and bool(party.quotas))
            )
        elif not demand.request.memory and party.limits_memory:
            demand = replace(demand, payer=(owner, spec.group))
        return party, demand

    def arrive(self, jobs: Jobs) -> None:
        """Whatever changes a range does this first, so none has to wait for its turn among the arrivals."""
        if jobs.arriving:
            self._count_held(jobs, -1)
            jobs.arriving = False
            self.ledger.record(jobs, "submit", None)
            self.index(jobs, jobs.since)

    def move(self, jobs: Jobs, trigger: Trigger, now: float, reason: str = "", **fields: Any) -> None:
        self.arrive(jobs)
        before, after = jobs.state, TABLE[jobs.state][trigger]
        status = jobs.status
        self.flows.note(self.ledger.entries[jobs.submission], jobs, trigger, after, now)
        self._unindex(jobs, now)
        jobs.state, jobs.since, jobs.reason = after, now, reason
        if trigger == "hold":
            jobs.holds, jobs.deferred_until = jobs.holds + 1, 0.0
            jobs.hold = jobs.hold if jobs.intent is State.HELD else Hold(HoldCode.UNSPECIFIED)
        elif trigger == "release":
            jobs.holders = ()
        for name, value in fields.items():
            setattr(jobs, name, value)
        if jobs.status != status:
            jobs.entered, jobs.last_status = now, status
            jobs.suspensions += after is State.SUSPENDED
        if after is State.WAITING and before is not State.WAITING:
            self._wait_again(jobs, before, now)
        self.index(jobs, now)
        self.ledger.record(jobs, trigger, before)
        self.ledger.changes.usage |= self.board.shares.take_records()
        if jobs.holders and after is State.WAITING:
            self.move(jobs, "hold", now, "it was held while it ran", hold=Hold(HoldCode.ASKED))

    def unblock(self, jobs: Jobs, now: float) -> None:
        """Its dependencies are met."""
        self.amend(jobs, now, blocked=False)

    def amend(self, jobs: Jobs, now: float, **fields: Any) -> None:
        """A change that is no step in the jobs' life."""
        self.arrive(jobs)
        self._unindex(jobs, now)
        for name, value in fields.items():
            setattr(jobs, name, value)
        self.index(jobs, now)
        self.ledger.changes.live[jobs.submission, jobs.stop] = jobs

    def dismiss(self, jobs: Jobs) -> None:
        """The finished range lingers no longer."""
        self.tally[self.ledger.entry_of(jobs).submission.owner, jobs.status] -= jobs.stop - jobs.first
        self.ledger.lingering.remove(jobs)
        self.ledger.changes.live[jobs.submission, jobs.stop] = None

    def reconsider(self, jobs: Jobs, **fields: Any) -> None:
        """A change to a finished range, which may then linger no longer."""
        for name, value in fields.items():
            setattr(jobs, name, value)
        self.ledger.changes.live[jobs.submission, jobs.stop] = jobs
        self._schedule(jobs)

    def is_for_workers(self, jobs: Jobs) -> bool:
        """Whether a range that waits is on the board."""
        spec = self.ledger.entries[jobs.submission].submission.arrays[jobs.array].spec
        return not (jobs.is_held_back or spec.local or spec.graph_depth)

    def hold_if_unreserved(self, jobs: Jobs, now: float) -> None:
        """A job must not wait for a later reservation of the same name, which may be for others."""
        name = self.spec(jobs).reservation if jobs.state is State.WAITING else ""
        if name and name not in self.board.reservations:
            self.move(jobs, "hold", now, f"its reservation {name} is over")

    def carve(self, jobs: Jobs, first: int, stop: int) -> Jobs:
        """Give those of the range's jobs a range of their own."""
        self.arrive(jobs)
        if jobs.first < first:
            self._split(jobs, first)
        return self._split(jobs, stop) if stop < jobs.stop else jobs

    def index(self, jobs: Jobs, now: float) -> None:
        if jobs.arriving:
            self._count_held(jobs, 1)
            self.arrivals.expect(jobs.submission)
            return
        self._count(jobs, 1)
        self._schedule(jobs)
        if jobs.paused_until:
            self.resumptions.set((jobs.submission, jobs.stop), jobs.paused_until)
        if jobs.on_node and jobs.portions:
            self._move_gang_in(jobs, now)
        elif jobs.on_node:
            self.placed.setdefault(jobs.node, {})[jobs.attempt_id] = jobs
            entry = self.ledger.entries[jobs.submission]
            if (spec := entry.template(jobs)).local:
                self.lanes.running[lane_of(entry.submission, spec)] += 1
            elif not spec.test_node:
                tenant = _tenant(jobs, spec, self.party(entry.submission.owner, spec), jobs.grant)
                self.board.move_in(self.board.fleet.node(jobs.node), tenant, now)
        elif jobs.state is State.WAITING and self.is_for_workers(jobs):
            entry = self.ledger.entries[jobs.submission]
            party, demand = self.asks(entry, jobs)
            self.board.offer(jobs, entry.template(jobs).precedence, party, demand)
            party.count_waiting(jobs.stop - jobs.first)
        elif jobs.state not in FINAL:
            self._count_held(jobs, 1)
            self._line_up(jobs, self.lanes.offer)

    def index_lingering(self) -> None:
        for entry in self.ledger.lingering.entries.values():
            for jobs in entry.ranges:
                self.tally[entry.submission.owner, jobs.status] += jobs.stop - jobs.first
                self._schedule(jobs)

    def _unindex(self, jobs: Jobs, now: float) -> None:
        self._count(jobs, -1)
        if jobs.deferred_until:
            self.deferrals.clear((jobs.submission, jobs.stop))
        if jobs.on_node and jobs.portions:
            for portion in jobs.held_portions:
                self._move_out(jobs, portion.node, now)
        elif jobs.on_node:
            self._move_out(jobs, jobs.node, now)
        elif jobs.state is State.WAITING and self.is_for_workers(jobs):
            self.board.withdraw(jobs, self.spec(jobs).precedence).count_waiting(jobs.first - jobs.stop)
        else:
            self._count_held(jobs, -1)
            self._line_up(jobs, self.lanes.withdraw)

    def _move_gang_in(self, jobs: Jobs, now: float) -> None:
        entry, portions, attempt = self.ledger.entries[jobs.submission], jobs.held_portions, jobs.attempt_id
        spec, whole = entry.template(jobs), total(portion.grant for portion in portions)
        party = self.party(entry.submission.owner, spec)
        for portion in portions:
            self.placed.setdefault(portion.node, {})[attempt] = jobs
            tenant = _tenant(jobs, spec, party, portion.grant)
            tenant.grant, tenant.is_charged = whole, portion is portions[0]
            self.board.move_in(self.board.fleet.node(portion.node), tenant, now)

    def _move_out(self, jobs: Jobs, name: str, now: float) -> None:
        attempt, node = jobs.attempt_id, self.board.fleet.node(name)
        del self.placed[name][attempt]
        if not self.placed[name]:
            del self.placed[name]
        if attempt in node.tenants:
            self.board.move_out(node, attempt, now)
        elif (spec := self.spec(jobs)).local:
            self.lanes.running[lane_of(self.ledger.entries[jobs.submission].submission, spec)] -= 1

    def _line_up(self, jobs: Jobs, change: Callable[[Lane, Jobs], None]) -> None:
        """For a range that is neither on a node nor on the board."""
        if jobs.state is State.WAITING and not jobs.is_held_back and (spec := self.spec(jobs)).local:
            change(lane_of(self.ledger.entries[jobs.submission].submission, spec), jobs)

    def _count(self, jobs: Jobs, sign: int) -> None:
        entry = self.ledger.entries[jobs.submission]
        arrays = entry.submission.arrays
        if arrays[0].spec.throttle:
            self.throttles.count(jobs, sign)
        if jobs.state not in FINAL:
            spec, phase, count = entry.template(jobs), phase_of(jobs), sign * (jobs.stop - jobs.first)
            self.census[spec.queue, phase] += count
            self.states[jobs.state] += count
            if not spec.is_unplaced:
                load = self.loads[spec.queue, spec.group, spec.grid.vo if spec.grid else LOCAL, phase]
                load[0] += count
                load[1] += count * cpus_of(jobs, spec)
        is_hidden = jobs.throttled or arrays[jobs.array].spec.graph_depth
        if entry.lingers(jobs) if jobs.state in FINAL else not is_hidden:
            self.tally[entry.submission.owner, jobs.status] += sign * (jobs.stop - jobs.first)

    def _schedule(self, jobs: Jobs) -> None:
        entry = self.ledger.entries.get(jobs.submission) or self.ledger.entry_of(jobs)
        if (jobs.edit and jobs.edit.periodic) or entry.submission.arrays[jobs.array].spec.periodic:
            self.agenda.add(entry.submission.owner, (jobs.submission, jobs.stop))
        if jobs.deferred_until and jobs.state is State.WAITING:
            self.deferrals.set((jobs.submission, jobs.stop), jobs.deferred_until)

    def _wait_again(self, jobs: Jobs, before: State, now: float) -> None:
        entry = self.ledger.entries[jobs.submission]
        spec = entry.template(jobs)
        jobs.deferred_until = deferred_until(spec, now)
        if before is State.HELD and entry.submission.arrays[0].spec.throttle:
            jobs.throttled |= bool(limits_of(entry, jobs).running)
        if spec.periodic and jobs.attempt:
            regrowth.renew(entry, jobs, spec.periodic, self.board.rules, now)

    def _count_held(self, jobs: Jobs, sign: int) -> None:
        entry = self.ledger.entries[jobs.submission]
        self.party(entry.submission.owner, entry.template(jobs)).count_waiting(
            sign * (jobs.stop - jobs.first)
        )

    def _split(self, jobs: Jobs, at: int) -> Jobs:
        front = self.ledger.split(jobs, at)
        self._schedule(front)
        if jobs.state is State.WAITING and self.is_for_workers(jobs):
            self.board.backlog.split(jobs, front, self.spec(jobs).precedence)
        else:
            self._line_up(front, self.lanes.offer)
        return front


def cpus_of(jobs: Jobs, spec: JobSpec) -> int:
    """Those that one of the jobs has, or else asks for."""
    if jobs.on_node and jobs.grant:
        return jobs.grant.cpus
    return sum([chunk.cpus * chunk.count for chunk in spec.chunks])


def _tenant(jobs: Jobs, spec: JobSpec, party: Party, grant: Chunk | None) -> Tenant:
    assert grant
    ends = jobs.started + jobs.suspended_for + spec.walltime if spec.walltime else inf
    only_once = spec.attached or not spec.rerunnable
    tenant = Tenant(jobs, party, grant, scratch.site_wide(spec), ends, "running", grant, only_once)
    if jobs.remote and not jobs.remote.began:
        tenant.waits, tenant.ends = True, inf
    if jobs.kept:  # Its files can no longer grow.
        used = jobs.usage.disk if jobs.usage else 0
        tenant.holds = Chunk(0, 0, min(whole_megabytes(used) or grant.disk, grant.disk))
    elif jobs.doubted:
        tenant.holds = Chunk(0, 0, 0)
    elif jobs.preempted:
        tenant.holds = replace(grant, cpus=0)
    if jobs.kept or jobs.state is State.LOST:
        tenant.phase, tenant.ends = "staying", inf
    elif jobs.state is State.STOPPING or jobs.verdict or jobs.doubted:
        tenant.phase, tenant.ends = "leaving", 0
    elif jobs.state is State.SUSPENDED:
        # One that has only yielded goes on without asking the head, so it keeps its CPUs.
        tenant.phase, tenant.ends = "suspended" if jobs.preempted else "running", inf
    return tenant
