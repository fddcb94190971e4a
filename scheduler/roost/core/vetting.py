"""The checks of a job that depend on the state of the site. None of them changes anything."""

from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from roost.core import checkpoints, chunks, containers
from roost.core.ledger import Entry
from roost.core.moves import Moves
from roost.model.errors import RoostError, did_you_mean
from roost.model.job import Caller, Jobs, State
from roost.model.spec import JobSpec
from roost.policy import gang_reasons
from roost.policy.demand import Demand
from roost.policy.explain import impossible
from roost.policy.parties import Party
from roost.policy.quotas import Quota
from roost.policy.rules import is_listed, largest_sizes


class NotNow(RoostError):
    """There is nothing wrong with the jobs, and submitting them again later may work."""


#: What need not be checked again within one request, each with the first range that asked it.
Seen = dict[tuple[Party, Demand], Jobs]


def vet(
    moves: Moves, entry: Entry, caller: Caller | None, now: float, seen: Seen | None = None
) -> Iterator[str]:
    """Every check of a new submission, in the steps of `feasibility`. Held jobs get that check on release."""
    for array in entry.submission.arrays:
        if array.spec.reservation:
            check_reservation(moves, array.spec, caller)
            yield ""
    check_room(moves, entry)
    yield from feasibility(
        moves, entry, (jobs for jobs in entry.ranges if jobs.state is State.WAITING), now, seen
    )


def vet_release(
    moves: Moves, entry: Entry, held: list[Jobs], caller: Caller | None, now: float, seen: Seen
) -> Iterator[str]:
    """A reservation may have ended meanwhile, and another have taken its name."""
    for jobs in held:
        check_reservation(moves, entry.template(jobs), caller)
        yield ""
    yield from feasibility(moves, entry, held, now, seen)


def check_room(moves: Moves, entry: Entry) -> None:
    check_waiting(moves.parties_of(entry))


def check_reservation(moves: Moves, spec: JobSpec, caller: Caller | None) -> None:
    """A caller of None is an operator."""
    if name := spec.reservation:
        known = moves.board.reservations
        if name not in known:
            raise RoostError(f"there is no reservation {name}{did_you_mean(name, list(known))}")
        if caller and not is_listed(caller, known[name].users, known[name].unix_groups):
            raise RoostError(f"{caller.user} may not use reservation {name}")


def check_waiting(counts: Iterable[tuple[Party, int]]) -> None:
    """That these parties may have that many more jobs waiting. A count may be negative."""
    added: Counter[Quota] = Counter()
    for party, count in counts:
        added.update(dict.fromkeys(party.waiting_quotas, count))
    for quota, count in added.items():
        if count > 0 and not quota.has_room(count):
            raise NotNow(f"{quota}; with these there would be {quota.used + count:,}")


def feasibility(
    moves: Moves, entry: Entry, ranges: Iterable[Jobs], now: float, seen: Seen | None = None
) -> Iterator[str]:
    """For each range, a warning or "". Raises RoostError for one that can never run, unless the site only warns."""
    seen = {} if seen is None else seen
    for jobs in ranges:
        party, demand = moves.asks(entry, jobs)
        spec, found = entry.template(jobs), None
        if unknown := chunks.unknown_name(spec, moves.board.fleet):
            yield refuse_or_warn(moves, entry, jobs, unknown)
            continue
        check = gang_reasons.impossible if demand.gang else impossible
        for asked in () if spec.test_node or spec.local else _with_retries(demand, spec):
            if not found and (party, asked) not in seen:
                found = check(moves.board, asked, party, now)
                if not found or moves.board.rules.settings.impossible_jobs == "warn":
                    seen[party, asked] = jobs
        if found is None:
            yield ""
            continue
        if lack := checkpoints.lack_of_workers(moves.board, spec) or containers.lack_of_workers(
            moves.board, spec
        ):
            yield refuse_or_warn(moves, entry, jobs, lack)
            continue
        counts = ", ".join(f"{label}: {left:,}" for label, left in found.steps)
        text = "; ".join(filter(None, (found.reason, found.advice))) + (
            counts and f" (workers that {counts})"
        )
        yield refuse_or_warn(moves, entry, jobs, text)


def refuse_or_warn(moves: Moves, entry: Entry, jobs: Jobs, reason: str) -> str:
    if moves.board.rules.settings.impossible_jobs == "warn":
        return reason
    which = "the job" if entry.firsts[-1] == 1 else f"job {jobs.first} of the submission"
    raise RoostError(f"{which} cannot run: {reason}")


def _with_retries(demand: Demand, spec: JobSpec) -> Iterator[Demand]:
    yield demand
    if spec.on_exit.retry_memory or spec.on_exit.retry_disk:
        memory, disk = largest_sizes(spec)
        largest = replace(spec.chunks[0], memory=memory, disk=disk)
        yield replace(demand, request=largest, gang=demand.gang and replace(demand.gang, chunks=(largest,)))
