"""Changing a store's format, beside a connection that stays open."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from benchmarks import history

from roost.model.audit import DeedFilter
from roost.model.errors import RoostError
from roost.model.job import JobId
from roost.store import audit, database, queue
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
    with pytest.raises(RoostError, match="keeps format 1"):
        migrate(path, Format("", (STEPS[0], Migration("DROP TABLE missing", ""))), 3)
    with closing(open_database(path, OLD)) as database:
        assert database.execute("SELECT * FROM jobs").fetchall() == [(1,)]


def test_a_format_from_before_the_migrations_is_refused(path):
    with pytest.raises(RoostError, match="has format 1, which this Roost does not read"):
        open_database(path, Format(NEW.schema, oldest=2))


@pytest.mark.parametrize("is_urgent", [True, False], ids=["urgent", "in a pool"])
def test_a_migration_that_cannot_wait_is_made_on_opening_after_a_copy(path, is_urgent, monkeypatch):
    monkeypatch.setattr(database, "_migrates_at_once", not is_urgent)
    open_database(path, NEW._replace(migrations=(STEPS[0]._replace(is_urgent=is_urgent), STEPS[1]))).close()
    assert version_of(path, NEW) == (2 if is_urgent else 3)
    assert version_of(path.with_suffix(".format-1"), OLD) == 1


def test_nothing_is_migrated_without_a_copy(path):
    path.with_suffix(".format-1").mkdir()
    with pytest.raises((RoostError, OSError)):
        migrate(path, NEW, 3)
    assert version_of(path, NEW) == 1


def layout(path, script=""):
    """Each table's and index's definition, but for white space and quotes."""
    with closing(sqlite3.connect(path)) as opened:
        opened.executescript(script)
        rows = opened.execute(
            "SELECT name, sql FROM sqlite_master WHERE sql != '' AND name != 'sqlite_sequence'"
        )
        return {name: "".join(text.replace('"', "").split()) for name, text in rows}


def test_the_queue_goes_to_each_earlier_format_and_back_with_its_jobs(tmp_path):
    def answers():
        with closing(queue.QueueStore(path)) as store:
            last = store.load().last_submission
            tallies = [store.tally(JobId(number)) for number in range(1, last + 1)]
            return last, tallies, store.history(None, None, 1000), store.receipts("t"), store.seal_key()

    history.fill(path := tmp_path / "queue.db", 150)
    fresh = layout(path, "INSERT INTO receipts (token, selection, changed) VALUES ('t', 0, 5)")
    before = answers()
    for number in range(queue.FORMAT.oldest, queue.FORMAT.latest):
        assert migrate(path, queue.FORMAT, number)
        released = layout(":memory:", (Path(__file__).parent / f"formats/queue-{number}.sql").read_text())
        assert layout(path).items() >= released.items()
        assert answers() == before
        assert layout(path) == fresh
    with closing(queue.QueueStore(path)) as store:
        deeds, _ = audit.page(store.reader, DeedFilter(action="migrate"), None)
    assert [deed.subject for deed in deeds[-2:]] == ["format 6 to 7", "format 7 to 6"]
