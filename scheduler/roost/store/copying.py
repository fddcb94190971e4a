"""Copies a store between a SQLite file and PostgreSQL. Backups, restores, migrations and moves are made of that."""

import hashlib
import time
from collections.abc import Iterable
from contextlib import closing
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from roost.model.errors import RoostError
from roost.store import database, places, spelling
from roost.store.database import Format
from roost.store.sql import Connection, marks, run_script

if TYPE_CHECKING:
    from roost.store.postgres import Schema

_ROWS_PER_WRITE = 2000
#: Each column that numbers its rows, with the last number that it gave out.
_SEQUENCES = """
SELECT relname, attname, coalesce(pg_sequence_last_value(pg_get_serial_sequence(attrelid::regclass::text, attname)), 0)
FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid
WHERE attidentity != '' AND relkind = 'r' AND relnamespace = current_schema()::regnamespace
"""


def export(schema: "Schema", format: Format, path: Path) -> None:
    """Write a file with the store as it is at one instant, while a head goes on using it."""
    with TemporaryDirectory(prefix="exporting-", dir=path.parent) as folder, schema.snapshot() as source:
        if not (found := schema.version(source, format)):
            raise RoostError(f"there is no {schema}")
        draft = Path(folder, path.name)
        with closing(places.writer(draft, _as_of(format, found))) as target, target.transaction():
            for table, columns in _tables(target).items():
                _copy(source, target, table, columns)
            for table, _, last in source.execute(_SEQUENCES):
                target.execute("DELETE FROM sqlite_sequence WHERE name = ?", (table,))
                target.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, last))
        database.copy(draft, path)


def take_in(path: Path, format: Format, schema: "Schema") -> int:
    """Make the store from a file, all or nothing, and read it back. Any earlier one is set aside.

    Returns the number of rows.
    """
    found, rows = database.version_of(path, format), 0
    with closing(places.reader(path)) as source, closing(schema.reader()) as target, target.transaction():
        if target.execute("SELECT 1 FROM pg_namespace WHERE nspname = ?", (schema.name,)):
            target.execute(f"ALTER SCHEMA {schema.name} RENAME TO {schema.name}_replaced_{time.time_ns()}")
        schema.create(target, _as_of(format, found))
        for table, columns in _tables(source).items():
            rows += _copy(source, target, table, columns)
            query = f"SELECT {', '.join(columns)} FROM {table}"
            if _digest(source.stream(query)) != _digest(target.stream(query)):
                raise RoostError(
                    f"{schema} does not give back the {table} of {path}; nothing has been changed"
                )
            target.execute(f"ANALYZE {table}")
        for table, column, _ in target.execute(_SEQUENCES):
            for (last,) in source.execute(
                "SELECT seq FROM sqlite_sequence WHERE name = ? AND seq > 0", (table,)
            ):
                target.execute("SELECT setval(pg_get_serial_sequence(?, ?), ?)", (table, column, last))
    return rows


def version_of(schema: "Schema", format: Format) -> int:
    with closing(schema.reader()) as connection:
        schema.server.vet(connection)
        return schema.version(connection, format)


def change_format(schema: "Schema", format: Format, found: int, wanted: int, copy: Path) -> None:
    """All or nothing, once there is a copy in that file."""
    export(schema, format, copy)
    with closing(schema.reader()) as connection, connection.transaction():
        if not connection.execute(
            "UPDATE roost_format SET version = ? WHERE version = ? RETURNING 1", (wanted, found)
        ):
            raise RoostError(f"something else has changed the format of {schema}")
        run_script(connection, format.steps(found, wanted))
        connection.commit(format.on_migration(found, wanted))


def _as_of(format: Format, version: int) -> Format:
    return Format(f"{format.schema} {format.steps(format.latest, version)};", oldest=version)


def _tables(file: Connection) -> dict[str, list[str]]:
    query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    return {
        table: [name for (name,) in file.execute("SELECT name FROM pragma_table_info(?)", (table,))]
        for (table,) in file.execute(query)
    }


def _copy(source: Connection, target: Connection, table: str, columns: list[str]) -> int:
    target.execute(f"DELETE FROM {table}")  # A schema may come with rows.
    names, count = ", ".join(columns), 0
    rows = source.stream(f"SELECT {names} FROM {table}")
    while some := list(islice(rows, _ROWS_PER_WRITE)):
        target.commit([(f"INSERT INTO {table} ({names}) VALUES ({marks(columns)})", some)])
        count += len(some)
    return count


def _digest(rows: Iterable[tuple[Any, ...]]) -> int:
    """The same in any order."""
    shown = (repr([spelling.stored(one) if isinstance(one, str) else one for one in row]) for row in rows)
    return sum(int.from_bytes(hashlib.blake2b(text.encode(), digest_size=16).digest()) for text in shown)
