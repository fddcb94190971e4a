"""What SQLite and PostgreSQL must do alike, and copies between them."""

import shutil
import signal
from contextlib import closing

import pytest
from tests.support.postgres import server

from roost.model.errors import RoostError
from roost.store import copying, notes, places, queue
from roost.store.database import Format, Migration
from roost.store.leadership import Leadership, alone
from roost.store.sql import Unavailable, upsert
from roost.wire import pki

FORMAT = Format("""
CREATE TABLE things (
    position INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE, size INTEGER, part REAL, record BLOB
);
""")
NEXT = Format(
    f"{FORMAT.schema} ALTER TABLE things ADD COLUMN note TEXT;",
    (Migration("ALTER TABLE things ADD COLUMN note TEXT", "ALTER TABLE things DROP COLUMN note"),),
)
PUT = upsert("things", "name", "size, part, record")
NAMES = ["", "a", "B", "a\0", "a\0b", "a\1", "a\1\1", "a\2", "a b", "a'; -- ? :x $1", "a\\", "é", "_z", "😀"]
ROWS = [(name, (1 << 63) - 1 - n, 0.1 * n, name.encode()) for n, name in enumerate(NAMES)]
ROWS += [("least", -(1 << 63), 1e-320, None)]
READ = "SELECT name, size, part, record FROM things ORDER BY name"


def filled(place):
    """The highest position has been used, and is free again."""
    with closing(places.writer(place, FORMAT)) as store:
        store.commit(
            [(PUT, [*ROWS, ("gone", 0, 0, b"")]), ("DELETE FROM things WHERE name = ?", [("gone",)])]
        )
    return place


def check(place):
    with closing(places.writer(place, NEXT)) as store:
        assert store.execute(READ) == sorted(ROWS)
        store.commit([(PUT, [("new", 0, 0, b"")])])
        assert (
            store.execute("SELECT position FROM things WHERE name = :name", {"name": "new"})[0][0]
            > len(ROWS) + 1
        )


def test_values_come_back_in_the_order_of_their_bytes_and_no_position_is_used_again(home):
    check(filled(home / "things.db"))


def test_a_name_of_any_length_can_be_a_key(home):
    long = "".join(chr(0x4E00 + n * 7919 % 20_000) for n in range(5000))
    with closing(places.writer(home / "things.db", FORMAT)) as store:
        store.commit([(PUT, [(f"{long}a", 1, 0, b""), (f"{long}b", 2, 0, b""), (f"{long}a", 3, 0, b"")])])
        assert store.execute("SELECT size FROM things WHERE name = ?", (f"{long}a",)) == [(3,)]
        assert store.execute("SELECT sum(size) FROM things") == [(5,)]


def test_a_batch_with_text_that_cannot_be_encoded_leaves_nothing(home):
    with closing(places.writer(home / "things.db", FORMAT)) as store:
        with pytest.raises(UnicodeEncodeError):
            store.commit([(PUT, [("good", 0, 0, b""), ("\udc80", 0, 0, b"")])])
        store.commit([(PUT, [("next", 0, 0, b"")])])
        assert store.execute("SELECT name FROM things") == [("next",)]


def test_other_queries_may_come_between_the_rows_of_a_long_read(home):
    with closing(places.writer(home / "things.db", FORMAT)) as store:
        store.commit([(PUT, [(str(n), n, 0, b"") for n in range(4500)])])
        sizes = [
            size
            if size % 1000
            else store.execute("SELECT size FROM things WHERE name = ?", (str(size),))[0][0]
            for (size,) in store.stream("SELECT size FROM things ORDER BY position")
        ]
    assert sizes == list(range(4500))


def test_notes_are_replaced(home):
    assert notes.read(home, notes.POWER) == b""
    for record in (b"old", b"new"):
        notes.write(home, notes.POWER, record)
    assert (notes.read(home, notes.POWER), notes.read(home, notes.BACKUP)) == (b"new", b"")


@pytest.mark.slow
def test_a_store_of_an_earlier_format_goes_there_and_back_whole(postgres, tmp_path):
    schema, source = server(postgres.unused()) / "things.db", filled(tmp_path / "source.db")
    before = source.read_bytes()
    assert copying.take_in(source, NEXT, schema) == len(ROWS)
    copying.export(schema, NEXT, tmp_path / "back.db")
    assert (source.read_bytes(), copying.version_of(schema, NEXT)) == (before, 1)
    check(schema)
    check(tmp_path / "back.db")


@pytest.mark.slow
def test_a_copy_that_differs_replaces_nothing(postgres, tmp_path):
    schema = filled(server(postgres.unused()) / "things.db")
    rounding = Format(FORMAT.schema.replace("part REAL", "part FLOAT4"))
    with pytest.raises(RoostError, match=r"does not give back|out of range"):
        copying.take_in(filled(tmp_path / "source.db"), rounding, schema)
    check(schema)


@pytest.mark.slow
def test_postgresql_is_migrated_beside_a_head_with_a_copy_first(postgres, tmp_path):
    schema = filled(server(postgres.unused()) / "things.db")
    with closing(places.writer(schema, NEXT)) as head:
        head.commit([(PUT, ROWS[:1])])
        copying.change_format(schema, NEXT, 1, 2, tmp_path / "copy")
        head.commit([(PUT, ROWS[:1])])
        with pytest.raises(RoostError, match="has format 2"):
            places.writer(schema, FORMAT)
        broken = Format(
            NEXT.schema, (Migration("", "ALTER TABLE things DROP COLUMN note; DROP TABLE missing"),)
        )
        with pytest.raises(RoostError, match="missing"):
            copying.change_format(schema, broken, 2, 1, tmp_path / "other")
        copying.change_format(schema, NEXT, 2, 1, tmp_path / "other")
    check(schema)
    check(tmp_path / "copy")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setup", "complaint"),
    [
        (
            "CREATE TABLE public.invoices (id int)",
            "was not written by Roost: it has the table public.invoices",
        ),
        ("CREATE SCHEMA roost_queue; CREATE TABLE roost_queue.live (id int)", "was not written by Roost"),
        (
            "CREATE SCHEMA roost_queue; CREATE TABLE roost_queue.roost_format AS SELECT 999 AS version",
            "has format 999",
        ),
    ],
)
def test_a_database_that_is_not_for_this_roost_is_left_untouched(postgres, setup, complaint):
    database = postgres.unused()
    postgres.sql(f"SET ROLE roost; {setup}", database["name"])
    before = postgres.sql(listing := "SELECT oid FROM pg_class ORDER BY oid", database["name"])
    head = Leadership(server(database), "a", "a")
    with pytest.raises(RoostError, match=complaint):
        head.bid([])
    head.release()
    with pytest.raises(RoostError, match=complaint):
        queue.QueueStore(server(database) / queue.FILE)
    assert postgres.sql(listing, database["name"]) == before
    postgres.sql("DROP TABLE IF EXISTS invoices", database["name"])


@pytest.mark.slow
def test_an_administrators_table_beside_a_store_does_no_harm(postgres):
    database = postgres.unused()
    place = filled(server(database) / "things.db")
    postgres.sql("CREATE TABLE heartbeat (beat int)", database["name"])
    check(place)
    postgres.sql("DROP TABLE heartbeat", database["name"])


@pytest.mark.slow
def test_a_server_that_could_lose_or_refuse_jobs_is_named(postgres):
    latin = postgres.database("TEMPLATE template0 ENCODING 'LATIN1'")
    with pytest.raises(RoostError, match="has the encoding LATIN1"):
        Leadership(server(latin), "a", "a").bid([])
    database = postgres.unused()
    try:
        postgres.stop(signal.SIGQUIT)
        postgres.start(fsync="off")
        head = Leadership(server(database), "a", "a")
        head.bid([])
        head.release()
        assert "has fsync off" in head.warning
        postgres.sql(f"ALTER DATABASE {latin['name']} SET default_transaction_read_only = on")
        with pytest.raises(Unavailable, match="read-only"):
            Leadership(server(latin), "a", "a").bid([])
    finally:
        postgres.stop()
        postgres.start()


@pytest.mark.slow
def test_a_leader_can_migrate_its_own_store(postgres, tmp_path):
    with alone(server(postgres.unused()), "a", "a") as fenced:
        copying.change_format(schema := filled(fenced / "things.db"), NEXT, 1, 2, tmp_path / "copy")
        assert copying.version_of(schema, NEXT) == 2
    check(tmp_path / "copy")


@pytest.mark.slow
def test_a_server_does_not_end_an_idle_session(postgres):
    database = postgres.unused()
    postgres.sql(f"ALTER DATABASE {database['name']} SET idle_session_timeout = '1h'")
    with closing((server(database) / "things.db").reader()) as connection:
        assert connection.execute("SELECT current_setting('idle_session_timeout')") == [("0",)]


@pytest.mark.slow
def test_a_login_by_password_over_tls_reads_nothing_in_the_home_folder(postgres, tmp_path, monkeypatch):
    database, key, data = postgres.unused(), pki.new_key(), postgres.folder / "data"
    (tmp_path / "ca.crt").write_bytes(ca := pki.new_ca(key, "site"))
    (data / "server.crt").write_bytes(pki.sign(key, ca, pki.public_key(key), "db", hosts=["127.0.0.1"]))
    (data / "server.key").write_bytes(key)
    (data / "server.key").chmod(0o600)
    shutil.chown(data / "server.key", data.stat().st_uid)
    (tmp_path / ".postgresql/postgresql.crt").mkdir(parents=True)  # Not even root can read that.
    monkeypatch.setenv("HOME", str(tmp_path))
    try:
        postgres.stop(signal.SIGQUIT)
        postgres.start(ssl="on")
        assert not (server(database, tls="verify-full", ca=f"{tmp_path}/ca.crt") / "things.db").exists()
    finally:
        postgres.stop(signal.SIGQUIT)
        postgres.start()
