"""`roost run`."""

import argparse
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from msgspec.structs import replace

from roost.cli import options
from roost.cli.output import complain, state_and_reason
from roost.client.api import Client
from roost.client.live import attend
from roost.dialects.plain import command_job
from roost.model.errors import RoostError
from roost.model.job import JobId, State
from roost.model.spec import JobArray

_EXAMPLES = """\
  roost run -- hostname
  roost run --cpus 8 --memory 16GB -- make -j8
  sort names.txt | roost run -- uniq -c

The job reads your standard input, as ssh does; in a loop or before a pager, add </dev/null.
The exit code is the command's; 128 + N if signal N ended it; 126 or 127 if it could not be run;
125 if Roost failed."""


def run(arguments: list[str]) -> int:
    parser = options.parser("run", _EXAMPLES)
    options.add_job_options(parser)
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="-- COMMAND")
    given = parser.parse_args(arguments)
    command = given.command[1:] if given.command[:1] == ["--"] else given.command
    if not command:
        parser.error("give a command to run")
    spec = options.with_job_options(
        command_job(command, options.current_folder(), os.environ, complain), given
    )
    # As after sudo -u. Locally too, the command would run but find no files.
    if not os.access(spec.folder, os.X_OK):
        spec = replace(spec, folder="/", files=replace(spec.files, mode="sandbox"))
    spec = replace(spec, attached=True, one_stream=os.path.sameopenfile(1, 2))
    with Client() as client:
        submitted = client.submit([JobArray(spec)])
        job = JobId(submitted.id, 0)
        if submitted.warning:
            client.control("cancel", job)
            raise RoostError(f"the job cannot run: {submitted.warning}")
        if os.isatty(2) and (routed := client.describe(job).spec) and not routed.route.in_place:
            complain(
                "this folder is not shared: the job sees only its --input files, and its new files come back"
            )
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)  # In the background, reading the terminal just fails.
        with _cancel_on_interrupt(job):
            return _follow(client, job)


def _follow(client: Client, job: JobId) -> int:
    @cache
    def say_why() -> None:
        if os.isatty(2) and (explanation := client.describe(job).explanation):
            complain(f"job {job} is waiting: {explanation.reason}")

    whole = attend(client, job, say_why)
    jobs = next((view.jobs for view in client.wait(job, until_held=True).failures), None)
    if not jobs or jobs.state is not State.HELD or jobs.kept:
        client.tether(None)
    if jobs and (jobs.signal or jobs.reason != jobs.ending):
        complain(f"job {job} {state_and_reason(jobs)}")
    if not whole and (not jobs or (jobs.usage and jobs.usage.wall_seconds)):
        raise RoostError(f"the end of the output of job {job} did not arrive")
    if not jobs:
        return 0
    if jobs.state is State.HELD:
        return 125
    return 128 + jobs.signal if jobs.signal else jobs.exit_code or 125


@contextmanager
def _cancel_on_interrupt(job: JobId) -> Iterator[None]:
    """Ctrl-C cancels the job and stays for its last words. A second one leaves at once."""

    def cancel(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with Client() as client:
            client.control("cancel", job)

    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        yield
        return
    signal.signal(signal.SIGINT, cancel)
    yield
    if signal.getsignal(signal.SIGINT) is not cancel:
        raise KeyboardInterrupt
