"""A node between two heads: real lobbies and TLS on loopback, with the test deciding who leads."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager

import pytest
import uvloop
from msgspec import msgpack

from roost.agent import sites
from roost.cli import enrol
from roost.config.daemons import AgentConfig, Credentials
from roost.config.parse import convert
from roost.head.lobby import Lobby
from roost.model.errors import Unreachable
from roost.model.node import Endpoint
from roost.wire import pki, tls
from roost.wire.enrolment import Enrolled, Token
from roost.wire.heads import Attend, stay_connected
from roost.wire.link import Link
from roost.wire.messages import LocalHello, Welcome


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.002)


class Head:
    def __init__(self, name):
        self.name, self.lobby, self.links, self.streams = name, Lobby(), [], []

    async def accept(self, stream):
        self.streams.append(stream)
        await self.lobby.accept(stream)

    def lead(self, term, confirm=lambda: asyncio.sleep(0)):
        async def serve(stream, _hello):
            stream.send(Welcome())
            self.links.append(link := Link(stream))
            link.send(self.name)
            async for _ in link.messages(msgpack.Decoder()):
                pass
            link.close()

        self.lobby.open(term, serve, confirm)

    def die(self):
        self.server.close()
        for stream in self.streams:
            stream.abort()


class Site:
    def __init__(self, folder):
        self.folder, self.key, self.tasks = folder, pki.new_key(), []
        (folder / "ca").write_bytes(pki.new_ca(self.key, "a"))
        self.a, self.b = Head("a"), Head("b")

    def context(self, name, kind):
        key, ca, pem = pki.new_key(), self.folder / "ca", self.folder / name
        pem.write_bytes(key + pki.sign(self.key, ca.read_bytes(), pki.public_key(key), name, [kind]))
        return tls.context(Credentials(str(pem), str(pem), str(ca)), server=kind == "head")

    async def node(self, name="w1"):
        """Returns the list of what it hears in its sessions."""
        heard = []

        async def session(link):
            await link.greet(LocalHello([]))
            async for order in link.messages(msgpack.Decoder()):
                heard.append(order)
            heard.append("end")

        endpoints = [self.a.endpoint, self.b.endpoint]
        self.tasks.append(
            asyncio.create_task(stay_connected(endpoints, self.context(name, "agent"), session))
        )
        await until(lambda: min(len(self.a.streams), len(self.b.streams)) >= len(self.tasks))
        return heard


@asynccontextmanager
async def two_heads(folder):
    site = Site(folder)
    async with AsyncExitStack() as stack:
        for head in (site.a, site.b):
            head.server = await tls.serve(head.accept, "127.0.0.1", 0, site.context(head.name, "head"))
            head.endpoint = Endpoint(head.name, "127.0.0.1", head.server.sockets[0].getsockname()[1])
            stack.callback(head.die)
        yield site
        for task in site.tasks:
            task.cancel()


def on_a_site(test):
    async def run(folder):
        async with two_heads(folder) as site:
            await test(site)

    return lambda tmp_path: uvloop.run(run(tmp_path))


@on_a_site
async def test_a_node_leaves_a_silent_leader_when_the_standby_takes_over(site):
    site.a.lead(1)
    heard = await site.node()
    await until(lambda: heard == ["a"])
    site.b.lead(2)
    await until(lambda: "b" in heard)
    site.a.links[0].send("a stale order")
    site.b.links[0].send("an order")
    await until(lambda: "an order" in heard)
    assert heard == ["a", "end", "b", "an order"]
    assert len(site.b.streams) == 1


@on_a_site
async def test_a_late_call_of_an_older_term_is_not_followed_even_once_the_newer_head_is_gone(site):
    delayed, asked = asyncio.Event(), []

    async def only_the_first_time():
        asked.append(1)
        await (delayed if len(asked) == 1 else asyncio.Event()).wait()

    site.a.lead(1, only_the_first_time)
    heard = await site.node()
    site.b.lead(2)
    await until(lambda: heard == ["b"])
    site.b.die()
    await until(lambda: "end" in heard)
    delayed.set()
    await until(lambda: len(asked) == 2)
    assert heard == ["b", "end"]


@on_a_site
async def test_a_restored_store_s_older_term_is_followed_only_once_the_newer_head_is_gone(site):
    site.b.lead(7)
    heard = await site.node()
    await until(lambda: heard == ["b"])
    site.a.lead(1)
    await until(lambda: len(site.a.streams) > 2)
    assert heard == ["b"]
    site.b.die()
    await until(lambda: heard == ["b", "end", "a"])


@on_a_site
async def test_a_standby_knows_which_nodes_have_lost_the_other_head(site):
    site.a.lead(1)
    nodes = [await site.node(name) for name in ("w1", "w2", "w3")]
    await until(lambda: all(nodes) and not site.b.lobby.stranded)
    site.a.server.close()
    site.a.links[0].abort()
    await until(lambda: any("end" in heard for heard in nodes))
    await until(lambda: len(site.b.lobby.stranded) == 1)
    site.a.links[1].abort()
    await until(lambda: len(site.b.lobby.stranded) == 2)


@on_a_site
async def test_a_standby_serves_no_hello_and_seats_only_so_many(site):
    context = site.context("w1", "agent")
    link = Link(await tls.dial(site.a.endpoint, "head", context))
    with pytest.raises(Unreachable, match="does not lead"):
        await link.greet(LocalHello([]))
    link.close()
    streams = [await tls.dial(site.a.endpoint, "head", context) for _ in range(33)]
    for stream in streams:
        stream.send(Attend())
    answers = [asyncio.create_task(stream.receive()) for stream in streams]
    [refused], _ = await asyncio.wait(answers, return_when=asyncio.FIRST_COMPLETED)
    assert b"32 connections" in refused.result()
    site.a.lead(1)
    assert sum(b"Leading" in answer for answer in await asyncio.gather(*answers)) == 32
    for stream in streams:
        stream.close()


@on_a_site
async def test_a_new_machine_enrols_with_the_head_that_leads(site):
    async def serve(stream, _request):
        stream.send(Enrolled(b"from b", {}))

    site.b.lobby.open(1, serve, lambda: asyncio.sleep(0))
    site.context("cloud1", "enrol")
    token = Token("cloud1", site.a.endpoint, b"", (site.folder / "cloud1").read_bytes(), b"", site.b.endpoint)
    answer = await asyncio.to_thread(
        enrol._ask_patiently, Token.parse(str(token)), site.folder / "ca", b"key"
    )
    assert answer.chain == b"from b"


def test_an_envoy_has_the_other_site_s_heads_and_not_its_own():
    others = {"pair": {"head": "p1", "standby": "p2", "standby_address": "p2-ib"}, "lone": {"head": "l1"}}
    config = {
        "name": "login",
        "state_dir": "/state",
        "credentials": dict.fromkeys(("key", "certificate", "ca"), "/pki/file"),
        "head": {"name": "a", "address": "a", "port": 7460},
        "standby": {"name": "b", "address": "b", "port": 7460},
        "settings": {"roost_sites": others},
    }
    envoys = sites.envoys(convert(config, AgentConfig))
    assert [head.address for head in envoys["pair"].heads] == ["p1", "p2-ib"]
    assert [head.address for head in envoys["lone"].heads] == ["l1"]
