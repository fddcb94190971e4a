"""Ways to outlast a limit on time. An attempt's seconds are how far from the limit it was stopped."""

import select
import time

from tests.ce.grid import BASE, adl
from tests.limits.rig import Attempt
from tests.limits.ways import words
from tests.support.waiting import until
from tests.support.web import web_server

from roost.wire import calls, frames
from roost.wire.unix import connect_unix

_HALF_A_REQUEST = (100).to_bytes(frames.HEADER) + bytes(50)
_MANY_REQUESTS = frames.frame(frames.encode(calls.AskHost())) * 5000


def _stopped(limit, began, answer):
    return Attempt(answer, abs(time.monotonic() - began - limit))


def _cut_off(rig, connection, limit, daemon, about):
    """The connection is closed, and the daemon's log says why."""
    began, poll = time.monotonic(), select.poll()
    poll.register(connection, select.POLLRDHUP)
    return _stopped(limit, began, rig.logged(daemon, about) if poll.poll(10_000 * limit) else "")


def silent_stranger(door, limit):
    def attempt(rig):
        with rig.dial(door) as connection:
            return _cut_off(rig, connection, limit, door, "closing a connection")

    return attempt


def _stalled_command(sent, about):
    def attempt(rig):
        with connect_unix(rig.pool.socket) as connection:
            connection.sendall(sent)
            return _cut_off(rig, connection, 60, "agent", about)

    return attempt


unsent_request = _stalled_command(_HALF_A_REQUEST, "a request")
untaken_answer = _stalled_command(_MANY_REQUESTS, "an answer")


def silent_body(rig):
    with rig.grid_user("user carol").connect() as connection:
        connection.request("POST", f"{BASE}/jobs?action=new", "half", {"Content-Length": "8"})
        connection.sock.settimeout(600)
        began = time.monotonic()
        return _stopped(60, began, connection.getresponse().read().decode())


def held_by_a_fault(limit):
    def attempt(rig):
        with web_server() as web:
            web.faults["/a"].append(403)
            place = f"<URI>{web.url}/a</URI><CreationFlag>overwrite</CreationFlag>"
            target = f"<OutputFile><Name>a</Name><Target>{place}</Target></OutputFile>"
            (job,) = rig.alice.post("new", adl("echo >a").replace("<DataStaging>", f"<DataStaging>{target}"))
            rig.alice.reach(job["id"], "HELD")
        began = time.monotonic()
        until(lambda: rig.alice.state(job["id"]) == "KILLED", "the held job to be killed", 10 * limit)
        return _stopped(limit, began, rig.logged("ce", f"killing {job['id']}"))

    return attempt


def costly_matching(rig):
    """Each search takes about 4 ms, and each node has ten of its own."""
    searches = " && ".join([f'!RegExp("^(a|aa)+$", "{"a" * 22}b{{0}}")'] * 10)
    nodes = words(1250, f'[Executable = "/bin/true"; Requirements = {searches}]')
    refused = rig.jdl(f'[Type = "collection"; Nodes = {{{nodes}}}]')
    return refused._replace(seconds=abs(refused.cpu - 5))
