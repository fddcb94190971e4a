"""Brings a backup of the store up to date with what the workers know, before a head starts on it."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from hmac import compare_digest
from pathlib import Path

from msgspec.structs import replace

from roost.accounting import rollups
from roost.config.daemons import HeadConfig
from roost.config.settings import HeadSettings
from roost.core import black_holes, checkpoints, endings, seals
from roost.core.leases import after_restore
from roost.core.ledger import Changes, Entry, Ledger
from roost.core.scheduler import Scheduler
from roost.model.job import AttemptId, JobId, Jobs, State
from roost.model.orders import Start
from roost.model.outcome import Outcome
from roost.model.spec import JobArray, JobSpec
from roost.model.testimony import Ending, Testimony
from roost.store import leases
from roost.store.changes import prepare
from roost.store.queue import QueueStore

#: Submissions that never started left no trace outside the head, so this many more ids count as used.
ID_MARGIN = 1_000_000
_LOST = "in the period that a restore lost"
_GAP = JobSpec("/", "unknown", hold=True)


@dataclass
class Report:
    #: Jobs that are on workers, and carry on.
    adopted: int = 0
    #: Attempts that ended after the backup, now recorded.
    replayed: int = 0
    #: Submissions made after the backup that are known to have had jobs, and of which nothing is left.
    forgotten: int = 0
    #: Attempts that this site's head did not place.
    distrusted: int = 0
    next_id: int = 0


def catch_up(
    path: Path, settings: HeadSettings, testimonies: Sequence[Testimony], used_id: int, now: float
) -> Report:
    """`used_id` is the highest submission id known from elsewhere."""
    with closing(QueueStore(path)) as store:
        store.discard_unmade()
        scheduler = Scheduler(settings, store.load())
        last = scheduler.ledger.last_submission
        present, ended = _genuine(store.seal_key(), testimonies)
        report = Report(distrusted=sum(len(t.present) for t in testimonies) - len(present))

        later = defaultdict(list)
        for _, order, _ in present:
            if order.origin and not store.submission(order.attempt.submission):
                later[order.attempt.submission].append(order)
        for orders in later.values():
            scheduler.submit(_rebuilt(orders))
        assisted = {(node, ending.attempt): ending.outcome for node, ending in ended if ending.assists}
        made = {order.attempt for _, order, _ in present} | {ending.attempt for _, ending in ended}
        for node, ending in sorted(ended, key=lambda item: (item[1].attempt.number, item[1].time)):
            report.replayed += not ending.assists and _replay(scheduler, node, ending, assisted, made)
        for node, order, began in sorted(present, key=lambda item: (item[1].attempt.number, item[1].assists)):
            if order.assists:
                _skip(scheduler, order.attempt, now)
            else:
                scheduler.adopt(node, order.attempt, order.grant, began, order.hosts, order.portions)
                checkpoints.reported(scheduler.moves, node, order.attempt, order.checkpoint, "")
        for number in later:
            _fail_gaps(scheduler.ledger, number, now)
            if later[number][0].spec.shared_log:
                # Its graph knows nothing of it, and must not run the node again beside it.
                scheduler.control("cancel", JobId(number), f"its DAG started it {_LOST}", now)
        report.adopted = len(
            {order.attempt for node, order, _ in present if order.attempt in scheduler.placed.get(node, ())}
        )

        seen = {order.attempt.submission for _, order, _ in present}
        seen |= {ending.attempt.submission for _, ending in ended}
        report.forgotten = sum(number > last and number not in later for number in seen)
        scheduler.dependencies.advance(now)
        changes = scheduler.ledger.take_changes()
        changes.to_log.clear()  # The old head has had these written.
        store.commit(prepare(changes) + rollups.prepare(changes.finished))
        highest = -(-(max(last, used_id, *seen) + ID_MARGIN) // 1000) * 1000
        store.skip_ids(highest)
        report.next_id = highest + 1
        return report


def doubt_leases(path: Path, config: HeadConfig) -> None:
    with closing(QueueStore(path)) as store:
        doubted = after_restore(leases.load(store.reader), config.pools, config.lasting_workers)
        store.commit(prepare(Changes(leases={lease.account: lease for lease in doubted})))


def _genuine(
    key: bytes, testimonies: Sequence[Testimony]
) -> tuple[list[tuple[str, Start, float]], list[tuple[str, Ending]]]:
    present = [
        (told.node, order, began)
        for told in testimonies
        for order, began in told.present
        if compare_digest(order.seals[1], seals.sealed(key, told.node, order).seals[1])
    ]
    ended = [
        (told.node, ending)
        for told in testimonies
        for ending in told.ended
        if compare_digest(ending.seal, seals.of_attempt(key, told.node, ending.attempt))
    ]
    return present, ended


def _rebuilt(orders: list[Start]) -> Entry:
    """A submission of the jobs that workers have. Held stand-ins keep the places of the others."""
    assert orders[0].origin
    submission, count = orders[0].origin
    specs = {order.attempt.index: order.spec for order in orders}
    arrays, position = [], 0
    for index in (*sorted(specs), count):
        if index > position:
            arrays.append(JobArray(_GAP, index - position))
        if index in specs:
            arrays.append(JobArray(replace(specs[index], hold=False)))
        position = index + 1
    entry = Entry(replace(submission, arrays=arrays))
    for at, array in enumerate(arrays):
        state = State.HELD if array.spec.hold else State.WAITING
        first, stop = entry.firsts[at : at + 2]
        entry.ranges.append(Jobs(submission.id, first, stop, at, state, submission.submitted))
    return entry


def _fail_gaps(ledger: Ledger, number: int, now: float) -> None:
    for jobs in ledger.find(JobId(number))[::-1]:
        if ledger.entries[number].template(jobs) is _GAP:
            before, jobs.state, jobs.since, jobs.on_node = jobs.state, State.FAILED, now, False
            jobs.reason = f"it was submitted {_LOST}, and no worker has it"
            ledger.record(jobs, "fail", before)


def _skip(scheduler: Scheduler, attempt: AttemptId, now: float) -> None:
    """If its first host never had the attempt, the others will drop it. The next must have another number."""
    for jobs in scheduler.ledger.find(JobId(attempt.submission, attempt.index)):
        if jobs.attempt < attempt.number and not jobs.on_node:
            job = scheduler.moves.carve(jobs, attempt.index, attempt.index + 1)
            scheduler.moves.amend(job, now, attempt=attempt.number)


def _replay(
    scheduler: Scheduler,
    node: str,
    ending: Ending,
    assisted: dict[tuple[str, AttemptId], Outcome],
    made: set[AttemptId],
) -> bool:
    """`assisted` is how attempts ended on their other hosts, and `made` has all that workers have told of."""
    attempt = ending.attempt
    job = JobId(attempt.submission, attempt.index)
    began = ending.time - ending.outcome.usage.wall_seconds
    scheduler.adopt(node, attempt, ending.grant, began, ending.hosts, ending.portions)
    if attempt not in scheduler.placed.get(node, ()):
        return False
    if AttemptId(attempt.submission, attempt.index, attempt.number + 1) in made:
        ending = _excused(scheduler.ledger, scheduler.placed[node][attempt], ending)
    scheduler.attempts.ended(node, attempt, ending.outcome, ending.time)
    others = [
        (one.node, assisted.get((one.node, attempt), Outcome("stopped"))) for one in ending.portions[1:]
    ]
    for name, outcome in others:
        scheduler.attempts.ended(name, attempt, outcome, ending.time)
    if all(outcome.kind == "stopped" for _, outcome in [(node, ending.outcome), *others]):
        scheduler.control("hold", job, f"it was stopped {_LOST}, and may have been cancelled", ending.time)
    return True


def _excused(ledger: Ledger, jobs: Jobs, ending: Ending) -> Ending:
    """The job ran again. If this failure would be its last, the old head had put it down to the node."""
    outcome = ending.outcome
    completions = jobs.completions + (outcome.kind == "exited")
    after = replace(jobs, completions=completions, exit_code=outcome.exit_code, signal=outcome.signal)
    if endings.judge(ledger.entry_of(jobs), after, outcome, ending.time)[0] != "fail":
        return ending
    return replace(ending, outcome=black_holes.excuse(jobs.node, outcome))
