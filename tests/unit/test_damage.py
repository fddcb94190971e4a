"""A SQLite store that is damaged, foreign or too new is refused, and no byte of it changes."""

import gzip
import io
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from roost.model.errors import RoostError
from roost.store import damage, database, maintenance, places
from roost.store.damage import Unusable
from roost.store.database import Format, open_database, version_of

FORMAT = Format("CREATE TABLE jobs (id INTEGER PRIMARY KEY, record BLOB);")
ROWS, PAGE = 60, 4096


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    """One that was closed, and one as a crash left it: with half of its commits only in the WAL."""
    folder = tmp_path_factory.mktemp("originals")
    (folder / "closed").mkdir()
    with closing(open_database(folder / "closed/queue.db", FORMAT)) as writer:
        writer.execute("PRAGMA synchronous = OFF")
        for number in range(ROWS):
            with writer:
                writer.execute("INSERT INTO jobs VALUES (?, ?)", (number, bytes(1000)))
            if number == ROWS // 2:
                writer.execute("PRAGMA wal_checkpoint")
        shutil.copytree(folder / "closed", folder / "crashed")
    return folder


@pytest.fixture
def copy_of(originals, tmp_path):
    return lambda state: shutil.copytree(originals / state, tmp_path / state) / "queue.db"


def log_of(path):
    return Path(f"{path}-wal")


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def run(path, statement):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute(statement)


def contents(path):
    return {part.name: part.read_bytes() for part in (path, log_of(path)) if part.exists()}


def count(path):
    with closing(open_database(path, FORMAT)) as opened:
        return opened.execute("SELECT count(*) FROM jobs").fetchone()[0]


HARMS = {
    "newer": ("closed", lambda path: run(path, "PRAGMA user_version = 9"), "has format 9.*Upgrade Roost"),
    "foreign": ("closed", lambda path: run(path, "PRAGMA application_id = 1"), "not written by Roost"),
    "no table": ("closed", lambda path: run(path, "DROP TABLE jobs"), "has no table jobs"),
    "text": ("closed", lambda path: path.write_bytes(b"x" * 2 * PAGE), "not a database"),
    "empty": ("closed", lambda path: os.truncate(path, 0), "is empty"),
    "zeroed": ("closed", lambda path: overwrite(path, 0, bytes(path.stat().st_size)), "not a database"),
    "half": ("closed", lambda path: os.truncate(path, 8 * PAGE), "malformed"),
    "last bytes": ("closed", lambda path: os.truncate(path, path.stat().st_size - 10), "cut short"),
    "a page zeroed": ("closed", lambda path: overwrite(path, 6 * PAGE, bytes(PAGE)), "is damaged"),
    "a page flipped": ("closed", lambda path: overwrite(path, 6 * PAGE, b"\xf2" * PAGE), "is damaged"),
    "a page, with a WAL": ("crashed", lambda path: overwrite(path, 3 * PAGE, bytes(PAGE)), "is damaged"),
    "empty, with a WAL": ("crashed", lambda path: os.truncate(path, 0), "is empty"),
    "only a WAL": ("crashed", Path.unlink, "it is missing"),
    "no WAL": ("crashed", lambda path: log_of(path).unlink(), "queue.db-wal is missing"),
    "empty WAL": ("crashed", lambda path: os.truncate(log_of(path), 0), "only 0 of"),
    "half a WAL": ("crashed", lambda path: os.truncate(log_of(path), 9 * PAGE), "pages in queue.db-wal"),
    "WAL's header": ("crashed", lambda path: overwrite(log_of(path), 12, b"\xff" * 8), "only 0 of"),
    "WAL's middle": ("crashed", lambda path: overwrite(log_of(path), 9 * PAGE, b"\xff"), "pages in"),
}


@pytest.mark.parametrize("name", HARMS)
def test_it_is_refused_each_time_and_left_as_it_is(copy_of, name):
    state, harm, message = HARMS[name]
    harm(path := copy_of(state))
    before = contents(path)
    for _ in range(2):
        with pytest.raises(Unusable, match=f"{message}.*docs/stored-data.md"):
            open_database(path, FORMAT)
    with pytest.raises(Unusable):
        maintenance.back_up(path, FORMAT, io.BytesIO())
    assert contents(path) == before


def test_a_crash_is_no_damage_even_with_a_torn_write_or_without_the_index(copy_of, tmp_path):
    with log_of(path := copy_of("crashed")).open("ab") as log:
        log.write(b"\xff" * 5000)
    other = shutil.copytree(path.parent, tmp_path / "other") / path.name
    Path(f"{other}-shm").unlink()
    assert count(path) == count(other) == ROWS


def test_a_store_is_served_again_once_it_is_mended(copy_of):
    good = log_of(path := copy_of("crashed")).read_bytes()
    os.truncate(log_of(path), 9 * PAGE)
    with pytest.raises(Unusable):
        count(path)
    log_of(path).write_bytes(good)
    assert count(path) == ROWS


@pytest.mark.parametrize(
    "meet", [lambda path, _: damage.examine(path), lambda _, used: used.execute("SELECT * FROM jobs")]
)
def test_damage_that_is_met_in_use_is_remembered_and_closing_writes_nothing(copy_of, meet):
    overwrite(path := copy_of("crashed"), 3 * PAGE, bytes(PAGE))
    before = contents(path)
    assert version_of(path, FORMAT, checked_bytes=0) == 1
    with closing(places.SqliteConnection(database._connect(path), path)) as used, pytest.raises(Unusable):
        meet(path, used)
    assert contents(path) == before
    with pytest.raises(Unusable):
        version_of(path, FORMAT, checked_bytes=0)


@pytest.mark.parametrize("name", ["newer", "foreign", "empty", "half", "a page flipped"])
def test_a_bad_backup_is_refused_and_leaves_nothing(copy_of, name):
    HARMS[name][1](path := copy_of("closed"))
    with pytest.raises(RoostError, match=r"the backup .* use another"):
        maintenance.unpack(io.BytesIO(gzip.compress(path.read_bytes())), path.with_name("new.db"), FORMAT)
    assert os.listdir(path.parent) == [path.name]


def test_a_daemon_that_stops_while_a_tool_opens_its_store_is_no_damage(copy_of, monkeypatch):
    daemon = sqlite3.connect(path := copy_of("crashed"))
    daemon.execute("SELECT * FROM jobs").fetchall()

    def open_late(*arguments, **options):
        daemon.close()
        return damage.open_reader(*arguments, **options)

    monkeypatch.setattr(database, "open_reader", open_late)
    assert version_of(path, FORMAT) == 1
    assert not Path(f"{path}-damaged").exists()
