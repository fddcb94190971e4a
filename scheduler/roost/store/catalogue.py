"""Narrow tables for searches: counts of each submission's finished jobs, and which submissions wait for which."""

from collections import Counter
from collections.abc import Iterator
from hashlib import blake2b

from roost.core.ledger import Changes
from roost.model.job import State
from roost.model.search import Search
from roost.store.sql import Batch, Connection

#: A job's name can be longer than PostgreSQL lets a key be, so the key has its digest.
SCHEMA = """
CREATE TABLE catalogue (
    submission INTEGER, state TEXT, digest BLOB, queue TEXT, share_group TEXT, owner TEXT NOT NULL,
    name BLOB NOT NULL, jobs INTEGER NOT NULL, PRIMARY KEY (submission, state, digest, queue, share_group)
) WITHOUT ROWID;
CREATE INDEX catalogue_by_owner ON catalogue (owner, submission);
CREATE TABLE awaited (waiter INTEGER, subject INTEGER, PRIMARY KEY (waiter, subject)) WITHOUT ROWID;
CREATE INDEX awaited_by_subject ON awaited (subject);
"""

#: How many ids one reading goes through.
_WINDOW = 20_000
_AWAIT = "INSERT INTO awaited VALUES (?, ?) ON CONFLICT DO NOTHING"


def prepare(changes: Changes) -> Batch:
    counts = Counter[tuple[object, ...]]()
    for view in changes.finished:
        jobs, name = view.jobs, view.name.casefold().encode()
        digest = blake2b(name, digest_size=12).digest()
        key = jobs.submission, jobs.state.value, digest, view.queue, view.group, view.owner, name
        counts[key] += jobs.stop - jobs.first
    altered = {jobs.submission: jobs.needs for jobs in changes.live.values() if jobs and jobs.needs}
    return [
        (
            "INSERT INTO catalogue VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
            " ON CONFLICT (submission, state, digest, queue, share_group)"
            " DO UPDATE SET jobs = catalogue.jobs + excluded.jobs",
            [(*key, count) for key, count in counts.items()],
        ),
        (_AWAIT, list(_pairs(changes))),
        ("DELETE FROM awaited WHERE waiter = ?", [(number,) for number in altered]),
        (_AWAIT, [(n, one.submission) for n in altered for one in altered[n]]),
    ]


def _pairs(changes: Changes) -> Iterator[tuple[int, int]]:
    for submission in changes.submissions:
        for array in submission.arrays:
            if array.spec.after or array.spec.before:
                yield from ((submission.id, one.submission) for one in array.spec.after)
                yield from ((one.submission, submission.id) for one in array.spec.before)


def find(reader: Connection, search: Search, highest: int, most: int) -> tuple[list[int], int]:
    """From an id down, some submissions with a finished job that passes all but the constraint.

    Also returns the highest id that is yet to be looked at, or zero.
    """
    tests = {
        "owner = :owner": search.owner,
        "instr(name, :name) > 0": search.name,
        "queue = :queue": search.queue,
        "instr(share_group || '/', :group || '/') = 1": search.group,
        f"state IN ({', '.join(repr(state.value) for state in search.states)})": search.states,
    }
    values = {
        "owner": search.owner,
        "name": search.name.casefold().encode(),
        "queue": search.queue,
        "group": search.group,
    }
    whose = "AND owner = :owner" if search.owner else ""
    (top,) = reader.execute(
        f"SELECT coalesce(max(submission), 0) FROM catalogue WHERE submission <= :highest {whose}",
        values | {"highest": highest},
    ).fetchone()
    below = max(top - _WINDOW, 0)
    rows = reader.execute(
        "SELECT DISTINCT submission FROM catalogue WHERE submission > :below AND submission <= :top"
        f" {''.join(f' AND {test}' for test, given in tests.items() if given)} ORDER BY submission DESC LIMIT :most",
        values | {"top": top, "below": below, "most": most},
    )
    numbers = [number for (number,) in rows]
    return numbers, numbers[-1] - 1 if len(numbers) == most else below


def tally(reader: Connection, number: int) -> dict[State, int]:
    query = "SELECT state, sum(jobs) FROM catalogue WHERE submission = ? GROUP BY state"
    return {State(state): count for state, count in reader.execute(query, (number,))}


def linked(reader: Connection, number: int, most: int) -> tuple[list[int], list[tuple[int, int]]]:
    """Up to so many submissions that dependencies lead to, the nearest first, and each awaited one with its waiter."""
    query = (
        "SELECT subject, waiter FROM awaited WHERE waiter = ?1"
        " UNION ALL SELECT subject, waiter FROM awaited WHERE subject = ?1 LIMIT ?2"
    )
    numbers, seen, pairs = [number], {number}, set[tuple[int, int]]()
    for one in numbers:
        for pair in reader.execute(query, (one, most)):
            pairs.add(pair)
            if (other := sum(pair) - one) not in seen and len(numbers) < most:
                seen.add(other)
                numbers.append(other)
        if len(pairs) > 10 * most:
            break
    return numbers, [pair for pair in pairs if seen.issuperset(pair)]
