"""Opens a SQLite file whose commits are on disk when they return, and which is checked first."""

import fcntl
import logging
import os
import re
import sqlite3
from collections.abc import Callable
from contextlib import closing, nullcontext
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

from roost.model.errors import RoostError
from roost.store import damage
from roost.store.damage import Unusable
from roost.store.damage import open_reader as open_reader
from roost.store.sql import Batch

log = logging.getLogger(__name__)

#: "Roos" in ASCII.
_APPLICATION_ID = 0x526F6F73
#: Every page of a store up to this size is checked when it is opened.
CHECKED_BYTES = 64 << 20
_LOG_BYTES = 16 << 20


class Migration(NamedTuple):
    """SQL that takes a store to the next format, and SQL that takes it back with nothing lost."""

    forward: str
    back: str
    #: The code needs it, so it is made as soon as the store is opened.
    is_urgent: bool = False


class Format(NamedTuple):
    """A release serves an earlier format if it can, so that migrating can wait until an upgrade is proven."""

    #: Of the latest format.
    schema: str
    migrations: tuple[Migration, ...] = ()
    #: The format that the first migration starts from.
    oldest: int = 1
    #: From the two formats, what else a migration commits.
    on_migration: Callable[[int, int], Batch] = lambda *_: []

    @property
    def latest(self) -> int:
        return self.oldest + len(self.migrations)

    def check(self, place: object, found: int) -> None:
        if found > self.latest:
            raise Unusable(
                place,
                f"has format {found}, and this Roost reads up to format {self.latest}",
                "Upgrade Roost, or have the newer release take it back with `roost store migrate`",
            )
        if found < self.oldest:
            raise Unusable(
                place, f"has format {found}, which this Roost does not read", "Follow CHANGELOG.md"
            )

    def check_tables(self, place: object, found: int, tables: set[str]) -> None:
        if found == self.latest and (missing := {*re.findall(r"CREATE TABLE (\w+)", self.schema)} - tables):
            raise damage.damaged(place, f"it has no table {min(missing)}")

    def steps(self, found: int, wanted: int) -> str:
        low, high = sorted((found - self.oldest, wanted - self.oldest))
        between = self.migrations[low:high]
        return ";".join(
            [one.forward for one in between] if wanted > found else [one.back for one in between[::-1]]
        )

    def least_served(self) -> int:
        return max(
            [self.oldest, *(n for n, one in enumerate(self.migrations, self.oldest + 1) if one.is_urgent)]
        )


class _Writer(sqlite3.Connection):
    def close(self) -> None:
        _writers.pop(self, None)
        super().close()


#: Closing any descriptor of a file frees all this process's locks on it, so only SQLite may open these.
_writers: WeakKeyDictionary[_Writer, Path] = WeakKeyDictionary()
_migrates_at_once = False


def migrate_at_once() -> None:
    """For a daemon that no playbook upgrades."""
    global _migrates_at_once
    _migrates_at_once = True


def open_database(path: Path, format: Format) -> sqlite3.Connection:
    """Create the file if there is none. One of a newer format, or a damaged one, is left untouched."""
    try:
        found = version_of(path, format) or _create(path, format)
        if found < (wanted := format.latest if _migrates_at_once else format.least_served()):
            change_format(path, format, found, wanted)
            log.info("%s now has format %d, and a copy in format %d is beside it", path, wanted, found)
        return _connect(path)
    except (sqlite3.Error, OSError) as error:
        raise RoostError(f"cannot open {path}: {error}") from None


def version_of(path: Path, format: Format, *, checked_bytes: float = CHECKED_BYTES) -> int:
    """Zero if there is no such store. Raises Unusable if it cannot be served."""
    is_ours, is_closed = path in _writers.values(), not Path(f"{path}-wal").exists()
    if not is_ours:
        damage.check_files(path)
    if not path.exists():
        return 0
    try:
        with (
            nullcontext() if is_ours or is_closed else damage.checking_log(path),
            closing(open_reader(path, is_closed=is_closed)) as database,
        ):
            tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
            is_roosts = database.execute("PRAGMA application_id").fetchone()[0] == _APPLICATION_ID
            found = int(database.execute("PRAGMA user_version").fetchone()[0])
            fault = damage.check_pages(database) if is_roosts and path.stat().st_size <= checked_bytes else ""
    except (sqlite3.Error, UnicodeDecodeError) as error:
        if isinstance(error, UnicodeDecodeError) or damage.is_damage(error):
            raise damage.damaged(path, error) from None
        raise
    if not is_roosts:
        raise Unusable(path, "was not written by Roost", "Move it away")
    format.check(path, found)
    if fault:
        raise damage.damaged(path, fault)
    format.check_tables(path, found, tables)
    return found


def change_format(path: Path, format: Format, found: int, wanted: int) -> None:
    """All or nothing, once a copy is on disk beside the store."""
    copy(path, path.with_suffix(f".format-{found}"))
    try:
        with closing(_connect(path)) as database, database:
            database.executescript(
                f"BEGIN IMMEDIATE; {format.steps(found, wanted)}; PRAGMA user_version = {wanted}"
            )
            for statement, rows in format.on_migration(found, wanted):
                database.executemany(statement, rows)
    except sqlite3.Error as error:
        raise RoostError(f"cannot give {path} format {wanted}, so it keeps format {found}: {error}") from None


def copy(path: Path, target: Path) -> None:
    """As it is at one instant. An earlier file of that name stays until the copy is whole."""
    draft = _draft(target)
    try:
        with closing(open_reader(path)) as database:
            database.execute("VACUUM INTO ?", (str(draft),))
        remove(target)
        _put_in_place(draft, target)
    except sqlite3.Error as error:
        if damage.is_damage(error):
            raise damage.damaged(path, error) from None
        raise RoostError(f"cannot copy {path} to {target}: {error}") from None
    finally:
        remove(draft)


def parts(path: Path) -> list[Path]:
    """The files of a store that exist. The log must never be paired with another store."""
    suffixes = ("-damaged", "-journal", "-shm", "-wal", "")
    return [part for suffix in suffixes if (part := Path(f"{path}{suffix}")).exists()]


def remove(path: Path) -> None:
    for part in parts(path):
        part.unlink()


def _connect(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path, check_same_thread=False, factory=_Writer)
    _writers[database] = path
    database.execute("PRAGMA journal_mode = WAL")
    database.execute("PRAGMA synchronous = FULL")
    database.execute(f"PRAGMA journal_size_limit = {_LOG_BYTES}")
    return database


def _create(path: Path, format: Format) -> int:
    """The file appears whole, so an empty one is never a new one."""
    with closing(sqlite3.connect(draft := _draft(path))) as database:
        database.executescript(
            f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN; {format.schema}"
            f" PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {format.latest}; COMMIT;"
            " PRAGMA journal_mode = WAL;"
        )
    remove(path)
    _put_in_place(draft, path)
    return format.latest


def _draft(path: Path) -> Path:
    remove(draft := Path(f"{path}.new"))
    draft.touch(0o600)
    return draft


def _put_in_place(draft: Path, path: Path) -> None:
    sync_file(draft)
    draft.rename(path)
    sync_file(path.parent)


def sync_file(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def lock_folder(folder: Path) -> int:
    """Create a daemon's state folder and keep any second daemon out of it, while the descriptor is open."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(folder / "lock", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        raise RoostError(f"another daemon is using {folder}") from None
    return descriptor
