"""What must hold all along. It watches the wire, the programs and, by a connection of its own, the store."""

import os
import re
import traceback
from collections import Counter, defaultdict
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from msgspec import msgpack
from msgspec.structs import replace
from tests.simulation.patching import around
from tests.simulation.site import LEASE_SECONDS
from tests.simulation.users import AN_AGE
from tests.simulation.world import EPOCH

from roost.config.sites import HEAD_PORT
from roost.core import invariants
from roost.core.attempts import Attempts
from roost.core.ledger import Ledger
from roost.core.scheduler import Scheduler
from roost.head.engine import Engine
from roost.model.job import FINAL, AttemptId, Event, Jobs, State
from roost.store.queue import QueueStore
from roost.wire import calls, frames


class _Head:
    """What is known of one head's process, from when it has loaded the queue."""

    def __init__(self, engine, now):
        self.engine, self.scheduler = engine, engine.scheduler
        #: When each worker was last connected.
        self.heard = defaultdict(lambda: now)
        #: It changes whenever the head's jobs or workers do.
        self.mark = None
        #: Of `Oracle.moments`: those that the commit under way covers, and the later ones.
        self.committing, self.uncommitted = [], []


class _Moment(NamedTuple):
    true_time: float
    #: How far the head's time is ahead, and each user's CPUs from then on.
    error: float
    cpus: Counter


class Oracle:
    def __init__(self, site):
        self._site, self._world, self._check = site, site.world, site.world.check
        #: By job, its committed events.
        self.lives = defaultdict(list)
        self.seen = Counter()
        self._last_event = 0
        self._heads = {}
        #: By token, the id that a client was given.
        self.acknowledged = {}
        self.programs, self._running = {}, defaultdict(list)
        self._signals, self._delivered = set(), {}
        #: By agent and request: the attempt that it asks about, and how many events its job had had.
        self._questions = {}
        self.moments = [_Moment(0.0, 0.0, Counter())]
        #: A head that starts cannot tell a jump of the clock from time for which none led.
        self.missed_jump = False
        around(Engine, "__init__", self._see_load)
        around(Ledger, "take_changes", self._see_batch)
        around(Attempts, "_expire", self._see_expiry)
        around(os, "rename", self._see_rename)

    @cached_property
    def store(self):
        with self._world.acting_as(None):
            return QueueStore(Path(self._site.store))

    def _see_load(self, real, engine, *arguments):
        real(engine, *arguments)
        process = self._world.current
        self.seen["takeover"] += bool(self._heads) and next(reversed(self._heads)).host is not process.host
        self._heads[process] = _Head(engine, self._world.now)
        self.missed_jump |= abs(process.host.error - self.moments[-1].error) > 1

    def _see_batch(self, real, ledger):
        self._note_moment(head := self._heads[self._world.current])
        head.committing, head.uncommitted = head.committing + head.uncommitted, []
        return real(ledger)

    def _see_expiry(self, real, attempts, jobs, name, now):
        silence = self._world.now - self._heads[self._world.current].heard[name]
        self._check(silence > LEASE_SECONDS - 1.5, f"the lease of {name} ended after {silence:.1f} s")
        self.seen["lease ended"] += 1
        real(attempts, jobs, name, now)

    def _see_rename(self, real, source, target, **options):
        real(source, target, **options)
        if self._world.current and self._world.current.role == "helper":
            self._see_delivery(target)

    def rows(self, query, *values):
        return self.store.reader.execute(query, values)

    def _stored(self, submission, index):
        """None once it has finished."""
        query = "SELECT record FROM live WHERE submission = ? AND stop > ? ORDER BY stop LIMIT 1"
        ranges = (msgpack.decode(record, type=Jobs) for (record,) in self.rows(query, submission, index))
        return next((jobs for jobs in ranges if jobs.first <= index), None)

    def _is_current(self, attempt, node):
        jobs = self._stored(attempt.submission, attempt.index)
        return jobs and jobs.on_node and jobs.attempt == attempt.number and node in _nodes(jobs)

    def see_step(self, process):
        if not (head := self._heads.get(process)):
            return
        ledger, workers = head.scheduler.ledger, head.engine.workers
        head.heard.update(dict.fromkeys(workers, self._world.now))
        if (mark := (ledger.last_event, len(ledger.changes.live), len(workers))) != head.mark:
            head.mark = mark
            self._note_moment(head)
            self._check_core(head.scheduler)
        if len(loaded := [one for one in self._heads if one.is_alive]) > 1:
            self._check(not all(map(self._leads, loaded)), "two lead at once")

    def _leads(self, process):
        with self._world.acting_as(process):
            return self._heads[process].engine.tenure.holds()

    def _note_moment(self, head):
        cpus = Counter({one.user: one.cpus for one in head.scheduler.board.shares.users.values() if one.cpus})
        error = head.engine.clock.now() - EPOCH - self._world.now
        head.uncommitted.append(_Moment(self._world.now, error, cpus))

    def _check_core(self, scheduler):
        try:
            invariants.check(scheduler)
        except (AssertionError, KeyError) as error:
            self._check(False, f"core.invariants: {error!r}\n{traceback.format_exc()}")

    def see_commit(self):
        if not (head := self._heads.get(self._world.current)):
            return
        rows = self.rows("SELECT record FROM events WHERE number > ? ORDER BY number", self._last_event)
        for (record,) in rows:
            self._see_event(msgpack.decode(record, type=Event))
        self.moments += head.committing
        head.committing, ledger = [], head.scheduler.ledger
        if (
            rows
            and not ledger.changes
            and ledger.last_event == self._last_event
            and self._last_event % 3 == 0
            and not self.store.unmade()
        ):
            self._compare_with_store(head.engine)

    def _see_event(self, event):
        jobs, self._last_event = event.jobs, event.number
        self._world.note(
            f"commits {jobs.submission}.{jobs.first}-{jobs.stop - 1} {event.cause}: {jobs.state}, "
            f"attempt {jobs.attempt} {'+'.join(_nodes(jobs))} {jobs.reason}"
        )
        self.seen[event.cause] += 1
        for index in range(jobs.first, jobs.stop):
            life = self.lives[jobs.submission, index]
            before = life[-1].jobs.state if life else None
            self._check(before not in FINAL, f"{jobs.submission}.{index} has changed after its final state")
            self._check(before == event.before, f"{jobs.submission}.{index} was {before}, not {event.before}")
            if jobs.kept or (life and jobs.completions > life[-1].jobs.completions):
                program = self.programs.get(jobs.attempt_id)
                has_exited = program and program.status is not None
                self._check(has_exited, f"a stale report is taken for the exit of {jobs.attempt_id}")
            life.append(event)
        if not self.missed_jump:
            self._check(str(AN_AGE) not in jobs.reason, "a jump of the clock has set off a periodic policy")
        if jobs.state in FINAL and (program := self.programs.get(jobs.attempt_id)):
            self._check_ending(jobs, program)

    def _check_ending(self, jobs, program):
        name = jobs.attempt_id
        if jobs.state is State.COMPLETED:
            self._check(
                program.status == 0, f"{name} counts as completed, but its status is {program.status}"
            )
            wall = jobs.usage.wall_seconds
            self._check(abs(wall - program.ran) < 1, f"{name} ran for {program.ran:.1f} s, not {wall:.1f}")
        if jobs.cause == "walltime":
            self._check(program.ran > 9, f"{name} met its walltime after {program.ran:.1f} s")

    def _compare_with_store(self, engine):
        def contents(scheduler):
            entries = scheduler.ledger.entries.values()
            return {
                "submissions": {entry.submission.id: entry.submission for entry in entries},
                "jobs": {
                    (jobs.submission, jobs.stop): _as_stored(jobs)
                    for entry in entries
                    for jobs in entry.ranges
                },
                "pauses": scheduler.pauses,
                "graphs": {number: run.state for number, run in scheduler.graphs.items()},
            }

        reloaded = Scheduler(engine.config.settings, self.store.load())
        self._check_core(reloaded)
        for (what, ours), theirs in zip(
            contents(engine.scheduler).items(), contents(reloaded).values(), strict=True
        ):
            for key in sorted(ours.keys() | theirs.keys(), key=str) if ours != theirs else ():
                one, other = ours.get(key), theirs.get(key)
                self._check(one == other, f"the store's {what} differ from memory at {key}\n{one}\n{other}")

    def see_message(self, end, data):
        """Returns whether it is more than a beat."""
        message = msgpack.decode(data[frames.HEADER :]) if end.port == HEAD_PORT else None
        peer = end.peer.process.host.name
        for one in message if isinstance(message, list) else [message] if message else []:
            if one["type"] == "Progress":
                return False
            inner = next((part for part in one.values() if isinstance(part, dict) and "type" in part), {})
            words = one["type"], one.get("attempt"), one.get("number"), inner.get("type")
            self._world.note(f"tells {peer}: {' '.join(str(word) for word in words if word)}")
            if inner.get("type") == "Authorise":
                attempt = AttemptId(*inner["attempt"])
                known = len(self.lives[attempt.submission, attempt.index])
                self._questions[f"local@{end.process.host.name}", one["number"]] = attempt, known
            if end.process.role == "head":
                self._check_order(one, peer if end.peer.process.role == "worker" else f"local@{peer}")
        return bool(message)

    def _check_order(self, message, node):
        """Nothing is ordered or answered before its commit."""
        kind, reply = message["type"], message.get("reply", {})
        if (database := self._site.database) and (head := self._heads.get(self._world.current)):
            is_current = head.engine.tenure.heads.term == database.term
            self._check(is_current or kind == "Refusal", f"two lead at once: a deposed head sends {kind}")
        if kind == "Start":
            attempt = AttemptId(*message["attempt"])
            life = self.lives.get((attempt.submission, attempt.index), ())
            is_known = any(e.jobs.attempt == attempt.number and node in _nodes(e.jobs) for e in life)
            self._check(is_known, f"{attempt} is ordered to start on {node} before its commit")
        elif kind == "Forget":
            attempt = AttemptId(*message["attempt"])
            self._check(
                not self._is_current(attempt, node), f"{node} is to forget {attempt} before its commit"
            )
        elif reply.get("type") == "Submitted":
            is_stored = self.store.submission(reply["id"])
            self._check(is_stored, f"{reply['id']} is acknowledged before its commit")
        elif reply.get("type") == "Authorised":
            attempt, since = self._questions[node, message["number"]]
            life = self.lives[attempt.submission, attempt.index]
            was_current = any(
                e.jobs.attempt == attempt.number and e.jobs.on_node for e in life[max(since - 1, 0) :]
            )
            self._check(was_current, f"the files of the stale attempt {attempt} are served")
        elif found := re.fullmatch(r"(\S+) is not a current attempt on (\S+)", reply.get("reason", "")):
            self.seen["stale attempt refused"] += 1
            attempt = AttemptId(*map(int, found[1].split(".")))
            self._check(not self._is_current(attempt, found[2]), f"{attempt} is refused before its commit")

    def answered(self, request, answer):
        if isinstance(answer, calls.Submitted):
            self._world.note(f"is told that {request.token} is {answer.id}")
            first = self.acknowledged.setdefault(request.token, answer.id)
            self._check(first == answer.id, f"one submission counts twice, as {first} and {answer.id}")
        elif isinstance(request, calls.Wait):
            states = Counter(jobs.state for jobs in self._latest(request.job))
            self._check(
                states == answer.tally, f"{request.job} is said to be {answer.tally}, and is {states}"
            )
        elif isinstance(request, calls.ControlJobs) and request.command.verb == "cancel":
            for jobs in self._latest(job := request.selections[0].ids[0]):
                is_going = jobs.state in FINAL or jobs.intent is State.CANCELLED
                self._check(is_going, f"the cancellation of {job} is acknowledged before its commit")

    def _latest(self, job):
        return [
            life[-1].jobs
            for (number, index), life in self.lives.items()
            if number == job.submission and job.index in (None, index)
        ]

    def program_began(self, program):
        attempt = program.attempt
        self._world.note(f"runs {attempt}")
        self._check(attempt not in self.programs, f"{attempt} has started twice")
        self.programs[attempt] = program
        others = self._running[job := (attempt.submission, attempt.index)]
        if others and program.folder == self._site.shared and not self.was_released_in_doubt(job):
            self._check(False, f"{attempt} runs on shared files beside {others[0].attempt}")
        others.append(program)

    def was_released_in_doubt(self, job):
        """Its owner was told that it may still be running, and had it run again."""
        doubts = (n for n, event in enumerate(self.lives[job]) if "may still be writing" in event.jobs.reason)
        return any(event.cause == "release" for event in self.lives[job][next(doubts, 1 << 30) :])

    def program_ended(self, program):
        self._world.note(f"{program.attempt} ends with status {program.status:d}")
        self._running[program.attempt.submission, program.attempt.index].remove(program)

    def signalled(self, program, number):
        self.seen["signal"] += 1
        self._check((program.attempt, number) not in self._signals, f"{program.attempt} is signalled twice")
        self._signals.add((program.attempt, number))

    def _see_delivery(self, path):
        self.seen["delivery"] += 1
        with open(path) as file:
            attempt = AttemptId(*map(int, file.read().split()[0].split(".")))
        self._world.note(f"delivers {os.path.basename(path)} of {attempt}")
        latest = self._delivered[path] = max(self._delivered.get(path, 0), attempt.number)
        self._check(attempt.number == latest, f"stale output of {attempt} replaces that of attempt {latest}")


def _nodes(jobs):
    return [one.node for one in jobs.held_portions] or [jobs.node]


def _as_stored(jobs):
    """A running job's usage is not stored, and a graph's counts are worked out afresh."""
    return replace(jobs, usage=None if jobs.on_node else jobs.usage, nodes=None)
