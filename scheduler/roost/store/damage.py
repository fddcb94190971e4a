"""Tells when a SQLite file cannot be used, and sees to it that the file then stays as it is."""

import os
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from msgspec import DecodeError

from roost.model.errors import RoostError

#: From the start of the WAL's index: how many frames are committed, and the salt of their WAL.
#: See "WAL-mode File Format" in SQLite's documents.
_INDEX_HEADER = struct.Struct("=16xI12xQ")
_PAGE_BYTES = 4096

#: While a reader is open, closing a writer does not move the WAL into the file.
_pins: dict[Path, sqlite3.Connection] = {}


class Unusable(RoostError):
    """Stored data is damaged, foreign or of another format. Trying again cannot help."""

    def __init__(self, place: object, finding: str, remedy: str) -> None:
        super().__init__(f"{place} {finding}. It has been left as it is. {remedy}; see docs/stored-data.md")
        self.finding = finding


class Damaged(Unusable):
    pass


def open_reader(path: Path, *, is_closed: bool = False) -> sqlite3.Connection:
    """With `is_closed`, nobody may be writing, and no WAL is made."""
    mode = "immutable=1" if is_closed else "mode=ro"
    return sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True, check_same_thread=False)


def damaged(place: object, detail: object) -> Unusable:
    afresh = f", or move {place}* away to start without it" if isinstance(place, Path) else ""
    return Damaged(place, f"is damaged: {' '.join(str(detail).split())}", f"Restore a backup{afresh}")


def is_damage(error: sqlite3.Error) -> bool:
    """Python raises an error without a code for text that is not UTF-8."""
    code = getattr(error, "sqlite_errorcode", None)
    if code is None:
        return isinstance(error, sqlite3.OperationalError)
    return code & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def met(path: Path, detail: object) -> Unusable:
    """For damage in a store that is open. The next start might not come across it, so a note is left."""
    _pin(path)
    _leave_note(path, detail)
    return damaged(path, detail)


@contextmanager
def watching(path: Path) -> Iterator[None]:
    """Around any use of an open store."""
    try:
        yield
    except sqlite3.Error as error:
        if is_damage(error):
            raise met(path, error) from None
        raise


@contextmanager
def loading(place: object) -> Iterator[None]:
    """Around reading the records that a daemon cannot do without."""
    try:
        yield
    except (DecodeError, UnicodeDecodeError, LookupError, TypeError) as error:
        if isinstance(place, Path):
            _pin(place)
        raise damaged(place, f"a record cannot be read ({type(error).__name__}: {error})") from None


def check_files(path: Path) -> None:
    """SQLite would take each of these for a new or a sound store, and might delete the WAL."""
    log, index = Path(f"{path}-wal"), Path(f"{path}-shm")
    with suppress(FileNotFoundError):
        state, _, detail = _note_of(path).read_text(errors="replace").partition("\n")
        if state == _state_of(path):
            raise damaged(path, detail)
    if not path.exists():
        if log.exists() and log.stat().st_size:
            raise damaged(path, f"it is missing, though its {log.name} is there")
    elif not (size := path.stat().st_size):
        raise damaged(path, "it is empty")
    elif not log.exists() and _committed(index)[0]:
        raise damaged(path, f"{log.name} is missing, and had its latest changes")
    elif not log.exists() and size % _PAGE_BYTES:
        raise damaged(path, "it is cut short, or not a database")


@contextmanager
def checking_log(path: Path) -> Iterator[None]:
    """Around the first reader since a crash, in a process that does not have the store open.

    SQLite then reads the WAL up to its first bad frame, drops the rest in silence, and writes its index anew.
    The old index says how much had been committed. It is written after the sync, so it never says too much.
    """
    index = Path(f"{path}-shm")
    try:
        held = os.open(index, os.O_PATH)
    except FileNotFoundError:
        yield
        return
    try:
        frames, salt = _committed(index)
        yield
        left, new_salt = _committed(index)
        if not os.fstat(held).st_nlink:
            return  # A daemon closed the store meanwhile, and SQLite moved the WAL into the file.
    finally:
        os.close(held)
    if left < frames and (new_salt in (salt, 0) or not _has_header(Path(f"{path}-wal"))):
        _leave_note(path, detail := f"only {left:,} of the {frames:,} pages in {path.name}-wal can be read")
        raise damaged(path, detail)


def check_pages(database: sqlite3.Connection) -> str:
    """Reads them all. Returns the first fault."""
    (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
    return "" if verdict == "ok" else str(verdict).removeprefix("*** in database main ***")


def examine(path: Path) -> None:
    """Every page of a store that is in use."""
    with watching(path), closing(open_reader(path)) as database:
        if fault := check_pages(database):
            raise met(path, fault)


def _committed(index: Path) -> tuple[int, int]:
    try:
        with index.open("rb") as file:
            return _INDEX_HEADER.unpack(file.read(_INDEX_HEADER.size))
    except (FileNotFoundError, struct.error):
        return 0, 0


def _has_header(log: Path) -> bool:
    """A sound one with another salt only means that the WAL has begun again."""
    with log.open("rb") as file:
        header = file.read(32).ljust(32, b"\xff")
    low = high = 0
    for first, second in struct.iter_unpack(">II" if header[3] & 1 else "<II", header[:24]):
        low = (low + first + high) & 0xFFFFFFFF
        high = (high + second + low) & 0xFFFFFFFF
    return (low, high) == struct.unpack(">II", header[24:])


def _pin(path: Path) -> None:
    with suppress(sqlite3.Error):
        _pins[path] = _pins.get(path) or open_reader(path)
        _pins[path].execute("PRAGMA user_version").fetchall()


def _note_of(path: Path) -> Path:
    return Path(f"{path}-damaged")


def _leave_note(path: Path, detail: object) -> None:
    with suppress(OSError):
        _note_of(path).write_text(f"{_state_of(path)}\n{detail}")


def _state_of(path: Path) -> str:
    """A note holds only until the files are mended or replaced."""
    found = (part.stat() for part in (path, Path(f"{path}-wal")) if part.exists())
    return " ".join(f"{one.st_size}@{one.st_mtime_ns}" for one in found)
