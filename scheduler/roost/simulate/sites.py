"""Makes a site to simulate from an inventory, or from a file of variables."""

from collections import Counter
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from typing import Any, NamedTuple

import msgspec

from roost.client.reading import read_file
from roost.config.base import PREFIX
from roost.config.daemons import SCHEMAS
from roost.config.parse import convert, parse_with
from roost.config.settings import HeadSettings, WorkerSettings
from roost.model.errors import RoostError
from roost.model.figures import Amount
from roost.model.node import Machine, Property
from roost.model.spec import Chunk
from roost.model.text import decode
from roost.model.units import GIB, TIB, format_size
from roost.simulate import inventory
from roost.simulate.inventory import Variables
from roost.simulate.replay import Site

_OF_HEAD = HeadSettings.__struct_encode_fields__
_OF_WORKERS = tuple(PREFIX + name for name in ("cpus", "memory", "disk", "properties", "gpus", "resources"))
_MEMORY_PER_CPU, _DISK_PER_CPU = 4 * GIB, TIB


class Measured(msgspec.Struct):
    """A worker, as `roost nodes --json` shows it."""

    name: str
    cpus: Amount | None = None
    memory: Amount | None = None
    disk: Amount | None = None
    gpus: dict[str, Amount] = {}
    attributes: dict[str, Property] = {}


class Hardware(NamedTuple):
    """What workers would detect for themselves. The inventory wins, and then what was measured."""

    measured: dict[str, Measured]
    cpus: int | None
    memory: int | None
    #: The workers that go with a file of variables.
    workers: list[str]


def read_measured(file: str) -> list[Measured]:
    try:
        return msgspec.json.decode(decode(read_file(file), file), type=list[Measured])
    except (msgspec.DecodeError, RecursionError) as error:
        raise RoostError(f"{file} is not what `roost nodes --json` prints: {error}") from None


def from_inventory(path: str, hardware: Hardware, note: Callable[[str], None]) -> Site:
    head, workers = inventory.read(path, _OF_HEAD, _OF_WORKERS, lambda names: _note_slips(path, names, note))
    settings = {}
    try:
        for name, variables in workers.items():
            try:
                settings[name] = convert(_chosen(variables, _OF_WORKERS), WorkerSettings)
            except RoostError as error:
                raise RoostError(f"{name}: {error}") from None
        policy = convert(_chosen(head, _OF_HEAD), HeadSettings)
    except RoostError as error:
        raise RoostError(f"{path}: {error}") from None
    return _site(path, policy, settings, hardware, note)


def from_variables(file: str, hardware: Hardware, note: Callable[[str], None]) -> Site:
    def checked(variables: Any) -> tuple[HeadSettings, WorkerSettings]:
        if not isinstance(variables, dict):
            raise RoostError("expected lines such as `roost_cpus: 4`")
        if not variables.keys().isdisjoint(("all", "roost_head", "roost_workers")):
            raise RoostError("this is an inventory; give it with --inventory")
        _note_slips(file, map(str, variables), note)
        return convert(_chosen(variables, _OF_HEAD), HeadSettings), convert(
            _chosen(variables, _OF_WORKERS), WorkerSettings
        )

    policy, worker = parse_with(read_file(file), file, checked)
    if not (names := hardware.workers or list(hardware.measured)):
        raise RoostError(f"{file} names no workers; give --workers or --nodes")
    return _site(file, policy, dict.fromkeys(names, worker), hardware, note)


def _chosen(variables: Variables, names: tuple[str, ...]) -> Variables:
    return {name: variables[name] for name in names if variables.get(name) is not None}


def _note_slips(path: str, names: Iterable[str], note: Callable[[str], None]) -> None:
    """The rollout has variables of its own, so only a near miss is told from one of those."""
    fields = (field for schema in SCHEMAS.values() for field in msgspec.structs.fields(schema))
    known = {
        name for field in fields if field.name == "settings" for name in field.type.__struct_encode_fields__
    }
    for name in sorted(set(names) - known):
        if near := get_close_matches(name.lower(), (*_OF_HEAD, *_OF_WORKERS), 1, 0.88):
            note(f"{path}: {name} has no effect; did you mean {near[0]}?")


def _site(
    path: str,
    policy: HeadSettings,
    workers: dict[str, WorkerSettings],
    hardware: Hardware,
    note: Callable[[str], None],
) -> Site:
    machines, guessed = {}, 0
    for name, stated in workers.items():
        measured = hardware.measured.get(name) or Measured(name)
        if not (cpus := stated.cpus or measured.cpus or hardware.cpus):
            raise RoostError(
                f"{path} does not say how many CPUs {name} has; "
                "give --cpus, or --nodes with what `roost nodes --json` prints"
            )
        memory = stated.memory or measured.memory or hardware.memory
        guessed += not memory
        total = Chunk(
            cpus,
            int(memory or cpus * _MEMORY_PER_CPU),
            int(stated.disk or measured.disk or cpus * _DISK_PER_CPU),
        )
        system = {
            key: value for key, value in measured.attributes.items() if key.startswith(("Arch", "OpSys"))
        }
        gpus = (
            measured.gpus if stated.gpus is None else dict(Counter(gpu.type.lower() for gpu in stated.gpus))
        )
        attributes = (system or {"Arch": "X86_64", "OpSys": "LINUX"}) | stated.properties
        machines[name] = Machine(total, attributes, gpus=gpus, resources=stated.counted)
    if guessed:
        who = "1 worker gets" if guessed == 1 else f"{guessed:,} workers get"
        note(f"{path}: {who} {format_size(_MEMORY_PER_CPU)} for each CPU; --memory chooses")
    return Site(path, policy, machines)
