"""Turns the ledger's changes into the statements that store them."""

from collections.abc import Iterable
from itertools import accumulate

from msgspec import msgpack
from msgspec.structs import replace

from roost.core.ledger import Changes
from roost.model.job import Jobs
from roost.model.spec import JobArray
from roost.store import catalogue, graphs
from roost.store.sql import Batch, upsert

_encode = msgpack.Encoder().encode
_RECEIPTS_KEPT = 200_000
_PUT_ARRAY = "INSERT INTO arrays VALUES (?, ?, ?)"
_PUT_LIVE = upsert("live", "submission, stop")
_PUT_MACHINE = upsert("machines", "name")
_PUT_LEASE = upsert("leases", "account")
_PUT_RECEIPT = upsert("receipts", "token, selection", "changed")
_PUT_USAGE = upsert("usage", "share_group, owner", "amount, time")


def prepare(changes: Changes) -> Batch:
    """Encode the changes, so that the state they point into is free to move on."""
    arrays: list[tuple[object, ...]] = []
    for submission in changes.submissions:
        if submission.id not in changes.staged:
            arrays += _array_rows(submission.id, 0, submission.arrays)
    live = changes.live.items()
    return [
        (
            "INSERT INTO submissions VALUES (?, ?, ?, ?)",
            [(s.id, s.owner, s.token, _encode(replace(s, arrays=[]))) for s in changes.submissions],
        ),
        (
            "UPDATE submissions SET record = ? WHERE id = ?",
            [(_encode(replace(s, arrays=[])), s.id) for s in changes.redated.values()],
        ),
        (_PUT_ARRAY, arrays),
        ("DELETE FROM live WHERE submission = ? AND stop = ?", [key for key, jobs in live if jobs is None]),
        (_PUT_LIVE, [(*key, _encode(jobs)) for key, jobs in live if jobs]),
        (
            "INSERT INTO history (submission, first, stop, owner, state, record, ce) VALUES (?, ?, ?, ?, ?, ?, ?)",
            [
                (
                    *_span(view.jobs),
                    view.owner,
                    view.jobs.state.value,
                    _encode(view),
                    view.grid and view.grid.ce,
                )
                for view in changes.finished
            ],
        ),
        (
            "INSERT INTO events VALUES (?, ?, ?, ?, ?)",
            [(event.number, *_span(event.jobs), _encode(event)) for event in changes.events],
        ),
        ("INSERT INTO to_log VALUES (?, ?, ?, ?)", changes.to_log),
        ("UPDATE to_log SET first = ?4 WHERE host = ?1 AND account = ?2 AND event = ?3", changes.logged),
        (
            "DELETE FROM to_log WHERE host = ?1 AND account = ?2 AND event <= ?3"
            " AND (event < ?3 OR ?4 >= (SELECT stop FROM events WHERE number = ?3))",
            changes.logged,
        ),
        *graphs.prepare(changes),
        *catalogue.prepare(changes),
        (_PUT_MACHINE, [(name, _encode(m)) for name, m in changes.machines.items()]),
        ("DELETE FROM pauses WHERE kind = ? AND name = ?", [(s.kind, s.name) for s in changes.pauses]),
        (
            "INSERT INTO pauses VALUES (?, ?, ?)",
            [(s.kind, s.name, _encode(p)) for s, p in changes.pauses.items() if p],
        ),
        ("DELETE FROM interests WHERE submission = ?", [(id,) for id in changes.interests]),
        (
            "INSERT INTO interests VALUES (?, ?)",
            [(id, _encode(i)) for id, i in changes.interests.items() if i],
        ),
        ("DELETE FROM letters WHERE id = ?", [(id,) for id in changes.letters]),
        (
            "INSERT INTO letters (id, record) VALUES (?, ?)",
            [(id, _encode(one)) for id, one in changes.letters.items() if one],
        ),
        (_PUT_LEASE, [(name, _encode(one)) for name, one in changes.leases.items()]),
        (_PUT_RECEIPT, [(*key, n) for key, n in changes.receipts.items()]),
        (
            "DELETE FROM receipts WHERE position <= (SELECT max(position) FROM receipts) - ?",
            [(_RECEIPTS_KEPT,)] * bool(changes.receipts),
        ),
        ("DELETE FROM reservations WHERE name = ?", [(name,) for name in changes.reservations]),
        (
            "INSERT INTO reservations VALUES (?, ?)",
            [(n, _encode(r)) for n, r in changes.reservations.items() if r],
        ),
        (_PUT_USAGE, [(*key, *record) for key, record in changes.usage.items()]),
    ]


def stage(number: int, first: int, arrays: list[JobArray], ranges: Iterable[Jobs]) -> Batch:
    """A part of a submission that is yet to be made. It counts for nothing until `prepare` gives it its own row."""
    return [
        (_PUT_ARRAY, _array_rows(number, first, arrays)),
        (_PUT_LIVE, [(number, jobs.stop, _encode(jobs)) for jobs in ranges]),
    ]


def unstage(numbers: Iterable[int]) -> Batch:
    rows = [(number,) for number in numbers]
    return [(f"DELETE FROM {table} WHERE submission = ?", rows) for table in ("arrays", "live")]


def _array_rows(number: int, first: int, arrays: list[JobArray]) -> list[tuple[object, ...]]:
    firsts = accumulate((array.count for array in arrays), initial=first)
    return [(number, at, _encode(array)) for at, array in zip(firsts, arrays, strict=False)]


def _span(jobs: Jobs) -> tuple[int, int, int]:
    return jobs.submission, jobs.first, jobs.stop
