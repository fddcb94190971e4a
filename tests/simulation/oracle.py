"""The invariants. They are checked against the store, by a connection of its own, the wire and the programs."""

import glob
import os
import re
import traceback
from collections import Counter, defaultdict
from functools import cached_property
from itertools import pairwise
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
from roost.dialects.htcondor.eventlog import records
from roost.head.engine import Engine
from roost.model.job import FINAL, AttemptId, Event, Jobs, JobView, State
from roost.store.queue import QueueStore
from roost.store.rollups import Series
from roost.wire import calls, frames


class _Head:
    """What is known of one head's process, from when it has loaded the queue."""

    def __init__(self, engine, now):
        self.engine, self.scheduler = engine, engine.scheduler
        #: When each worker was last connected.
        self.heard = defaultdict(lambda: now)
        #: It changes whenever the head's jobs or workers do.
        self.mark = None
        #: Of `Oracle._moments`: those that the commit under way covers, and the later ones.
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
        self._acknowledged = {}
        self._programs, self._running = {}, defaultdict(list)
        self._signals, self._delivered = set(), {}
        #: By agent and request: the attempt that it asks about, and how many events its job had had.
        self._questions = {}
        self._moments = [_Moment(0.0, 0.0, Counter())]
        #: A head that starts cannot tell a jump of the clock from time for which none led.
        self._missed_jump = False
        around(Engine, "__init__", self._see_load)
        around(Ledger, "take_changes", self._see_batch)
        around(Attempts, "_expire", self._see_expiry)
        around(os, "rename", self._see_rename)

    @cached_property
    def _store(self):
        with self._world.acting_as(None):
            return QueueStore(Path(self._site.store))

    def _see_load(self, real, engine, *arguments):
        real(engine, *arguments)
        process = self._world.current
        self.seen["takeover"] += bool(self._heads) and next(reversed(self._heads)).host is not process.host
        self._heads[process] = _Head(engine, self._world.now)
        self._missed_jump |= abs(process.host.error - self._moments[-1].error) > 1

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

    def _rows(self, query, *values):
        return self._store.reader.execute(query, values)

    def _stored(self, submission, index):
        """None once it has finished."""
        query = "SELECT record FROM live WHERE submission = ? AND stop > ? ORDER BY stop LIMIT 1"
        ranges = (msgpack.decode(record, type=Jobs) for (record,) in self._rows(query, submission, index))
        return next((jobs for jobs in ranges if jobs.first <= index), None)

    def _is_current(self, attempt, node):
        jobs = self._stored(attempt.submission, attempt.index)
        return jobs and jobs.on_node and jobs.attempt == attempt.number and node in _nodes(jobs)

    # After each event.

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
        rows = self._rows("SELECT record FROM events WHERE number > ? ORDER BY number", self._last_event)
        for (record,) in rows:
            self._see_event(msgpack.decode(record, type=Event))
        self._moments += head.committing
        head.committing, ledger = [], head.scheduler.ledger
        if (
            rows
            and not ledger.changes
            and ledger.last_event == self._last_event
            and self._last_event % 3 == 0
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
            if life and jobs.completions > life[-1].jobs.completions:
                program = self._programs.get(jobs.attempt_id)
                has_exited = program and program.status is not None
                self._check(has_exited, f"a stale report is taken for the exit of {jobs.attempt_id}")
            life.append(event)
        if not self._missed_jump:
            self._check(str(AN_AGE) not in jobs.reason, "a jump of the clock has set off a periodic policy")
        if jobs.state in FINAL and (program := self._programs.get(jobs.attempt_id)):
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

        reloaded = Scheduler(engine.config.settings, self._store.load())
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
            self._check((reply["id"], 0) in self.lives, f"{reply['id']} is acknowledged before its commit")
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
            first = self._acknowledged.setdefault(request.token, answer.id)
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
        self._check(attempt not in self._programs, f"{attempt} has started twice")
        self._programs[attempt] = program
        others = self._running[job := (attempt.submission, attempt.index)]
        if others and program.folder == self._site.shared and not self._was_released_in_doubt(job):
            self._check(False, f"{attempt} runs on shared files beside {others[0].attempt}")
        others.append(program)

    def _was_released_in_doubt(self, job):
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

    # Once the faults have stopped.

    def leftovers(self):
        site = self._site
        yield from (f"job {job}" for job, life in self.lives.items() if life[-1].jobs.state not in FINAL)
        for host in self._world.hosts.values():
            yield from (f"process {one}" for one in host.processes if one not in site.daemons.values())
        yield from (f"record {path}" for name in site.roles for path in site.records(name))
        yield from (f"logs of {due}" for due in self._rows("SELECT host, account FROM to_log"))
        yield from (f"file {path}" for path in glob.glob(f"{site.folder}/*/home/.roost-*"))

    def check_end(self):
        for token, number in self._acknowledged.items():
            self._check((number, 0) in self.lives, f"{token} was acknowledged as {number}, and is lost")
        for token, times in self._rows("SELECT token, count(*) FROM submissions GROUP BY owner, token"):
            self._check(times == 1, f"one submission counts twice, with the token {token}")
        views = [
            msgpack.decode(record, type=JobView) for (record,) in self._rows("SELECT record FROM history")
        ]
        history = [(v.jobs.submission, index) for v in views for index in range(v.jobs.first, v.jobs.stop)]
        self._check(sorted(history) == sorted(self.lives), "the history does not have each job once")
        self._check_accounting([view for view in views if not view.is_unplaced])
        self._check_files()

    def _check_accounting(self, views):
        jobs = sum(view.jobs.stop - view.jobs.first for view in views)
        ran = sum(program.ran for program in self._programs.values())
        for series in Series:
            query = "SELECT total(jobs), total(wall_seconds) FROM rollups WHERE series = ?"
            ((counted, wall),) = self._rows(query, int(series))
            self._check(counted == jobs, f"accounting has {counted} jobs of {jobs}")
            self._check(wall < ran + 5, f"accounting has {wall:.0f} s, and programs ran for {ran:.0f}")
        if not self._missed_jump:
            ((waited,),) = self._rows("SELECT total(wait_seconds) FROM rollups WHERE series = 0")
            self._check(waited <= jobs * self._world.now, f"by its clock, jobs waited for {waited:.0f} s")
            for user, amount in self._rows("SELECT owner, total(amount) / 1000 FROM usage GROUP BY owner"):
                true = self._charge(user)
                self._check(
                    abs(amount - true) < 5, f"by its clock, {user} used {amount:.0f} s, not {true:.0f}"
                )

    def _charge(self, user):
        """For how long the head has truly had the user's jobs on how many CPUs."""
        return sum(
            (later.true_time - one.true_time) * one.cpus[user] for one, later in pairwise(self._moments)
        )

    def _check_files(self):
        folders = [self._site.shared, *glob.glob(f"{self._site.folder}/*/home")]
        files = {name: f"{folder}/{name}" for folder in folders for name in os.listdir(folder)}
        logged = defaultdict(list)
        for path in (path for folder in folders for path in Path(folder).glob("log-*")):
            for code, number, index in re.findall(r"^(\d{3}) \((\d+)\.(\d+)\.", path.read_text(), re.M):
                logged[int(number), int(index)].append(code)
        for job, life in self.lives.items():
            spec, last = self._store.spec(*job), life[-1].jobs
            due = [text[:3] for event in life for text, _ in records(event, "")] if spec.log else []
            self._check(logged[job] == due, f"the log of {job} has {logged[job]}, not {due}")
            if last.state is State.COMPLETED and last.attempt and not self._was_released_in_doubt(job):
                for name in (f"out-{job[0]}.{job[1]}", f"result-{job[0]}.{job[1]}"):
                    text = Path(files[name]).read_text() if name in files else "nothing"
                    self._check(text == f"{last.attempt_id} finished", f"{name} has stale output: {text}")


def _nodes(jobs):
    return [one.node for one in jobs.held_portions] or [jobs.node]


def _as_stored(jobs):
    """A running job's usage is not stored, and a graph's counts are worked out afresh."""
    return replace(jobs, usage=None if jobs.on_node else jobs.usage, nodes=None)
