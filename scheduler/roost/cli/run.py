"""`roost run`."""

import argparse
import os
from contextlib import suppress
from functools import cache

from msgspec.structs import replace

from roost.cli import options
from roost.cli.output import complain, state_and_reason
from roost.client.api import Client
from roost.client.live import attend
from roost.dialects.plain import command_job
from roost.model.errors import RoostError
from roost.model.job import JobId, Jobs, State
from roost.model.spec import JobArray

_EXAMPLES = """\
  roost run -- hostname
  roost run --cpus 8 --memory 16GB -- make -j8
  sort names.txt | roost run -- uniq -c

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
    spec = options.with_job_options(command_job(command, options.current_folder(), os.environ), given)
    stdin = _stdin()

    with Client() as client:
        submitted = client.submit([JobArray(replace(spec, attached=True))])
        job = JobId(submitted.id, 0)
        if submitted.warning:
            client.control("cancel", job)
            raise RoostError(f"the job cannot run: {submitted.warning}")

        @cache
        def say_why() -> None:
            if os.isatty(2) and (explanation := client.describe(job).explanation):
                complain(f"job {job} is waiting: {explanation.reason}")

        attend(client, job, stdin, 1, 2, say_why)
        failures = client.wait(job, until_held=True).failures
        if not failures or failures[0].jobs.state is not State.HELD or failures[0].jobs.kept:
            client.tether(None)
        if not failures:
            return 0
        jobs = failures[0].jobs
        if jobs.signal or jobs.reason != jobs.ending:
            complain(f"job {job} {state_and_reason(jobs)}")
        return _status(jobs)


def _stdin() -> int:
    """A background command that read its terminal would be suspended."""
    with suppress(OSError):
        os.fstat(0)
        if not os.isatty(0) or os.tcgetpgrp(0) == os.getpgrp():
            return 0
    return os.open(os.devnull, os.O_RDONLY)


def _status(jobs: Jobs) -> int:
    if jobs.state is State.HELD:
        return 125
    return 128 + jobs.signal if jobs.signal else jobs.exit_code or 125
