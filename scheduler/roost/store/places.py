"""Where the head's stores are: each is a file in its state folder, or a schema in its PostgreSQL database."""

from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from roost.store.database import Format, open_database, open_reader
from roost.store.sql import Connection
from roost.store.sqlite import SqliteConnection

if TYPE_CHECKING:
    from roost.store.postgres import Schema, Server

#: `home / FILE` is a place.
Home: TypeAlias = "Path | Server"
Place: TypeAlias = "Path | Schema"


def writer(place: Place, format: Format) -> Connection:
    """Creates the store if there is none. One of a newer format, or another program's, is left untouched."""
    return (
        SqliteConnection(open_database(place, format), place)
        if isinstance(place, Path)
        else place.writer(format)
    )


def reader(place: Place) -> Connection:
    return SqliteConnection(open_reader(place), place) if isinstance(place, Path) else place.reader()
