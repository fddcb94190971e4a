"""When a leader falls silent, and when it gives way."""

import asyncio
import socket
from itertools import count
from types import SimpleNamespace

import pytest

from roost.config.database import Database
from roost.head import succession
from roost.head.tenure import Deposed, FencedStream
from roost.wire.streams import Stream


def test_a_head_that_wakes_after_its_lease_sends_nothing():
    async def exchange():
        ours, theirs = [await Stream.of(end) for end in socket.socketpair()]
        fenced = FencedStream(ours, SimpleNamespace(holds=iter([True, False]).__next__))
        fenced.send("in time")
        fenced.send("too late")
        heard = await theirs.reader.read()
        theirs.close()
        return heard

    assert asyncio.run(exchange()).endswith(b"in time")


@pytest.mark.parametrize(
    ("served", "stranded", "joins", "gives_way"),
    [
        ("", "", "", False),
        ("abc", "bc", "", True),
        ("a", "bc", "", True),
        ("ab", "cd", "", False),
        ("abcd", "efg", "", False),
        ("", "bcdefghijklmnopqrstuvwxyz", "bcdefghijklmnopqrstuvwxyz", False),
    ],
    ids=["no node", "stale links", "links gone", "a tie", "a minority", "still joining"],
)
def test_a_leader_gives_way_only_to_a_standby_that_more_nodes_reach(
    tmp_path, monkeypatch, served, stranded, joins, gives_way
):
    monkeypatch.setattr(succession, "POLL_SECONDS", 0)
    head = succession.Succession(
        SimpleNamespace(name="a", state_dir=tmp_path, database=Database(hosts=("/",)))
    )
    served, polls, reasons = set(served), count(), []

    def holds():
        served.update(joins[: (poll := next(polls))])
        return poll < 20 and not reasons

    head._leadership = SimpleNamespace(
        term=1, standbys={"b": list(stranded)}, holds=holds, forfeit=reasons.append
    )
    with pytest.raises(Deposed):
        asyncio.run(head.keep(served))
    assert bool(reasons) == gives_way
