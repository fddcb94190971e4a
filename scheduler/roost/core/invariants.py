"""What must hold after every event. Tests and simulations call this; it is too slow for the head."""

from collections import Counter
from itertools import pairwise

from roost.core.moves import cpus_of
from roost.core.scheduler import Scheduler
from roost.core.throttles import Throttles
from roost.model import scratch
from roost.model.cards import Phase, phase_of
from roost.model.job import FINAL, Jobs, State
from roost.model.parallel import seats, total
from roost.model.properties import meets
from roost.model.spec import Chunk, JobSpec
from roost.policy.board import Board
from roost.policy.fleet import extras_of
from roost.policy.quotas import Quota

_ON_NODE = (State.RUNNING, State.SUSPENDED, State.STOPPING, State.LOST)


def check(scheduler: Scheduler) -> None:
    board, moves = scheduler.board, scheduler.moves
    waiting, placed = 0, 0
    held: dict[str, list[Chunk]] = {}
    quotas: Counter[Quota] = Counter()
    tally: Counter[tuple[str, int]] = Counter()
    for entry in scheduler.ledger.entries.values():
        assert entry.ranges, "a finished submission is kept"
        assert all(a.stop <= b.first for a, b in pairwise(entry.ranges)), "ranges overlap or are out of order"
        for jobs in entry.ranges:
            spec = entry.template(jobs)
            party = moves.party(entry.submission.owner, spec)
            assert entry.firsts[jobs.array] <= jobs.first < jobs.stop <= entry.firsts[jobs.array + 1]
            _check_state(jobs)
            if jobs.arriving:
                assert jobs.submission in moves.arrivals.pending
                quotas.update(dict.fromkeys(party.waiting_quotas, jobs.stop - jobs.first))
                continue
            tally[entry.submission.owner, jobs.status] += (
                0 if spec.graph_depth or jobs.throttled else jobs.stop - jobs.first
            )
            assert bool(jobs.deferred_until) == ((jobs.submission, jobs.stop) in moves.deferrals)
            if jobs.state is State.WAITING and moves.is_for_workers(jobs):
                waiting += 1
                line = board.backlog.line_of(jobs, spec.precedence)
                assert (line.party, line.shape.demand) == moves.asks(entry, jobs)
                assert any(member is jobs for member in board.backlog.members(line).values())
            if not jobs.on_node:
                quotas.update(dict.fromkeys(party.waiting_quotas, jobs.stop - jobs.first))
                continue
            assert jobs.grant
            if jobs.portions:
                _check_gang(scheduler, jobs, spec)
                for one in jobs.held_portions:
                    placed += 1
                    held.setdefault(one.node, []).append(
                        board.fleet.nodes[one.node].tenants[jobs.attempt_id].holds
                    )
                whole = total(one.grant for one in jobs.held_portions)
                quotas.update({} if jobs.kept else dict(party.loads(whole, scratch.site_wide(spec))))
                continue
            placed += 1
            assert scheduler.placed[jobs.node][jobs.attempt_id] is jobs
            if not spec.test_node and not spec.local:
                held.setdefault(jobs.node, []).append(
                    board.fleet.nodes[jobs.node].tenants[jobs.attempt_id].holds
                )
                quotas.update({} if jobs.kept else dict(party.loads(jobs.grant, scratch.site_wide(spec))))
    for entry in scheduler.ledger.lingering.entries.values():
        assert entry.ranges
        for jobs in entry.ranges:
            assert jobs.state in FINAL
            tally[entry.submission.owner, jobs.status] += jobs.stop - jobs.first
    assert tally == moves.tally
    _check_loads(scheduler)
    _check_throttles(scheduler)
    assert waiting == len(board.backlog)
    assert placed == sum(map(len, scheduler.placed.values()))
    for claim in board.claims.all:
        quotas.update(dict(claim.line.party.loads(claim.grant, claim.line.shape.demand.licences)))
    for node in board.fleet.nodes.values():
        quotas[board.parties.shared_scratch] += sum(
            kept.size for kept in node.kept.values() if kept.kind == scratch.SHARED
        )
    assert all(quota.used == quotas[quota] for quota in board.parties.quotas())
    assert all(
        any(attempt in attempts for attempts in scheduler.placed.values())
        for attempt in scheduler.attempts.parallel.rolls
    ), "what was heard of an attempt has outlived it"
    _check_nodes(board, held)
    _check_lines(board)


def _check_gang(scheduler: Scheduler, jobs: Jobs, spec: JobSpec) -> None:
    """Every chunk has a host that meets its conditions, and the hosts keep to the placement rule."""
    nodes, placement = scheduler.board.fleet.nodes, spec.placement
    assert len(jobs.hosts) == sum(chunk.count for chunk in spec.chunks)
    assert list(dict.fromkeys(jobs.hosts)) == [one.node for one in jobs.portions]
    assert jobs.node == jobs.hosts[0]
    assert jobs.grant == total(one.grant for one in jobs.portions)
    assert not jobs.preempted
    assert not jobs.vacated or jobs.kept or jobs.state is State.LOST
    assert len(jobs.portions) == {"pack": 1, "scatter": len(jobs.hosts)}.get(
        placement.arrangement, len(jobs.portions)
    )
    cpus: Counter[str] = Counter()
    for host, chunk in seats(spec.chunks, jobs.hosts):
        cpus[host] += chunk.cpus
        assert chunk.host in ("", host.lower())
        assert not (kind := nodes[host].kind) or meets(chunk.properties, kind.traits)
    for one in jobs.held_portions:
        assert scheduler.placed[one.node][jobs.attempt_id] is jobs
        assert jobs.edit or placement.exclusive or one.grant.cpus == cpus[one.node]
        if placement.exclusive and not jobs.kept:
            assert all(t.jobs is jobs or t.jobs.kept for t in nodes[one.node].tenants.values()), (
                "it is not alone"
            )
    if placement.group not in ("", "host"):
        values = [set(kind.traits.get(placement.group, ())) for host in cpus if (kind := nodes[host].kind)]
        assert set.intersection(*values)


def _check_loads(scheduler: Scheduler) -> None:
    states = Counter[State]()
    count, cpus = Counter[tuple[str, Phase]](), Counter[tuple[str, Phase]]()
    for entry in scheduler.ledger.entries.values():
        for jobs in entry.ranges:
            states[jobs.state] += 0 if jobs.arriving else jobs.stop - jobs.first
            if not ((spec := entry.template(jobs)).is_unplaced or jobs.arriving):
                count[spec.queue, phase_of(jobs)] += jobs.stop - jobs.first
                cpus[spec.queue, phase_of(jobs)] += (jobs.stop - jobs.first) * cpus_of(jobs, spec)
    assert states == scheduler.moves.states
    for (queue, _, _, phase), load in scheduler.moves.loads.items():
        count[queue, phase] -= load[0]
        cpus[queue, phase] -= load[1]
    assert not any((*count.values(), *cpus.values())), "the published counts are wrong"
    fleet = scheduler.board.fleet
    assert fleet.cpus_up == sum(node.cpus_up for node in fleet.nodes.values())


def _check_throttles(scheduler: Scheduler) -> None:
    counted = Throttles(scheduler.ledger)
    for number, entry in scheduler.ledger.entries.items():
        if entry.submission.arrays[0].spec.throttle:
            for jobs in entry.ranges:
                if not jobs.arriving:
                    counted.count(jobs, 1)
            if number not in counted.flows:
                continue
            flow, true = scheduler.moves.throttles.flows[number], counted.flows[number]
            assert (flow.waiting, flow.held, flow.placed) == (true.waiting, true.held, true.placed)
            assert number in scheduler.moves.throttles.stirred or not counted.next(number), (
                "a job is forgotten"
            )


def _check_state(jobs: Jobs) -> None:
    assert jobs.state not in FINAL
    assert jobs.hold or State.HELD not in (jobs.state, jobs.intent)
    assert not (jobs.on_node and (jobs.throttled or jobs.deferred_until))
    assert (jobs.intent is not None) == (jobs.state is State.STOPPING)
    assert jobs.on_node == (jobs.kept or jobs.state in _ON_NODE)
    assert not jobs.on_node or jobs.stop == jobs.first + 1, "an attempt covers several jobs"
    assert (jobs.suspended_at is not None) == (jobs.preempted or jobs.yielded or jobs.paused)
    if jobs.state not in (State.STOPPING, State.LOST):
        assert (jobs.suspended_at is not None) == (jobs.state is State.SUSPENDED)


def _check_nodes(board: Board, held: dict[str, list[Chunk]]) -> None:
    for name, node in board.fleet.nodes.items():
        grants = held.get(name, [])
        assert len(grants) == len(node.tenants)
        assert node.used == tuple(
            sum(getattr(grant, what) for grant in grants) for what in ("cpus", "memory", "disk")
        )
        kept = [one.holds for one in node.kept.values()]
        extras = sum((Counter(dict(extras_of(grant))) for grant in (*grants, *kept)), Counter[str]())
        assert +Counter(node.used_extras) == extras
        assert min(node.room) >= 0, f"{name} is oversubscribed"
        assert node.owed == sum(t.grant.cpus for t in node.tenants.values() if t.phase == "suspended")
        assert not node.kind or node.is_open == any(entry[2] is node for entry in node.kind.open)
        assert node.takes_jobs or not node.claims
    tenants = (tenant for node in board.fleet.nodes.values() for tenant in node.tenants.values())
    assert board.shares.root.cpus == sum(
        one.holds.cpus for one in tenants if not (one.jobs.yielded or one.waits)
    )


def _check_lines(board: Board) -> None:
    for line in board.backlog.lines():
        members = board.backlog.members(line)
        assert line.turn == min(members)
        assert line.count == sum(jobs.stop - jobs.first for jobs in members.values())
        assert line.claims == len(board.claims.of(line)) <= line.count
    for claim in board.claims.gangs:
        assert claim.line.claims == 1
        assert all(one in one.node.claims and one.lead is claim for one in claim.members)
    on_nodes = sum(len(node.claims) for node in board.fleet.nodes.values())
    assert on_nodes == sum(len(claim.members) or 1 for claim in board.claims.all)
    assert all(claim.line.count for claim in board.claims.all), "a claim has outlived its jobs"
