"""Links, sessions and tokens: who gets in, with which rights, and for how long."""

import grp
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest
import yaml
from msgspec import Raw
from tests.support import portal
from tests.support.accounts import temporary_account
from tests.support.pool import Pool
from tests.support.waiting import until

from roost.client.api import Client
from roost.client.connection import encode
from roost.model.errors import BadSecret, Denied, RoostError
from roost.model.grid import pool_account
from roost.model.job import JobId
from roost.model.node import Scope
from roost.model.spec import JobArray, JobSpec
from roost.portal import pages
from roost.wire import calls, pki
from roost.wire.passes import Issued, MakePass, Presented

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def site(make_module_pool, user2):
    """user2 is an operator."""
    group = grp.getgrgid(user2.pw_gid).gr_name
    queues = {"open": {"default": True}, "closed": {"unix_groups": [group]}}
    return make_module_pool({"roost_operators": [user2.pw_name], "roost_queues": queues})


def test_a_pool_starts_its_portal_only_for_a_visitor_and_nothing_shows_without_signing_in(site):
    stranger = portal.Caller(portal.link(site).partition("/sign-in")[0])
    assert not site.processes("roost.portal")
    routes = {(route.method, route.path) for route in pages.all_routes()} | {("GET", "/nowhere")}
    routes |= {("GET", "/api/v1/openapi.json"), ("GET", "/api/v1/jobs"), ("POST", "/api/v1/jobs")}
    for method, path in routes - {("GET", "/sign-in")}:
        reply = stranger.request(method, path.replace("{", "").replace("}", ""))
        assert reply.status == 401, path
        assert "default-src 'none'" in reply.headers["Content-Security-Policy"]
        assert (reply.headers["X-Content-Type-Options"], reply.headers["Cache-Control"]) == (
            "nosniff",
            "no-store",
        )
    assert stranger.get("/static/..%2Fserver.py").status == 404


def test_a_link_makes_one_session_however_many_try_it_at_once(site, user1):
    url, _, secret = portal.link(site, user=user1).partition("/sign-in#")
    assert portal.Caller(url, {"Authorization": f"Bearer {secret}"}).get("/api/v1/me").status == 401
    with ThreadPoolExecutor(4) as threads:
        replies = list(threads.map(lambda _: portal.Caller(url).form("/sign-in", {"link": secret}), range(4)))
    assert sorted(reply.status for reply in replies) == [200, 401, 401, 401]
    assert not any("Set-Cookie" in reply.headers for reply in replies)


def test_secrets_are_stored_as_hashes_and_outlast_restarts_and_so_does_revocation(site, user1, user2):
    browser, kept = portal.session(site, user=user1), portal.token(site, user=user1)
    ended, brief = portal.token(site, user=user1), portal.token(site, "--expires=1s", user=user1)
    id = ended.get("/api/v1/me").json["id"]
    assert id not in site.roost("token", "list", user=user2).stdout
    assert id in site.roost("token", "list", "--all", user=user2).stdout
    assert "not an operator" in site.roost("token", "list", "--all", user=user1, check=False).stderr
    theirs = portal.token(site, user=user2).get("/api/v1/me").json["id"]
    assert "you have no token" in site.roost("token", "revoke", theirs, user=user1, check=False).stderr
    site.roost("token", "revoke", id, user=user2)
    assert ended.get("/api/v1/me").status == 401

    site.kill("head")
    site.kill("portal")
    assert [one.get("/api/v1/me").status for one in (browser, kept, ended)] == [200, 200, 401]
    until(lambda: brief.get("/api/v1/me").status == 401, "the token to expire")
    assert (
        kept.request("GET", "/", headers={"Authorization": kept.headers["Authorization"] + "\x01"}).status
        == 400
    )
    secrets = [kept.headers["Authorization"][-43:], browser.headers["X-Roost-Session"][-43:]]
    for path in (*site.folder.glob("head/*"), *site.folder.glob("logs/*"), *site.folder.glob("portal/*")):
        assert not any(secret.encode() in path.read_bytes() for secret in secrets), path

    site.roost("portal", "--sign-out", user=user1)
    assert [one.get("/api/v1/me").status for one in (browser, kept)] == [401, 200]


def test_a_session_cannot_submit_and_a_read_only_one_cannot_act(site, user1):
    job, browser = site.submit("true", "--hold", user=user1), portal.session(site, user=user1)
    cancel = f"/api/v1/jobs/{job}/cancel"
    assert browser.get(cancel).status == 405
    assert browser.post("/api/v1/jobs", {"command": ["true"]}).status == 403
    for watcher in (
        portal.session(site, "--read-only", user=user1),
        portal.token(site, "--read-only", user=user1),
    ):
        assert watcher.get(f"/api/v1/jobs/{job}").json["job"]["state"] == "held"
        assert (
            watcher.post(cancel).status == watcher.post("/api/v1/jobs", {"command": ["true"]}).status == 403
        )
    assert browser.post(cancel).json["changed"] == 1


def test_a_portal_that_is_shown_a_secret_can_do_no_more_than_its_pages(site):
    with Client(site.socket) as client:
        secret = client.call(MakePass("token"), Issued).secret
        local = JobArray(JobSpec("/bin/true", "/", local=True))
        for request in (
            calls.SetPause(Scope("site")),
            MakePass("token"),
            calls.Submit([local], ""),
            calls.Submit([local], "", trial=True),
            Presented(secret, Raw(encode(calls.ListNodes()))),
        ):
            with pytest.raises(Denied, match="through the portal"):
                client.call(Presented(secret, Raw(encode(request))), calls.Done)
        with pytest.raises(Denied):
            client.connection.ask(calls.Attach(JobId(1, 0), "process", secret=secret), calls.Attached)
        with pytest.raises(BadSecret):
            client.call(Presented("", Raw(encode(calls.ListNodes()))), calls.Nodes)
        with pytest.raises(RoostError, match="at most"):
            client.call(MakePass("token", seconds=1 << 62), Issued)


@contextmanager
def submit_host(pool, name, **rights):
    """Another agent of the pool's head, whose commands work as the pool's do."""
    folder = pool.folder / name
    folder.mkdir(0o755)
    ca_key, ca = ((pool.folder / "keys" / file).read_bytes() for file in ("ca.key", "ca.pem"))
    (folder / "key").write_bytes(key := pki.new_key())
    (folder / "certificate").write_bytes(pki.sign(ca_key, ca, pki.public_key(key), name, ("agent",)))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    head, agent = (
        yaml.safe_load((pool.folder / f"config/{kind}.yml").read_text()) for kind in ("head", "agent")
    )
    agent |= {
        "name": name,
        "port": port,
        "socket": str(folder / "agent.sock"),
        "state_dir": str(folder / "state"),
    }
    agent["credentials"] |= {file: str(folder / file) for file in ("key", "certificate")}
    (folder / "agent.yml").write_text(yaml.safe_dump(agent))

    def admit(**member):
        others = (
            {name: {"kinds": ["agent"], "address": "127.0.0.1", "port": port, **member}} if member else {}
        )
        (pool.folder / "config/head.yml").write_text(
            yaml.safe_dump(head | {"members": head["members"] | others})
        )
        os.kill(pool.daemon("head"), signal.SIGHUP)

    with ExitStack() as stack:
        admit(**rights)
        stack.callback(admit)
        command = [pool.command.with_name("python"), "-P", "-m", "roost.agent", folder / "agent.yml"]
        daemon = stack.enter_context(subprocess.Popen(command, stderr=sys.stderr))
        stack.callback(daemon.terminate)
        host = Pool(pool.command, folder)
        until(lambda: os.path.exists(host.socket), "the agent to listen")
        yield SimpleNamespace(commands=host, admit=admit, stop=daemon.terminate)


def test_a_token_is_its_user_on_the_host_where_it_was_made(site, user1, user2, private):
    others = site.submit("true", "--hold", user=user1)
    at_head = portal.token(site, user=user2)
    with submit_host(site, "desk", users=[user2.pw_name]) as desk:
        assert "does not let" in desk.commands.roost("portal", user=user1, check=False).stderr
        at_desk = portal.token(desk.commands, user=user2)
        assert (
            at_head.get("/api/v1/me").json["is_operator"],
            at_desk.get("/api/v1/me").json["is_operator"],
        ) == (True, False)
        assert at_desk.post(f"/api/v1/jobs/{others}/cancel").status == 403

        wish = {"command": ["echo", "from the desk"], "folder": str(private), "queue": "closed"}
        job = at_desk.post("/api/v1/jobs", wish).json["id"]
        site.finish(job)
        assert at_head.get(f"/api/v1/jobs/{job}").json["private"]["host"] == "desk"
        assert at_head.get(f"/api/v1/jobs/{job}/output").json["text"] == "from the desk\n"
        refused = portal.token(site, user=user1).post("/api/v1/jobs", wish)
        assert (refused.status, "closed" in refused.json["error"]) == (400, True)

        desk.stop()
        until(
            lambda: "desk, which is absent" in at_head.get(f"/api/v1/jobs/{job}/output").text, "it to leave"
        )
        assert at_desk.get("/api/v1/me").json["groups"] == [grp.getgrgid(user2.pw_gid).gr_name]
        desk.admit(users=[])
        until(lambda: at_desk.get("/api/v1/me").status == 401, "the token to lapse with its user's place")
    assert at_head.post(f"/api/v1/jobs/{others}/cancel").json["changed"] == 1


def test_a_token_ends_when_its_account_joins_a_pool_or_is_removed(site):
    pool = f"roost-p{os.getpid()}x"
    with temporary_account(pool_account(pool, 1)) as account:
        earlier = portal.token(site, user=account)
        assert earlier.get("/api/v1/me").status == 200
        with submit_host(site, "gate", pools={pool: 1}):
            until(lambda: "has become a pool account" in earlier.get("/api/v1/me").text, "the token to lapse")
            assert "is a pool account" in site.roost("token", "create", user=account, check=False).stderr
    until(lambda: "no longer has the account" in earlier.get("/api/v1/me").text, "the account to be missed")


def test_guessing_is_cut_off_but_locks_out_nobody_who_was_in(site, user1):
    insider = portal.session(site, user=user1)
    guesser = portal.Caller(insider.url, {"Authorization": f"Bearer roost_{'a' * 43}"})
    assert [guesser.get("/api/v1/me").status for _ in range(21)][-1] == 429
    assert insider.get("/api/v1/me").status == 200
    site.kill("portal")


def test_a_pool_without_root_serves_its_own_certificate_and_keeps_its_port(make_pool, user1, private):
    ca = pki.new_ca(ca_key := pki.new_key(), "a public CA")
    certificate = pki.sign(ca_key, ca, pki.public_key(key := pki.new_key()), "portal", (), ("127.0.0.1",))
    for name, content in (("ca", ca), ("certificate", certificate), ("key", key)):
        (private / name).write_bytes(content)
    own = {f"roost_portal_{name}": str(private / name) for name in ("certificate", "key")}
    pool = make_pool(own, owner=user1)
    browser = portal.redeem(portal.link(pool), private / "ca")
    assert browser.url.startswith("https://")
    script = portal.Caller(browser.url, portal.token(pool).headers, private / "ca")
    job = script.post("/api/v1/jobs", {"command": ["id", "-un"], "folder": str(private)}).json["id"]
    pool.finish(job)
    pool.stop()
    assert not pool.processes()
    pool.start()
    assert browser.get(f"/api/v1/jobs/{job}/output").json["text"] == f"{user1.pw_name}\n"
