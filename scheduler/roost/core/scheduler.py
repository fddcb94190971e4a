"""The head's state, and the only way to change it.

Each public method applies one event. What must be stored collects in `ledger.changes`, and what workers
must be told in `orders`; the caller sends those only once the changes are on disk.
"""

from collections.abc import Collection, Iterable
from math import inf

from msgspec.structs import replace

from roost.config.settings import HeadSettings
from roost.core import desktops, holdback, redating
from roost.core.attempts import Attempts
from roost.core.black_holes import BlackHoles
from roost.core.calendar import Calendar
from roost.core.controlling import applies
from roost.core.dependencies import Dependencies
from roost.core.editing import Editor
from roost.core.graphs import Run
from roost.core.ledger import Entry, Ledger, Snapshot
from roost.core.local import lane_of
from roost.core.moves import Moves
from roost.core.periodic import Watch
from roost.model.desktop import ANY_JOB, Desktop
from roost.model.edit import Edit
from roost.model.graph import Graph, GraphState
from roost.model.hostlist import full_names
from roost.model.job import FINAL, Action, AttemptId, Caller, Explanation, JobId, Jobs, Share, State
from roost.model.node import Machine, Pause, Scope
from roost.model.orders import Order
from roost.model.outcome import Outcome, Usage
from roost.model.parallel import Portion
from roost.model.spec import Chunk
from roost.policy import gang_reasons, leftovers
from roost.policy.board import Board, Gates
from roost.policy.explain import explain
from roost.policy.lines import Line
from roost.policy.placement import Round

#: Expressions over the time or free resources can come true without any node gaining room.
_RECONSIDER_SECONDS = 10
#: The settings that nothing on the board is built from, so that a change costs nothing for each job.
_READ_AFRESH = (
    *("arch_aliases", "black_hole_jobs", "black_hole_rest", "ce_tags"),
    *("default_disk", "default_memory", "default_walltime"),
    *("default_notification", "mail"),
    *("impossible_jobs", "lease", "max_local_jobs", "min_uid", "operators", "reservations"),
)


class Scheduler:
    def __init__(self, settings: HeadSettings, saved: Snapshot | None = None) -> None:
        """`saved` is what the store holds."""
        saved = saved or Snapshot()
        self.ledger = Ledger(saved.last_submission, saved.last_event)
        self.moves = Moves(self.ledger, Board(settings, saved.usage, Gates()))
        self.attempts = Attempts(self.moves)
        self.calendar = Calendar(self.moves, self.attempts)
        self.watch = Watch(self.moves, self.attempts)
        self.placed = self.moves.placed
        self.pauses = saved.pauses
        #: What the nodes that are failing their checks say.
        self.sick: dict[str, str] = {}
        self.black_holes = BlackHoles(self)
        self._unconsidered = 0.0
        #: Whether all that `place` has left to do is to go on through shapes that are unlikely to start.
        self.is_retrying = False
        self.calendar.made = saved.reservations
        self.board.book(saved.reservations | self.calendar.planned())
        for name, machine in saved.machines.items():
            self.board.describe(self.board.fleet.node(name), machine)
        for scope in self.pauses:
            self.enforce(scope)
        for submission in saved.submissions:
            self.ledger.add(Entry(submission))
        for jobs in saved.ranges:
            if jobs.state in FINAL:
                self.ledger.linger(jobs)
            else:
                self.ledger.entries[jobs.submission].ranges.append(jobs)
                self.moves.index(jobs, jobs.since)
        for number in self.ledger.lingering.entries:
            if not self.ledger.entries[number].ranges:
                self.ledger.drop(self.ledger.entries[number])
        self.moves.index_lingering()
        for name, attempts in self.placed.items():
            self.attempts.miss(name)
            self.black_holes.take_up(name, attempts.values())
        self.dependencies = Dependencies(self.moves, self.attempts)
        self.graphs: dict[int, Run] = {}
        for entry in self.ledger.entries.values():
            self.dependencies.add(entry, saved.standing)
        for stored in saved.graphs:
            Run(self.dependencies, self.graphs, *stored)

    @property
    def board(self) -> Board:
        return self.moves.board

    @property
    def settings(self) -> HeadSettings:
        return self.board.rules.settings

    def configure(self, settings: HeadSettings, workers: Collection[str], now: float) -> None:
        """Take up the inventory. Running jobs go on, whatever it says."""
        if (
            replace(settings, **{name: getattr(self.settings, name) for name in _READ_AFRESH})
            != self.settings
        ):
            self.rebuild(settings, now)
        elif settings != self.settings:
            self.board.rules.settings, self.calendar.next_edge = settings, -inf
            self.calendar.advance(now)
        fleet = self.board.fleet
        for node in [node for name, node in fleet.nodes.items() if name not in workers]:
            self.board.retire(node)
        for name in workers:
            fleet.enlist(name)
        self.board.rules.full_names = full_names(workers)

    def submit(self, entry: Entry, graph: Graph | None = None) -> None:
        """Queue what `admission.admit` has accepted. Jobs with dependencies come within `dependencies.awaiting`."""
        submitted = entry.submission.submitted
        self.ledger.add(entry)
        self.ledger.changes.submissions.append(entry.submission)
        for jobs in entry.ranges:
            self.moves.index(jobs, submitted)
            self.ledger.record(jobs, "submit", None)
        self.dependencies.add(entry)
        if graph:
            run = Run(self.dependencies, self.graphs, entry.submission.id, graph, GraphState())
            self.ledger.changes.graphs.append((run.number, graph))
            self.ledger.changes.graph_states[run.number] = run.state
        for jobs in [jobs for jobs in entry.ranges if entry.template(jobs).test_node]:
            spec = entry.template(jobs)
            self.attempts.start(jobs, spec.test_node, spec.chunks[0], submitted)

    def submit_staged(self, entry: Entry) -> None:
        """As `submit`, with little work for each range: they are `arriving`, compact, and in the store already."""
        self.ledger.add(entry, is_compact=True)
        self.ledger.changes.submissions.append(entry.submission)
        self.ledger.changes.staged.add(entry.submission.id)
        for party, count in self.moves.parties_of(entry):
            party.count_waiting(count)
        self.moves.arrivals.expect(entry.submission.id)
        self.dependencies.add(entry)

    def adopt(
        self,
        name: str,
        attempt: AttemptId,
        grant: Chunk,
        started: float,
        hosts: tuple[str, ...] = (),
        portions: tuple[Portion, ...] = (),
    ) -> None:
        """After a restore: a node was given this attempt, and the store may not know."""
        found = self.ledger.find(JobId(attempt.submission, attempt.index))
        if found and found[0].attempt < attempt.number:
            job = self.moves.carve(found[0], attempt.index, attempt.index + 1)
            job.holders = ()
            if job.state is not State.WAITING:
                self.attempts.leave_node(
                    job, "release" if job.state is State.HELD else "requeue", started, ""
                )
            job.attempt = attempt.number - 1
            if portions:
                self.attempts.start_gang(job, hosts, portions, started)
                self.moves.amend(job, started, gathering=False)
            else:
                self.attempts.start(job, name, grant, started)

    def control(self, action: Action, job: JobId, reason: str, now: float) -> int:
        """Cancel, hold or release. Returns how many jobs that changed."""
        changed = 0
        for jobs in reversed(self.ledger.find(job)[:]):  # From the end, each removal is cheap.
            if applies(action, jobs):
                if job.index is not None:
                    jobs = self.moves.carve(jobs, job.index, job.index + 1)
                changed += jobs.stop - jobs.first
                self.attempts.control(action, jobs, reason, now)
        return changed

    def editor(self, edit: Edit, caller: Caller, *, is_operator: bool) -> Editor:
        return Editor(self.moves, self.attempts, edit, caller, is_operator=is_operator)

    def place(self, now: float, most: int) -> bool:
        """Start up to `most` jobs. Returns whether there may be more to start."""
        self.calendar.advance(now)
        self.dependencies.advance(now)
        holdback.advance(self.moves, now, most)
        for jobs, node in self.moves.lanes.startable(self.settings.max_local_jobs, self.board.gates):
            self.attempts.start(jobs, node, Chunk(), now)
        is_cut_short = Round(self.board, self.attempts, now, most).run()
        is_busy = self.dependencies.advance(now) or is_cut_short or holdback.is_behind(self.moves, now)
        shapes = self.board.shapes
        self.is_retrying = not is_busy and (shapes.starting.has_run_out or shapes.preempting.has_run_out)
        return is_busy or self.is_retrying

    def next_wake(self, now: float) -> float | None:
        """When `place` next has something to do if no event comes first."""
        edge = min(self.calendar.next_edge, self.moves.deferrals.first, self.board.shapes.thrift.next_turn)
        return max(edge, now) if edge < inf else None

    def node_joined(
        self,
        name: str,
        machine: Machine,
        attempts: Iterable[AttemptId],
        now: float,
        suspended: Collection[AttemptId] = (),
        instance: str = "",
        desktop: Desktop | None = None,
    ) -> None:
        """A worker has connected, and lists every attempt that it has."""
        node = self.board.fleet.enlist(name)
        if node.kind is None or node.kind.machine != machine:
            self.ledger.changes.machines[name] = machine
            self.board.describe(node, machine)
        self.board.set_state(node, up=True, barred=node.barred)
        node.idle_since = None if node.tenants else now
        self.black_holes.adjourn(name, now)
        self.attempts.reconcile(name, attempts, suspended, instance, now)
        self.node_hosting(name, desktop, now)

    def node_hosting(self, name: str, desktop: Desktop | None, now: float) -> None:
        """None if the worker is no desktop."""
        self.board.fleet.node(name).desktop = (desktop, now) if desktop else None
        if desktop and not (names := desktops.job_names(desktop)) <= self.board.gates.job_names:
            self.board.gates.job_names |= names
            self.rebuild(self.settings, now)
        self.enforce(Scope("node", name))
        desktops.follow(self.moves, self.attempts, name, desktop or Desktop(), now)

    def node_left(self, name: str) -> None:
        node = self.board.fleet.node(name)
        self.board.set_state(node, up=False, barred=node.barred)
        node.desktop = None
        self.enforce(Scope("node", name))
        self.attempts.miss(name)

    def local_joined(self, name: str, attempts: Iterable[AttemptId], now: float) -> None:
        """An agent has connected to run its host's local jobs, and lists every attempt that it has."""
        self.moves.lanes.present.add(name)
        self.attempts.reconcile(name, attempts, (), "", now)

    def local_left(self, name: str) -> None:
        self.moves.lanes.present.discard(name)
        self.attempts.miss(name)

    def host_joined(self, name: str) -> None:
        self.board.gates.present_hosts.add(name)
        self.board.gates.absent_hosts.discard(name)

    def host_left(self, name: str) -> None:
        self.board.gates.present_hosts.discard(name)
        self.board.gates.absent_hosts.add(name)

    def node_health(self, name: str, problem: str) -> None:
        self.sick.pop(name, None)
        if problem:
            self.sick[name] = problem
        self.enforce(Scope("node", name))

    def set_pause(self, scope: Scope, pause: Pause | None, now: float) -> None:
        """None lifts it."""
        self.pauses.pop(scope, None)
        if pause:
            self.pauses[scope] = pause
        self.ledger.changes.pauses[scope] = pause
        self.enforce(scope)
        self._evict_overdue(now)

    def progress(self, name: str, attempt: AttemptId, usage: Usage) -> None:
        jobs = self.placed.get(name, {}).get(attempt)
        if jobs and jobs.is_spread:
            self.attempts.parallel.progress(jobs, name, usage)
        elif jobs:
            self.attempts.progress(jobs, usage)

    def attempt_ended(self, name: str, attempt: AttemptId, outcome: Outcome, now: float) -> None:
        """A worker repeats this until it is told to forget the attempt."""
        self.black_holes.ended(name, attempt, outcome, now)

    def tick(self, served: float, now: float) -> None:
        """The head has been serving for `served` more seconds."""
        self._evict_overdue(now)
        for scope in [scope for scope, pause in self.pauses.items() if pause.until_empty]:
            if all(jobs.kept for jobs in self.placed.get(scope.name, {}).values()):
                self.set_pause(scope, None, now)
        self.black_holes.tick(served, now)
        self.attempts.tick(served, now)
        self._unconsidered += served
        if self._unconsidered >= _RECONSIDER_SECONDS:
            self._unconsidered = 0
            self.board.reconsider(self.board.shapes.tagged("volatile"))

    def clock_stepped(self, seconds: float, now: float) -> None:
        """`now` is by the new clock."""
        self.black_holes.forget(now - seconds)
        redating.shift(self.moves, self.pauses, seconds, now)
        self.rebuild(self.settings, now)

    def take_orders(self) -> list[tuple[str, Order]]:
        orders, self.attempts.orders = self.attempts.orders, []
        return orders

    def shares(self, now: float) -> list[Share]:
        return self.board.shares.report(now)

    def explain(self, jobs: Jobs, index: int, now: float) -> Explanation:
        """Why that job of a waiting range has not started."""
        if not self.moves.is_for_workers(jobs):
            return Explanation(self._obstacle(jobs), [])
        board, priority = self.board, self.moves.spec(jobs).precedence
        line = board.backlog.line_of(jobs, priority)
        return self.explain_line(line, board.backlog.ahead_of(jobs, priority) + index - jobs.first, now)

    def explain_line(self, line: Line, ahead: int, now: float, *, brief: bool = False) -> Explanation:
        board = self.board
        found = (gang_reasons.why if line.shape.layout else explain)(board, line, ahead, now, brief=brief)
        if not found.hopeless:
            found.reason += leftovers.remark(board, line.shape)
        demand, held_back = line.shape.demand, ""
        if demand.host in board.gates.absent_hosts:
            held_back = f"its files are on {demand.host}, whose agent is not connected"
        for scope in (Scope("queue", demand.queue), Scope("user", line.party.account.user), Scope("site")):
            if pause := self.pauses.get(scope):
                held_back = f"{scope} is {pause.describe(scope)}"
        return Explanation(held_back, found.steps, found.hopeless) if held_back else found

    def _obstacle(self, jobs: Jobs) -> str:
        if jobs.blocked:
            return self.dependencies.explain(jobs)
        if jobs.is_held_back:
            return holdback.reason(self.moves, jobs)
        if not (spec := self.moves.spec(jobs)).local:
            return "it ends when its graph's nodes have"
        lane = lane_of(self.ledger.entries[jobs.submission].submission, spec)
        return (
            self.moves.lanes.obstacle(lane, self.settings.max_local_jobs, self.board.gates)
            or "it is about to start"
        )

    def rebuild(self, settings: HeadSettings, now: float) -> None:
        """Make a new board from the jobs."""
        old = self.board
        self.ledger.changes.usage |= (usage := old.shares.records(now))
        board = self.moves.board = Board(settings, usage, old.gates)
        board.fleet.enlisted, board.rules.full_names = old.fleet.enlisted, old.rules.full_names
        board.book(self.calendar.made | self.calendar.planned())
        self.calendar.next_edge = -inf
        for name, was in old.fleet.nodes.items():
            node = board.fleet.node(name)
            board.describe(node, was.kind.machine if was.kind else None)
            board.set_state(node, up=was.up, barred=was.barred)
            board.keep_only(node, was.kept.values())
            node.idle_since, node.start, node.desktop = was.idle_since, was.start, was.desktop
        self.moves.tally.clear()
        self.moves.census.clear()
        self.moves.states.clear()
        self.moves.loads.clear()
        self.moves.throttles.flows.clear()
        self.moves.index_lingering()
        self.moves.lanes.running.clear()
        for entry in self.ledger.entries.values():
            for jobs in entry.ranges:
                self.moves.index(jobs, now)

    def enforce(self, scope: Scope) -> None:
        """Bring the board in step with what keeps jobs from starting there."""
        board, paused = self.board, scope in self.pauses
        if scope.kind == "node":
            node = board.fleet.node(scope.name)
            desktop = node.desktop[0] if node.desktop else None
            closed = bool(desktop and desktop.is_closed)
            is_suspect = scope.name in self.sick or scope.name in self.black_holes.on_trial
            board.set_state(node, up=node.up, barred=paused or closed or is_suspect)
            board.set_start(node, desktop.start if desktop and desktop.start != ANY_JOB else "")
        elif scope.kind == "site":
            board.gates.site_paused = paused
        else:
            names = board.gates.paused_owners if scope.kind == "user" else board.gates.paused_queues
            (names.add if paused else names.discard)(scope.name)

    def _evict_overdue(self, now: float) -> None:
        for scope, pause in self.pauses.items():
            if scope.kind == "node" and pause.deadline is not None and pause.deadline <= now:
                for jobs in self.attempts.evictable(scope.name):
                    self.attempts.evict(
                        jobs, f"{scope} was {pause.describe(scope)}", now, 0 if pause.kill else None
                    )
