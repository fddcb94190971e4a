"""What reaches the audit record, and when."""

import asyncio

import pytest
from tests.support.engine import running

from roost.head.auditing import Auditor
from roost.model.audit import DeedFilter
from roost.model.edit import Edit
from roost.model.errors import Denied
from roost.model.node import Pause, Scope
from roost.store import audit
from roost.wire import calls


class Reboot(calls.Message):
    """A request that the audit knows nothing of."""

    node: str


def on_disk(head):
    return audit.page(head.store.reader, DeedFilter(), None)[0][::-1]


async def done():
    return calls.Done()


def test_even_a_new_request_is_on_disk_before_it_acts_and_its_outcome_with_its_effect(home):
    async def act():
        assert [deed.outcome for deed in on_disk(head)] == ["begun"]
        head.scheduler.set_pause(Scope("node", "w"), Pause("", "root", head.now), head.now)
        return calls.Done()

    async def check():
        nonlocal head
        async with running(home) as head:
            await Auditor(head.engine).watch(head.asker("root", 0), Reboot("w"), act)
            assert not head.store.load().pauses
            await head.engine.committed()
            assert head.store.load().pauses
            return on_disk(head)

    head = None
    (deed,) = asyncio.run(check())
    assert (deed.user, deed.host, deed.action, deed.outcome) == ("root", "login", "Reboot", "done")
    assert deed.detail == '{"node":"w"}'


def test_a_flood_of_refusals_takes_little_room_and_hides_nobody_else(home):
    async def refuse():
        raise Denied("no")

    async def check():
        async with running(home) as head:
            auditor = Auditor(head.engine)
            for user in ["eve"] * 300 + ["bob"]:
                with pytest.raises(Denied):
                    await auditor.watch(head.asker(user), Reboot("w" * 9999), refuse)
            await head.engine.committed()
            return on_disk(head)

    *first, flood, last = asyncio.run(check())
    assert (len(first), last.user, flood.action) == (20, "bob", "flood")
    assert "at least 256 more" in flood.result
    assert len(last.detail) < 1100


def test_an_edit_shows_no_environment_and_the_head_s_own_drains_are_on_record(home):
    async def check():
        async with running(home) as head:
            auditor, scope = Auditor(head.engine), Scope("node", "w")
            head.submit(hold=True)
            request = calls.EditJobs(Edit(environment={"KEY": "secret"}), None, "true")
            await auditor.watch(head.asker("root", 0), request, done)
            for pause in (Pause("it fails", "the head", head.now, ends=head.now + 600), None):
                head.scheduler.set_pause(scope, pause, head.now)
                await head.engine.committed()
            return on_disk(head)

    edit, drain, resume = asyncio.run(check())
    assert (edit.subject, edit.detail) == ("all jobs where true (ann)", '{"environment":"..."}')
    assert (drain.user, drain.action, drain.result, resume.action) == (
        "the head",
        "drain",
        "it fails",
        "resume",
    )
