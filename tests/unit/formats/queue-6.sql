-- The queue as Roost 0.3.0 made it.
CREATE TABLE submissions (id INTEGER PRIMARY KEY, owner TEXT NOT NULL, token TEXT NOT NULL, record BLOB NOT NULL);
CREATE TABLE arrays (
    submission INTEGER NOT NULL, first INTEGER NOT NULL, record BLOB NOT NULL, PRIMARY KEY (submission, first)
);
CREATE TABLE live (
    submission INTEGER, stop INTEGER, record BLOB NOT NULL, PRIMARY KEY (submission, stop)
) WITHOUT ROWID;
CREATE TABLE history (
    position INTEGER PRIMARY KEY, submission INTEGER NOT NULL, first INTEGER NOT NULL, stop INTEGER NOT NULL,
    owner TEXT NOT NULL, state TEXT NOT NULL, record BLOB NOT NULL, ce TEXT, UNIQUE (submission, stop)
);
CREATE INDEX history_by_owner ON history (owner, position);
CREATE INDEX history_by_ce ON history (ce) WHERE ce IS NOT NULL;
CREATE INDEX history_by_submission ON history (submission);
CREATE TABLE events (
    number INTEGER PRIMARY KEY, submission INTEGER NOT NULL, first INTEGER NOT NULL, stop INTEGER NOT NULL,
    record BLOB NOT NULL
);
CREATE INDEX events_by_submission ON events (submission);
CREATE TABLE to_log (
    host TEXT, account TEXT, event INTEGER, first INTEGER NOT NULL, PRIMARY KEY (host, account, event)
) WITHOUT ROWID;
CREATE TABLE machines (name TEXT PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE pauses (kind TEXT, name TEXT, record BLOB NOT NULL, PRIMARY KEY (kind, name));
CREATE TABLE reservations (name TEXT PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE usage (
    share_group TEXT, owner TEXT, amount REAL NOT NULL, time REAL NOT NULL, PRIMARY KEY (share_group, owner)
) WITHOUT ROWID;
CREATE TABLE interests (submission INTEGER PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE letters (id TEXT PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE receipts (token TEXT, selection INTEGER, changed INTEGER NOT NULL, UNIQUE (token, selection));
CREATE TABLE site (seal_key BLOB NOT NULL, ids_from INTEGER NOT NULL);
INSERT INTO site VALUES (randomblob(32), 0);
CREATE TABLE graphs (submission INTEGER PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE graph_states (submission INTEGER PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE graph_nodes (
    submission INTEGER, position INTEGER, record BLOB NOT NULL, PRIMARY KEY (submission, position)
) WITHOUT ROWID;
CREATE TABLE leases (account TEXT PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE rollups (
    series INTEGER, period INTEGER, owner TEXT, share_group TEXT, queue TEXT, vo TEXT,
    jobs REAL NOT NULL, failed REAL NOT NULL, cancelled REAL NOT NULL, started REAL NOT NULL, wait_seconds REAL NOT NULL, walltime_asked REAL NOT NULL, walltime_used REAL NOT NULL, wall_seconds REAL NOT NULL, core_seconds REAL NOT NULL, cpu_seconds REAL NOT NULL, gpu_seconds REAL NOT NULL, hepscore_seconds REAL NOT NULL, memory_asked REAL NOT NULL, memory_used REAL NOT NULL,
    PRIMARY KEY (series, period, owner, share_group, queue, vo)
) WITHOUT ROWID;
CREATE TABLE catalogue (
    submission INTEGER, state TEXT, name TEXT, queue TEXT, share_group TEXT, owner TEXT NOT NULL,
    jobs INTEGER NOT NULL, PRIMARY KEY (submission, state, name, queue, share_group)
) WITHOUT ROWID;
CREATE INDEX catalogue_by_owner ON catalogue (owner);
CREATE TABLE awaited (waiter INTEGER, subject INTEGER, PRIMARY KEY (waiter, subject)) WITHOUT ROWID;
CREATE INDEX awaited_by_subject ON awaited (subject);
