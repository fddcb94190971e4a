"""What must hold after every event. Tests and simulations call this; it is too slow for the head."""

from collections import Counter
from itertools import pairwise

from roost.core.scheduler import Scheduler
from roost.model.job import FINAL, Jobs, State


def check(scheduler: Scheduler) -> None:
    waiting = 0
    placed: dict[str, list[Jobs]] = {}
    charged: dict[str, list[Jobs]] = {}
    cpus: Counter[str] = Counter()
    for entry in scheduler.ledger.entries.values():
        assert entry.ranges, "a finished submission is kept"
        assert all(a.stop <= b.first for a, b in pairwise(entry.ranges)), "ranges overlap or are out of order"
        for jobs in entry.ranges:
            assert entry.firsts[jobs.array] <= jobs.first < jobs.stop <= entry.firsts[jobs.array + 1]
            assert jobs.state not in FINAL
            assert (jobs.intent is not None) == (jobs.state is State.STOPPING)
            assert jobs.on_node == (jobs.kept or jobs.state in (State.RUNNING, State.STOPPING, State.LOST))
            if jobs.state is State.WAITING:
                waiting += 1
                assert any(member is jobs for member in scheduler.backlog.line_of(jobs).members.values())
            if jobs.on_node:
                assert jobs.grant
                assert jobs.stop == jobs.first + 1, "an attempt covers several jobs"
                assert scheduler.placed[jobs.node][jobs.attempt_id] is jobs
                placed.setdefault(jobs.node, []).append(jobs)
                if not entry.template(jobs).test_node:
                    charged.setdefault(jobs.node, []).append(jobs)
                    cpus[entry.submission.owner] += 0 if jobs.kept else jobs.grant.cpus
    assert waiting == len(scheduler.backlog)
    assert +cpus == +scheduler.running_cpus
    assert {name: len(a) for name, a in placed.items()} == {
        name: len(a) for name, a in scheduler.placed.items()
    }
    for name, node in scheduler.fleet.nodes.items():
        grants = [(jobs.grant, not jobs.kept) for jobs in charged.get(name, []) if jobs.grant]
        assert node.used == (
            sum(grant.cpus * active for grant, active in grants),
            sum(grant.memory * active for grant, active in grants),
            sum(grant.disk for grant, _ in grants),
        )
        assert min(node.room) >= 0, f"{name} is oversubscribed"
