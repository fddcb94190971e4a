"""Which kind of store a head's settings choose, and that they do not leave a queue behind."""

import os
from pathlib import Path

from roost.config.daemons import HeadConfig
from roost.model.errors import RoostError
from roost.store import queue
from roost.store.places import Home

#: In the state folder, once the queue is in PostgreSQL. Any SQLite files there are from before.
MARK = "in-postgresql"
#: Likewise, once this head knows that its database has had a queue.
SEEN = "queue-seen"


def home_of(config: HeadConfig) -> Home:
    """A site on SQLite never imports psycopg."""
    if not config.database:
        return Path(config.state_dir)
    from roost.store.postgres import Server

    return Server(config.database)


def mark(folder: Path, name: str = MARK) -> None:
    with (folder / name).open("a") as file:
        os.fsync(file.fileno())


def check_choice(config: HeadConfig) -> None:
    mark, file = Path(config.state_dir, MARK), Path(config.state_dir, queue.FILE)
    if config.database and file.exists() and not mark.exists():
        raise RoostError(
            f"the queue is still in {file}; `roost store move` moves it to {config.database}: see docs/standby.md"
        )
    if not config.database and mark.exists():
        raise RoostError(
            f"{mark} says that the queue is in PostgreSQL, and the settings name no database;"
            " name it, or restore a backup to go back to SQLite"
        )
