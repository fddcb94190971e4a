"""Small things that the head keeps beside its queue. No backup has them."""

import threading
from contextlib import closing

from roost.store import places
from roost.store.database import Format
from roost.store.sql import upsert

FILE = "notes.db"
FORMAT = Format("CREATE TABLE notes (name TEXT PRIMARY KEY, record BLOB NOT NULL);")
#: The machines that the head has started, and the time of the latest backup.
POWER, BACKUP = "power", "backup"

_turn = threading.Lock()


def read(home: places.Home, name: str) -> bytes:
    """Nothing if there is no such note."""
    if not (place := home / FILE).exists():
        return b""
    with _turn, closing(places.writer(place, FORMAT)) as database:
        return b"".join(
            row[0] for row in database.execute("SELECT record FROM notes WHERE name = ?", (name,))
        )


def write(home: places.Home, name: str, record: bytes) -> None:
    """On disk when it returns."""
    with _turn, closing(places.writer(home / FILE, FORMAT)) as database, database.transaction():
        database.commit([(upsert("notes", "name"), [(name, record)])])
