"""Replaces the head's queue with a SQLite file: the last step of a restore, and a move to PostgreSQL."""

import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory

from roost.config.daemons import HeadConfig
from roost.model.errors import RoostError
from roost.store import audit, copying, database, homes, notes, passes, places, queue, trends
from roost.store.database import Format

#: The head's stores, by file.
STORES = {store.FILE: store.FORMAT for store in (queue, passes, trends, notes)}


@contextmanager
def taken(config: HeadConfig, purpose: str) -> Iterator[places.Home]:
    """No head uses the stores meanwhile. Raises RoostError if one does now."""
    database.lock_folder(folder := Path(config.state_dir))
    if isinstance(home := homes.home_of(config), Path):
        yield home
        return
    from roost.store.leadership import alone, seat_of

    with alone(home, f"a {purpose} on {config.name}", seat_of(config.name, folder)) as server:
        yield server


def install(fresh: Path, home: places.Home) -> None:
    """The file, which is in the state folder, becomes the queue. An earlier one is set aside."""
    folder = fresh.parent
    if not isinstance(home, Path):
        copying.take_in(fresh, queue.FORMAT, home / queue.FILE)
        homes.mark(folder)
        return database.remove(fresh)
    replaced = f"replaced-{int(time.time())}.db"
    for part in reversed(database.parts(home / queue.FILE)):
        part.rename(folder / part.name.replace(queue.FILE, replaced))
    for name in STORES.keys() - {queue.FILE} if (mark := folder / homes.MARK).exists() else ():
        database.remove(folder / name)  # From before the move, so with tokens that were revoked since.
    os.sync()
    fresh.rename(home / queue.FILE)
    mark.unlink(missing_ok=True)
    return os.sync()


def move(config: HeadConfig, *, may_replace: bool) -> int | None:
    """Returns the number of rows, or None if it has been done before. The SQLite files stay as they are."""
    folder = Path(config.state_dir)
    if not config.database:
        raise RoostError("the head's settings name no database to move to; see docs/standby.md")
    if (folder / homes.MARK).exists():
        return None
    if not (folder / queue.FILE).exists():
        raise RoostError(f"there is no {folder / queue.FILE} to move")
    with taken(config, "move") as home:
        assert not isinstance(home, Path)
        if not may_replace and _is_used(home):
            raise RoostError(f"{home} has a queue of its own; --replace sets that aside")
        rows = 0
        for name, format in reversed(STORES.items()):
            with _copy_of(folder / name, format) as copy:
                with closing(places.writer(copy, format)) as store:
                    store.commit(audit.by_hand("move", str(home)) if name == queue.FILE else [])
                rows += copying.take_in(copy, format, home / name)
        homes.mark(folder)
    return rows


@contextmanager
def _copy_of(path: Path, format: Format) -> Iterator[Path]:
    """Opening it may migrate it, or make it if there is none."""
    with TemporaryDirectory(prefix="moving-", dir=path.parent) as folder:
        if database.version_of(path, format, checked_bytes=inf):
            database.copy(path, Path(folder, path.name))
        yield Path(folder, path.name)


def _is_used(home: places.Home) -> bool:
    """What an unfinished move has left is not, nor is the empty queue of a head that was started too soon."""
    if not (place := home / queue.FILE).exists():
        return False
    with closing(places.reader(place)) as store:
        query = "SELECT 1 FROM submissions, roost_heads.commits WHERE store = 'roost_queue' LIMIT 1"
        return bool(store.execute(query))
