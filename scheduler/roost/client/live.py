"""Connections to a job's worker: an attached job's streams, and a running job's output so far."""

import time
from collections.abc import Callable, Iterator

from roost.client.api import Client
from roost.client.connection import Connection
from roost.model.errors import Unreachable
from roost.model.job import JobId
from roost.transfer.console import Duplex
from roost.wire import calls, frames


def attend(client: Client, job: JobId, when_slow: Callable[[], None]) -> bool:
    """Join an attached job's streams to this process's, and return whether all its output arrived.

    The job is cancelled if the client closes first.
    """
    frames.expect_bulk()
    duplex = Duplex({0: 0}, {1: 1, 2: 2}, beside_job=False)
    line = Connection(client.connection.path)
    delay = 0.02
    while True:
        client.tether(job)  # Again each time, as the agent may be a new one.
        try:
            if not line.ask(calls.Attach(job, "console"), calls.Attached, when_slow).node:
                line.close()
                return duplex.has_all_output
        except Unreachable:
            when_slow()
        else:
            with line.detach() as connection:
                if duplex.run(connection):
                    return True
        time.sleep(delay := min(delay * 1.5, 1))


def written_so_far(client: Client, job: JobId, stream: calls.Purpose, offset: int) -> Iterator[bytes]:
    """From a job that is on a worker, and whose stream is to be transferred when it ends."""
    line = Connection(client.connection.path)
    attached = line.ask(calls.Attach(job, stream, offset), calls.Attached)
    with line.detach() as connection:
        while attached.node and (data := connection.recv(1 << 20)):
            yield data
