"""What becomes of a job when an attempt ends."""

from errno import EKEYEXPIRED

from msgspec.structs import replace

from roost import classad
from roost.core import holds
from roost.core.jobad import Job
from roost.core.ledger import Entry
from roost.core.transitions import Trigger
from roost.model.edit import Edit
from roost.model.job import Jobs, State
from roost.model.outcome import REMEDIES, Outcome
from roost.model.units import format_size
from roost.policy.demand import expression
from roost.policy.rules import whole_megabytes

#: A job whose attempts nodes have cut short this many times in a row is held.
MAX_INTERRUPTIONS = 10


def judge(entry: Entry, jobs: Jobs, outcome: Outcome, now: float) -> tuple[Trigger, str]:
    """The next step and its reason. The counts in `jobs` already include this attempt."""
    if jobs.intent is State.CANCELLED:
        return "cancel", jobs.reason
    trigger, reason = _verdict(entry, jobs, outcome, now)
    spec = entry.template(jobs)
    if outcome.cause in REMEDIES and outcome.cause in spec.remedies:
        reason = reason.replace(REMEDIES[outcome.cause], spec.remedies[outcome.cause])
    if trigger in ("complete", "fail"):
        return trigger, reason
    # An attached job's client has had its output and given its input, so it cannot run again.
    if spec.test_node or (spec.attached and outcome.kind != "undelivered"):
        return "fail", jobs.reason if jobs.intent else reason
    if jobs.intent is State.HELD and trigger != "hold":
        return "hold", jobs.reason
    if trigger == "requeue" and not spec.rerunnable and outcome.cause != "start":
        return "fail", f"{jobs.reason if jobs.intent else reason}; it is not rerunnable"
    return trigger, jobs.reason if jobs.intent and trigger == "requeue" else reason


def more(entry: Entry, jobs: Jobs, outcome: Outcome) -> Edit | None:
    """The next size, for a job that ran out of memory or disk and asked to be given more."""
    if outcome.kind != "failed" or outcome.cause not in ("memory", "disk"):
        return None
    sizes = getattr(entry.template(jobs).on_exit, f"retry_{outcome.cause}")
    larger = [whole_megabytes(size) for size in sizes if size > getattr(jobs.grant, outcome.cause)]
    return replace(Edit(), **{outcome.cause: min(larger)}) if larger else None


def _verdict(entry: Entry, jobs: Jobs, outcome: Outcome, now: float) -> tuple[Trigger, str]:
    retries = entry.template(jobs).input_retries
    match outcome.kind:
        case "exited":
            try:
                return _after_exit(entry, jobs, outcome, now)
            except classad.ClassAdSyntaxError as error:
                return "hold", f"its exit policy is not valid with this job's values: {error}"
        case "failed" if larger := more(entry, jobs, outcome):
            return "retry", f"{outcome.reason}; trying again with {format_size(larger.given[outcome.cause])}"
        case "failed" if outcome.cause in holds.RECOVERABLE and _may_be_released(entry, jobs):
            return "hold", outcome.reason
        case "failed":
            return "fail", outcome.reason
        case "refused" if retries is not None and outcome.errno != EKEYEXPIRED:
            again = outcome.cause == "input" and jobs.attempt - jobs.completions - jobs.excused <= retries
            return "retry" if again else "fail", outcome.reason
        case "refused" | "undelivered":
            return "hold", outcome.reason
        case "interrupted" if jobs.interruptions >= MAX_INTERRUPTIONS:
            trigger: Trigger = "hold" if retries is None else "fail"
            return trigger, f"interrupted {jobs.interruptions} times in a row: {outcome.reason}"
        case _:
            return "requeue", outcome.reason


def _may_be_released(entry: Entry, jobs: Jobs) -> bool:
    periodic = entry.template(jobs).periodic
    return bool(periodic and periodic.release_if)


def _after_exit(entry: Entry, jobs: Jobs, outcome: Outcome, now: float) -> tuple[Trigger, str]:
    policy = entry.template(jobs).on_exit
    succeeded = outcome.signal is None and outcome.exit_code == policy.success_code
    how = "; ".join(filter(None, (jobs.ending, outcome.reason)))

    job = Job.of(entry, jobs, now)
    job.is_policy = True

    def value_of(text: str) -> classad.Value:
        return job.evaluate(expression(job.fill(text)))

    if policy.hold_if and classad.is_true(value_of(policy.hold_if)):
        return "hold", holds.reason(job, "OnExitHold", policy.hold_if, policy.hold_reason)
    if policy.finish_if:
        verdict = value_of(policy.finish_if)
        again = isinstance(verdict, int | float) and not verdict
        again = again and (not policy.retries or (not succeeded and jobs.completions <= policy.retries))
    else:
        again = not succeeded and jobs.completions <= policy.retries
    if again and not (policy.retry_until and classad.is_true(value_of(policy.retry_until))):
        return "retry", f"attempt {jobs.attempt} {how}"
    if succeeded and not outcome.reason:
        return "complete", ""
    return "fail", how
