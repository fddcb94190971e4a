"""A client's connection to the agent on its host, which carries on if that agent restarts."""

import os
import select
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from roost.config import places
from roost.model.errors import RoostError, Unreachable
from roost.wire import calls, frames
from roost.wire.unix import connect_unix

T = TypeVar("T")

#: How long to wait for an agent that is starting, and for one that was there a moment ago.
_STARTING_SECONDS, _RESTARTING_SECONDS = 3, 60
_SLOW_SECONDS = 2
_LONGEST_POLL_SECONDS = 1 << 20


def default_pool() -> str:
    if os.geteuid() == 0:
        return places.ROOT_POOL
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return f"{state}/roost/pool"


def find_socket() -> str:
    """The one that the environment names; else the caller's own pool's, the site's, or that of root's pool."""
    own, roots = (f"{folder}/{places.POOL_SOCKET}" for folder in (default_pool(), places.ROOT_POOL))
    present = filter(os.path.exists, (own, places.AGENT_SOCKET, roots))
    return os.environ.get(places.SOCKET_VARIABLE) or next(present, places.AGENT_SOCKET)


class Connection:
    def __init__(self, path: str) -> None:
        self.path = path
        self._channel: frames.Channel | None = None
        self._was_up = False
        #: Sent first on each new connection.
        self.preamble: calls.Tether | None = None

    def ask(
        self,
        request: calls.Message,
        reply: type[T],
        when_slow: Callable[[], None] | None = None,
        *,
        deadline: float | None = None,
    ) -> T:
        """Every request is safe to repeat. Raises TimeoutError at the deadline, which is by `time.monotonic`."""
        payload = encode(request)
        for _ in range(100):
            try:
                channel = self._channel or self._connect()
                with suppress(BrokenPipeError):  # The agent may have said why it closed the connection.
                    channel.send_bytes(payload)
                if when_slow and not _answers_within(channel, _SLOW_SECONDS):
                    when_slow()
                if deadline is not None and not _answers_within(channel, deadline - time.monotonic()):
                    raise TimeoutError
                return calls.decode_reply(channel.receive(), reply)
            except ConnectionError:
                self.close()
                time.sleep(0.02)
            except BaseException as error:
                if not isinstance(error, RoostError):
                    self.close()  # An answer may still be on its way, and must not be taken for the next.
                raise
        raise Unreachable(f"the agent at {self.path} keeps closing the connection")

    def detach(self) -> socket.socket:
        assert self._channel
        connection, self._channel = self._channel.socket, None
        return connection

    def close(self) -> None:
        if self._channel:
            self.detach().close()

    def _connect(self) -> frames.Channel:
        deadline = time.monotonic() + (_RESTARTING_SECONDS if self._was_up else _STARTING_SECONDS)
        while True:
            try:
                channel = self._channel = frames.Channel(connect_unix(self.path))
                break
            except (FileNotFoundError, ConnectionRefusedError) as error:
                never_there = isinstance(error, FileNotFoundError) and not self._was_up
                if never_there or time.monotonic() > deadline:
                    raise Unreachable(
                        f"no agent is running at {self.path}; use a submit host, or run `roost pool start`"
                    ) from None
                time.sleep(0.05)
            except OSError as error:
                raise RoostError(f"cannot reach the agent at {self.path}: {error.strerror}") from None
        self._was_up = True
        if self.preamble:
            channel.send(self.preamble)
            calls.decode_reply(channel.receive(), calls.Done)
        return channel


def _answers_within(channel: frames.Channel, seconds: float) -> bool:
    poll = select.poll()
    poll.register(channel.socket, select.POLLIN)
    while seconds > _LONGEST_POLL_SECONDS:
        if poll.poll(1000 * _LONGEST_POLL_SECONDS):
            return True
        seconds -= _LONGEST_POLL_SECONDS
    return bool(poll.poll(1000 * max(seconds, 0)))


def encode(message: object) -> bytes:
    try:
        return frames.encode(message)
    except UnicodeEncodeError as error:
        raise RoostError(
            f"{error.object[:200]!r} is not UTF-8, as a job's names and arguments must be"
        ) from None
