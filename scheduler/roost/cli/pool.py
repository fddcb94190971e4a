"""`roost pool`."""

import os
import shlex
import sys
from pathlib import Path

from roost.cli import options
from roost.cli.names import DIALECT_COMMANDS
from roost.cli.output import complain
from roost.client.connection import default_pool, find_socket
from roost.config.places import SOCKET_VARIABLE
from roost.model.errors import RoostError
from roost.pool import control
from roost.pool.folder import PoolFolder

_EXAMPLES = """\
  roost pool start && roost run -- echo hello
  roost pool start --dir ~/test-pool --cpus 64 && eval "$(roost pool env --dir ~/test-pool)\""""


def pool(arguments: list[str]) -> int:
    parser = options.parser("pool", _EXAMPLES)
    add = parser.add_argument
    add(
        "action",
        choices=("start", "env", "stop"),
        help="env prints the exports that point commands at the pool",
    )
    add("--dir", default=default_pool(), metavar="D", help="the pool's folder; default: %(default)s")
    add("--cpus", type=options.count, metavar="N", help="to offer; may exceed the machine's")
    add("--memory", type=options.size, metavar="SIZE", help="to offer; may exceed the machine's")
    add("--config", metavar="FILE", help="YAML with the inventory's roost_ variables")
    given = parser.parse_args(arguments)
    folder = PoolFolder(Path(os.path.abspath(given.dir)))
    configured = given.cpus or given.memory or given.config
    if configured and given.action != "start":
        parser.error("--cpus, --memory and --config are for start")
    if given.action != "start" and not folder.exists():
        raise RoostError(f"there is no pool in {folder.path}")

    if given.action == "env":
        print(f"export {SOCKET_VARIABLE}={shlex.quote(str(folder.socket))}")
        folders = f"{folder.commands}:{os.path.dirname(os.path.realpath(sys.argv[0]))}"
        print(f'export PATH={shlex.quote(folders)}:"$PATH"')
    elif given.action == "stop":
        print(f"The pool in {folder.path} {'has stopped' if control.stop(folder) else 'was not running'}.")
    elif os.access(folder.lock, os.R_OK) and folder.supervisor():
        if configured:
            raise RoostError(f"the pool in {folder.path} is running; stop it to change its settings")
        if folder.refusal.exists():
            raise RoostError(f"stop the pool in {folder.path}, since {folder.refusal.read_text()}")
        print(f"The pool in {folder.path} is already running.")
    else:
        _start(folder, given.config, given.cpus, given.memory)
    return 0


def _start(folder: PoolFolder, config: str | None, cpus: int | None, memory: int | None) -> None:
    from roost.pool import commands, setup
    from roost.worker.machine import summary

    if not config and folder.exists() and folder.config("variables").exists():
        config = str(folder.config("variables"))  # As it was started last time.
    variables = setup.read_variables(config) if config else {}
    if cpus:
        variables["roost_cpus"] = cpus
    if memory:
        variables["roost_memory"] = f"{memory / 1024:f}KB"
    setup.prepare(folder, variables)
    commands.install(folder.commands, os.path.realpath(sys.argv[0]), DIALECT_COMMANDS)
    node = control.start(folder)
    setup.remember(folder, variables)
    machine = node.machine
    assert machine
    print(f"The pool in {folder.path} is ready, with {summary(machine)}.")
    if os.geteuid():
        print(f"Without root it serves only you, and cannot enforce: {', '.join(machine.waived)}.")
    elif machine.waived:
        print(f"Not enforced: {', '.join(machine.waived)}.")
    if node.reason:
        complain(f"it starts no jobs for now: {node.reason}")
    closed = next((parent for parent in folder.path.parents if not parent.stat().st_mode & 0o001), None)
    if closed and not os.geteuid():
        complain(f"other accounts cannot reach this pool, since they may not enter {closed}")
    purpose = "For the condor_ commands" if find_socket() == str(folder.socket) else "To use it"
    print(f'{purpose}: eval "$(roost pool env --dir {shlex.quote(str(folder.path))})"')
