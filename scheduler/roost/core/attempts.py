"""The life of attempts: the orders that workers get, and what follows from their reports and their silence."""

from collections.abc import Collection, Iterable
from itertools import count, filterfalse
from signal import SIGTERM
from typing import Any
from zlib import crc32

from msgspec.structs import replace

from roost.core import checkpoints, endings, forwarding, holds, matched
from roost.core.jobad import Job
from roost.core.kinship import Kinship
from roost.core.moves import Moves
from roost.core.parallel import Parallel, summed
from roost.core.transitions import Trigger
from roost.model import benchmark
from roost.model.edit import Edit
from roost.model.figures import MOST_BYTES
from roost.model.forwarding import Remote
from roost.model.job import Action, AttemptId, Hold, HoldCode, Jobs, Past, State
from roost.model.orders import Continue, Deliver, Forget, Order, Resize, Start, Stop, Suspend, Terms
from roost.model.outcome import Outcome, Usage
from roost.model.parallel import Portion, total
from roost.model.spec import Chunk, JobSpec
from roost.model.units import format_duration

_DOUBT = "the job may still be writing shared files"
_INTENTS = {"cancel": State.CANCELLED, "hold": State.HELD, "release": State.WAITING}
#: How the reason of a job starts whose worker turned down an edit.
EDIT_REFUSED = "not changed: "
#: From this many seconds on, a job's log says when its memory has doubled.
_MEASURED_AFTER = 60
_NO_USAGE = Usage()


class Attempts:
    def __init__(self, moves: Moves) -> None:
        self._moves, self._move, self._placed, self._ledger = moves, moves.move, moves.placed, moves.ledger
        self.orders: list[tuple[str, Order]] = []
        #: For absent nodes that have attempts, how long this head has been serving without them.
        self._silence: dict[str, float] = {}
        #: A mark of each worker's latest boot and records. While it lasts, the worker forgets no attempt.
        self.instances: dict[str, int] = {}
        self.parallel, self.kinship = Parallel(moves, self), Kinship(moves.ledger)

    def start_gang(
        self, jobs: Jobs, hosts: tuple[str, ...], portions: tuple[Portion, ...], now: float
    ) -> None:
        self.start(jobs, portions[0].node, total(portion.grant for portion in portions), now, hosts, portions)

    def start(
        self,
        jobs: Jobs,
        node: str,
        grant: Chunk,
        now: float,
        hosts: tuple[str, ...] = (),
        portions: tuple[Portion, ...] = (),
    ) -> None:
        """Start the first job of the range."""
        job = self._moves.carve(jobs, jobs.first, jobs.first + 1)
        job.hosts, job.portions, job.gathering = hosts, portions, len(portions) > 1
        if job.attempt and not job.has_begun:
            job.withdrawn += 1
        else:
            job.past = with_latest(job) if job.attempt else None
        job.rating = (
            benchmark.mean((self._rating(one.node), one.grant.cpus) for one in portions)
            if portions
            else self._rating(node)
        )
        nodes = [portion.node for portion in portions] if portions else (node,)
        taken = {other.slot for name in nodes for other in self._placed.get(name, {}).values()}
        job.slot = next(filterfalse(taken.__contains__, count(1)))
        job.exit_code = job.signal = job.usage = None
        system = self._moves.board.fleet.node(node).forwards_to
        job.remote = Remote(system) if system else None
        job.staging = not system and _logs_inputs(self._moves.spec(job))
        why = forwarding.waiting(node, job.remote) if job.remote else ""
        job.suspended_for, job.instance = 0.0, self.instances.get(node, 0)
        self._move(
            job, "start", now, why, attempt=job.attempt + 1, node=node, grant=grant, started=now, on_node=True
        )
        self.kinship.note_start(job)
        if job.is_held_back:  # A restored head has adopted it.
            self._moves.amend(job, now, blocked=False, throttled=False, deferred_until=0.0)
        if job.gathering:
            self.parallel.gather(job)
        else:
            self.orders.append((node, self.start_order(job)))

    def suspend(self, jobs: Jobs, reason: str, now: float) -> None:
        self.set_suspension(jobs, now, reason, preempted=True)
        self.orders.append((jobs.node, Suspend(jobs.attempt_id)))

    def resume(self, jobs: Jobs, now: float) -> None:
        self.set_suspension(jobs, now, preempted=False)
        if not jobs.paused:
            self.orders.append((jobs.node, Continue(jobs.attempt_id)))

    def set_paused(self, jobs: Jobs, reason: str, now: float, *, paused: bool, until: float = 0.0) -> None:
        jobs.paused_until = until
        self.set_suspension(jobs, now, reason if paused else "", paused=paused)
        order = (Suspend if paused else Continue)(jobs.attempt_id)
        if jobs.is_spread:
            self.parallel.tell(jobs, order)
        elif not jobs.preempted:
            self.orders.append((jobs.node, order))

    def set_suspension(self, jobs: Jobs, now: float, detail: str = "", **cause: bool) -> None:
        """`cause` is `preempted`, `yielded` or `paused`. The job runs when it is none of them."""
        after = replace(jobs, **cause)
        if not (after.preempted or after.yielded or after.paused):
            self._move(jobs, "continue", now, **_thawed(jobs, now))
            return
        reason = detail if cause.get("preempted") else "preempted"
        if after.yielded and not cause.get("preempted"):
            reason = f"the owner of {jobs.node} is using it{detail and ': '}{detail}"
        if after.paused:
            reason = detail if cause.get("paused") else jobs.reason
        if jobs.state is State.SUSPENDED:
            self._move(jobs, "stay", now, reason, **cause)
        else:
            self._move(jobs, "suspend", now, reason, suspended_at=now, **cause)

    def evict(self, jobs: Jobs, reason: str, now: float, grace: int | None = None) -> None:
        self._stop(jobs, State.WAITING, reason, now, grace)

    def evictable(self, node: str) -> list[Jobs]:
        return [
            jobs
            for jobs in self._placed.get(node, {}).values()
            if jobs.state in (State.RUNNING, State.SUSPENDED)
            and not (jobs.kept or self._moves.spec(jobs).test_node)
        ]

    def resize(self, jobs: Jobs, edit: Edit, reason: str, now: float) -> None:
        """Until the worker has answered, the job holds the larger of its old and its new size."""
        grant = _first_share(jobs)
        larger = replace(
            grant, memory=max(grant.memory, edit.memory or 0), disk=max(grant.disk, edit.disk or 0)
        )
        self._move(jobs, "edit", now, reason, resizing=edit, **_granted(jobs, larger))
        self.orders.append((jobs.node, Resize(jobs.attempt_id, self._asked(jobs))))

    def resized(
        self, name: str, attempt: AttemptId, asked: Terms, terms: Terms, problem: str, now: float
    ) -> None:
        """The worker's word stands, also where this head was restored from before the change."""
        jobs = self._placed.get(name, {}).get(attempt)
        if jobs is None or jobs.grant is None or (jobs.resizing and asked != self._asked(jobs)):
            return
        share = _first_share(jobs)
        old = Terms(share.memory, share.disk, self._moves.spec(jobs).walltime)
        if name == jobs.node and (jobs.resizing or terms != old):
            names = [
                n for n in Terms.__struct_fields__ if getattr(terms, n) != getattr(old, n) and not problem
            ]
            changed = Edit(**{name: getattr(terms, name) for name in names})
            edit = jobs.edit if problem else changed.after((jobs.resizing or changed).after(jobs.edit))
            reason = EDIT_REFUSED + problem if problem and not jobs.intent else jobs.reason
            granted = _granted(jobs, replace(share, memory=terms.memory, disk=terms.disk))
            self._move(jobs, "resize", now, reason, edit=edit, resizing=None, **granted)

    def progress(self, jobs: Jobs, usage: Usage) -> None:
        """Usage is shown but not stored, except where it is news for the job's log."""
        before, jobs.usage = jobs.usage or Usage(), usage
        if jobs.staging:
            jobs.staging = False
            self._ledger.record(jobs, "begin", jobs.state)
        elif usage.wall_seconds >= _MEASURED_AFTER:
            has_grown = usage.memory.bit_length() > before.memory.bit_length()
            if (has_grown or before.wall_seconds < _MEASURED_AFTER) and self._moves.spec(jobs).log:
                self._ledger.record(jobs, "measure", jobs.state)

    def control(self, action: Action, jobs: Jobs, reason: str, now: float, hold: Hold | None = None) -> None:
        """Without `hold`, a hold is one that a person has asked for."""
        fields = {"hold": hold or Hold(HoldCode.ASKED)} if action == "hold" else {}
        if action == "cancel" and jobs.nodes is not None and jobs.attempt and not jobs.on_node:
            # A graph's conductor runs once more, to leave a record of the nodes that succeeded.
            if jobs.state is State.HELD:
                self._move(jobs, "release", now)
            self.start(jobs, jobs.node, Chunk(), now)
        if jobs.state is State.LOST and action != "release":
            reason += f"; {jobs.node} is silent, and {_doubt(jobs)}"
        if jobs.state in (State.RUNNING, State.SUSPENDED, State.STOPPING):
            self._stop(jobs, _INTENTS[action], reason, now, None, **fields)
        elif action == "release" and jobs.kept:
            self._move(jobs, "redeliver", now, "delivering its output")
            self.orders.append((jobs.node, Deliver(jobs.attempt_id)))
            if not self.is_up(jobs.node):
                self.miss(jobs.node)
        else:
            self.leave_node(jobs, action, now, reason, interruptions=0, **fields)

    def reconcile(
        self,
        name: str,
        attempts: Iterable[AttemptId],
        suspended: Collection[AttemptId],
        instance: str,
        now: float,
    ) -> None:
        """A worker has connected, and lists every attempt that it has."""
        self._silence.pop(name, None)
        mark = self.instances[name] = crc32(instance.encode())
        placed, present = dict(self._placed.get(name, {})), dict.fromkeys(attempts)
        orders: list[Order] = [Forget(attempt) for attempt in present if attempt not in placed]
        for attempt, jobs in placed.items():
            if jobs.is_spread:
                orders += self.parallel.reconcile(
                    jobs,
                    name,
                    now,
                    has_it=attempt in present,
                    is_suspended=attempt in suspended,
                    is_same_boot=bool(mark) and jobs.instance == mark,
                )
                if jobs.resizing and name == jobs.node:
                    orders.append(Resize(attempt, self._asked(jobs)))
                continue
            if attempt not in present:
                never_began = mark and jobs.instance == mark and not (jobs.kept or jobs.resizing)
                if never_began and jobs.state is State.RUNNING:
                    orders.append(self.start_order(jobs))
                else:
                    self._vanished(jobs, now)
                continue
            if jobs.state is State.LOST:
                self._move(jobs, "find" if jobs.suspended_at is None else "suspend", now)
            if jobs.state is State.STOPPING:
                orders.append(self.stop_order(jobs, None))
            elif jobs.state is State.RUNNING and jobs.kept:
                orders.append(Deliver(attempt))
            elif (jobs.preempted or jobs.paused) != (attempt in suspended):
                orders.append(Continue(attempt) if attempt in suspended else Suspend(attempt))
            if jobs.resizing:
                orders.append(Resize(attempt, self._asked(jobs)))
        self.orders += [
            (name, order) for order in sorted(orders, key=lambda order: isinstance(order, Continue))
        ]

    def miss(self, name: str) -> None:
        """The node is absent, so the leases of its attempts run."""
        if name in self._placed:
            self._silence.setdefault(name, 0.0)

    def ended(self, name: str, attempt: AttemptId, outcome: Outcome, now: float) -> None:
        jobs = self._placed.get(name, {}).get(attempt)
        if jobs is None:
            self.orders.append((name, Forget(attempt)))
        elif jobs.is_spread:
            self.parallel.ended(jobs, name, outcome, now)
        elif jobs.state is not State.HELD:
            self.end(jobs, outcome, now)
        elif outcome.kind != "undelivered":  # An old report of failure overtook the order to deliver again.
            self._move(jobs, "redeliver", now)
            self.end(jobs, outcome, now)

    def tick(self, served: float, now: float) -> None:
        while key := self._moves.resumptions.take(now):
            due = self._ledger.at(key[0], key[1] - 1)
            if due and due.state is State.SUSPENDED and 0 < due.paused_until <= now:
                self.set_paused(due, "", now, paused=False)
        for name in list(self._silence):
            self._silence[name] += served
            if self._silence[name] >= self._moves.board.rules.settings.lease:
                del self._silence[name]
                for jobs in list(self._placed.get(name, {}).values()):
                    self._expire(jobs, name, now)

    def leave_node(self, jobs: Jobs, trigger: Trigger, now: float, reason: str, **fields: Any) -> None:
        if jobs.on_node:
            self.kinship.note_end(jobs)
            fields["doubted"] = None
        if jobs.on_node and jobs.portions:
            self.orders += [(portion.node, Forget(jobs.attempt_id)) for portion in jobs.held_portions]
            self.parallel.rolls.pop(jobs.attempt_id, None)
            fields |= {"gathering": False, "verdict": None, "vacated": ()}
        elif jobs.on_node:
            self.orders.append((jobs.node, Forget(jobs.attempt_id)))
        fields |= _thawed(jobs, now)
        self._move(
            jobs, trigger, now, reason, on_node=False, kept=False, intent=None, resizing=None, **fields
        )

    def start_order(self, job: Jobs) -> Start:
        entry = self._ledger.entries[job.submission]
        submission = entry.submission
        origin = replace(submission, arrays=[], token=""), entry.firsts[-1]
        spec, problem = matched.spec(entry, job, self._moves.board.fleet)
        return Start(
            job.attempt_id,
            submission.owner,
            submission.host,
            spec,
            _first_share(job),
            origin,
            hosts=job.hosts,
            portions=job.portions,
            checkpoint=job.checkpoint,
            problem=problem,
        )

    def stop_order(self, jobs: Jobs, grace: int | None) -> Stop:
        spec, is_final = self._moves.spec(jobs), jobs.intent is State.CANCELLED
        signal = spec.cancel_signal if is_final else spec.hold_signal if jobs.intent is State.HELD else 0
        return Stop(jobs.attempt_id, None if grace is None else int(grace), signal, is_final)

    def is_up(self, name: str) -> bool:
        return name in self._moves.lanes.present or self._moves.board.fleet.node(name).up

    def _rating(self, name: str) -> benchmark.Rating | None:
        node = self._moves.board.fleet.nodes.get(name)
        scores = node and node.kind and node.kind.machine.benchmarks
        return benchmark.rating(scores) if scores else None

    def _asked(self, jobs: Jobs) -> Terms:
        grant, edit = _first_share(jobs), jobs.resizing
        assert edit
        walltime = self._moves.spec(jobs).walltime if edit.walltime is None else edit.walltime
        return Terms(edit.memory or grant.memory, edit.disk or grant.disk, walltime)

    def _stop(
        self, jobs: Jobs, intent: State, reason: str, now: float, grace: int | None, **fields: Any
    ) -> None:
        self._move(jobs, "stop", now, reason, intent=intent, **fields)
        if jobs.is_spread:
            self.parallel.stop(jobs, self.stop_order(jobs, grace))
            return
        self.orders.append((jobs.node, self.stop_order(jobs, grace)))
        if not self.is_up(jobs.node) and jobs.node not in self._silence:
            self._expire(jobs, jobs.node, now)

    def end(self, jobs: Jobs, outcome: Outcome, now: float) -> None:
        assert jobs.grant
        entry = self._ledger.entries[jobs.submission]
        if jobs.has_begun and not entry.template(jobs).local:
            self._moves.board.shares.note_run(jobs.grant.cpus, max(now - jobs.started, 0))
        if jobs.kept and jobs.verdict:
            outcome = replace(outcome, usage=summed(outcome.usage, [jobs.verdict.usage]))
        outcome = checkpoints.settle(jobs, outcome, entry)
        if jobs.staging and (outcome.usage.inputs or outcome.usage.wall_seconds):
            self.progress(jobs, outcome.usage)
        jobs.completions += outcome.kind == "exited"
        jobs.excused += outcome.kind == "interrupted"
        jobs.interruptions = jobs.interruptions + 1 if outcome.kind == "interrupted" else 0
        jobs.exit_code, jobs.signal = outcome.exit_code, outcome.signal
        # Of an attempt that was lost with its worker, the last report stands.
        jobs.usage = outcome.usage if outcome.usage != _NO_USAGE else jobs.usage or _NO_USAGE
        jobs.cause = outcome.cause
        trigger, reason = endings.judge(entry, jobs, outcome, now)
        fields = {"hold": holds.after(Job.of(entry, jobs, now), outcome)} if trigger == "hold" else {}
        if trigger == "cancel" and jobs.nodes is not None and outcome.signal == SIGTERM:
            # A graph's conductor that was already leaving has not heard that it is cancelled.
            self.leave_node(jobs, "requeue", now, "")
            self.control("cancel", jobs, reason, now)
        elif outcome.kind == "undelivered" and trigger == "hold":
            self._move(jobs, trigger, now, reason, kept=True, intent=None, **fields, **_thawed(jobs, now))
        elif trigger in ("retry", "hold") and (more := endings.more(entry, jobs, outcome)):
            self.leave_node(jobs, trigger, now, reason, edit=more.after(jobs.edit), **fields)
        else:
            self.leave_node(jobs, trigger, now, reason, **fields)
        self._moves.hold_if_unreserved(jobs, now)

    def _vanished(self, jobs: Jobs, now: float) -> None:
        """The node is back without the attempt, so it is certainly not running there."""
        if jobs.kept and jobs.intent is not State.CANCELLED:
            self.leave_node(jobs, "fail", now, f"{jobs.node} no longer has the output that it kept")
        else:
            self.end(jobs, Outcome("stopped", reason=f"{jobs.node} came back without the job"), now)

    def _expire(self, jobs: Jobs, name: str, now: float) -> None:
        silent = f"{name} has been silent for {format_duration(self._moves.board.rules.settings.lease)}"
        spec = self._moves.spec(jobs)
        if jobs.state in (State.HELD, State.LOST) or (spec.local and not jobs.intent):
            return  # A local job could not run anywhere else.
        if jobs.is_spread:
            self.parallel.expire(jobs, name, silent, now)
        elif jobs.kept and jobs.intent is not State.CANCELLED:
            self._move(jobs, "hold", now, f"{silent}, and has the job's output", intent=None)
        else:
            self.give_up(jobs, Outcome("interrupted", reason=silent), now)

    def give_up(self, jobs: Jobs, outcome: Outcome, now: float) -> None:
        """A node is silent that may still be running the job."""
        spec, silent = self._moves.spec(jobs), outcome.reason
        doubt = f"{silent}, and {_doubt(jobs)}"
        only_once = not jobs.remote and (spec.attached or not spec.rerunnable)
        if not (spec.route.needs or jobs.remote):
            self.end(jobs, outcome, now)
        elif only_once or jobs.intent in (State.HELD, State.CANCELLED):
            jobs.reason += f"; {doubt}"
            self.end(jobs, replace(outcome, reason=doubt), now)
        else:
            self._move(jobs, "lose", now, f"{doubt}; `roost release` runs it again", intent=None)


def _doubt(jobs: Jobs) -> str:
    return f"the job may still be in {jobs.remote.system}" if jobs.remote else _DOUBT


def _first_share(jobs: Jobs) -> Chunk:
    assert jobs.grant
    return jobs.portions[0].grant if jobs.portions else jobs.grant


def _granted(jobs: Jobs, share: Chunk) -> dict[str, Any]:
    """The fields that change with the first host's share."""
    if not jobs.portions:
        return {"grant": share}
    portions = (Portion(jobs.node, share), *jobs.portions[1:])
    return {"grant": total(portion.grant for portion in portions), "portions": portions}


def with_latest(jobs: Jobs) -> Past:
    """All of a job's attempts so far."""
    past, usage = jobs.past or Past(jobs.started), jobs.usage or Usage()
    core_seconds = max(usage.wall_seconds, 0.0) * (jobs.grant.cpus if jobs.grant else 0)
    return Past(
        past.first_started,
        past.wall_seconds + usage.wall_seconds + jobs.suspended_for,
        past.cpu_seconds + usage.cpu_seconds,
        past.suspended_seconds + jobs.suspended_for,
        max(past.memory, usage.memory),
        min(past.input_bytes + (usage.inputs.bytes if usage.inputs else 0), MOST_BYTES),
        min(past.output_bytes + (usage.outputs.bytes if usage.outputs else 0), MOST_BYTES),
        past.core_seconds + core_seconds,
        benchmark.mean([(jobs.rating, core_seconds), (past.rating, past.core_seconds)])
        if past.rating
        else jobs.rating,
    )


def _logs_inputs(spec: JobSpec) -> bool:
    if not (spec.log or spec.shared_log):
        return False
    return bool(
        {"executable", "stdin"}.intersection(spec.route.moved)
        or (spec.files.inputs and not spec.route.in_place)
    )


def _thawed(jobs: Jobs, now: float) -> dict[str, Any]:
    if jobs.suspended_at is None:
        return {}
    so_far = jobs.suspended_for + max(now - jobs.suspended_at, 0)
    return {
        "suspended_at": None,
        "suspended_for": so_far,
        "paused_until": 0.0,
        **dict.fromkeys(("preempted", "yielded", "paused"), False),
    }
