"""A forwarded attempt. It differs from a worker's in where its files lie and who runs its program.

Nothing is submitted under a ticket that is not on disk. A job that a listing lacks is looked for in its folder, and is
submitted again only once it is sure never to begin under the old ticket.
"""

import asyncio
import os
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from roost.isolation import record
from roost.isolation.accounts import Account
from roost.isolation.record import Record
from roost.model.errors import RoostError
from roost.model.forwarding import Remote, obstacle
from roost.model.orders import Start
from roost.model.outcome import Outcome
from roost.wire import calls
from roost.wire.messages import Dial, Forwarded
from roost.wire.streams import Stream
from roost.worker import login, visits
from roost.worker.attempt import Attempt
from roost.worker.gateway import errands, job, verdict
from roost.worker.gateway.cluster import Applicant, Cluster, Watch
from roost.worker.gateway.node import GatewayNode
from roost.worker.gateway.spool import Berth, SpooledCredentials
from roost.worker.gateway.system import Ending, Entry, Ticket, log_path

#: How many listings must lack a job whose end nothing explains, and how often one may vanish before it begins.
_LOOKS, _MOST_LOSSES = 3, 3


class ForwardedAttempt(Attempt):
    _credentials: SpooledCredentials

    def __init__(
        self, node: GatewayNode, cluster: Cluster, order: Start, stored: Record, lines: dict[str, str]
    ) -> None:
        super().__init__(node, order, stored, lines)
        self._gateway, self._cluster, self._tasks = node, cluster, None
        self.allotment = Berth(node, cluster, order, stored, lines)
        self._credentials = SpooledCredentials(node, cluster, order)
        self._is_packed = "packed" in lines
        self._ticket = record.value(lines, "ticket", Ticket)
        self._ending = record.value(lines, "ending", Ending)
        self._watching: Watch | None = None
        self._losses = 0
        self.news = Forwarded(
            order.attempt, record.value(lines, "remote", Remote) or Remote(node.system.name)
        )
        self.on_news: Callable[[Forwarded], None] = lambda _: None
        if self._ticket and not self.has_ended:
            cluster.tickets.add(self._ticket)
        if "stopping" in lines and not self.has_ended:
            self._stopping.set()

    @property
    def is_running(self) -> bool:
        return bool(self.news.remote.began) and not self.has_ended

    def stop(self, grace: int | None = None, *, at_once: bool = False, signal: int = 0) -> None:
        if not self._stopping.is_set():
            self._record.note("stopping", True)
            self._stopping.set()
            if self._watching:
                self._withdraw(self._watching)

    def tick(self, *, keep: bool) -> None:
        entry = self._watching and self._watching.entry
        if entry and entry.phase == "running" and self.is_running and not self._cluster.problem:
            self.meter.usage = replace(
                self.meter.usage, wall_seconds=max(time.time() - self.news.remote.began, 0)
            )
        super().tick(keep=keep)

    async def attach(self, remote: Stream, dial: Dial) -> None:
        if dial.purpose in visits.PURPOSES:
            remote.send(calls.Refusal(f"it is {self.news.remote}, which Roost cannot enter"))
        else:
            await super().attach(remote, dial)

    async def _launch(self) -> None:
        node, order = self._gateway, self.order
        if problem := order.problem or ((need := obstacle(order.spec)) and f"a job cannot have {need}"):
            raise RoostError(problem)
        account = await login.account(node, order)
        async with self._cluster.turn(order.owner, "inputs"):
            if self._stopping.is_set():
                return
            if problem := await node.hooks.prologue(order):
                raise OSError(problem)
            volume = await self.allotment.take_volume()
            await self._errand(account, errands.Make(volume.path))
            await self._fetch(account, volume)
            assert self.allotment.holding
            described = job.described(node, order, account, volume, self.allotment.holding)
            await self._errand(account, errands.Pack(volume.path, described, not node.forward.spool))
        self._record.write("packed", True)
        self._is_packed = True

    async def _errand(self, account: Account, task: errands.Make | errands.Pack) -> None:
        if problem := (await self._cluster.errand(account, task)).problem:
            raise OSError(problem)

    async def _watch(self, failure: Outcome | None) -> Outcome:
        outcome = failure
        if not outcome and not self._is_packed:
            outcome = Outcome(
                "stopped", reason=f"{self._node.config.name} had yet to forward it", cause="start"
            )
        pause = 1.0
        while not outcome:
            outcome = await self._try()
            if not outcome:
                with suppress(TimeoutError):
                    async with asyncio.timeout(pause):
                        await self._stopping.wait()
                pause = min(pause * 2, self._gateway.forward.poll)
        self._record.note("outcome", outcome)
        return outcome

    async def _deliver(self, outcome: Outcome) -> Outcome:
        if "has_files" not in self._record.read():
            return outcome
        async with self._cluster.turn(self.order.owner, "outputs"):
            if outcome.kind != "refused":
                return await super()._deliver(outcome)
            # It is held after it began, and its streams may say why.
            return replace(await super()._deliver(replace(outcome, kind="stopped")), kind="refused")

    async def _try(self) -> Outcome | None:
        """Submits the job unless that may have been done, and follows it. None if it is to be tried again."""
        system, refusal = self._gateway.system, None
        try:
            account = await login.account(self._node, self.order)
        except RoostError as error:  # The directory service may be away, while the job runs on.
            self._say(self.news.remote, str(error))
            is_wanted = self._ticket and not self.forgotten
            return None if is_wanted else Outcome("refused", reason=str(error), cause="account")
        if self.allotment.volume and not self._credentials.is_following:
            self._credentials.follow(account, self.allotment.volume)
        if not self._ticket:
            if self._stopping.is_set():
                return Outcome("stopped", reason=f"stopped before it reached {system.name}", cause="start")
            if not (answer := await self._submit(account)):
                self._say(self.news.remote, self._cluster.hindrance(account.name))
                return None
            self._ticket, id, done = answer
            self._say(Remote(system.name, id), done.problem)
            refusal = done.problem if done.is_refusal and not system.may_pass(done.problem) else None
        watch = self._watching = Watch(self._ticket, account, self.news.remote.id)
        await self._cluster.watch(watch)
        try:
            outcome = await self._follow(watch)
        finally:
            self._watching = None
            self._cluster.forget(watch.ticket)
        if outcome:
            return outcome
        self._losses += bool(self.news.remote.id)
        if refusal or self._losses >= _MOST_LOSSES:
            reason = (
                f"refused it: {refusal}" if refusal else f"has lost it {_MOST_LOSSES} times before it began"
            )
            return Outcome("refused", reason=f"{system.name} {reason}")
        await self._cluster.errand(account, errands.Remove([self._log(watch.ticket)]))
        self._ticket = None
        self._say(Remote(system.name), self.news.note)
        return None

    async def _submit(self, account: Account) -> tuple[Ticket, str, errands.Done] | None:
        applicant = Applicant(
            str(self.order.attempt),
            self._root,
            self._record,
            lambda: not self._stopping.is_set(),
            asyncio.get_running_loop().create_future(),
        )
        self._cluster.submit(account, job.ask(self.order), applicant)
        return await applicant.answer

    async def _follow(self, watch: Watch) -> Outcome | None:
        """None if it has not begun, and now never will under this ticket."""
        looks = 0
        while True:
            await watch.news.wait()
            watch.news.clear()
            if entry := watch.entry:
                self._take_in(watch, entry)
            if entry and entry.phase != "over":
                looks = 0
                if self._stopping.is_set() or self._ending:
                    self._withdraw(watch)
                continue
            task = errands.Inspect(self._root, watch.ticket.tag, self._log(watch.ticket))
            async with self._cluster.turn(self.order.owner, "tidy"):
                found = await self._cluster.errand(watch.account, task)
            trace, story = verdict.trace_of(found.output), self._gateway.system.story(found.log)
            remote = replace(self.news.remote, id=self.news.remote.id or story.id)
            # Where HTCondor carries the files, it brings none back unless the wrapper has finished.
            if trace and trace.cause != "refused" and (trace.cause or self._gateway.forward.spool):
                self._record.note("has_files", True)
            if trace:
                remote = replace(remote, began=remote.began or trace.began, host=remote.host or trace.host)
            ending, is_stopping = self._ending or story.ending, self._stopping.is_set()
            if found.problem and not (ending or is_stopping):  # Its output may be there all the same.
                self._say(remote, f"{self._node.config.name} cannot read its folder: {found.problem}")
                continue
            self._say(remote, "" if remote.began else self.news.note)
            if (looks := looks + 1) < _LOOKS and story.is_open:
                continue
            usage, terms = self.meter.usage, self.order.terms
            if outcome := verdict.outcome(remote, terms, trace, ending, usage, is_stopping=is_stopping):
                return outcome
            if not (trace or entry or story.is_open or story.was_placed or remote.began):
                return None
            if entry or looks >= _LOOKS:
                return Outcome("refused", reason=self._mystery(found, entry, began=bool(trace)), usage=usage)

    def _mystery(self, found: errands.Done, entry: Entry | None, *, began: bool) -> str:
        """Only a person can say whether it should run again."""
        remote, forward = self.news.remote, self._gateway.forward
        said = found.log.rpartition("...\n")[2].strip().rpartition("\n")[2][-300:]
        said = "; ".join(filter(None, (entry.note if entry else "", said)))
        if began or not (said or remote.began):
            text = "has left the queue there, and nothing says how it ended"
        else:
            spool = f" and {forward.spool}" if forward.spool else ""
            text = f"ended before its program began; its node needs {forward.python}{spool}"
        return f"{remote} {text}{said and f' ({said})'}"

    def _take_in(self, watch: Watch, entry: Entry) -> None:
        known, usage = self.news.remote, self.meter.usage
        watch.id = entry.id
        remote = Remote(
            known.system, entry.id[:256], known.began or entry.began, known.host or entry.host[:256]
        )
        self._say(remote, "" if remote.began else entry.note)
        self.meter.usage = replace(
            usage,
            cpu_seconds=max(usage.cpu_seconds, entry.cpu_seconds),
            memory=max(usage.memory, entry.memory),
        )
        ending = entry.ending or (Ending("evicted") if known.began and entry.phase == "waiting" else None)
        if ending and not self._ending:
            self._ending = ending
            self._record.note("ending", ending)

    def _withdraw(self, watch: Watch) -> None:
        """Again after each listing that still has it."""
        watch.is_unwanted = True
        if watch.entry and watch.entry.phase != "over":
            self._cluster.cancel(watch.account, watch.entry.id)

    def _say(self, remote: Remote, note: str) -> None:
        if remote != self.news.remote:
            self._record.note("remote", remote)
        if (remote, note) != (self.news.remote, self.news.note):
            self.news = Forwarded(self.order.attempt, remote, note)
            self.on_news(self.news)

    @property
    def _root(self) -> str:
        assert self.allotment.holding
        return self.allotment.holding.volume

    def _log(self, ticket: Ticket) -> str:
        return log_path(os.path.dirname(self._root), ticket.tag, ticket.index)
