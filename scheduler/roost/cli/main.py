"""Picks the subcommand, and turns failures into a message and an exit code."""

import os
import sys
from collections.abc import Callable

from roost.cli.names import DIALECT_COMMANDS
from roost.config.places import SITE_VARIABLE

#: The module and function of each subcommand, and its line in the help.
COMMANDS = {
    "submit": ("submit", "submit", "queue a script, an HTCondor submit file or a DAG, and print its id"),
    "run": ("run", "run", "run a command as a job, with its streams and exit code here"),
    "shell": ("shell", "shell", "run a shell or a command inside one of your running jobs"),
    "rsh": ("rsh", "rsh", "from inside a parallel job, run a command on one of its hosts"),
    "jobs": ("listing", "jobs", "list unfinished jobs, or the jobs under some ids"),
    "history": ("listing", "history", "list finished jobs"),
    "nodes": ("nodes", "nodes", "list the workers"),
    "why": ("why", "why", "say why a job is in its state, and what has happened to it"),
    "logs": ("logs", "logs", "print a job's output"),
    "scratch": ("scratch", "main", "list, get or delete what jobs have left in their $SCRATCHDIR"),
    "wait": ("control", "wait", "wait for jobs, and exit 0 if all succeeded"),
    "cancel": ("control", "cancel", "end jobs"),
    "hold": ("control", "hold", "stop jobs and keep them from starting"),
    "release": ("control", "release", "let held jobs start, or deliver their kept output"),
    "signal": ("signals", "send", "send a signal to running jobs"),
    "edit": ("edit", "edit", "change what jobs ask for, or the limits of running jobs (operators)"),
    "share": ("share", "share", "show the fair-share tree, with target, usage and demand"),
    "usage": ("reports", "usage", "sum up what finished jobs have used, by user, group, queue or period"),
    "efficiency": ("reports", "efficiency", "compare what jobs asked for with what they used"),
    "portal": ("passes", "portal", "print a link that signs you in to the portal"),
    "token": ("passes", "token", "create, list or revoke tokens for the HTTP API"),
    "reserve": ("reserve", "reserve", "list advance reservations, or make or remove one (operators)"),
    "status": ("operate", "status", "sum up the site, and exit 1 if anything needs attention"),
    "drain": ("operate", "drain", "start no more jobs on some workers (operators)"),
    "pause": ("operate", "pause", "start no more jobs of a user or a queue, or on the site (operators)"),
    "resume": ("operate", "resume", "undo a drain or a pause (operators)"),
    "wake": ("operate", "wake", "start elastic workers, and keep them on for a while (operators)"),
    "audit": ("audit", "audit", "list who has done what to the site and to others' jobs (operators)"),
    "ce": ("ce", "main", "map a grid user, list the leases of pool accounts, or publish to the grid"),
    "simulate": ("simulate", "simulate", "replay a workload against an inventory, or compare two"),
    "verify": ("verify", "verify", "prove each limit with real jobs on the workers (operators)"),
    "store": ("store", "store", "back up, restore or migrate the head's store; the playbooks call it"),
    "enrol": ("enrol", "enrol", "make this new machine a worker, with a token on standard input"),
    "pool": ("pool", "pool", "start or stop a personal pool"),
    "man": ("manual", "man", "show a command's man page, or install them all"),
    "completion": ("completion", "completion", "print what makes a shell complete these commands"),
    "check-config": ("check", "check_config", "check a daemon's configuration file"),
}
SUMMARY = "submit and look after batch jobs"
EXAMPLES = """\
  roost run -- hostname
  roost submit --cpus 4 --memory 8GB --walltime 2h fit.sh
  roost jobs
  roost why 12"""
ENVIRONMENT = {
    SITE_VARIABLE: "the site to use, as with --site",
    "ROOST_SOCKET": "the agent to use; `roost pool env` sets it",
    "ROOST_COLD": "if set, commands start no warm process",
    "NO_COLOR": "if set and not empty, listings have no colours",
}


def main() -> int:
    """Returns the exit code, with all output flushed."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:  # It is closed, and a socket would take its number.
            os.dup2(os.open(os.devnull, os.O_RDWR), number)
            setattr(sys, name, open(number, "w" if number else "r"))  # noqa: SIM115
    try:
        try:
            return _dispatch()
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        import signal

        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)  # Only dying of it makes a calling shell script stop too.
        return 130
    except BrokenPipeError:
        return 141
    except OSError as error:
        return _fail(
            f"{error.filename}: {error.strerror}" if error.filename else str(error.strerror or error)
        )


def _fail(message: str) -> int:
    from roost.cli.output import complain

    complain(message)
    return 125 if sys.argv[1:2] in (["run"], ["shell"]) else 1


def _dispatch() -> int:
    if module := DIALECT_COMMANDS.get(os.path.basename(sys.argv[0])):
        return _run(module, "main", sys.argv[1:])
    if sys.argv[1:] and sys.argv[1].partition("=")[0] == "--site":
        site = sys.argv.pop(1).partition("=")[2] or (sys.argv.pop(1) if sys.argv[1:] else "")
        if not site:
            print("roost: --site needs a site's name", file=sys.stderr)
            return 2
        os.environ[SITE_VARIABLE] = site
    name, *arguments = sys.argv[1:] or ["--help"]
    if name in ("-h", "--help", "help"):
        if not arguments:
            lines = "".join(f"  {command:14}{entry[2]}\n" for command, entry in COMMANDS.items())
            print(f"usage: roost [--site NAME] COMMAND [OPTIONS]\n\n{lines}\nexamples:\n{EXAMPLES}")
            print("\n`roost COMMAND --help` says more.")
            return 0
        name, arguments = arguments[0], ["--help"]
    if name == "--version":
        from roost import __version__

        print(f"roost {__version__}")
        return 0

    if name not in COMMANDS:
        from roost.model.errors import did_you_mean

        kind, known = (
            ("option", ["--help", "--site", "--version"]) if name[:1] == "-" else ("command", [*COMMANDS])
        )
        hint = did_you_mean(name[:100].lower(), known) or "; `roost --help` lists them"
        print(f"roost: there is no {kind} {name[:100]!r}{hint}", file=sys.stderr)
        return 2
    return _run(*COMMANDS[name][:2], arguments)


def function_of(module: str, function: str) -> Callable[[list[str]], int]:
    return getattr(__import__(f"roost.cli.{module}", fromlist=[function]), function)  # type: ignore[no-any-return]


def _run(module: str, function: str, arguments: list[str]) -> int:
    from roost.model.errors import RoostError

    try:
        return function_of(module, function)(arguments)
    except RoostError as error:
        return _fail(str(error))
