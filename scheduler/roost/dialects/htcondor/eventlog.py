"""A job's events as the records of an HTCondor job event log."""

import time

from roost.model.job import Event, Jobs, State, Usage
from roost.model.text import printable

_ON_NODE = (State.RUNNING, State.SUSPENDED, State.STOPPING, State.LOST)
#: HTCondor's HoldReasonCode.
_BY_USER, _BY_POLICY, _COULD_NOT_START, _OUTPUT_FAILED, _AT_SUBMISSION = 1, 3, 6, 12, 15


def records(event: Event, index: int, host: str) -> list[str]:
    """For one job of the event's range. `host` is the submit host."""
    jobs = event.jobs
    stamp = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(jobs.since))
    return [
        f"{code:03} ({jobs.submission:03}.{index:03}.000) {stamp} " + "\n\t".join(lines) + "\n...\n"
        for code, lines in _steps(event, host)
    ]


def _steps(event: Event, host: str) -> list[tuple[int, list[str]]]:
    jobs = event.jobs
    reason = printable(jobs.reason)
    steps: list[tuple[int, list[str]]] = []
    if event.cause in ("edit", "resize"):
        return steps
    if event.before is None:
        steps.append((0, [f"Job submitted from host: <{host}>"]))
    elif event.before in _ON_NODE and jobs.state in (State.WAITING, State.HELD, State.CANCELLED):
        steps.append((4, ["Job was evicted.", "(0) CPU times", *_times(jobs, "Run"), *_bytes("Run")]))
    if event.cause == "start":
        steps.append((1, [f"Job executing on host: <{jobs.node}>", f"SlotName: slot1@{jobs.node}"]))
    elif event.cause == "suspend" and event.before is State.RUNNING:
        steps.append((10, ["Job was suspended.", "Number of processes actually suspended: 1"]))
    elif event.cause == "continue":
        steps.append((11, ["Job was unsuspended."]))
    elif event.cause in ("release", "redeliver") and event.before is State.HELD:
        steps.append((13, ["Job was released.", "via roost release"]))
    elif jobs.state is State.HELD:
        steps.append((12, ["Job was held.", reason, f"Code {_hold_code(event)} Subcode 0"]))
    elif jobs.state is State.COMPLETED or (jobs.state is State.FAILED and jobs.reason == jobs.ending):
        steps.append((5, ["Job terminated.", *_termination(jobs)]))
    elif jobs.state in (State.CANCELLED, State.FAILED):
        # Readers take a termination with code 0 for success, and only an abort can carry a reason.
        steps.append((9, ["Job was aborted.", reason]))
    return steps


def _hold_code(event: Event) -> int:
    if event.before is None:
        return _AT_SUBMISSION
    if event.jobs.kept:
        return _OUTPUT_FAILED
    if event.before not in (State.RUNNING, State.SUSPENDED):
        return _BY_USER
    return _BY_POLICY if event.jobs.usage and event.jobs.usage.wall_seconds else _COULD_NOT_START


def _termination(jobs: Jobs) -> list[str]:
    if jobs.signal:
        how = [f"(0) Abnormal termination (signal {jobs.signal})", "(0) No core file"]
    else:
        how = [f"(1) Normal termination (return value {jobs.exit_code})"]
    lines = [*how, *_times(jobs, "Run"), *_times(jobs, "Total"), *_bytes("Run"), *_bytes("Total")]
    if (grant := jobs.grant) and (usage := jobs.usage):
        lines.append("Partitionable Resources :    Usage  Request Allocated ")
        for name, used, given in (
            ("Cpus", "", grant.cpus),
            ("Disk (KB)", usage.disk >> 10, grant.disk >> 10),
            ("Memory (MB)", usage.memory >> 20, grant.memory >> 20),
        ):
            lines.append(f"   {name:21}: {used:>8} {given:>8} {given:>9} ")
    return lines


def _times(jobs: Jobs, span: str) -> list[str]:
    """Roost keeps user and system time as one sum."""
    days, seconds = divmod(round((jobs.usage or Usage()).cpu_seconds), 86400)
    used = f"{days} {time.strftime('%H:%M:%S', time.gmtime(seconds))}"
    return [
        f"\tUsr {used}, Sys 0 00:00:00  -  {span} Remote Usage",
        f"\tUsr 0 00:00:00, Sys 0 00:00:00  -  {span} Local Usage",
    ]


def _bytes(span: str) -> list[str]:
    """The format requires these lines. Roost does not count transferred bytes."""
    return [f"0  -  {span} Bytes {direction} By Job" for direction in ("Sent", "Received")]
