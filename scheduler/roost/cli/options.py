"""Options that several subcommands share."""

import argparse
import os
from collections.abc import Callable
from typing import TypeVar

from msgspec.structs import replace

from roost.cli.main import COMMANDS
from roost.model.errors import RoostError
from roost.model.job import JobId
from roost.model.spec import Chunk, JobSpec
from roost.model.units import parse_duration, parse_size

T = TypeVar("T")


class _Formatter(argparse.RawDescriptionHelpFormatter):
    def __init__(self, prog: str) -> None:
        super().__init__(prog, max_help_position=28, width=100)  # Asking the terminal would import shutil.


def parser(command: str, examples: str = "") -> argparse.ArgumentParser:
    epilog = f"examples:\n{examples}" if examples else None
    summary = COMMANDS[command][2]
    description = f"{summary[0].upper()}{summary[1:]}."
    return argparse.ArgumentParser(f"roost {command}", None, description, epilog, formatter_class=_Formatter)


def _option(parse: Callable[[str], T], *, zero: bool = False) -> Callable[[str], T]:
    def checked(text: str) -> T:
        try:
            value = parse(text)
        except RoostError as error:
            raise argparse.ArgumentTypeError(str(error)) from None
        if not value and not zero:
            raise argparse.ArgumentTypeError("it must be more than zero")
        return value

    return checked


def _parse_number(text: str, signs: str = "+") -> int:
    digits = text[1:] if text[:1] in signs else text
    if not (digits.isascii() and digits.isdigit() and len(digits) < 10):
        raise RoostError(f"{text!r} is not a whole number below a billion")
    return int(text)


size, duration, job_id = _option(parse_size), _option(parse_duration), _option(JobId.parse)
count, whole_number = _option(_parse_number), _option(_parse_number, zero=True)
delay = _option(parse_duration, zero=True)
integer = _option(lambda text: _parse_number(text, "+-"), zero=True)


def add_job_options(options: argparse.ArgumentParser) -> None:
    add = options.add_argument
    add("--cpus", type=count, metavar="N", help="default: 1")
    add(
        "--memory",
        type=size,
        metavar="SIZE",
        help="such as 2GB; default: the site's, or a core's share per CPU",
    )
    add(
        "--disk",
        type=size,
        metavar="SIZE",
        help="for the sandbox, /tmp and /var/tmp together; default: likewise",
    )
    add("--walltime", type=duration, metavar="TIME", help="such as 90m or 1:30:00")
    add("--requirements", metavar="EXPR", help="a ClassAd expression that the worker must meet")
    add("--rank", metavar="EXPR", help="prefer workers for which this is higher")
    add("--name", help="shown in listings")
    add(
        "--input",
        action="append",
        default=[],
        metavar="PATH",
        help="a file or folder to copy in; may be repeated",
    )


def with_job_options(spec: JobSpec, given: argparse.Namespace) -> JobSpec:
    """The command line overrides a submit file, but adds to its requirements and inputs."""
    asked = spec.chunks[0]
    both = spec.requirements and given.requirements
    os.umask(umask := os.umask(0o077))
    return replace(
        spec,
        chunks=(Chunk(given.cpus or asked.cpus, given.memory or asked.memory, given.disk or asked.disk),),
        walltime=given.walltime or spec.walltime,
        requirements=f"({given.requirements}) && ({spec.requirements})"
        if both
        else given.requirements or spec.requirements,
        rank=given.rank or spec.rank,
        name=given.name or spec.name,
        files=replace(spec.files, inputs=(*spec.files.inputs, *given.input)),
        umask=umask,
    )


def current_folder() -> str:
    """As the user sees it, since a link such as /home may be the name that hosts share."""
    try:
        real = os.getcwd()
    except FileNotFoundError:
        raise RoostError("the current folder no longer exists") from None
    shown = os.environ.get("PWD", "")
    return shown if os.path.isabs(shown) and os.path.realpath(shown) == real and "/." not in shown else real
