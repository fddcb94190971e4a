"""What the CE asks of the head, through the agent and in the name of a pool account."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from http import HTTPStatus
from typing import TypeVar

from roost.ce.errors import Refused
from roost.client.api import Client
from roost.model.errors import NoSuchJob, RoostError, Unreachable
from roost.model.job import JobId, Jobs
from roost.model.node import NodeView
from roost.model.spec import JobArray, JobSpec
from roost.wire.calls import Submitted

T = TypeVar("T")

#: Calls at a time. Orders and questions each have this many, so that neither waits behind the other.
_LANES = 8
#: How long a question waits for a head that is away.
_ANSWER_SECONDS = 10
_JOBS_PER_QUESTION = 200


class Batch:
    def __init__(self, socket: str) -> None:
        self._socket = socket
        self._orders, self._questions = asyncio.Semaphore(_LANES), asyncio.Semaphore(_LANES)

    async def submit(self, account: str, identity: str, spec: JobSpec, token: str) -> Submitted:
        """The site's rules for groups see the grid user's `identity`."""
        return await self._call(
            self._orders, account, lambda c: c.submit([JobArray(spec)], token=token), identity
        )

    async def cancel(self, account: str, submission: int) -> None:
        await self._call(self._orders, account, lambda client: client.control("cancel", JobId(submission)))

    async def nodes(self, account: str) -> list[NodeView]:
        return await self._ask(account, Client.nodes)

    async def look(self, account: str, submissions: list[int]) -> dict[int, Jobs | None]:
        """None for a job that the head does not have."""

        def look_at(some: list[int]) -> Callable[[Client], dict[int, Jobs | None]]:
            return lambda client: {number: _job(client, account, number) for number in some}

        found: dict[int, Jobs | None] = {}
        for first in range(0, len(submissions), _JOBS_PER_QUESTION):
            found |= await self._ask(account, look_at(submissions[first : first + _JOBS_PER_QUESTION]))
        return found

    async def _ask(self, account: str, question: Callable[[Client], T]) -> T:
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                return await self._call(self._questions, account, question)
        except (TimeoutError, Unreachable):
            raise Unreachable("the batch system is not answering; try again later") from None
        except RoostError as error:
            raise Refused(HTTPStatus.BAD_GATEWAY, f"the batch system says: {error}") from None

    async def _call(
        self, lanes: asyncio.Semaphore, account: str, work: Callable[[Client], T], *identities: str
    ) -> T:
        """In a daemon thread: unlike an executor's, it does not delay the CE's exit while the head is away."""
        outcome: Future[T] = Future()

        def run() -> None:
            try:
                with Client(self._socket, on_behalf=account, identities=identities) as client:
                    outcome.set_result(work(client))
            except Exception as error:
                outcome.set_exception(error)

        def release(done: asyncio.Future[T]) -> None:
            lanes.release()
            if not done.cancelled():
                done.exception()  # Nobody else reads it if the caller has given up.

        await lanes.acquire()
        threading.Thread(target=run, daemon=True).start()
        finished = asyncio.wrap_future(outcome)
        finished.add_done_callback(release)
        await asyncio.wait([finished])  # A caller that gives up leaves the lane taken until the thread ends.
        return finished.result()


def _job(client: Client, account: str, submission: int) -> Jobs | None:
    try:
        view = next(client.jobs(JobId(submission, 0)))
    except NoSuchJob:
        return None
    return view.jobs if view.owner == account else None
