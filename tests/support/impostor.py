"""Speaks to a personal pool's daemons as another host would."""

import socket
import ssl
from contextlib import contextmanager

import yaml
from msgspec import Raw, ValidationError, msgpack

from roost.model.node import Machine, Sharing
from roost.model.spec import Chunk
from roost.wire import calls, frames, messages, pki

HELLO = messages.WorkerHello(Machine(Chunk(1, 1, 1)), [])


class Peer:
    """A host with a certificate of the test's choosing, or with none if it has no kinds."""

    def __init__(self, pool, folder, name=None, kinds=("worker",), *, own_ca=False, enrolled=False):
        self.config = yaml.safe_load((pool.folder / "config/agent.yml").read_text())
        keys, key = pool.folder / "keys", pki.new_key()
        self.tls = ssl.create_default_context(cafile=keys / "ca.pem")
        self.tls.check_hostname = False
        if not kinds:
            return
        ca_key = pki.new_key() if own_ca else (keys / "ca.key").read_bytes()
        ca = pki.new_ca(ca_key, "a personal pool") if own_ca else (keys / "ca.pem").read_bytes()
        if enrolled:
            site_key, ca_key = ca_key, pki.new_key()
            ca = pki.sign(site_key, ca, pki.public_key(ca_key), "head", [pki.ENROLMENT])
        self.certificate = pki.sign(ca_key, ca, pki.public_key(key), name or self.config["name"], kinds)
        (folder / "peer.pem").write_bytes(key + self.certificate + ca * enrolled)
        self.tls.load_cert_chain(folder / "peer.pem")

    def say(self, daemon, message):
        with self._opened(daemon, message) as (_, reply):
            return reply

    @contextmanager
    def joined(self, hello):
        """A session with the head."""
        with self._opened("head", hello) as (channel, _):
            yield channel

    def ask(self, caller, request, expected):
        """As an agent that says that this is who is calling."""
        with self.joined(messages.AgentHello(Sharing())) as channel:
            channel.send([messages.Forward(1, caller, Raw(frames.encode(request)))])
            return calls.decode_reply(self.hear(channel, messages.Answer).reply, expected)

    @staticmethod
    def hear(channel, kind):
        """The head's next message of that kind."""
        while True:
            for message in msgpack.decode(channel.receive(), type=list[Raw]):
                try:
                    return msgpack.decode(message, type=kind)
                except ValidationError:
                    continue

    @contextmanager
    def _opened(self, daemon, message):
        port = self.config["port"] if daemon == "agent" else self.config["head"]["port"]
        with self.tls.wrap_socket(socket.create_connection(("127.0.0.1", port), 20)) as connection:
            channel = frames.Channel(connection, buffered=True)
            channel.send(message)
            expected = calls.Done if daemon == "agent" else messages.Welcome
            yield channel, calls.decode_reply(channel.receive(), expected)
