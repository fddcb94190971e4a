"""Cancels, holds, releases or evicts the jobs that selections name."""

from collections.abc import Callable, Iterator
from zlib import crc32

from msgspec.structs import replace

from roost.core import admission, holders, vetting
from roost.core.attempts import Attempts
from roost.core.moves import Moves
from roost.core.selection import Selector
from roost.model.control import Command, Tally, Verb
from roost.model.errors import RoostError
from roost.model.job import FINAL, Caller, Hold, HoldCode, Holder, Jobs, State, Submission
from roost.model.orders import Signal


class Controller:
    """One request. `caller` is None for an operator, and `may` says whose jobs may be touched."""

    def __init__(
        self,
        moves: Moves,
        attempts: Attempts,
        command: Command,
        caller: Caller | None,
        may: Callable[[Submission], bool],
        token: str = "",
    ) -> None:
        if caller and set(command.holders) - {"owner"}:
            raise RoostError("only an operator may set or lift that kind of hold")
        self._moves, self._attempts, self._command = moves, attempts, command
        self._caller, self._may = caller, may
        self._hold = Hold(HoldCode.ASKED, command.subcode)
        self._request = crc32(token.encode())
        self._feasible: vetting.Seen = {}
        #: Why some of the released jobs cannot run on any worker that the site has now.
        self.warning = ""

    def steps(self, selector: Selector, tally: Tally, now: float) -> Iterator[None]:
        """Between them, anything may happen to the queue."""
        ledger = self._moves.ledger
        for shelf in (ledger.lingering, ledger):  # A job that this cancels may go on to linger.
            for found in selector.unfinished(shelf):
                if found:
                    job, first, stop = found
                    if not self._may(job.submission):
                        tally.denied += stop - first
                    elif not self._applies(job.jobs):
                        tally.unfit += stop - first
                    else:
                        self._change(job.jobs, first, stop, tally, now)
                yield

    def _applies(self, jobs: Jobs) -> bool:
        verb, named = self._command.verb, self._command.holders
        if verb == "hold" and named:
            is_live = jobs.state not in FINAL and jobs.intent is not State.CANCELLED
            return is_live and holders.adding(jobs, named) != holders.of(jobs)
        if verb == "release" and jobs.holders and jobs.state not in FINAL:
            return jobs.intent is not State.CANCELLED
        return applies(verb, jobs)

    def _holders_after(self, jobs: Jobs) -> tuple[Holder, ...]:
        verb, named = self._command.verb, self._command.holders
        if verb == "hold":
            return holders.adding(jobs, named) if named else jobs.holders
        left = holders.lifting(jobs, named or (("owner",) if self._caller else holders.of(jobs)))
        if left and left == holders.of(jobs) and not named:
            raise RoostError("an operator has held it, so only an operator may release it")
        return left

    def _change(self, jobs: Jobs, first: int, stop: int, tally: Tally, now: float) -> None:
        moves, verb, reason = self._moves, self._command.verb, self._command.reason
        entry = moves.ledger.entry_of(jobs)
        try:
            if verb == "suspend" and ((spec := entry.template(jobs)).local or spec.test_node):
                raise RoostError("only an ordinary job on a worker can be suspended")
            if verb in ("suspend", "signal") and jobs.remote:
                raise RoostError(f"it is in {jobs.remote.system}'s hands, where Roost cannot {verb} it")
            until = self._pause_ends(jobs, now) if verb == "suspend" else 0.0
            if verb in ("evict", "kill") and not entry.template(jobs).rerunnable:
                raise RoostError("it is not rerunnable")
            if verb == "unblock" and entry.template(jobs).graph_depth:
                raise RoostError("a graph keeps its dependencies")
            if verb == "signal" and not self._attempts.is_up(jobs.node):
                raise RoostError(f"{jobs.node} is absent")
            held_by = self._holders_after(jobs) if verb in ("hold", "release") else ()
            if verb in ("hold", "release", "unblock") and stop - first < jobs.stop - jobs.first:
                admission.check_variety(len(entry.ranges) + 1)
            if verb == "release" and jobs.state is State.HELD and not (jobs.kept or held_by):
                vetting.check_reservation(moves, entry.template(jobs), self._caller)
                part = [replace(jobs, first=first)]
                self.warning = (
                    next(vetting.feasibility(moves, entry, part, now, self._feasible)) or self.warning
                )
        except RoostError as error:
            tally.problem = tally.problem or f"{jobs.submission}.{first}: {error}"
            return
        tally.changed += stop - first
        jobs = moves.carve(jobs, first, stop)
        if jobs.state in FINAL:
            moves.dismiss(jobs)
        elif verb == "purge":
            self._attempts.leave_node(jobs, "cancel", now, jobs.reason)
            if moves.ledger.lingering.at(jobs.submission, first) is jobs:
                moves.dismiss(jobs)
        elif verb == "suspend" or verb == "continue":
            self._attempts.set_paused(jobs, reason, now, paused=verb == "suspend", until=until)
        elif verb == "evict" or verb == "kill":
            self._attempts.evict(jobs, reason, now, 0 if verb == "kill" else None)
        elif verb == "unblock":
            moves.unblock(jobs, now)
        elif verb == "signal":
            self._attempts.orders.append(
                (jobs.node, Signal(jobs.attempt_id, self._command.signal, self._request))
            )
        elif verb == "cancel" or self._takes_step(jobs, held_by):
            jobs.holders = held_by
            self._attempts.control(verb, jobs, reason, now, self._hold)
        else:
            is_held = verb == "hold" and not applies(verb, jobs)  # Its own policy must not release it now.
            moves.amend(jobs, now, holders=held_by, hold=self._hold if is_held else jobs.hold)

    def _pause_ends(self, jobs: Jobs, now: float) -> float:
        """The walltime stands still meanwhile, so an owner gets as much suspension as walltime, and no more."""
        walltime = self._moves.spec(jobs).walltime
        if not (self._caller and walltime):
            return 0.0
        if jobs.suspended_for >= walltime:
            raise RoostError("it has been suspended for as long as its walltime already")
        return now + walltime - jobs.suspended_for

    def _takes_step(self, jobs: Jobs, held_by: tuple[Holder, ...]) -> bool:
        """Whether a hold or a release changes more than who holds the jobs."""
        if not applies(verb := self._command.verb, jobs):
            return False
        if verb == "release":
            return not held_by
        return not (self._command.holders and jobs.on_node) or bool(self._moves.spec(jobs).checkpointing)


def applies(verb: Verb, jobs: Jobs) -> bool:
    if jobs.state in FINAL:
        return verb in ("cancel", "purge")
    if jobs.intent is State.CANCELLED:
        return verb == "purge"
    if verb == "unblock":
        return jobs.blocked
    if verb == "release":
        return jobs.state in (State.HELD, State.LOST) or jobs.intent is State.HELD
    if verb == "hold":
        return State.HELD not in (jobs.state, jobs.intent)
    if verb == "cancel" or jobs.kept or jobs.state not in (State.RUNNING, State.SUSPENDED):
        return verb == "cancel"
    return verb in ("evict", "kill", "signal") or verb == ("continue" if jobs.paused else "suspend")
