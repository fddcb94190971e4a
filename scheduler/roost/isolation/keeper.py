"""The main process of the unit in which jobs live. It is never restarted, so it does next to nothing.

A worker connects and sends a command line. The keeper starts that command with the connection as its
standard input, so the command is of the worker's version and yet inherits nothing from the worker.
"""

import os
import signal
import socket
import sys
from contextlib import suppress

from roost.wire import notify
from roost.wire.unix import listen_unix


def main(path: str) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    listener = listen_unix(path, 0o600, socket.SOCK_SEQPACKET)
    notify.ready()
    while True:
        with listener.accept()[0] as connection, suppress(OSError):
            if command := connection.recv(65536):
                arguments = command.split(b"\0")
                as_stdin = (os.POSIX_SPAWN_DUP2, connection.fileno(), 0)
                os.posix_spawn(arguments[0], arguments, os.environ, file_actions=[as_stdin])


if __name__ == "__main__":
    main(sys.argv[1])
