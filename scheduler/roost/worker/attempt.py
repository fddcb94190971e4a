"""One attempt's life on a worker: prepare, launch, watch, deliver, clean up.

Each stage is noted in the record before it has an effect, so `resume` can take over from any of them.
"""

import asyncio
import errno
import logging
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from msgspec.structs import replace

from roost import service
from roost.isolation import accounts, record, strays
from roost.isolation.folders import SANDBOX
from roost.isolation.program import Program
from roost.isolation.record import Record
from roost.isolation.volume import Volume
from roost.model.errors import RoostError, Unreachable
from roost.model.orders import Start
from roost.model.outcome import Outcome, Transferred, Usage
from roost.transfer import layout, supervision, tasks
from roost.transfer.stream import TransferError
from roost.wire.messages import Dial
from roost.wire.streams import Stream
from roost.worker import feeding, launch, login, parallel, staging, visits
from roost.worker.allotment import Allotment
from roost.worker.checkpoints import Checkpoints
from roost.worker.console import Console
from roost.worker.credentials import Credentials
from roost.worker.meter import Meter
from roost.worker.node import NoAccount, Node
from roost.worker.staging import Staging
from roost.worker.tasks import Tasks

log = logging.getLogger(__name__)

T = TypeVar("T")

#: After a fault of its own the node waits, or it would burn through the queue.
_FAULT_PAUSE = 3
#: How long a stopped job's client has to take the last of the output.
_LAST_OUTPUT_SECONDS = 10
#: Likewise for its submit host.
_LAST_DELIVERY_SECONDS = 30
#: And for storage, if a job has asked for uploads in case it is cancelled.
_LAST_UPLOAD_SECONDS = 3600


class _Stopped(Exception):
    def __str__(self) -> str:
        return "it was stopped during the transfer"


class Attempt:
    def __init__(self, node: Node, order: Start, stored: Record, lines: dict[str, str]) -> None:
        """`lines` are what the record already says."""
        order = parallel.as_share(order)
        self._node, self.order, self._record = node, order, stored
        self._notes_from = stored.size()
        self.allotment = Allotment(node, order, stored, lines, self._alert_init)
        #: How the program ended, and what the head is told, which differ while output is kept.
        self._outcome = record.value(lines, "outcome", Outcome)
        self.report = record.value(lines, "report", Outcome)
        #: The report, from when staged files may have been removed. They cannot be delivered again.
        self._unstaged = record.value(lines, "unstaged", Outcome)
        usage, breach = record.value(lines, "usage", Usage), record.value(lines, "breach", Outcome)
        self.meter = Meter(
            self.allotment, launch.max_processes(node, order.spec), usage, breach, order.spec.cpu_time
        )
        self._done = lines.keys() & {"epilogue", "told", "unlimited", "synced"}
        self._console = Console(stored.console) if order.spec.attached else None
        wish = order.spec.checkpointing
        self.checkpoints = Checkpoints(node, order, wish, self.allotment) if wish else None
        self._visits = visits.Visits(node, order, stored, self.allotment)
        self._tasks = Tasks(node, order, self._visits) if parallel.has_node_file(order.spec) else None
        self._program: Program | None = None
        self._stopping, self._launched = asyncio.Event(), asyncio.Event()
        self._credentials = Credentials(node, order)
        self.forgotten = self.is_cancelled = False
        if self.report:
            self._launched.set()

    @property
    def is_running(self) -> bool:
        return self._program is not None

    @property
    def has_ended(self) -> bool:
        return self._outcome is not None

    @property
    def keeps_output(self) -> bool:
        return self.report is not None and self.report.kind == "undelivered"

    @property
    def _stalled(self) -> str:
        return f"its start {supervision.stood_still(self._node.settings.file_timeout)}"

    async def run(self) -> None:
        """Ends with `report` set."""
        try:
            await self._launch()
        except _Stopped:
            failure: Outcome | None = Outcome("stopped", reason=f"stopped on {self._node.config.name}")
        except (Unreachable, OSError) as error:
            failure = await self._fault(error)
        except TransferError as error:
            reason = f"on {self._node.config.name}, {error}"
            failure = Outcome("refused", reason=reason, cause="input", errno=error.errno)
        except RoostError as error:
            reason = f"on {self._node.config.name}, {error}"
            failure = Outcome(
                "refused", reason=reason, cause="account" if isinstance(error, NoAccount) else ""
            )
        except Exception as error:  # Ending the worker would not help: the head would send the job again.
            log.exception("cannot make sense of attempt %s", self.order.attempt)
            failure = Outcome("refused", reason=f"{self._node.config.name} failed on it: {error!r:.200}")
        else:
            failure = None
        await self._finish(failure)

    async def resume(self) -> None:
        """Carry on after an earlier worker process, or try again to deliver. Ends with `report` set."""
        holding = self.allotment.holding
        if not self._outcome:
            self._program = Program.adopt(self._record)
        intact = holding is not None and (holding.boot == self._node.boot or "synced" in self._done)
        await self.allotment.recover(with_volume=intact)
        if self._tasks and self._program and self.allotment.volume:
            with suppress(OSError):  # Its disk is full, which ends it.
                await self._tasks.listen(self.allotment.volume)
        if self._program and self.allotment.volume and layout.credentials(self.order.spec):
            with suppress(RoostError):  # The owner's account has gone, which the delivery will say.
                self._credentials.follow(await login.account(self._node, self.order), self.allotment.volume)
        await self._finish(None)

    def reopen(self) -> bool:
        """Whether output is kept, in which case `resume` is to follow."""
        if not self.keeps_output:
            return False
        if self.report and self.report.errno == errno.EFBIG:
            self._mark("unlimited")
        self.report = None
        self._stopping.clear()
        return True

    def stop(self, grace: int | None = None, *, at_once: bool = False, signal: int = 0) -> None:
        if signal:
            self._record.note("signal", signal)
        self._stopping.set()
        self.allotment.wind_down(grace)
        if self.checkpoints and (grace == 0 or self.forgotten):
            self.checkpoints.is_pointless = True
        if self._program and at_once:
            self._program.kill()
        elif self._program and not (self.checkpoints and self.checkpoints.takes_over_stop()):
            self._program.stop(self.allotment.clock.grace)

    def signal(self, number: int, request: int) -> None:
        if self._program and self._record.is_first_time(request):
            self._program.send(number)

    async def has_begun(self) -> bool:
        """Waits until the program has been launched, or never will be."""
        await self._launched.wait()
        return self.is_running

    def tick(self, *, keep: bool) -> None:
        """Call this every second or so. `keep` stores the peaks for a later worker process."""
        if self._console and not self.report and self._console.is_deserted(connected=self._node.connected):
            self.stop()
        if self.is_running and keep:
            self._record.note("usage", self.meter.usage)

    async def attach(self, remote: Stream, dial: Dial) -> None:
        await self._launched.wait()
        if dial.purpose in visits.PURPOSES:
            await self._visits.serve(remote, dial)
        elif dial.purpose == "console" and self._console:
            await self._console.attach(remote)
        elif self.allotment.volume:
            await (await self._staging(self.allotment.volume)).show(remote, dial.purpose, dial.offset)

    async def drop(self) -> None:
        """Remove what is left once the attempt has ended."""
        if self.keeps_output:
            await self.allotment.release_volume()
        self._record.remove()
        if self.checkpoints:
            await self.checkpoints.remove()

    async def _launch(self) -> None:
        node, order = self._node, self.order
        if order.problem:
            raise RoostError(order.problem)
        try:
            async with asyncio.timeout(node.settings.file_timeout):
                account = await self._unless_stopped(login.account(node, order))
        except TimeoutError:
            raise RoostError(self._stalled) from None
        if problem := await node.hooks.prologue(order):
            raise OSError(problem)
        volume = await self.allotment.take_volume()
        volume.furnish(account.uid, account.gid, mounted=node.mounts)
        if self._tasks:
            await parallel.furnish(volume, order, node.config.name, hidden="private_tmp" in node.enforced)
            await self._tasks.listen(volume)
        await node.scratch.take(order, account)
        await self._fetch(account, volume)
        exempt = node.settings.no_pid_namespace_groups
        if self.checkpoints:
            await self._unless_stopped(self.checkpoints.prepare())
            exempt = () if self.checkpoints.takes_images else exempt
        apart = "pid_namespace" in node.enforced
        apart = apart and not (exempt and not (await accounts.group_ids(exempt)).isdisjoint(account.groups))
        confining = self.allotment.confine()
        holding = await (self._unless_stopped(confining) if self.allotment.may_wait else confining)
        if self._stopping.is_set():
            raise _Stopped
        request = launch.request(
            node, order, account, volume, holding, pid_namespace=apart, notes_from=self._notes_from
        )
        streams: list[int] = []
        if self._console:
            streams, variables = await self._console.start(node, order.spec, account, volume)
            request["environment"] |= variables
        elif layout.is_fed(order.spec):
            streams = [await feeding.start(node, account, self._record.console)]
        if self.checkpoints:
            request |= self.checkpoints.request()
            request["environment"] |= self.checkpoints.variables()
            streams = [self.checkpoints.open_folder()]
        theirs = list(streams)
        try:
            self._program, held = Program.expect(self._record)
            theirs.append(held)
            await node.launcher.spawn(
                request, [self._record.descriptor, held, volume.root, *streams], pid_namespace=apart
            )
        finally:
            for descriptor in theirs:
                os.close(descriptor)

    async def _fetch(self, account: accounts.Account, volume: Volume) -> None:
        if layout.credentials(self.order.spec):
            await self._unless_stopped(self._credentials.fetch(account, volume))
        if layout.has_inputs(self.order.spec) and not (self.checkpoints and self.checkpoints.replaces_inputs):
            fetched = await self._unless_stopped((await self._staging(volume)).fetch())
            self.meter.usage = replace(self.meter.usage, inputs=fetched)
            self._record.note("usage", self.meter.usage)

    async def _finish(self, failure: Outcome | None) -> None:
        self._launched.set()
        outcome = self._outcome = self._outcome or await self._watch(failure)
        if self._tasks:
            self._tasks.close(self.allotment.volume)
        if self.checkpoints:
            outcome = await self.checkpoints.conclude(outcome)
        if self._console:
            await self._drain(self._console, started=outcome.usage.wall_seconds > 0)
        if self._node.settings.epilogue and self.allotment.holding and "epilogue" not in self._done:
            await self._node.hooks.epilogue(self.order)
            self._mark("epilogue")
        is_told = outcome.kind == "failed" and self.order.spec.tells_of_limits
        notices = [
            f"job killed: {outcome.reason}" * is_told,
            await self._node.scratch.notice(self.order.attempt),
        ]
        if any(notices):
            await self._tell_owner("".join(f"roost: {notice}\n" for notice in notices if notice))
        files = self.order.spec.files
        if files.discarded and (outcome.kind, outcome.exit_code) == ("exited", 0):
            await self._tidy(Staging.discard)
        report = self._unstaged or (outcome if failure or self.forgotten else await self._deliver(outcome))
        if (files.staged_in or files.staged_out) and report.kind != "undelivered":
            self._record.note("unstaged", report)
            await self._tidy(Staging.unstage)
        self._credentials.remove(self.allotment.volume)
        await self._node.scratch.release(self.order.attempt)
        self._record.note("report", report)
        await self._visits.let_finish()
        if report.kind != "undelivered":
            await self.allotment.release_volume()
        self.report = report

    async def _tidy(self, step: Callable[[Staging], Awaitable[None]]) -> None:
        with suppress(RoostError, _Stopped):
            if volume := self.allotment.volume:
                await self._unless_stopped(step(await self._staging(volume)), _LAST_DELIVERY_SECONDS)

    async def _watch(self, failure: Outcome | None) -> Outcome:
        name, overdue = self._node.config.name, False
        if self._program:
            streaming = [service.spawn(self._stream())] if self.order.spec.files.streamed else []
            streaming += [service.spawn(self._feed())] if layout.is_fed(self.order.spec) else []
            if self._node.scratch.is_watched(self.order.attempt):
                streaming.append(service.spawn(self._watch_scratch()))
            attending = service.spawn(self.checkpoints.attend(self._program)) if self.checkpoints else None
            if self._stopping.is_set():
                self.stop(at_once=self.forgotten)
            overdue = await self._meter_until_end(self._program)
            for task in filter(None, (*streaming, attending)):
                task.cancel()
            self._program.close()
            self._program = None
        await self.allotment.settle()
        if not (holding := self.allotment.holding):
            return failure or Outcome(
                "stopped", reason=f"the worker on {name} restarted before the job began"
            )
        self._read_meter()
        lines = self._record.read()
        outcome = (
            failure if failure and not self.meter.breach else self.meter.outcome(lines, name, overdue=overdue)
        )
        if outcome.kind == "interrupted" and self._stopping.is_set():
            outcome = replace(outcome, kind="stopped", reason=f"stopped on {name}")
        self._record.note("outcome", outcome)
        if "pid" in lines and "exit" not in lines and not self._node.mounts:
            await asyncio.to_thread(strays.end, f"ROOST_SANDBOX={holding.volume}/{SANDBOX}")
        await self.allotment.release()
        return outcome

    async def _stream(self) -> None:
        with suppress(RoostError):  # The owner's account has gone, which the delivery will say.
            if self.allotment.volume and layout.streamed(self.order.spec):
                await (await self._staging(self.allotment.volume)).keep_streaming()

    async def _feed(self) -> None:
        if failure := await feeding.keep_feeding(self._node, self.order, self._record.console):
            self.meter.breach = self.meter.breach or failure
            self._record.note("breach", self.meter.breach)

    async def _watch_scratch(self) -> None:
        failure = await self._node.scratch.overrun(self.order)
        self.meter.breach = self.meter.breach or failure
        self._record.note("breach", self.meter.breach)

    async def _tell_owner(self, lines: str) -> None:
        """At the end of the job's standard error."""
        node, volume, holding = self._node, self.allotment.volume, self.allotment.holding
        if not volume or not holding or self.order.assists or self.forgotten or "told" in self._done:
            return
        self._mark("told")
        with suppress(RoostError, _Stopped):
            account, view = await node.account(self.order.owner), node.view(volume)
            path = launch.request(node, self.order, account, volume, holding, pid_namespace=False)["streams"][
                2
            ]
            task = tasks.AppendLogs({path: [lines.encode()]}, in_doubt=False)
            writing = supervision.perform(node.helpers, task, account, inside=view and (view, volume.root))
            await self._unless_stopped(writing, _LAST_OUTPUT_SECONDS)

    async def _drain(self, console: Console, *, started: bool) -> None:
        with suppress(_Stopped, TimeoutError):
            if started and not self._stopping.is_set():
                await self._unless_stopped(console.finished())
            elif started and console.has_client and not self.forgotten:
                async with asyncio.timeout(_LAST_OUTPUT_SECONDS):
                    await console.finished()
        await console.quit()

    async def _deliver(self, outcome: Outcome) -> Outcome:
        """A job that did not end by itself gets back its standard streams, and a plain script its files so far."""
        name, volume = self._node.config.name, self.allotment.volume
        spec = self.order.spec
        takes_any = spec.files.collect == "tree" or bool(spec.files.patterns)
        salvage = outcome.kind == "failed" and takes_any and outcome.cause != "disk"
        unwanted = spec.files.only_on_success and outcome.exit_code != spec.on_exit.success_code
        streams_only = (outcome.kind != "exited" and not salvage) or unwanted
        if outcome.kind in ("refused", "interrupted"):
            return outcome
        has_none = spec.route.in_place and not (layout.output_streams(spec) or spec.files.staged_out)
        is_unharmed = outcome.kind == "stopped" or (
            has_none and outcome.exit_code == spec.on_exit.success_code
        )
        if volume and not is_unharmed and volume.has_lost_writes:
            reason = f"{name} could not store the job's files; its disk may have been full"
            return Outcome("interrupted", reason=reason, usage=outcome.usage)
        if volume is None:
            if outcome.kind != "exited" or has_none:
                return outcome
            return Outcome("interrupted", reason=f"{name} lost the job's output before it was delivered")
        if streams_only and outcome.kind == "failed" and not volume.sandbox_is_empty():
            outcome = replace(outcome, reason=f"{outcome.reason}. The files in its sandbox were not returned")
        ending = staging.ending(spec, outcome, is_cancelled=self.is_cancelled)
        if not staging.has_output(self.order, volume, streams_only=streams_only, ending=ending):
            return outcome
        limited = outcome.kind == "exited" and "unlimited" not in self._done

        async def deliver() -> tuple[Transferred, tasks.Result]:
            if spec.files.delegated and (layout.uploads(spec, ending) or layout.may_name_urls(spec)):
                await self._credentials.fetch(await login.account(self._node, self.order), volume)
            return await (await self._staging(volume)).deliver(
                streams_only=streams_only, limited=limited, ending=ending
            )

        is_last = ending == "cancel" and layout.uploads(spec, ending)
        try:
            delivered, result = await self._unless_stopped(
                deliver(), _LAST_UPLOAD_SECONDS if is_last else _LAST_DELIVERY_SECONDS
            )
        except (RoostError, _Stopped) as error:
            self._credentials.remove(volume)
            if outcome.kind == "stopped" or self.forgotten:
                return outcome
            with suppress(OSError):  # Then the output is kept only until the node reboots.
                await asyncio.to_thread(volume.sync)
                self._mark("synced")
            number = getattr(error, "errno", 0)
            release = "resuming the job" if spec.grid else "`roost release`"
            advice = (
                f"{release} delivers it anyway"
                if number == errno.EFBIG
                else f"mend that, and {release} delivers it"
            )
            if spec.grid and number == errno.EKEYEXPIRED:
                advice = "it is delivered then"
            reason = f"its output is kept on {name}: {error}; {advice}"
            return replace(
                outcome, kind="undelivered", reason=reason, cause=outcome.cause or "output", errno=number
            )
        outcome = replace(
            outcome,
            reason="; ".join(filter(None, (outcome.reason, result.note))),
            usage=replace(outcome.usage, outputs=delivered),
        )
        if result.errno and outcome.kind == "exited" and spec.files.hold_if_missing:
            return replace(outcome, kind="refused", cause="output", errno=result.errno)
        return outcome

    async def _fault(self, error: Exception) -> Outcome:
        if self._stopping.is_set():
            return Outcome("stopped", reason=f"stopped on {self._node.config.name}")
        log.error("cannot start attempt %s: %s", self.order.attempt, error)
        await asyncio.sleep(_FAULT_PAUSE)
        return Outcome(
            "interrupted", reason=f"{self._node.config.name} could not start it: {error}", cause="start"
        )

    async def _unless_stopped(self, work: Awaitable[T], grace: float = 0) -> T:
        working, stopping = asyncio.ensure_future(work), asyncio.ensure_future(self._stopping.wait())
        try:
            await asyncio.wait((working, stopping), return_when=asyncio.FIRST_COMPLETED)
            if grace and not self.forgotten:
                await asyncio.wait([working], timeout=grace)
            if working.done():
                return working.result()
            raise _Stopped
        finally:
            working.cancel()
            stopping.cancel()

    async def _staging(self, volume: Volume) -> Staging:
        return Staging(
            self._node, self.order, await login.account(self._node, self.order), volume, self._stopping
        )

    def _alert_init(self) -> None:
        if self._program:
            self._program.alert()

    async def _meter_until_end(self, program: Program) -> bool:
        """Kills it if it breaks a limit. Returns whether it was overdue."""
        node, overdue = self._node, False
        has_begun = bool(self.checkpoints and self.checkpoints.takes_images)  # A restore may take long.
        node.programs += 1
        try:
            while not await program.ends_within(self.meter.patience(node.programs)):
                self._read_meter()
                if self.checkpoints:
                    self.checkpoints.look()
                if not has_begun and self.meter.usage.wall_seconds > node.settings.file_timeout:
                    has_begun = True
                    if "started" not in self._record.read() and not self.meter.breach:
                        self.meter.breach = Outcome(
                            "refused", reason=f"on {node.config.name}, {self._stalled}"
                        )
                        self._record.note("breach", self.meter.breach)
                if (overdue := self.meter.is_overdue) or self.meter.breach:
                    self.allotment.wind_down(None)
                    program.kill()
        finally:
            node.programs -= 1
        return overdue

    def _read_meter(self) -> None:
        known = self.meter.breach
        self.meter.read()
        if self.meter.breach != known:
            self._record.note("breach", self.meter.breach)

    def _mark(self, step: str) -> None:
        self._done.add(step)
        self._record.note(step, True)
