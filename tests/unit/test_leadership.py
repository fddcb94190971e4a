"""The lease and the fence, against a real PostgreSQL. Leases are short here."""

import threading
import time
from contextlib import ExitStack, closing

import pytest
from tests.support.gate import Gate
from tests.support.postgres import server
from tests.support.waiting import until

from roost.store import leadership, places
from roost.store.database import Format
from roost.store.leadership import Leadership
from roost.store.sql import StoreError, Unavailable

pytestmark = pytest.mark.slow

FORMAT = Format(
    "CREATE TABLE sums (name TEXT PRIMARY KEY, total INTEGER NOT NULL); INSERT INTO sums VALUES ('a', 0);"
)


def add(amount):
    return [("UPDATE sums SET total = total + ?", [(amount,)])]


class Site:
    def __init__(self, postgres, stack):
        self.postgres, self.database, self._stack = postgres, postgres.unused(), stack
        self.gate = stack.enter_context(Gate(postgres.port))

    def head(self, name, seat="", **where):
        head = Leadership(server(self.database, **where), name, seat or name)
        self._stack.callback(head.release)
        return head

    def leader(self):
        """Its store's connection goes through the gate, and its lease's does not."""
        head = self.head("a")
        assert head.bid([]) == "a"
        return head, self.store(head, port=self.gate.port)

    def store(self, head, **where):
        home = type(head.server)(server(self.database, **where).database, head)
        return self._stack.enter_context(closing(places.writer(home / "sums", FORMAT)))

    def sql(self, statement):
        return self.postgres.sql(statement, self.database["name"])

    def total(self):
        return self.sql("SELECT total FROM roost_sums.sums")[0][0]

    def once(self, meddle):
        """With the next commit."""

        def first(data, client, upstream):
            self.gate.meddle = lambda data, *_: data
            return meddle(data, client, upstream)

        self.gate.meddle = first


@pytest.fixture
def site(postgres):
    with ExitStack() as stack:
        yield Site(postgres, stack)


def test_of_heads_that_start_together_one_leads(site):
    heads = [site.head(name) for name in "abcd"]
    threads = [threading.Thread(target=until, args=(lambda head=head: bids(head),)) for head in heads]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(head.term for head in heads) == [0, 0, 0, 1]


def bids(head):
    try:
        return head.bid([])
    except Unavailable:
        return ""


def test_a_lease_outlasts_a_busy_interpreter_and_lapses_before_another_begins(site, monkeypatch):
    monkeypatch.setattr(leadership, "LEASE_SECONDS", 1.6)
    monkeypatch.setattr(leadership, "_HOLD_SECONDS", 1.5)
    monkeypatch.setattr(leadership, "_BEAT_SECONDS", 0.05)
    first, second = site.head("a", port=site.gate.port), site.head("b")
    first.bid([])
    deadline = time.monotonic() + 1.7
    while time.monotonic() < deadline:
        sum(n * n for n in range(200_000))
        assert second.bid(["n1"]) == "a"
    assert (first.holds(), first.standbys) == (True, {"b": ["n1"]})
    site.gate.cut()
    until(lambda: second.bid([]) == "b")
    assert (first.holds(), second.holds(), second.term) == (False, True, 2)
    site.gate.mend()


def test_the_lead_is_free_at_once_after_a_release_and_for_the_same_seat(site):
    first, second = site.head("a"), site.head("b")
    assert (first.bid([]), second.bid([])) == ("a", "a")
    first.release()
    assert (first.holds(), second.bid([])) == (False, "b")
    assert (site.head("b", "another host").bid([]), site.sql("SELECT term FROM roost_heads.leader")) == (
        "b",
        [(2,)],
    )
    again = site.head("b")
    again.bid([])
    assert again.term == 3


def test_a_deposed_head_cannot_write_whatever_it_believes(site, monkeypatch):
    monkeypatch.setattr(leadership, "_BEAT_SECONDS", 60)
    head, store = site.leader()
    store.commit(add(1))
    site.head("a").bid([])
    assert head.holds()
    with pytest.raises(Unavailable, match="another head has taken over"):
        store.commit(add(10))
    assert (site.total(), head.holds()) == (1, False)


def test_a_leader_frozen_inside_a_commit_does_not_hold_up_the_next(site):
    _, store = site.leader()
    store.commit(add(1))
    sync = 5  # The bytes of the message that ends the transaction.
    site.once(lambda data, *_: data[:-sync])
    failures = []

    def commit():
        with pytest.raises(Unavailable) as failure:
            store.commit(add(10))
        failures.append(failure)

    (frozen := threading.Thread(target=commit)).start()
    until(lambda: site.sql("SELECT 1 FROM pg_locks WHERE relation = 'roost_sums.sums'::regclass"))
    site.gate.cut()
    second = site.head("a")
    until(lambda: second.bid([]) and second.term)
    site.store(second).commit(add(100))
    site.gate.mend()
    frozen.join()
    assert (site.total(), len(failures)) == (101, 1)


@pytest.mark.parametrize("lost", ["the request", "its end", "the answer"])
def test_a_commit_whose_connection_breaks_is_made_once(site, lost):
    head, store = site.leader()
    store.commit(add(1))

    def lose(data, client, upstream):
        site.gate.hang_up(client)
        upstream.sendall({"the request": b"", "its end": data[:-5], "the answer": data}[lost])
        until(lambda: site.total() == (11 if lost == "the answer" else 1))
        return b""

    site.once(lose)
    store.commit(add(10))
    store.commit(add(100))
    assert (site.total(), head.holds()) == (111, True)


def test_a_database_that_has_lost_commits_deposes_the_leader(site):
    head, store = site.leader()
    store.commit(add(1))
    store.commit(add(1))
    site.sql("UPDATE roost_heads.commits SET serial = serial - 1")
    with pytest.raises(Unavailable, match="other commits"):
        store.commit(add(10))
    assert (site.total(), head.holds()) == (2, False)


def test_a_batch_that_fails_leaves_nothing_and_the_next_goes_through(site):
    head, store = site.leader()
    with pytest.raises(StoreError, match="duplicate key"):
        store.commit([*add(1), ("INSERT INTO sums VALUES (?, 0)", [("a",)])])
    store.commit(add(10))
    assert (site.total(), head.holds()) == (10, True)


def test_a_commit_is_one_round_trip_and_waits_for_the_disk(site):
    _, store = site.leader()
    store.commit(add(1))
    sent = []
    site.gate.meddle = lambda data, *_: sent.append(data) or data
    store.commit(add(1) * 20)
    assert (len(sent), site.total()) == (1, 21)
    assert store.execute("SELECT current_setting('synchronous_commit')") == [("on",)]
