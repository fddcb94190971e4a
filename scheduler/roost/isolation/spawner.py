"""A daemon's end of a fork server."""

import asyncio
import marshal
import os
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence

from roost.isolation.forkserver import NEW_PID_NAMESPACE, PLAIN
from roost.wire.unix import connect_unix


class Spawner:
    """Starts the server as a child of this process, or of the keeper, and again if it has died."""

    def __init__(self, module: str, label: str, keeper: str | None = None) -> None:
        self._command = [sys.executable, "-P", "-m", module, label]  # The label shows in ps.
        self._keeper = keeper
        self._channel: socket.socket | None = None
        self._child: subprocess.Popen[bytes] | None = None

    def start(self) -> socket.socket:
        if self._channel:
            self._channel.close()
            self._channel = None
        if self._keeper:
            channel = connect_unix(self._keeper, socket.SOCK_SEQPACKET)
            channel.send(os.fsencode("\0".join(self._command)))
        else:
            channel, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            with theirs:
                self._child = subprocess.Popen(self._command, stdin=theirs.fileno())
        channel.setblocking(False)
        self._channel = channel
        return channel

    async def spawn(
        self, request: Mapping[str, object], descriptors: Sequence[int], *, pid_namespace: bool = False
    ) -> None:
        """There is no answer: the caller learns of the child's end when a descriptor that it passed closes."""
        body = os.memfd_create("request")
        try:
            os.write(body, marshal.dumps(request))  # type: ignore[arg-type]
            message = [NEW_PID_NAMESPACE if pid_namespace else PLAIN]
            restarted = False
            while True:
                try:
                    socket.send_fds(self._channel or self.start(), message, [body, *descriptors])
                    return
                except BlockingIOError:
                    await asyncio.sleep(0.005)
                except (BrokenPipeError, ConnectionResetError):
                    if restarted:
                        raise
                    restarted = True
                    self.start()
        finally:
            os.close(body)
