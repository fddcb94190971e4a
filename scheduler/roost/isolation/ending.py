"""How a program ended, from what its init has left in the record."""

import errno
import os

from roost.model.outcome import REMEDIES, Outcome, Usage
from roost.model.units import format_duration


def told(lines: dict[str, str], host: str, walltime: int) -> Outcome:
    """Init knows of no limit but the walltime, and its figure for memory is that of the largest process."""
    code, signal, cause, usage = None, None, "", Usage()
    if "exit" in lines:
        status, cause, wall, cpu, largest = lines["exit"].split()
        number = os.waitstatus_to_exitcode(int(status))
        code, signal = (None, -number) if number < 0 else (number, None)
        usage = Usage(int(largest), 0, float(cpu), float(wall))
    if cause == "walltime":
        return overtime(Outcome("failed", code, signal, usage=usage), walltime)
    if "refused" in lines:
        error, _, reason = lines["refused"].partition(" ")
        if reason.startswith("cannot run"):
            code = 127 if int(error) == errno.ENOENT else 126  # As a shell would say.
        return Outcome("refused", code, None, f"on {host}, {reason}")
    if "fault" in lines:
        return Outcome("interrupted", reason=f"{host} could not isolate it: {lines['fault']}", cause="start")
    if cause == "stop":
        return Outcome("stopped", code, signal, f"stopped on {host}", usage)
    if cause == "itself":
        return Outcome("exited", code, signal, "", usage)
    return Outcome("interrupted", reason=f"it was lost on {host}, to a reboot or a kill")


def overtime(outcome: Outcome, walltime: int) -> Outcome:
    limit, ran = format_duration(walltime), format_duration(outcome.usage.wall_seconds)
    reason = f"exceeded its walltime limit of {limit}: it ran for {ran}; {REMEDIES['walltime']}"
    return Outcome("failed", outcome.exit_code, outcome.signal, reason, outcome.usage, cause="walltime")
