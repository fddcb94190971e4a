"""`roost store`: the steps of the playbooks that work on a node's store."""

import argparse
import gzip
import json
import os
import sqlite3
import time
from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path

from msgspec import DecodeError, msgpack, structs

from roost import service
from roost.cli import options
from roost.config.daemons import SCHEMAS, DaemonConfig, HeadConfig, WorkerConfig
from roost.head.restore import catch_up, doubt_leases
from roost.isolation.cell import become
from roost.model.errors import RoostError
from roost.model.readings import Heads
from roost.model.testimony import Testimony
from roost.store import audit, homes, maintenance, moving, notes, queue
from roost.store.damage import Damaged
from roost.store.database import Format
from roost.store.migrations import FIRST_IN_POSTGRESQL
from roost.store.places import Home, Place
from roost.store.sql import StoreError, Unavailable
from roost.worker.journal import Journal


def store(arguments: list[str]) -> int:
    parser = options.parser("store", "  roost store backup /root/queue.db.gz")
    verbs = parser.add_subparsers(required=True, metavar="VERB")
    for action, daemon, meaning in (
        (_backup, "head", "write the head's store to a new file, while the head runs"),
        (_testify, "worker", "write what this worker knows of its jobs to a file"),
        (_restore, "head", "make the stopped head's store from a backup and the workers' files"),
        (_check, "head", "fail if the head's store is damaged"),
        (_status, "head", "say whether the head's store has a queue, and which head leads"),
        (
            _move,
            "head",
            "copy the stopped head's stores from SQLite to the PostgreSQL that its settings name",
        ),
        (_format, None, "print the latest format that this release knows of each store"),
        (_migrate, None, "change the stores' formats"),
    ):
        verb = verbs.add_parser(action.__name__[1:], help=meaning)
        verb.set_defaults(action=action, daemon=daemon)
        verb.add_argument("--config", metavar="FILE", help="the daemon's; default: the site's")
        if not daemon:
            verb.add_argument("daemon", choices=("head", "ce"), help="whose store")
        elif action in (_backup, _testify, _restore):
            verb.add_argument(
                "file", metavar="FILE", help="the backup" if daemon == "head" else "the testimony"
            )
    verbs.choices["format"].add_argument(
        "--check", metavar="STATE_DIR", help="fail unless it can read those stores"
    )
    verbs.choices["testify"].add_argument(
        "--since", type=float, default=0, metavar="UNIX_TIME", help="when the backup was made"
    )
    verbs.choices["restore"].add_argument(
        "testimonies", nargs="*", metavar="TESTIMONY", help="a worker's file"
    )
    for name in ("restore", "move"):
        verbs.choices[name].add_argument("--replace", action="store_true", help="set an existing store aside")
    verbs.choices["status"].add_argument("--json", action="store_true", help="as one object")
    verbs.choices["migrate"].add_argument(
        "--to",
        type=lambda text: [*map(options.count, text.split(","))],
        metavar="FORMATS",
        help="as `format` prints them; default: the latest",
    )
    given = parser.parse_args(arguments)
    given.config = given.config or f"/etc/roost/{given.daemon}.yml"
    os.umask(0o077)
    try:
        given.action(given)
    except (sqlite3.Error, StoreError, DecodeError) as error:
        raise RoostError(f"cannot use the store: {error}") from None
    return 0


def _stores_of(daemon: str) -> dict[str, Format]:
    """A new one goes last, since releases tell each other their formats in this order."""
    if daemon == "head":
        return moving.STORES
    from roost.ce.server import STORES

    return STORES


def _enter(state_dir: str) -> Path:
    """Root does not work in a folder that a daemon's account can change."""
    status = os.stat(state_dir)
    if os.geteuid() == 0:
        become((status.st_uid, status.st_gid, ()), for_good=True)
    return Path(state_dir)


def _home(config: DaemonConfig) -> Home:
    if not isinstance(config, HeadConfig):
        return Path(config.state_dir)
    homes.check_choice(config)
    return homes.home_of(config)


def _format(given: argparse.Namespace) -> None:
    stores, home = _stores_of(given.daemon), given.check and Path(given.check)
    if home and (home / homes.MARK).exists():
        home = homes.home_of(service.read_config(given.config, HeadConfig))
    if given.check and os.path.exists(given.check):
        _enter(given.check)
        for name, format in stores.items():
            with suppress(Unavailable, Damaged):  # The rollout that asks may be the one that mends it.
                maintenance.version_of(home / name, format)
    print(",".join(str(format.latest) for format in stores.values()))


def _migrate(given: argparse.Namespace) -> None:
    stores = _stores_of(given.daemon)
    config = service.read_config(given.config, SCHEMAS[given.daemon])
    folder, formats = _enter(config.state_dir), given.to or [format.latest for format in stores.values()]
    if not isinstance(home := _home(config), Path) and formats[0] < FIRST_IN_POSTGRESQL:
        raise RoostError(f"format {formats[0]} is only for SQLite; restore a backup to go back to that")
    for (name, format), wanted in zip(stores.items(), formats, strict=False):
        if maintenance.migrate(place := home / name, format, wanted, folder):
            print(f"{place} now has format {wanted}")


def _check(given: argparse.Namespace) -> None:
    config = service.read_config(given.config, HeadConfig)
    folder = _enter(config.state_dir)
    maintenance.check(_home(config) / queue.FILE, queue.FORMAT, folder)


def _status(given: argparse.Namespace) -> None:
    config = service.read_config(given.config, HeadConfig)
    if os.path.exists(config.state_dir):
        _enter(config.state_dir)
    found = Heads()
    if not isinstance(home := homes.home_of(config), Path):
        from roost.store.leadership import heads

        found = heads(home)
    has_queue = (home / queue.FILE).exists()
    if given.json:
        print(json.dumps({"queue": has_queue} | structs.asdict(found)))
        return
    print(f"There is {'a' if has_queue else 'no'} queue in {home}.")
    if config.database:
        print(
            f"Leader: {found.leader or 'none'}; term: {found.term}; standby: {', '.join(found.standbys) or 'none'}"
        )


def _move(given: argparse.Namespace) -> None:
    config = service.read_config(given.config, HeadConfig)
    _enter(config.state_dir)
    rows = moving.move(config, may_replace=given.replace)
    print(json.dumps({"changed": rows is not None, "rows": rows or 0}))


def _backup(given: argparse.Namespace) -> None:
    config = service.read_config(given.config, HeadConfig)
    with open(given.file, "xb") as target:
        folder = _enter(config.state_dir)
        maintenance.back_up((home := _home(config)) / queue.FILE, queue.FORMAT, target, folder)
    with suppress(RoostError):  # The backup is good all the same.
        notes.write(home, notes.BACKUP, b"%f" % time.time())


def _testify(given: argparse.Namespace) -> None:
    config = service.read_config(given.config, WorkerConfig)
    with gzip.open(given.file, "wb") as target:
        target.write(msgpack.encode(Journal(config.state_dir).testify(config.name, given.since)))


def _restore(given: argparse.Namespace) -> None:
    config = service.read_config(given.config, HeadConfig)
    testimonies = [_read_testimony(path) for path in given.testimonies]
    with open(given.file, "rb") as source:
        fresh = _enter(config.state_dir) / "restoring.db"
        with moving.taken(config, "restore") as home:
            if (place := home / queue.FILE).exists() and not given.replace:
                raise RoostError(f"{place} exists; --replace sets it aside")
            taken = maintenance.unpack(source, fresh, queue.FORMAT)
            summary = _catch_up(fresh, taken, config, testimonies, _last_id(place))
            for earlier in fresh.parent.glob("restored-*.json"):
                earlier.unlink()
            moving.install(fresh, home)
            fresh.with_name(f"restored-{int(taken)}.json").write_text(
                summary
            )  # By which restore.yml knows a repeat.
    print(summary)


def _catch_up(
    path: Path, taken: float, config: HeadConfig, testimonies: list[Testimony], used_id: int
) -> str:
    report = catch_up(path, config.settings, testimonies, used_id, now := time.time())
    doubt_leases(path, config)
    with closing(queue.QueueStore(path)) as restored:
        restored.commit(
            audit.by_hand("restore", f"the backup of {time.strftime('%F %T', time.localtime(taken))}")
        )
    unheard = sorted(config.lasting_workers - {testimony.node for testimony in testimonies})
    return json.dumps({"taken": taken, "restored": now, "unheard": unheard} | asdict(report))


def _read_testimony(path: str) -> Testimony:
    try:
        return msgpack.decode(gzip.decompress(Path(path).read_bytes()), type=Testimony)
    except (gzip.BadGzipFile, EOFError, DecodeError) as error:
        raise RoostError(f"{path} is not a worker's testimony: {error}") from None


def _last_id(place: Place) -> int:
    """Of the store that is being replaced, which may well be damaged."""
    try:
        if not place.exists():
            return 0
        with closing(queue.QueueStore(place)) as old:
            return old.last_submission()
    except (RoostError, sqlite3.Error, DecodeError):
        return 0
