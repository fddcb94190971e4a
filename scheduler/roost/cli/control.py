"""`roost cancel`, `hold`, `release` and `wait`."""

import signal
from functools import partial
from typing import NoReturn

from roost.cli import options
from roost.cli.output import complain, label, state_and_reason
from roost.client.api import Client
from roost.model.errors import RoostError, Unreachable
from roost.model.job import Action, JobId, State
from roost.model.units import format_duration

#: For each action, the states in which a job is already as the action would leave it.
_ALREADY = {
    "cancel": {State.CANCELLED, State.STOPPING},
    "hold": {State.HELD, State.STOPPING},
    "release": {State.WAITING, State.RUNNING, State.SUSPENDED},
}
_TIMED_OUT = 124


def _control(action: Action, arguments: list[str]) -> int:
    parser = options.parser(action, f"  roost {action} 12 13.4     # every job of 12, and one of 13")
    parser.add_argument("ids", nargs="+", type=options.job_id, metavar="ID")
    status = 0
    with Client() as client:
        for job in parser.parse_args(arguments).ids:
            try:
                if not client.control(action, job):
                    state = client.describe(job).view.jobs.state
                    if state not in _ALREADY[action]:
                        raise RoostError(f"cannot {action} job {job}: its state is {state}")
            except Unreachable:
                raise
            except RoostError as error:
                complain(str(error))
                status = 1
    return status


cancel, hold, release = partial(_control, "cancel"), partial(_control, "hold"), partial(_control, "release")


def wait(arguments: list[str]) -> int:
    parser = options.parser("wait", "  roost wait $(roost submit fit.sh) && echo done")
    parser.add_argument(
        "--timeout", type=options.duration, metavar="TIME", help=f"then exit with {_TIMED_OUT}"
    )
    parser.add_argument("ids", nargs="+", type=options.job_id, metavar="ID")
    given = parser.parse_args(arguments)

    def give_up(*_: object) -> NoReturn:
        complain(f"still unfinished after {format_duration(given.timeout)}")
        raise SystemExit(_TIMED_OUT)

    if given.timeout:
        signal.signal(signal.SIGALRM, give_up)
        signal.alarm(min(given.timeout, 1 << 30))
    with Client() as client:
        return max([_wait_for(client, job) for job in given.ids])


def _wait_for(client: Client, job: JobId) -> int:
    waited = client.wait(job, until_held=True)
    if not waited.tally:
        held = waited.failures[0].jobs
        complain(f"waiting for job {label(held)}, which is {state_and_reason(held)}")
        waited = client.wait(job)
    for view in waited.failures:
        complain(f"job {label(view.jobs)} {state_and_reason(view.jobs)}")
    total = sum(waited.tally.values())
    failed = total - waited.tally.get(State.COMPLETED, 0)
    if failed and total > 1:
        complain(f"{failed:,} of the {total:,} jobs of {job} did not succeed")
    return min(failed, 1)
