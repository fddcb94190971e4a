"""Changes to jobs that have been submitted."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from math import inf
from typing import Any

from msgspec.structs import replace

from roost.core import admission, ads, mail, vetting
from roost.core.attempts import Attempts
from roost.core.jobad import Job
from roost.core.ledger import Entry, Shelf
from roost.core.moves import Moves
from roost.core.selection import Selector
from roost.core.timetables import deferred_until
from roost.model import template
from roost.model.edit import SIZES, Edit
from roost.model.errors import RoostError
from roost.model.job import FINAL, Caller, JobId, Jobs, State
from roost.model.query import Selection
from roost.model.spec import Chunk, JobArray, JobSpec
from roost.model.units import format_duration, format_size
from roost.policy.rules import whole_megabytes

_WHILE_RUNNING = {"memory", "disk", "walltime"}
#: A running job takes these at once, since its worker need not know.
_AT_ANY_TIME = frozenset({"name", "priority", "rerunnable", "mail", "stated"})
_FIXED_ON_NODE = {"queue", "group", "licences", "reservation", "chunks", "placement"}
_PATHS = {"files", "folder", "executable", "script", "route"}
#: An operator who could change these could run anything as the owner.
_OWNERS_OWN = {"arguments", "environment", *_PATHS}
#: These change nothing about where a job can run, and the next nothing that the site's limits bound.
_NO_BEARING = frozenset(
    {"priority", "on_exit", "periodic", "throttle", "not_before", "stop_grace", "rerunnable"}
)
_ASKS_NO_MORE = (
    _NO_BEARING | _OWNERS_OWN | {"mail", "stated", "attributes", "requirements", "rank", "execution_only"}
)
#: What can end a finished job's stay in the queue. Other edits pass it over, as they do any finished job.
_ONCE_FINISHED = {"attributes", "periodic"}
_REASONS_SHOWN = 10


@dataclass
class Result:
    changed: int = 0
    refused: int = 0
    reasons: list[str] = field(default_factory=list)
    warning: str = ""
    #: Running jobs that keep their size until they next start.
    postponed: int = 0
    #: The first few that are someone else's.
    denied: list[JobId] = field(default_factory=list)
    #: Running jobs whose workers have yet to answer.
    resizing: list[Jobs] = field(default_factory=list)

    def refuse(self, jobs: Jobs, reason: object) -> None:
        self.refused += jobs.stop - jobs.first
        if len(self.reasons) < _REASONS_SHOWN:
            last = f"-{jobs.stop - 1}" if jobs.stop - jobs.first > 1 else ""
            self.reasons.append(f"job {jobs.submission}.{jobs.first}{last}: {reason}")


class Editor:
    """One request. An owner edits within the limits of submission; an operator also resizes running jobs.

    A function gives each job its own edit. Of that, a job on a node takes what it can now, and the rest when it
    next starts.
    """

    def __init__(
        self,
        moves: Moves,
        attempts: Attempts,
        edit: Edit | Callable[[Job], Edit],
        caller: Caller,
        *,
        is_operator: bool,
        token: str = "",
    ) -> None:
        if isinstance(edit, Edit) and not edit.given:
            raise RoostError("there is nothing to change")
        if isinstance(edit, Edit) and any(
            isinstance(v, str) and template.MARK in v for v in edit.given.values()
        ):
            raise RoostError("a job's text cannot hold a NUL character")
        self._moves, self._attempts, self._caller, self._is_operator = moves, attempts, caller, is_operator
        self._edit, self._token = edit, token
        self._feasible: vetting.Seen = {}
        self.result = Result()

    def steps(self, job: JobId | None, constraint: str, now: float) -> Iterator[None]:
        owners = () if self._is_operator or job else (self._caller.user,)
        return self.steps_in(Selection((job,) if job else (), owners, constraint), now)

    def steps_in(self, selection: Selection, now: float) -> Iterator[None]:
        """Does the work in short steps, between which anything may happen to the queue."""
        selector = Selector(selection, None if self._is_operator else self._caller.user, now)
        if not isinstance(self._edit, Edit):
            yield from self._steps_on(self._moves.ledger.lingering, selector, now)
        yield from self._steps_on(self._moves.ledger, selector, now)

    def _steps_on(self, ledger: Shelf, selector: Selector, now: float) -> Iterator[None]:
        denied = self.result.denied
        for found in selector.unfinished(ledger):
            if not found:
                yield
                continue
            job, first, stop = found
            number = job.submission.id
            if not job.is_open:
                denied += [
                    JobId(number, index) for index in range(first, stop)[: _REASONS_SHOWN - len(denied)]
                ]
                yield
                continue
            while first < stop and (jobs := ledger.at(number, first)) and jobs.first < stop:
                first = self._change(
                    ledger.entries[number], jobs, max(first, jobs.first), min(stop, jobs.stop), now
                )
                yield

    def _change(self, entry: Entry, jobs: Jobs, first: int, stop: int, now: float) -> int:
        """Returns up to where it has dealt with those jobs of the range."""
        if self._token and jobs.edit_token == self._token:
            self.result.changed += stop - first
            self.result.resizing += [jobs] * bool(jobs.resizing)
            return stop
        job = Job.of(entry, jobs, now)
        job.at = first
        try:
            try:
                edit = self._edit if isinstance(self._edit, Edit) else self._edit(job)
            finally:
                stop = first + 1 if job.varies else stop
            edit = replace(
                edit, **{n: whole_megabytes(v) for n, v in edit.given.items() if n in ("memory", "disk")}
            )
            if job.spec.test_node:
                raise RoostError("a test job cannot be edited")
            if job.submission.owner != self._caller.user and (own := _OWNERS_OWN & edit.given.keys()):
                raise RoostError(f"only its owner may change its {min(own)}")
            if (
                job.submission.files_account != (self._caller.through or self._caller.user)
                and _PATHS & edit.given.keys()
            ):
                raise RoostError(
                    f"its files are {job.submission.files_account}'s, so their paths cannot change"
                )
            if jobs.state in FINAL:
                if not edit.given.keys() <= _ONCE_FINISHED:
                    return stop
                self._change_lingering(entry, jobs, first, stop, edit)
            elif jobs.on_node:
                self._change_placed(entry, jobs, edit, now)
            else:
                stop = self._change_waiting(entry, jobs, replace(jobs, first=first, stop=stop), edit, now)
            self.result.changed += stop - first
        except RoostError as error:
            self.result.refuse(replace(jobs, first=first, stop=stop), error)
        return stop

    def _reason(self, edit: Edit) -> str:
        changes = ", ".join(
            f"{name.replace('_', ' ')} {_show(name, value)}".strip()
            for name, value in edit.given.items()
            if name != "stated" or len(edit.given) == 1
        )
        return f"edited by {self._caller.user}: {changes[:500]}"

    def _change_waiting(self, entry: Entry, jobs: Jobs, part: Jobs, edit: Edit, now: float) -> int:
        moves, edited = self._moves, self._checked(entry, part, edit)
        if part.stop - part.first > 1 and not ads.members_ask_alike(entry, edited):
            if isinstance(self._edit, Edit):
                raise RoostError("the expression differs from job to job; edit them one at a time")
            part.stop = edited.stop = part.first + 1
        if part.stop - part.first < jobs.stop - jobs.first:
            admission.check_variety(len(entry.ranges) + 1)
        fields: dict[str, Any] = {"edit": edited.edit, "edit_token": self._token}
        if jobs.state is State.WAITING and edit.not_before is not None:
            fields["deferred_until"] = deferred_until(entry.template(edited), now)
        if (
            jobs.state is State.WAITING
            and not _NO_BEARING.issuperset(edit.given)
            and moves.asks(entry, edited) != moves.asks(entry, part)
        ):
            warning = next(vetting.feasibility(moves, entry, [edited], now, self._feasible))
            self.result.warning = warning or self.result.warning
        reason = jobs.reason if jobs.state is State.HELD else self._reason(edit)
        moves.move(moves.carve(jobs, part.first, part.stop), "edit", now, reason, **fields)
        return part.stop

    def _change_lingering(self, entry: Entry, jobs: Jobs, first: int, stop: int, edit: Edit) -> None:
        edited = self._checked(entry, replace(jobs, first=first, stop=stop), edit)
        self._moves.reconsider(self._moves.carve(jobs, first, stop), edit=edited.edit, edit_token=self._token)

    def _change_placed(self, entry: Entry, jobs: Jobs, edit: Edit, now: float) -> None:
        is_running = jobs.state in (State.RUNNING, State.SUSPENDED) and not jobs.kept
        given, is_strict = edit.given.keys(), isinstance(self._edit, Edit)
        resizes = is_running and given & (_WHILE_RUNNING if self._is_operator else {"walltime"})
        is_strict = is_strict and not _AT_ANY_TIME.issuperset(given)
        if is_strict or resizes:
            self._check_running(entry, jobs, edit, now)
        if is_strict and (others := [name for name in given if name not in _WHILE_RUNNING | _AT_ANY_TIME]):
            raise RoostError(
                f"it has started, so its memory, disk and walltime can change, but not its {others[0]}"
            )
        if jobs.resizing:
            raise RoostError("an earlier change is under way")
        if fixed := given & (_FIXED_ON_NODE if jobs.kept else _PATHS | _FIXED_ON_NODE):
            raise RoostError(f"it has started, so its {min(fixed)} cannot change")
        later = replace(edit, **dict.fromkeys(_WHILE_RUNNING)) if resizes else edit
        edited = self._checked(entry, jobs, later)
        self.result.postponed += is_running and not later.given.keys().isdisjoint(SIZES)
        jobs.edit_token = self._token
        if resizes:
            self._attempts.resize(jobs, edit, self._reason(edit), now)
            self.result.resizing.append(jobs)
        else:
            reason = self._reason(edit) if jobs.state is State.RUNNING and is_running else jobs.reason
            self._moves.move(jobs, "edit", now, reason, edit=edited.edit)

    def _checked(self, entry: Entry, jobs: Jobs, edit: Edit) -> Jobs:
        """The jobs as the edit would leave them."""
        moves, owner, old = self._moves, entry.submission.owner, entry.template(jobs)
        array, new = entry.submission.arrays[jobs.array], edit.apply(old)
        if old.ensemble and (fixed := edit.given.keys() & {"arguments", "files"}):
            raise RoostError(f"each of its nodes has its own {min(fixed)}; submit it again")
        if edit.mail:
            mail.check([JobArray(new)])
        if not _ASKS_NO_MORE.issuperset(edit.given):
            caller = None if self._is_operator else self._caller
            if edit.queue is None:
                new = replace(new, queue=moves.board.rules.current_queue(old, owner))
            if edit.group is None:
                new = replace(new, group=moves.party(owner, old).account.group)
            new = admission.settle(new, owner, caller, moves.board.rules)
            vetting.check_reservation(moves, new, caller)
            count = jobs.stop - jobs.first
            vetting.check_waiting([(moves.party(owner, old), -count), (moves.party(owner, new), count)])
            edited = replace(jobs, edit=_difference(array.spec, new))
        else:
            edited = replace(jobs, edit=edit.after(jobs.edit))
        if not all(isinstance(value, int) for value in edit.given.values()):
            admission.check_array(JobArray(replace(new, hold=False), 1, array.rows[:1]))
            admission.check_expressions(entry, edited)
        return edited

    def _check_running(self, entry: Entry, jobs: Jobs, edit: Edit, now: float) -> None:
        grant, node = jobs.grant, self._moves.board.fleet.node(jobs.node)
        assert grant
        if jobs.state not in (State.RUNNING, State.SUSPENDED) or jobs.kept:
            raise RoostError("its program has ended" if jobs.kept else f"it is {jobs.state}")
        if jobs.remote:
            raise RoostError(f"it has gone to {jobs.remote.system}; hold it first, which takes it back")
        shortens = 0 < (edit.walltime or 0) <= (entry.template(jobs).walltime or inf)
        if not (self._is_operator or (shortens and edit.given.keys() - _AT_ANY_TIME == {"walltime"})):
            raise RoostError("it has started, and only an operator may change it now")
        if jobs.gathering or jobs.verdict:
            raise RoostError("its hosts are getting ready" if jobs.gathering else "it is ending")
        if entry.template(jobs).is_parallel and (edit.memory, edit.disk) != (None, None):
            raise RoostError("it has several chunks, so only its walltime can change while it runs")
        if 0 in (edit.memory, edit.disk):
            raise RoostError("a running job needs some memory and disk")
        if not node.up or not node.kind or jobs.resizing:
            raise RoostError("an earlier change is under way" if node.up else f"{node.name} is absent")
        more = Chunk(0, max((edit.memory or 0) - grant.memory, 0), max((edit.disk or 0) - grant.disk, 0))
        for name, wanted, free in (("memory", more.memory, node.room[1]), ("disk", more.disk, node.room[2])):
            if wanted > max(free, 0):
                has = format_size(max(free, 0))
                raise RoostError(
                    f"it needs {format_size(wanted)} more {name}, and {node.name} has {has} free"
                )
        tenant = node.tenants[jobs.attempt_id]
        for quota, amount in tenant.party.loads(more, ()):
            if quota.measure == "memory" and not quota.has_room(amount):
                raise RoostError(f"{quota}, with {quota.show(quota.used)} taken")
        if edit.walltime is not None:
            ends = jobs.started + jobs.suspended_for + edit.walltime if edit.walltime else inf
            if ends <= (now if jobs.suspended_at is None else jobs.suspended_at):
                raise RoostError("it has already run for longer than that")
            kinds = {self._moves.board.fleet.node(host).kind for host in jobs.chunk_hosts}
            for name, booking in (item for kind in kinds if kind for item in kind.bookings):
                if (
                    name != entry.template(jobs).reservation
                    and min(ends, tenant.ends) <= booking.start < ends
                ):
                    raise RoostError(f"it would run into reservation {name}")


def _difference(old: JobSpec, new: JobSpec) -> Edit:
    def value(spec: JobSpec, name: str) -> object:
        return getattr(spec.chunks[0] if name in SIZES else spec, name)

    names = [name for name in Edit.__struct_fields__ if value(old, name) != value(new, name)]
    edit = replace(Edit(), **{name: value(new, name) for name in names if name != "chunks"})
    if edit.apply(old).chunks == new.chunks:
        return edit
    sizes = {name: None for name in names if name in SIZES}
    return replace(edit, chunks=new.chunks, **sizes)


def _show(name: str, value: object) -> str:
    if isinstance(value, int) and name in _WHILE_RUNNING:
        return format_duration(value) if name == "walltime" else format_size(value)
    if name in ("arguments", "chunks") or not isinstance(value, int | str | tuple):
        return ""
    if isinstance(value, tuple):
        return " ".join(f"{key}={count}" for key, count in value) or "none"
    return str(value) or "none"
