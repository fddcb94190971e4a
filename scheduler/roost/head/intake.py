"""Takes in submissions, and turns away jobs that could never run."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from functools import partial
from itertools import groupby, islice
from operator import itemgetter

from roost.core import mail, vetting
from roost.core.admission import admit
from roost.core.ledger import Entry
from roost.head import operations, queries, staging
from roost.head.access import Asker
from roost.head.accounts import Accounts
from roost.head.engine import Engine
from roost.model import limits
from roost.model.errors import RoostError
from roost.model.graph import Graph
from roost.model.job import JobId, Standing, State, Submission
from roost.model.node import Sharing
from roost.wire import calls, pacing

_REMEMBERED_TOKENS = 20_000
#: How long one request looks for accounts, and for how many different demands.
#: A job that it has not come to is held if it starts without one.
_ACCOUNT_SECONDS, _ACCOUNT_DEMANDS = 5, 1000
_QUICK_CHARACTERS = 500


class Intake:
    def __init__(self, engine: Engine, accounts: Accounts) -> None:
        self._engine, self._scheduler, self._accounts = engine, engine.scheduler, accounts
        self._tokens = OrderedDict(engine.store.recent_tokens(_REMEMBERED_TOKENS))
        #: Who each is for.
        self._reserved = OrderedDict[int, str]()
        #: By user and token, the submissions that are being staged. Each is set when that is over.
        self._staging: dict[tuple[str, str], asyncio.Event] = {}

    def reserve_id(self, asker: Asker) -> calls.Submitted:
        reserved = self._scheduler.ledger.next_id()
        self._reserved[reserved] = asker.caller.user
        if len(self._reserved) > _REMEMBERED_TOKENS:
            self._reserved.popitem(last=False)
        return calls.Submitted(reserved)

    def _id_for(self, user: str, request: calls.Submit) -> int:
        ledger = self._scheduler.ledger
        if request.id and self._reserved.get(request.id) != user:
            raise vetting.NotNow(f"the id {request.id} is no longer reserved; submit again")
        return request.id or (ledger.last_submission + 1 if request.trial else ledger.next_id())

    async def submit(
        self, asker: Asker, sharing: Sharing, request: calls.Submit, graph: Graph | None = None
    ) -> calls.Submitted:
        if not graph and any(array.spec.graph_depth for array in request.arrays):
            raise RoostError("only the head makes a job that of a graph")
        if not asker.is_ce and any(array.spec.grid for array in request.arrays):
            raise RoostError("only a compute element may say that a job is a grid user's")
        awaited = {JobId(d.submission, d.index) for array in request.arrays for d in array.spec.after}
        with self._engine.clock.steady():
            if not awaited:
                return await self._submit(asker, sharing, request, graph)
            async with self._awaiting(awaited):
                return await self._submit(asker, sharing, request, graph)

    async def depend(self, asker: Asker, request: calls.Depend) -> calls.Done:
        job = JobId(request.submission)
        asker.check_control(await queries.owner_of(self._engine, job), job)
        if not request.after:
            raise RoostError("there is nothing to change")
        async with self._awaiting({JobId(d.submission, d.index) for d in request.after}):
            if not (entry := self._scheduler.ledger.entries.get(job.submission)):
                raise RoostError(f"job {job} has finished")
            self._scheduler.dependencies.alter(entry, request.after, self._engine.clock.now())
        return calls.Done()

    @asynccontextmanager
    async def _awaiting(self, awaited: set[JobId]) -> AsyncIterator[None]:
        """Within this, jobs can be made to wait for those, finished or not."""
        if len(awaited) > limits.DEPENDENCIES:
            raise RoostError(f"a submission is limited to {limits.DEPENDENCIES:,} dependencies")
        with self._scheduler.dependencies.awaiting(list(awaited)) as learn:
            live = {job for job in awaited if self._scheduler.ledger.find(job)}
            standings = await self._engine.query(lambda store: {job: store.standing(job) for job in awaited})
            for job, standing in standings.items():
                if job not in live and standing == Standing():
                    raise await queries.missing(self._engine, job, " to wait for")
                learn(job, standing)
            yield

    async def _submit(
        self, asker: Asker, sharing: Sharing, request: calls.Submit, graph: Graph | None
    ) -> calls.Submitted:
        caller, moves = asker.caller, self._scheduler.moves
        is_test = any(array.spec.test_node for array in request.arrays)
        if is_test:
            operations.check_tests(self._engine, asker, request.arrays)
        else:
            asker.check_submitter()
        key = (caller.user, request.token)
        if earlier := await self._made_with(key):
            return calls.Submitted(earlier)
        submission = Submission(
            self._id_for(caller.user, request),
            caller.user,
            asker.host,
            self._engine.clock.now(),
            request.arrays,
            caller.through or caller.user,
            sharing.domain,
            request.token,
        )
        if _is_quick(submission):
            entry = admit(submission, moves.board.rules, caller)
        else:
            async with pacing.one_at_a_time("thread"):
                entry = await asyncio.to_thread(admit, submission, moves.board.rules, caller)
        limited = None if asker.is_operator else caller
        warning = await self._vet(entry, partial(vetting.vet, moves, entry, limited, submission.submitted))
        if earlier := await self._made_with(key):  # A repeat overtook this request.
            return calls.Submitted(earlier)
        self._check_now(asker, entry)
        if request.trial:
            return calls.Submitted(entry.submission.id, warning)
        if request.id and not self._reserved.pop(request.id, ""):
            raise RoostError(f"another submission has taken the id {request.id}")
        if len(entry.ranges) > staging.RANGES and not is_test:
            request.arrays.clear()  # The entry has its own, and its place in the queue can use their memory.
            await self._submit_in_parts(asker, entry, key)
        else:
            self._remember(key, submission.id)
            self._scheduler.submit(entry, graph)
        notes = tuple(mail.notes(entry.submission.arrays, self._scheduler.settings))
        return calls.Submitted(submission.id, warning, notes, _queues(entry) if caller.through else {})

    async def _submit_in_parts(self, asker: Asker, entry: Entry, key: tuple[str, str]) -> None:
        is_over = self._staging[key] = asyncio.Event()
        try:
            async with staging.staged(self._engine, entry):
                self._check_now(asker, entry)
                self._scheduler.submit_staged(entry)
            self._remember(key, entry.submission.id)
        finally:
            self._staging.pop(key, None)
            is_over.set()
        while entry.submission.id in self._scheduler.moves.arrivals.pending:
            await self._engine.committed()

    def _check_now(self, asker: Asker, entry: Entry) -> None:
        """What other requests may have changed while this one waited."""
        vetting.check_room(self._scheduler.moves, entry)
        self._scheduler.dependencies.check_before(entry, is_operator=asker.is_operator)
        self._engine.leases.check_submission(asker.caller.user, entry.submission.arrays)

    async def _made_with(self, key: tuple[str, str]) -> int:
        """The id of the user's submission with that token, or zero."""
        while key[1] and (is_over := self._staging.get(key)):
            await is_over.wait()
        return self._tokens.get(key, 0)

    def _remember(self, key: tuple[str, str], number: int) -> None:
        if key[1]:
            self._tokens[key] = number
        if len(self._tokens) > _REMEMBERED_TOKENS:
            self._tokens.popitem(last=False)

    async def check_release(self, asker: Asker, job: JobId) -> str:
        """Returns a warning, or raises RoostError, if one of the held jobs could never run."""
        ledger = self._scheduler.ledger
        held = [jobs for jobs in ledger.find(job) if jobs.state is State.HELD and not jobs.kept]
        if not held:
            return ""
        entry = ledger.entries[job.submission]
        caller = None if asker.is_operator else asker.caller
        moves, now = self._scheduler.moves, self._engine.clock.now()
        return await self._vet(entry, partial(vetting.vet_release, moves, entry, held, caller, now))

    async def _vet(self, entry: Entry, steps: Callable[[vetting.Seen], Iterator[str]]) -> str:
        """After the steps, the owner's account is looked for where the jobs that they have seen could run."""
        moves, owner = self._scheduler.moves, entry.submission.owner
        seen: vetting.Seen = {}
        if warnings := await self._engine.in_turns(steps(seen)):
            return warnings[0]
        deadline = time.monotonic() + _ACCOUNT_SECONDS
        for (_, demand), jobs in islice(seen.items(), _ACCOUNT_DEMANDS):
            if problem := await self._accounts.problem(owner, demand):
                return vetting.refuse_or_warn(moves, entry, jobs, problem)
            if time.monotonic() > deadline:
                break
            if len(seen) > 1:
                await asyncio.sleep(0)
        return ""


def _queues(entry: Entry) -> dict[int, str]:
    queues = zip(entry.firsts, (array.spec.queue for array in entry.submission.arrays), strict=False)
    return dict(next(run) for _, run in groupby(queues, itemgetter(1)))


def _is_quick(submission: Submission) -> bool:
    """Whether admission is sure to take too little time to be worth a thread."""
    arrays = submission.arrays
    if len(arrays) > 20:
        return False
    texts = (text for a in arrays for text in (a.spec.requirements, a.spec.rank, *a.spec.attributes.values()))
    if len(arrays) == arrays[0].count == 1:  # As most nodes of graphs are.
        return sum(map(len, texts)) < _QUICK_CHARACTERS
    return not any(a.rows for a in arrays) and not any(texts)
