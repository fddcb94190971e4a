"""Connections to a job's worker: an attached job's streams, and a running job's output so far."""

import time
from collections.abc import Callable, Iterator

from roost.client.api import Client
from roost.client.connection import Connection
from roost.model.errors import Unreachable
from roost.model.job import JobId
from roost.transfer.console import Duplex
from roost.wire import calls


def attend(
    client: Client, job: JobId, stdin: int, stdout: int, stderr: int, when_slow: Callable[[], None]
) -> None:
    """Carry an attached job's streams until its output is complete. It is cancelled if the client closes first."""
    duplex = Duplex({0: stdin}, {1: stdout, 2: stderr}, beside_job=False)
    line = Connection(client.connection.path)
    delay = 0.02
    while True:
        client.tether(job)  # Again each time, as the agent may be a new one.
        try:
            if not line.ask(calls.Attach(job, "console"), calls.Attached, when_slow).node:
                return line.close()
        except Unreachable:
            when_slow()
        else:
            with line.detach() as connection:
                if duplex.run(connection):
                    return None
        time.sleep(delay := min(delay * 1.5, 1))


def written_so_far(client: Client, job: JobId, stream: calls.Purpose, offset: int) -> Iterator[bytes]:
    """From a job that is on a worker, and whose stream is to be transferred when it ends."""
    line = Connection(client.connection.path)
    attached = line.ask(calls.Attach(job, stream, offset), calls.Attached)
    with line.detach() as connection:
        while attached.node and (data := connection.recv(1 << 20)):
            yield data
