"""A TCP relay on loopback, which can go silent as a cut cable does."""

import socket
import threading
from contextlib import suppress


class Gate:
    def __init__(self, port):
        self._target, self._listener = ("127.0.0.1", port), socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._is_open, self._sockets = threading.Event(), []
        self._is_open.set()
        #: Given what a client sends, and the two sockets. Returns what to pass on.
        self.meddle = lambda data, client, server: data
        self._start(self._accept)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.hang_up(self._listener, *self._sockets)
        self._is_open.set()

    def cut(self):
        """Nothing passes, not even the end of a connection."""
        self._is_open.clear()

    def mend(self):
        self._is_open.set()

    def reset(self):
        """Cut, and end the connections, as if their timeouts had run out."""
        self.cut()
        self.hang_up(*self._sockets)

    @staticmethod
    def hang_up(*sockets):
        for one in sockets:
            with suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)

    def _start(self, work, *arguments):
        threading.Thread(target=work, args=arguments, daemon=True).start()

    def _accept(self):
        with self._listener, suppress(OSError):
            while True:
                self._start(self._join, self._listener.accept()[0])

    def _join(self, client):
        self._is_open.wait()
        with client, suppress(OSError), socket.create_connection(self._target) as server:
            self._sockets += [client, server]
            for one in (client, server):
                one.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._start(self._pass_on, server, client, lambda data: data)
            self._pass_on(client, server, lambda data: self.meddle(data, client, server))

    def _pass_on(self, source, sink, change):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                self._is_open.wait()
                sink.sendall(change(data))
        self._is_open.wait()
        self.hang_up(source, sink)
