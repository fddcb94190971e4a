"""Connections with TCP's faults: what is sent arrives in order, late or, once the connection breaks, never."""

import asyncio
import struct
from collections import Counter, deque
from itertools import count

_FINISH, _RESET = "finish", "reset"
#: As `roost.wire.tls` sets the kernel's probes.
_KEEP_ALIVE_SECONDS = 120


class Network:
    def __init__(self, world):
        self.world, world.network = world, self
        #: Packets from the first host do not reach the second.
        self._cuts = Counter()
        self._stalled = []
        #: One end of each connection between hosts.
        self.ends = []
        #: How often a packet is held up for seconds.
        self.lateness = 0.0
        self.on_send = lambda end, data: None

    def cut(self, source, target, seconds):
        self._cuts[source, target] += 1
        self.world.after(seconds, self._heal, source, target)

    def open_ends(self):
        self.ends = [end for end in self.ends if not (end.is_closed or end.is_broken)]
        return self.ends

    def listen(self, process, factory, port):
        process.host.listeners[port] = process, factory
        process.at_end.append(lambda: process.host.listeners.pop(port, None))
        return _Listener()

    async def connect(self, process, factory, address, port):
        here, there = process.host, self.world.hosts[address]
        while not (there.is_up and self.passes(here, there) and self.passes(there, here)):
            await asyncio.sleep(1)
        await asyncio.sleep(self.delay())
        ours = self.join(process, there, port)
        self.ends.append(ours)
        answered = asyncio.Event()
        ours.on_news = answered.set
        try:
            await answered.wait()
            if ours.is_broken:
                raise ConnectionResetError("Connection reset by peer")
        except BaseException:
            ours.abort()
            raise
        return ours.attach(factory())

    def join(self, process, host, port):
        """The near end of a new connection to whatever listens there."""
        if port not in host.listeners:
            raise ConnectionRefusedError("Connection refused")
        server, factory = host.listeners[port]
        ours, theirs = self.pair(process, server, port)
        server.loop.call_soon(lambda: theirs.accept(factory()))
        return ours

    def pair(self, one, other, port=None):
        ends = End(self, one, port), End(self, other, port)
        ends[0].peer, ends[1].peer = ends[1], ends[0]
        return ends

    def carry(self, end, packet):
        end.outgoing.append(packet)
        if len(end.outgoing) == 1:
            self.world.after(self.delay() if end.is_tcp else 0, self._deliver, end)

    def _deliver(self, end):
        here, there = end.process.host, end.peer.process.host
        if end.is_tcp and not (there.is_up and self.passes(here, there)):
            self._stalled.append(end)
            return
        while end.outgoing:
            end.peer.receive(end.outgoing.popleft())
            if end.is_tcp and end.outgoing and self.world.random.random() < 0.3:
                self.world.after(self.delay(), self._deliver, end)
                return

    def retransmit(self):
        stalled, self._stalled = self._stalled, []
        for end in stalled:
            self.world.after(self.world.random.random(), self._deliver, end)

    def _heal(self, source, target):
        self._cuts[source, target] -= 1
        self.retransmit()

    def passes(self, source, target):
        return not self._cuts[source.name, target.name]

    def delay(self):
        draw = self.world.random.random
        return 5 * draw() if draw() < self.lateness else draw() / 200


class _Listener:
    def close(self):
        pass

    def is_serving(self):
        return True


class End(asyncio.Transport):
    """One end of a connection. With a protocol attached it is a transport; a `Socket` uses it without."""

    def __init__(self, network, process, port):
        self._network, self.port, self.is_tcp = network, port, isinstance(port, int)
        self.peer = self.process = self._protocol = None
        self.outgoing, self.inbox = deque(), bytearray()
        self.is_closed = self.is_finished = self.is_broken = False
        self.on_news = lambda: None
        self.give_to(process)

    def give_to(self, process):
        self.process = process
        process.at_end.append(lambda: self.process is process and self._lose_process())

    def accept(self, protocol):
        if self.is_tcp:
            self._network.carry(self, b"")  # Ends the handshake.
        self.attach(protocol)

    def attach(self, protocol):
        self._protocol = protocol
        self.on_news = lambda: self.process.loop.call_soon(self._pass_on)
        protocol.connection_made(self)
        self.on_news()
        return self, protocol

    def receive(self, packet):
        if self.is_closed:
            if packet not in (_FINISH, _RESET):
                self._network.carry(self, _RESET)
            return
        if packet is _RESET:
            self.is_broken = True
        elif packet is _FINISH:
            self.is_finished = True
        elif not self.is_broken:
            self.inbox += packet
        self.on_news()

    def sever(self):
        """What is on its way is lost. This end is told first."""
        self.outgoing.clear()
        self.peer.outgoing.clear()
        self.receive(_RESET)

    def write(self, data):
        if data and not self.is_closing():
            self._network.on_send(self, data)
            self._network.carry(self, bytes(data))

    def write_eof(self):
        self._network.carry(self, _FINISH)

    def close(self):
        self._shut(_FINISH)

    def abort(self):
        self._shut(_RESET if self.is_tcp else _FINISH)

    def is_closing(self):
        return self.is_closed or self.is_broken

    def get_extra_info(self, name, default=None):
        host = self.peer.process.host
        certificate = {
            "subjectAltName": [("URI", f"roost:{kind}:{host.name}") for kind in host.kinds],
            "issuer": ((("commonName", "Roost CA simulated"),),),
            "serialNumber": host.name.encode().hex(),
            "notAfter": "Jan  1 00:00:00 2099 GMT",
        }
        known = {"peercert": certificate, "peername": host.name, "sslcontext": True} if self.is_tcp else {}
        return Socket(self) if name == "socket" else known.get(name, default)

    def pause_reading(self):
        pass

    resume_reading = pause_reading

    def _pass_on(self):
        if self.inbox and not self.is_closed:
            data, self.inbox = bytes(self.inbox), bytearray()
            self._protocol.data_received(data)
            if self.is_finished or self.is_broken:
                self.on_news()
        elif self.is_broken:
            self._shut(_RESET, ConnectionResetError("Connection reset by peer"))
        elif self.is_finished and not self.is_closed:
            self.is_finished = False
            if not self._protocol.eof_received():
                self.close()

    def _shut(self, packet, error=None):
        if not self.is_closed:
            self.is_closed = True
            self._network.carry(self, packet)
            if self._protocol:
                self.process.loop.call_soon(self._protocol.connection_lost, error)

    def _lose_process(self):
        if self.process.host.is_up:
            self._shut(_RESET if self.inbox and self.is_tcp else _FINISH)
        else:
            self.is_closed = True
            self.outgoing.clear()
            self._network.world.after(_KEEP_ALIVE_SECONDS, self.peer.receive, _RESET)


class Socket:
    """A blocking socket, for commands and helpers."""

    #: By made-up descriptor, for passing to another process.
    passed = {}  # noqa: RUF012
    _numbers = count(1 << 20)

    def __init__(self, end=None, fileno=None):
        self.end = end or self.passed.pop(fileno)
        self._owner = self.end.process

    def fileno(self):
        self.passed[number := next(self._numbers)] = self.end
        return number

    def sendall(self, data):
        if self.end.is_broken or self.end.peer.is_closed:
            raise BrokenPipeError
        self.end.write(data)

    def recv(self, size, flags=0):
        end, waiter = self.end, self._owner.news
        end.on_news = waiter.notify
        while len(end.inbox) < size and not (end.is_finished or end.is_broken):
            self._owner.before_waiting()
            waiter.wait()
        data = bytes(end.inbox[:size])
        del end.inbox[:size]
        return data

    read = recv

    def makefile(self, mode):
        return self

    def close(self):
        if self.end.process is self._owner:
            self.end.close()

    def setsockopt(self, *_):
        pass

    def getsockopt(self, *_):
        """The peer's credentials."""
        return struct.pack("III", 1, self.end.peer.process.uid, 0)
