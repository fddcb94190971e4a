"""The dependency engine, on a real store, so that a test can restart the head at any moment."""

import random
from pathlib import Path

import pytest
from tests.support.site import Site, machine, settings_of

from roost.core import graphs
from roost.core.admission import admit
from roost.core.scheduler import Scheduler
from roost.model.errors import RoostError
from roost.model.graph import Graph, Link, Node, Phase, Report, find_cycle
from roost.model.job import Caller, JobId, State, Submission
from roost.model.outcome import Outcome
from roost.model.spec import Dependency, JobArray, JobSpec
from roost.store.changes import prepare
from roost.store.queue import QueueStore

FAILURE = Outcome("exited", 3)


class Head(Site):
    def __init__(self, path, cpus=8, **variables):
        super().__init__(variables, w=machine(cpus, memory=100))
        self.variables, self.store = variables, QueueStore(path / "queue.db")
        if isinstance(path, Path):
            self.store._writer.execute("PRAGMA synchronous = OFF")

    def ids(self):
        started = super().ids()
        self.store.commit(prepare(self.scheduler.ledger.take_changes()))
        return started

    def restart(self):
        self.ids()
        attempts = list(self.scheduler.placed.get("w", ()))
        self.scheduler = Scheduler(settings_of(**self.variables), self.store.load())
        self.scheduler.host_joined("login")
        self.scheduler.node_joined("w", self.machines["w"], attempts, self.now)

    def after(self, *dependencies, **how):
        jobs = [JobId(*dependency[1:]) for dependency in dependencies]
        with self.scheduler.dependencies.awaiting(jobs) as learn:
            for job in jobs:
                learn(job, self.store.standing(job))
            return self.submit(after=tuple(Dependency(*dependency) for dependency in dependencies), **how)

    def record(self, id):
        return self.store.finished(JobId(id), 1)[0].jobs

    def graph(self, nodes, links=(), **limits):
        """One that runs nowhere, as a compute element's would."""
        self.id = self.scheduler.ledger.next_id()
        arrays = [JobArray(JobSpec("/", "graph", graph_depth=1))]
        entry = admit(Submission(self.id, "ann", "login", 0, arrays, "ann"), self.scheduler.settings)
        graph = Graph(nodes, [Link(tuple(parents), tuple(children)) for parents, children in links], **limits)
        graphs.check(graph)
        self.scheduler.submit(entry, graph)
        self.ids()

    @property
    def run(self):
        return self.scheduler.graphs[self.id]

    def due(self):
        return [node.position for node in self.run.nodes if node.due]

    def step(self, position, code=0, count=1):
        """Takes the node's step, and returns the id of any jobs."""
        node = self.run.nodes[position]
        id = self.submit(count) if node.phase is Phase.READY else 0
        self.run.take(Report(position, node.retry, node.phase, code), id, self.now)
        self.ids()
        return id

    def finish(self, id, *indexes, outcome=None):
        self.end(id, *indexes, outcome=outcome)
        return self.ids()


@pytest.fixture
def head(chosen_home):
    return Head(chosen_home)


@pytest.mark.parametrize("moment", ["before", "after", "restart"])
@pytest.mark.parametrize(
    ("when", "outcome", "runs"),
    [
        ("success", None, True),
        ("success", FAILURE, False),
        ("failure", None, False),
        ("failure", FAILURE, True),
        ("end", None, True),
        ("end", FAILURE, True),
    ],
)
def test_a_job_counts_by_its_outcome_whenever_it_ended(head, moment, when, outcome, runs):
    first = head.submit(2)
    head.ids()
    head.finish(first, 0, outcome=outcome)
    if moment == "before":
        head.finish(first, 1)
    second = head.after((when, first))
    if moment == "restart":
        head.restart()
    if moment != "before":
        assert head.ids() == []
        head.end(first, 1)
    assert head.ids() == [second] * runs
    if not runs:
        assert head.record(second).state is State.CANCELLED
        assert head.record(second).reason.startswith(f"it needed job {first} to ")


def test_members_starts_and_explanations(head):
    first = head.submit(3, hold=True)
    on_start, on_member = head.after(("start", first)), head.after(("success", first, 1), ("end", first, 2))
    never = head.after(("start", first, 0))
    chained = head.after(("success", never))
    assert head.ids() == []
    assert head.why(on_member).reason == f"it needs job {first}.1 to succeed, job {first}.2 to end"
    head.scheduler.control("cancel", JobId(first, 0), "", 0)
    head.scheduler.control("release", JobId(first), "", 0)
    assert head.ids() == [first, first, on_start]
    assert head.record(never).reason.endswith("ended without starting")
    assert head.record(chained).state is State.CANCELLED
    assert head.finish(first, 1) == []
    assert head.why(on_member).reason == f"it needs job {first}.2 to end"
    assert head.finish(first, 2, outcome=FAILURE) == [on_member]


def test_a_hold_and_a_dependency_are_lifted_apart(head):
    first = head.submit()
    second = head.after(("success", first), count=3)
    head.scheduler.control("hold", JobId(second), "", 0)
    head.scheduler.control("release", JobId(second, 1), "", 0)
    assert head.ids() == [first]
    assert head.finish(first) == [second]
    head.scheduler.control("release", JobId(second), "", 0)
    assert head.ids() == [second, second]


def test_local_jobs_keep_to_their_limit_and_take_no_worker(chosen_home):
    head = Head(chosen_home, cpus=1, max_local_jobs=2)
    local, other = head.submit(3, local=True), head.submit(local=True, owner="bob")
    assert head.ids() == []
    assert "agent is not connected" in head.why(local).reason
    head.scheduler.local_joined("local@login", [], 0)
    usual = head.submit()
    assert head.ids() == [local, local, other, usual]
    assert "roost_max_local_jobs" in head.why(local, 2).reason
    assert head.finish(local, 0) == [local]
    head.scheduler.local_left("local@login")
    head.scheduler.tick(1e6, 1e6)
    assert head.job(local, 1).state is State.RUNNING
    with pytest.raises(RoostError, match="grid users"):
        head.submit(local=True, owner=Caller("grid001", 2000, through="roost-ce"))


def test_scripts_decide_a_node(head):
    head.graph(
        [
            Node("mended", post=True),
            Node("skipped", pre=True, post=True, skip_on=5),
            Node("given up", pre=True, retries=9, no_retry_on=4),
            Node("child"),
            Node("futile"),
        ],
        [([0, 1], [3]), ([2], [4])],
    )
    head.finish(head.step(0), outcome=FAILURE)
    assert (head.run.nodes[0].phase, head.run.nodes[0].job_code) == (Phase.POST, 3)
    for position, code in ((0, 0), (1, 5), (2, 1), (2, 4)):
        head.step(position, code)
    assert [node.phase for node in head.run.nodes] == ["done", "done", "failed", "ready", "futile"]
    assert head.run.nodes[2].retry == 1
    head.finish(head.step(3))
    assert (head.record(head.id).state, head.record(head.id).exit_code) == (State.FAILED, 1)
    assert list(head.store.load().graphs) == []


def test_a_repeated_report_changes_nothing(head):
    head.graph([Node("a", pre=True, retries=5)])
    for _ in range(2):
        head.run.take(Report(0, 0, Phase.PRE, 1), 0, 0)
    assert head.run.nodes[0].retry == 1


def test_one_failed_job_ends_its_node_s_others(head):
    head.graph([Node("a", post=True)])
    id = head.step(0, count=20)
    head.finish(id, 2, outcome=FAILURE)
    head.finish(id, 0, 1, 3, 4, 5, 6, 7, outcome=Outcome("stopped", None, 15))
    assert (head.run.nodes[0].phase, head.run.nodes[0].job_code) == (Phase.POST, 3)


def test_an_abort_stops_the_rest_and_the_final_node_decides(head):
    head.graph([Node("a", abort_on=3, retries=2), Node("b"), Node("c", pre=True), Node("last", final=True)])
    a, b = head.step(0), head.step(1)
    head.finish(a, outcome=FAILURE)
    head.restart()
    assert (head.job(b).intent, head.due()) == (State.CANCELLED, [])
    head.finish(b, outcome=Outcome("stopped"))
    assert head.due() == [3]
    head.finish(head.step(3))
    assert head.record(head.id).state is State.COMPLETED


def test_priority_and_idle_jobs_decide_what_is_due(chosen_home):
    head = Head(chosen_home, cpus=1)
    head.graph([Node(str(n), priority=n) for n in range(6)], max_idle=2)
    assert head.due() == [4, 5]
    first = head.step(5)
    head.step(4, count=3)
    assert head.due() == [3]
    head.scheduler.control("cancel", JobId(head.id), "", 0)
    head.ids()
    assert head.job(first).intent is State.CANCELLED
    assert list(head.scheduler.ledger.entries) == [first]


@pytest.mark.parametrize("seed", range(12))
def test_any_graph_runs_in_order_and_within_limits_through_restarts(head, seed):
    chance, count = random.Random(seed), 20
    nodes = [
        Node(
            str(n),
            b"",
            *(chance.random() < 0.25 for _ in range(3)),
            retries=n % 2,
            category=chance.choice("ab"),
        )
        for n in range(count)
    ]
    cuts = [chance.randrange(2, count - 2) for _ in range(6)]
    links = [(chance.sample(range(cut), 2), chance.sample(range(cut, count), 2)) for cut in cuts]
    parents = {n: {p for above, below in links if n in below for p in above} for n in range(count)}
    head.graph(nodes, links, max_queued=3, max_by_category={"a": 1})
    taken = set()
    while head.id in head.scheduler.graphs:
        states = head.run.nodes
        active = [node for node in states if node.due or node.phase is Phase.QUEUED]
        queued = [
            nodes[node.position].category for node in active if node.phase in (Phase.READY, Phase.QUEUED)
        ]
        assert len(queued) <= 3
        assert queued.count("a") <= 1
        node, fails = chance.choice(active), chance.random() < 0.15
        assert all(states[parent].phase is Phase.DONE for parent in parents[node.position])
        assert (node.position, node.retry, node.phase) not in taken
        taken.add((node.position, node.retry, node.phase))
        if node.due:
            head.step(node.position, int(fails))
        else:
            head.finish(node.submission, outcome=FAILURE if fails else None)
        if chance.random() < 0.2 and head.id in head.scheduler.graphs:
            head.restart()
            head.ids()
    for node in states:
        is_doomed = any(states[parent].phase is not Phase.DONE for parent in parents[node.position])
        assert node.phase in ((Phase.FUTILE,) if is_doomed else (Phase.DONE, Phase.FAILED))
    assert head.record(head.id).exit_code == any(node.phase is Phase.FAILED for node in states)


def test_a_cycle_is_found_behind_what_it_blocks():
    links = [Link((3,), (0,)), Link((4, 1), (2,)), Link((2,), (3,)), Link((3,), (1,))]
    assert sorted(find_cycle(5, links)) == [(1, 1), (2, 2), (3, 3)]
    assert find_cycle(5, links[:3]) == []


@pytest.mark.parametrize("restarts", [False, True])
def test_altered_dependencies_replace_those_of_their_kind(chosen_home, restarts):
    head = Head(chosen_home)
    old, kept, new = (head.submit(hold=True) for _ in range(3))
    waiter = head.after(("success", old), ("end", kept))

    def alter(id, *after):
        head.scheduler.dependencies.alter(head.scheduler.ledger.entries[id], after, head.now)

    def end(id, action):
        head.scheduler.control(action, JobId(id), "", 0)
        return head.ids()

    alter(waiter, Dependency("success", new))
    with pytest.raises(RoostError, match="wait for itself"):
        alter(new, Dependency("end", waiter))
    if restarts:
        head.restart()
    assert not end(old, "cancel") + end(kept, "cancel")
    (jobs,) = head.scheduler.ledger.find(JobId(waiter))
    assert head.scheduler.dependencies.explain(jobs) == f"it needs job {new} to succeed"
    end(new, "cancel")
    assert head.record(waiter).reason == f"it needed job {new} to succeed, and that did not succeed"


def test_a_graph_is_not_its_own_node(chosen_home):
    """The head would take it for one if it had been submitted with the node's token."""
    head = Head(chosen_home)
    head.graph([Node("a"), Node("b")])
    head.run.take(Report(0, 0, Phase.READY), head.id, 0)
    assert head.run.nodes[0].phase is Phase.FAILED
    head.scheduler.control("cancel", JobId(head.id), "cancelled", 0)
    assert (head.ids(), head.scheduler.graphs) == ([], {})
    head.store.close()
