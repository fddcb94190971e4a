"""Backups, checks and migrations of a SQLite store. All work beside a running daemon."""

import gzip
import os
import shutil
import time
import zlib
from math import inf
from pathlib import Path
from typing import BinaryIO

from roost.model.errors import RoostError
from roost.store.damage import Unusable
from roost.store.database import Format, change_format, copy, version_of
from roost.store.database import parts as parts
from roost.store.database import remove as remove


def back_up(path: Path, format: Format, target: BinaryIO) -> None:
    """Write the store as it is at one instant, as a gzip file whose header has that instant."""
    check(path, format)
    snapshot, taken = path.with_suffix(f".backup-{os.getpid()}"), time.time()
    try:
        copy(path, snapshot)
        with snapshot.open("rb") as plain, gzip.GzipFile(path.name, "wb", 3, target, taken) as packed:
            shutil.copyfileobj(plain, packed)
        target.flush()
    finally:
        snapshot.unlink(missing_ok=True)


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


def check(path: Path, format: Format) -> None:
    """Every page, however many there are."""
    if not version_of(path, format, checked_bytes=inf):
        raise RoostError(f"there is no {path}")


def migrate(path: Path, format: Format, wanted: int) -> bool:
    """Forward or back, all or nothing, with a copy kept beside the store. Returns whether anything changed."""
    if not format.oldest <= wanted <= format.latest:
        raise RoostError(f"this Roost cannot give {path} format {wanted}")
    if (found := version_of(path, format)) in (0, wanted):
        return False
    change_format(path, format, found, wanted)
    return True
