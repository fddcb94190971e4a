"""Opens a SQLite file whose commits are on disk when they return, and whose format is checked first."""

import fcntl
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from roost.model.errors import RoostError

#: "Roos" in ASCII.
_APPLICATION_ID = 0x526F6F73


class Migration(NamedTuple):
    """SQL that takes a store to the next format, and SQL that takes it back with nothing lost."""

    forward: str
    back: str


class Format(NamedTuple):
    """A release serves a store of any of its formats, so that migrating can wait until an upgrade is proven."""

    #: Of the latest format.
    schema: str
    migrations: tuple[Migration, ...] = ()
    #: The format that the first migration starts from.
    oldest: int = 1

    @property
    def latest(self) -> int:
        return self.oldest + len(self.migrations)


def open_database(path: Path, format: Format) -> sqlite3.Connection:
    """Create the file if there is none. One of a newer format, or a damaged one, is left untouched."""
    try:
        os.close(os.open(path, os.O_RDONLY | os.O_CREAT, 0o600))
        is_new = not version_of(path, format)
        database = sqlite3.connect(path, check_same_thread=False)
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("PRAGMA synchronous = FULL")
        if is_new:
            marks = f"PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {format.latest};"
            database.executescript(f"BEGIN; {format.schema} {marks} COMMIT;")
    except sqlite3.Error as error:
        raise RoostError(f"cannot open {path}: {error}") from None
    return database


def open_reader(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, check_same_thread=False)


def version_of(path: Path, format: Format) -> int:
    """Zero for a file that has yet to be set up."""
    with closing(open_reader(path)) as database:
        if not database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            return 0
        if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            raise RoostError(f"{path} was not written by Roost")
        found = int(database.execute("PRAGMA user_version").fetchone()[0])
    return check_version(path, found, format)


def check_version(path: object, found: int, format: Format) -> int:
    if found > format.latest:
        raise RoostError(
            f"{path} has format {found}, and this Roost reads format {format.latest}; upgrade Roost"
        )
    if found < format.oldest:
        raise RoostError(f"{path} has format {found}, which this Roost does not read; see CHANGELOG.md")
    return found


def lock_folder(folder: Path) -> int:
    """Create a daemon's state folder and keep any second daemon out of it, while the descriptor is open."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(folder / "lock", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        raise RoostError(f"another daemon is using {folder}") from None
    return descriptor
