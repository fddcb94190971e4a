"""Changing a store's format, beside a connection that stays open."""

import sqlite3
from contextlib import closing

import pytest

from roost.model.errors import RoostError
from roost.store.database import Format, Migration, open_database, version_of
from roost.store.maintenance import migrate

OLD = Format("CREATE TABLE jobs (id INTEGER);")
STEPS = (
    Migration("ALTER TABLE jobs ADD COLUMN note TEXT", "ALTER TABLE jobs DROP COLUMN note"),
    Migration("CREATE INDEX by_note ON jobs (note)", "DROP INDEX by_note"),
)
NEW = Format("CREATE TABLE jobs (id INTEGER, note TEXT); CREATE INDEX by_note ON jobs (note);", STEPS)


@pytest.fixture
def path(tmp_path):
    with closing(open_database(tmp_path / "queue.db", OLD)) as database, database:
        database.execute("INSERT INTO jobs VALUES (1)")
    return tmp_path / "queue.db"


def test_a_store_is_migrated_only_when_told_and_goes_back_whole(path):
    with closing(open_database(path, NEW)) as daemon:
        assert version_of(path, OLD) == 1
        assert migrate(path, NEW, 3)
        assert not migrate(path, NEW, 3)
        with daemon:
            daemon.execute("INSERT INTO jobs (id) VALUES (2)")
        with pytest.raises(RoostError, match="has format 3"):
            open_database(path, OLD)
        assert version_of(path.with_suffix(".format-1"), OLD) == 1
        assert migrate(path, NEW, 1)
    with closing(open_database(path, OLD)) as database:
        assert database.execute("SELECT * FROM jobs").fetchall() == [(1,), (2,)]


def test_a_migration_that_fails_changes_nothing(path):
    with pytest.raises(sqlite3.Error):
        migrate(path, Format("", (STEPS[0], Migration("DROP TABLE missing", ""))), 3)
    with closing(open_database(path, OLD)) as database:
        assert database.execute("SELECT * FROM jobs").fetchall() == [(1,)]


def test_a_format_from_before_the_migrations_is_refused(path):
    with pytest.raises(RoostError, match="has format 1, which this Roost does not read"):
        open_database(path, Format(NEW.schema, oldest=2))
