"""Backups, checks and migrations. All work beside a running daemon.

A backup is a SQLite file whatever it was made from. Copies go beside a file, and for PostgreSQL in `folder`.
"""

import gzip
import os
import shutil
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from pathlib import Path
from typing import BinaryIO

from roost.model.errors import RoostError
from roost.store import copying, database
from roost.store.damage import Unusable
from roost.store.database import Format
from roost.store.database import parts as parts
from roost.store.database import remove as remove
from roost.store.places import Place


def back_up(place: Place, format: Format, target: BinaryIO, folder: Path | None = None) -> None:
    """Write the store as it is at one instant, as a gzip file whose header has that instant."""
    taken = time.time()
    with (
        _snapshot(place, format, folder) as snapshot,
        snapshot.open("rb") as plain,
        gzip.GzipFile(snapshot.stem, "wb", 3, target, taken) as packed,
    ):
        shutil.copyfileobj(plain, packed)
    target.flush()


def unpack(source: BinaryIO, path: Path, format: Format) -> float:
    """Returns when the backup was taken. Nothing is left of one that is refused."""
    remove(path)
    try:
        with gzip.GzipFile(fileobj=source) as packed, path.open("wb") as plain:
            shutil.copyfileobj(packed, plain)
            plain.flush()
            os.fsync(plain.fileno())
        check(path, format)
    except (gzip.BadGzipFile, EOFError, zlib.error, Unusable) as error:
        remove(path)
        reason = error.finding if isinstance(error, Unusable) else f"is damaged: {error}"
        raise RoostError(f"the backup {reason}. Nothing has been changed; use another") from None
    return packed.mtime or 0


def version_of(place: Place, format: Format) -> int:
    """Zero if there is no such store. Raises Unusable if it cannot be served."""
    return (
        database.version_of(place, format) if isinstance(place, Path) else copying.version_of(place, format)
    )


def check(place: Place, format: Format, folder: Path | None = None) -> None:
    """Every page of a file, however many there are. In PostgreSQL, every row is read and its keys are tried."""
    if not isinstance(place, Path):
        with _snapshot(place, format, folder):
            return
    if not database.version_of(place, format, checked_bytes=inf):
        raise RoostError(f"there is no {place}")


def migrate(place: Place, format: Format, wanted: int, folder: Path | None = None) -> bool:
    """Forward or back, all or nothing, with a copy kept. Returns whether anything changed."""
    if not format.oldest <= wanted <= format.latest:
        raise RoostError(f"this Roost cannot give {place} format {wanted}")
    if (found := version_of(place, format)) in (0, wanted):
        return False
    if isinstance(place, Path):
        database.change_format(place, format, found, wanted)
    else:
        copying.change_format(place, format, found, wanted, _beside(place, folder, f".format-{found}"))
    return True


def _beside(place: Place, folder: Path | None, suffix: str) -> Path:
    if isinstance(place, Path):
        return place.with_suffix(suffix)
    assert folder
    return folder / f"{place.name}{suffix}"


@contextmanager
def _snapshot(place: Place, format: Format, folder: Path | None) -> Iterator[Path]:
    snapshot = _beside(place, folder, f".backup-{os.getpid()}")
    try:
        if isinstance(place, Path):
            check(place, format)
            database.copy(place, snapshot)
        else:
            copying.export(place, format, snapshot)
        yield snapshot
    finally:
        snapshot.unlink(missing_ok=True)
