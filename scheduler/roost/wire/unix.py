"""Unix sockets, wherever their folder is."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def _short_path(path: str | os.PathLike[str]) -> Iterator[str]:
    """A name for a Unix socket that fits the kernel's 107 bytes, however deep its folder is."""
    folder, name = os.path.split(path)
    descriptor = os.open(folder or ".", os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{descriptor}/{name}"
    finally:
        os.close(descriptor)


def connect_unix(path: str | os.PathLike[str], kind: int = socket.SOCK_STREAM) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX, kind)
    try:
        with _short_path(path) as name:
            connection.connect(name)
    except OSError:
        connection.close()
        raise
    return connection


def listen_unix(path: str | os.PathLike[str], mode: int, kind: int = socket.SOCK_STREAM) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX, kind)
    with _short_path(path) as name:
        if os.path.lexists(name):
            os.unlink(name)
        listener.bind(name)
        os.chmod(name, mode)
    listener.listen(socket.SOMAXCONN)
    return listener


def peer_credentials(connection: socket.socket) -> tuple[int, int]:
    """The pid and uid at the other end, from the kernel."""
    pid, uid, _ = memoryview(connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)).cast("I")
    return pid, uid
