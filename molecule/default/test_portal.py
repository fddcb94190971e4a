"""The portal of a rolled-out site, over HTTPS."""

import re
import socket

from tests.support import portal
from tests.support.waiting import until


def test_users_sign_in_and_only_the_owner_reads_what_a_token_submitted(site, monkeypatch):
    # The controller knows the nodes' names only from the lab's SSH configuration.
    addresses = dict(re.findall(r"Host (\S+)\s+HostName (\S+)", site.lab.ssh_config.read_text()))
    look_up = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *rest: look_up(addresses[host], *rest))
    user1, ca = site.folder("user1"), site.lab.folder / "ca/ca.crt"
    link = user1.output("roost portal")
    browser, other = portal.redeem(link, ca), portal.redeem(site.folder("user2").output("roost portal"), ca)
    assert "Sign out" in browser.get("/account").text
    assert portal.Caller(browser.url, ca=ca).get("/").status == 401

    script = portal.Caller(browser.url, {"Authorization": f"Bearer {user1.output('roost token create')}"}, ca)
    reply = script.post("/api/v1/jobs", {"command": ["id", "-un"], "folder": str(user1.path)})
    assert reply.status == 201, reply.text
    output = f"/api/v1/jobs/{reply.json['id']}/output"
    assert (
        until(lambda: (part := browser.get(output).json)["complete"] and part, "the job")["text"] == "user1\n"
    )
    assert other.get(output).status == 403
