"""A warm process that forks a child for each request on its standard input, until that is closed.

It holds no key and never reads a request itself, so a child inherits nothing of another user's. It
imports little, because a fork's cost grows with the parent. `spawner` is the other end.
"""

from __future__ import annotations

import marshal
import os
import signal
import socket
import sys

from roost.isolation import linux

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

    Child = Callable[[dict[str, Any], list[int]], None]

PLAIN, NEW_PID_NAMESPACE = b"-", b"p"
_MOST_DESCRIPTORS = 16


def serve(child: Child) -> None:
    """`child` gets the request, and the descriptors that came with it."""
    channel = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.chdir("/")
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    own_namespace = os.open("/proc/self/ns/pid", os.O_RDONLY)
    while True:
        kind, descriptors, _, _ = socket.recv_fds(channel, 1, _MOST_DESCRIPTORS)
        if not kind:
            return
        try:
            if kind == NEW_PID_NAMESPACE:
                linux.unshare(linux.CLONE_NEWPID)
            try:
                if os.fork() == 0:
                    os.close(channel.detach())
                    os.close(own_namespace)
                    _run(child, descriptors)
            finally:
                if kind == NEW_PID_NAMESPACE:
                    linux.setns(own_namespace, linux.CLONE_NEWPID)
        except OSError as error:
            print(f"cannot start a process: {error}", file=sys.stderr, flush=True)
        for descriptor in descriptors:
            os.close(descriptor)


def _run(child: Child, descriptors: list[int]) -> NoReturn:
    try:
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        request = marshal.loads(os.pread(descriptors[0], os.fstat(descriptors[0]).st_size, 0))
        os.close(descriptors[0])
        child(request, descriptors[1:])
    except BaseException:
        sys.excepthook(*sys.exc_info())
        os._exit(1)
    os._exit(0)
