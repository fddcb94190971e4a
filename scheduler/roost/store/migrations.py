"""The steps between the formats of the head's queue. They say what each format was, so they never change."""

from roost.store.database import Migration


def _rebuilt(table: str, definition: str, rows: str) -> str:
    """SQLite alters a key only so. The indexes go with the old table."""
    return (
        f"CREATE TABLE rebuilt {definition}; INSERT INTO rebuilt SELECT {rows};"
        f" DROP TABLE {table}; ALTER TABLE rebuilt RENAME TO {table};"
    )


_POSITION = "position INTEGER PRIMARY KEY AUTOINCREMENT"
_HISTORY = (
    "submission INTEGER NOT NULL, first INTEGER NOT NULL, stop INTEGER NOT NULL, owner TEXT NOT NULL,"
    " state TEXT NOT NULL, record BLOB NOT NULL, ce TEXT, UNIQUE (submission, stop)"
)
_RECEIPTS = "token TEXT, selection INTEGER, changed INTEGER NOT NULL, UNIQUE (token, selection)"

#: Format 6 was only ever in SQLite. Going back leaves the new tables, which it does not mind.
_TO_7 = Migration(
    _rebuilt("history", f"({_POSITION}, {_HISTORY})", "* FROM history")
    + _rebuilt("letters", f"({_POSITION}, id TEXT UNIQUE, record BLOB NOT NULL)", "rowid, * FROM letters")
    + _rebuilt("receipts", f"({_POSITION}, {_RECEIPTS})", "rowid, * FROM receipts")
    + _rebuilt(
        "catalogue",
        "(submission INTEGER, state TEXT, digest BLOB, queue TEXT, share_group TEXT, owner TEXT NOT NULL,"
        " name BLOB NOT NULL, jobs INTEGER NOT NULL, PRIMARY KEY (submission, state, digest, queue, share_group))"
        " WITHOUT ROWID",
        "submission, state, CAST(name AS BLOB), queue, share_group, owner, CAST(name AS BLOB), jobs FROM catalogue",
    )
    + f"""
    CREATE INDEX history_by_owner ON history (owner, position);
    CREATE INDEX history_by_ce ON history (ce, position) WHERE ce IS NOT NULL;
    CREATE INDEX history_by_submission ON history (submission, position);
    CREATE INDEX catalogue_by_owner ON catalogue (owner, submission);
    DROP INDEX events_by_submission;
    CREATE INDEX events_by_submission ON events (submission, number);
    CREATE TABLE IF NOT EXISTS audit ({_POSITION}, id TEXT NOT NULL UNIQUE, record BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS marks (name TEXT PRIMARY KEY, value REAL NOT NULL);
    CREATE TABLE IF NOT EXISTS doomed (submission INTEGER PRIMARY KEY)
    """,
    _rebuilt("history", f"(position INTEGER PRIMARY KEY, {_HISTORY})", "* FROM history")
    + _rebuilt(
        "letters", "(id TEXT PRIMARY KEY, record BLOB NOT NULL)", "id, record FROM letters ORDER BY position"
    )
    + _rebuilt("receipts", f"({_RECEIPTS})", "token, selection, changed FROM receipts ORDER BY position")
    + _rebuilt(
        "catalogue",
        "(submission INTEGER, state TEXT, name TEXT, queue TEXT, share_group TEXT, owner TEXT NOT NULL,"
        " jobs INTEGER NOT NULL, PRIMARY KEY (submission, state, name, queue, share_group)) WITHOUT ROWID",
        "submission, state, CAST(name AS TEXT), queue, share_group, owner, sum(jobs) FROM catalogue"
        " GROUP BY submission, state, name, queue, share_group",
    )
    + """
    CREATE INDEX history_by_owner ON history (owner, position);
    CREATE INDEX history_by_ce ON history (ce) WHERE ce IS NOT NULL;
    CREATE INDEX history_by_submission ON history (submission);
    CREATE INDEX catalogue_by_owner ON catalogue (owner);
    DROP INDEX events_by_submission;
    CREATE INDEX events_by_submission ON events (submission)
    """,
    is_urgent=True,
)

OLDEST, FIRST_IN_POSTGRESQL = 6, 7
QUEUE = (_TO_7,)
