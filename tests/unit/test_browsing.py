"""Searches, previews and the pictures of graphs, with a real store but no daemon."""

import asyncio
import random
from collections import Counter
from itertools import combinations

import pytest
from tests.support.site import Site, machine, person

from roost.core import previews
from roost.core.admission import admit
from roost.head import outlines, searches
from roost.head.access import Asker
from roost.head.engine import Engine
from roost.model import template
from roost.model.errors import RoostError
from roost.model.graph import Link
from roost.model.job import JobId, Standing, State, Submission
from roost.model.outcome import Outcome
from roost.model.search import Outline, Search
from roost.model.spec import Chunk, Dependency, JobArray, JobSpec
from roost.portal import drawing
from roost.store import catalogue
from roost.store.changes import prepare
from roost.store.queue import QueueStore
from roost.wire.browsing import FindJobs, FindMembers

GROUPS = {
    "a": {"users": ["ann", "bob"], "groups": {"x": {"users": ["ann", "bob"]}}},
    "ab": {"everyone": True},
}


class Head(Site):
    def __init__(self, folder):
        super().__init__({"queues": {"one": {"default": True}, "two": {}}, "groups": GROUPS}, w1=machine(4))
        self.store = QueueStore(folder / "queue.db")

    async def query(self, read):
        if changes := self.scheduler.ledger.take_changes():
            self.store.commit(prepare(changes))
        return read(self.store)

    in_turns = Engine.in_turns


def asker(name="root", **more):
    return Asker(person(name), "login", name == "root", True, False, False, **more)


@pytest.fixture(scope="module")
def mixed(make_home):
    """A head, and the name, owner, state, queue and group of each of its jobs."""
    head, chance, jobs = Head(make_home()), random.Random(1), {}
    for _ in range(30):
        count, name = (
            chance.choice((1, 1, 1, 4, 13)),
            chance.choice(("Fit", "Größe", f"part{template.INDEX}")),
        )
        owner, queue, group = map(chance.choice, (("ann", "bob"), ("one", "two"), ("a", "a/x", "ab")))
        number = head.submit(count, owner, name=name, queue=queue, group=group)
        for index in range(count):
            jobs[number, index] = [name.replace(template.INDEX, str(index)), owner, None, queue, group]
    for key in chance.sample(sorted(jobs), 25):
        action = chance.choice(("cancel", "hold"))
        head.scheduler.control(action, JobId(*key), "", 0)
        jobs[key][2] = State.CANCELLED
    for _ in range(12):
        for _, order in head.starts():
            key, code = (order.attempt.submission, order.attempt.index), chance.choice((0, 0, 1))
            head.end(*key, outcome=Outcome("exited", code))
            jobs[key][2] = State.FAILED if code else State.COMPLETED
    head.starts()
    for key, job in jobs.items():
        job[2] = next((live.state for live in head.scheduler.ledger.find(JobId(*key))), job[2])
    return head, jobs


SEARCHES = [
    (Search(), lambda *_: True),
    (Search(name="GRÖSSE"), lambda _, name, *__: name == "Größe"),
    (Search(name="part1", owner="ann"), lambda _, name, owner, *__: "part1" in name and owner == "ann"),
    (Search(name="nothing"), lambda *_: False),
    (Search(group="a", queue="two"), lambda *job: job[4] == "two" and job[5] != "ab"),
    (Search(states=(State.FAILED, State.RUNNING)), lambda *job: job[3] in ("failed", "running")),
    (Search(states=(State.HELD,)), lambda *job: job[3] == "held"),
    (Search(constraint="ProcId == 3 || ProcId > 10"), lambda key, *_: key[1] == 3 or key[1] > 10),
    (Search(constraint="ExitCode == 1", name="fit"), lambda *job: (job[1], job[3]) == ("Fit", "failed")),
]


@pytest.mark.parametrize("seconds", [-1, 1000], ids=["out of time", "in time"])
def test_pages_hold_each_match_once_wherever_they_end(mixed, monkeypatch, seconds):
    for name, value in {"_SECONDS": seconds, "PAGE": 3, "_RANGES_PER_READ": 5}.items():
        monkeypatch.setattr(searches, name, value)
    monkeypatch.setattr(catalogue, "_WINDOW", 7)
    head, jobs = mixed
    arrays = [number for number, index in jobs if index == 12][::3]

    async def check(search, passing):
        found, start = [], None
        while start := (page := await searches.submissions(head, asker(), FindJobs(search, start))).next:
            found += page.summaries
        found += page.summaries
        assert [one.view.jobs.submission for one in found] == sorted({n for n, _ in passing}, reverse=True), (
            search
        )
        for one in found:
            assert one.tally == Counter(
                job[2] for (n, _), job in jobs.items() if n == one.view.jobs.submission
            )
        for number in arrays:
            views, start = [], (number, 0)
            while start:
                page = await searches.members(head, asker(), FindMembers(number, search, start[1]))
                views, start = views + page.members, page.next
            assert [
                (index, view.name, view.jobs.state)
                for view in views
                for index in range(view.jobs.first, view.jobs.stop)
            ] == [(index, jobs[n, index][0], jobs[n, index][2]) for n, index in passing if n == number], (
                search
            )

    for search, test in SEARCHES:
        asyncio.run(check(search, [key for key, job in jobs.items() if test(key, *job)]))


def test_a_search_tells_nothing_private_and_nothing_of_an_accounts_earlier_holders(home):
    head = Head(home)
    for number in (head.submit(executable="/secret/x", arguments=("hush",)) for _ in range(2)):
        head.scheduler.control("cancel" if number == 1 else "hold", JobId(number), "hush", 0)

    def find(who, **search):
        return asyncio.run(searches.submissions(head, who, FindJobs(Search(**search)))).summaries

    assert [one.view.jobs.reason for one in find(asker("ann"), constraint='Arguments == "hush"')] == [
        "hush"
    ] * 2
    assert [one.view.jobs.reason for one in find(asker("bob"))] == [""] * 2
    assert not find(asker("bob"), constraint='Arguments == "hush"')
    assert not find(asker("bob"), name="secret")
    assert [one.view.jobs.submission for one in find(asker("ann", first_submission=2))] == [2]
    with pytest.raises(RoostError, match="belongs to ann"):
        asyncio.run(outlines.outline(head, asker("bob"), JobId(2)))


def test_a_chain_is_followed_both_ways_and_as_it_was_altered(home):
    head = Head(home)
    first, other = head.submit(name="first"), head.submit(name="other")
    second = head.submit(name="second", after=(Dependency("success", first),))
    head.submit(name="third", after=(Dependency("end", second),))

    def links(number):
        found = asyncio.run(outlines.outline(head, asker("ann"), JobId(number))).outline
        return found and [(found.names[one.parents[0]], found.names[one.children[0]]) for one in found.links]

    assert links(second) == [("first", "second"), ("second", "third")]
    assert links(other) is None
    with head.scheduler.dependencies.awaiting([JobId(other)]) as learn:
        learn(JobId(other), Standing())
        head.scheduler.dependencies.alter(
            head.scheduler.ledger.entries[second], (Dependency("success", other),), 0
        )
    assert links(other) == [("other", "second"), ("second", "third")]
    assert links(first) is None


@pytest.mark.parametrize(("cpus", "licences"), [(1, ()), (4, ()), (8, ()), (1, (("db", 1),))])
def test_a_preview_says_what_why_then_says_of_the_job(cpus, licences):
    site = Site({"licences": {"db": 1}}, small=machine(4), large=machine(8))
    site.submit(cpus=7, walltime=600, licences=(("db", 1),))
    site.submit(3, cpus=4, walltime=100)
    site.starts()
    spec = JobSpec("/", "x", chunks=(Chunk(cpus),), walltime=100, licences=licences)
    entry = admit(Submission(0, "ann", "login", 0, [JobArray(spec)], "ann"), site.scheduler.board.rules)
    preview = previews.preview(site.scheduler, entry, 0)
    assert not site.starts()
    assert {name for match in preview.matches for name in match.names} == {"large", *["small"] * (cpus <= 4)}
    assert sum(match.free for match in preview.matches) == (cpus == 1)
    number = site.submit(cpus=cpus, walltime=100, licences=licences)
    site.scheduler.board.shapes.match(0, 10)
    assert preview.explanation == site.why(number)


def outline_of(names, links):
    return Outline(names, ["waiting"] * len(names), [""] * len(names), links)


def tangle(count):
    chance = random.Random(count)
    names = ["".join(chance.choices("abcdefgh", k=6)) for _ in range(count)]
    return outline_of(names, [Link(tuple(chance.sample(range(n), min(n, 2))), (n,)) for n in range(1, count)])


@pytest.mark.parametrize(
    "outline",
    [
        tangle(3),
        tangle(14),
        tangle(3000),
        outline_of([f"step{n}" for n in range(3000)], [Link((n,), (n + 1,)) for n in range(2999)]),
        outline_of([f"{'ab'[n % 2]}{n}" for n in range(3000)], [Link((n,), (n + 1,)) for n in range(2999)]),
        outline_of([f"n{n}" for n in range(4000)], [Link(tuple(range(2000)), tuple(range(2000, 4000)))]),
    ],
    ids=["three", "a few", "tangle", "chain", "alternating", "all to all"],
)
def test_a_picture_has_every_node_once_in_few_boxes_that_lead_downwards(outline):
    picture = drawing.draw(outline)
    box_of = {node: box for box in picture.boxes for node in box.nodes}
    assert sorted(node for box in picture.boxes for node in box.nodes) == list(range(len(outline.names)))
    assert len(picture.boxes) <= 84
    assert len(outline.names) > 14 or len(picture.boxes) == len(outline.names)
    for one, other in combinations(picture.boxes, 2):
        assert one.y != other.y or abs(one.x - other.x) > drawing.WIDTH
    assert all(0 <= box.x <= picture.width - drawing.WIDTH for box in picture.boxes)
    for link in outline.links:
        assert max(box_of[node].y for node in link.parents) <= min(box_of[node].y for node in link.children)
