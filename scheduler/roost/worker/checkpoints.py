"""One attempt's checkpoints: resuming from the last, asking for new ones, and saving them.

All that a later worker process needs to carry on is in the folder that is shared with the job's init.
"""

import asyncio
import logging
import os
import shutil
import signal
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from msgspec import DecodeError, json
from msgspec.structs import replace

from roost.isolation.accounts import Account
from roost.isolation.cgroups import Cgroup
from roost.isolation.hierarchy import folders_of
from roost.isolation.pauses import ASKED, CANNOT_RESUME, IMAGE, PAUSED, PROBLEM
from roost.isolation.program import Program
from roost.model.checkpoint import NOT_SAVED, Checkpoint, Checkpointing
from roost.model.errors import RoostError, Unreachable
from roost.model.job import AttemptId
from roost.model.orders import Start
from roost.model.outcome import Outcome
from roost.model.text import printable
from roost.wire.checkpoints import Checkpointed
from roost.worker import staging
from roost.worker.allotment import Allotment
from roost.worker.node import Node
from roost.worker.vault import Vault

log = logging.getLogger(__name__)

T = TypeVar("T")

#: For an evicted job: how long its submit host may be away, and how long taking or sending its checkpoint may last.
_LAST_PATIENCE_SECONDS, _LAST_SECONDS = 60, 600
#: A running job waits for a submit host that is away no longer than that takes to restart.
_PATIENCE_SECONDS = 5


def for_init(node: Node, order: Start, wish: Checkpointing, *, resumes: bool) -> dict[str, object]:
    """What the job's init needs to know besides the usual."""
    if not wish.image:
        # In a shared folder, the program may find its state although none was ever saved.
        may_resume = resumes or (order.spec.route.in_place and order.attempt.number > 1)
        # The wait status that asks for a checkpoint. That of success does so only in answer to the signal.
        status = None if wish.exit_code is None else wish.exit_code << 8
        unasked = None if wish.exit_code == order.spec.on_exit.success_code else status
        own = {"signal": wish.signal, "asked": status, "unasked": unasked, "on_pause": wish.on_pause}
        return {"checkpoints": own, "append": may_resume}
    keepers, v2 = folders_of(node.hierarchy.keeper), node.hierarchy.v2
    limiting = node.hierarchy.cgroup("").folders.keys() & {"memory", "pids"}
    outside = Cgroup({controller: keepers["" if v2 else controller] for controller in limiting}, v2)
    image = {"criu": node.criu, "most": order.grant.memory + order.grant.disk, "outside": outside.entrances()}
    return {"checkpoints": {"restore": resumes, **image}}


def make_for_dump(image: Path, account: Account) -> None:
    """CRIU runs as that account. No other process of the account's can get to the folder."""
    image.mkdir(0o700)
    os.chown(image, account.uid, account.gid)


def seal(image: Path) -> None:
    """For a restore, CRIU may only read. It follows the job's paths, which the owner could point at the image."""
    for path in (image, *image.iterdir()):
        os.chown(path, 0, 0)
        path.chmod(0o755 if path == image else 0o644)


def sweep(node: Node, attempts: Iterable[AttemptId]) -> None:
    """Remove the folders of all other attempts."""
    for name in set(os.listdir(node.checkpoints)).difference(map(str, attempts)):
        shutil.rmtree(f"{node.checkpoints}/{name}", ignore_errors=True)


class Checkpoints:
    def __init__(self, node: Node, order: Start, wish: Checkpointing, allotment: Allotment) -> None:
        self._node, self._order, self._wish, self._allotment = node, order, wish, allotment
        self._folder = Path(node.checkpoints, str(order.attempt))
        self._image = self._folder / IMAGE if wish.image else None
        self._news = asyncio.Event()
        #: For the head, once there is anything to say, and what to call when that has changed.
        self.report: Checkpointed | None = None
        self.on_report: Callable[[Checkpointed], None] = lambda _: None
        with suppress(OSError, DecodeError):
            self.report = json.decode((self._folder / "report").read_bytes(), type=Checkpointed)
        #: The job will not run again, or has no time to spare.
        self.is_pointless = False
        #: When a job that waits for its last image is stopped without one, by the monotonic clock.
        self._leaves_by = 0.0

    @property
    def takes_images(self) -> bool:
        return self._wish.image

    @property
    def replaces_inputs(self) -> bool:
        return bool(self._image and self._order.checkpoint)

    async def prepare(self) -> None:
        """After the inputs have arrived, and before the launch."""
        if self._image and not self._node.criu:
            raise OSError("CRIU no longer works there")
        await self.remove()
        self._folder.mkdir(0o700)
        if not (checkpoint := self._order.checkpoint):
            return
        if self._image:
            self._image.mkdir(0o700)
        try:
            await self._persist(lambda vault: vault.fetch(checkpoint, self._image), staging.PATIENCE_SECONDS)
        except Unreachable:
            raise
        except RoostError as error:
            raise RoostError(f"{CANNOT_RESUME}: {error}") from None
        if self._image:
            seal(self._image)

    def open_folder(self) -> int:
        return os.open(self._folder, os.O_RDONLY | os.O_DIRECTORY)

    def request(self) -> dict[str, object]:
        return for_init(self._node, self._order, self._wish, resumes=bool(self._order.checkpoint))

    def variables(self) -> dict[str, str]:
        """A program may pause only where it is told that it will be made to go on."""
        return {"ROOST_SAVES_ON_PAUSE": "1"} if self._wish.on_pause and not self._order.spec.container else {}

    def look(self) -> None:
        """Call this every second or so, and whenever init has written to its lifeline."""
        self._news.set()

    def takes_over_stop(self) -> bool:
        """Whether `attend` will end the program, once it has taken an image."""
        if not self._image or self.is_pointless:
            return False
        self._leaves_by = self._leaves_by or time.monotonic() + _LAST_SECONDS
        self.look()
        return True

    async def attend(self, program: Program) -> None:
        """For as long as the program runs."""
        wish, allotment = self._wish, self._allotment
        interval = wish.interval or self._node.settings.checkpoint_interval
        since = allotment.elapsed
        program.alert()
        while True:
            is_due = (wish.image or wish.signal) and allotment.elapsed >= since + interval
            if self._has(PAUSED) and self._leaves_by:
                return program.kill()  # The image and the files stay as they are.
            if self._has(PAUSED):
                await self._save(_PATIENCE_SECONDS)
                await self._clear(PAUSED)
            elif self._has(PROBLEM):
                problem = (self._folder / PROBLEM).read_text()
                await self._clear(PROBLEM)
                if problem and not self._give_up(problem):
                    return program.stop(allotment.clock.grace)
            elif 0 < self._leaves_by < time.monotonic():
                self._give_up("it took too long")
                return program.stop(allotment.clock.grace)
            elif (is_due or self._leaves_by) and not (self._has(ASKED) or self._has(IMAGE)):
                if (problem := await self._ask()) and not self._give_up(problem):
                    return program.stop(allotment.clock.grace)
            else:
                await self._news.wait()
                self._news.clear()
                continue
            program.alert()
            since = allotment.elapsed

    async def conclude(self, outcome: Outcome) -> Outcome:
        """Save what an evicted job has left."""
        if outcome.kind == "stopped" and not self.is_pointless and self._has_left_state(outcome):
            try:
                async with asyncio.timeout(_LAST_SECONDS):
                    await self._save(_LAST_PATIENCE_SECONDS)
            except TimeoutError:
                self._tell(None, "it took too long")
        if outcome.kind == "stopped" and self.report and self.report.problem:
            return replace(outcome, reason=f"{outcome.reason}; {NOT_SAVED}{self.report.problem}")
        cannot_resume = outcome.kind == "refused" and CANNOT_RESUME in outcome.reason
        return replace(outcome, cause="checkpoint") if cannot_resume else outcome

    async def remove(self) -> None:
        await asyncio.to_thread(shutil.rmtree, self._folder, ignore_errors=True)

    def _has_left_state(self, outcome: Outcome) -> bool:
        wish = self._wish
        if outcome.exit_code is None and outcome.signal is None:  # It never began, or its init was killed.
            return False
        if wish.image:
            return self._has(PAUSED)
        if wish.on_eviction and outcome.signal == signal.SIGKILL:  # It may have been halfway through writing.
            self._tell(None, "it did not end within its grace, and was killed")
            return False
        return wish.on_eviction or (wish.exit_code is not None and outcome.exit_code == wish.exit_code)

    async def _ask(self) -> str:
        """Returns why there can be no checkpoint now."""
        try:
            if self._image:
                holding, memory = self._allotment.holding, self._allotment.terms.memory
                if holding and holding.cgroup.sample(memory).memory > shutil.disk_usage(self._folder).free:
                    return f"{self._node.config.name} has no room for the image"
                account = await self._node.account(self._order.owner)
                make_for_dump(self._image, account)
            (self._folder / ASKED).touch()
        except (OSError, RoostError) as error:
            await self._clear()
            return str(error)
        return ""

    def _give_up(self, problem: str) -> bool:
        """Returns whether the job runs on."""
        self._tell(None, problem)
        return not self._leaves_by

    async def _clear(self, *answer: str) -> None:
        """In this order, init never takes the old question for a new one, nor is an image left behind."""
        (self._folder / ASKED).unlink(missing_ok=True)
        if self._image:
            await asyncio.to_thread(shutil.rmtree, self._image, ignore_errors=True)
        for name in answer:
            (self._folder / name).unlink(missing_ok=True)

    async def _save(self, patience: float) -> None:
        def check() -> None:
            if self._image and not (self._has(PAUSED) and self._has(ASKED)):
                raise RoostError("it was disturbed")

        latest = (self.report and self.report.latest) or self._order.checkpoint
        try:
            digest, size = await self._persist(lambda vault: vault.save(latest, self._image, check), patience)
        except RoostError as error:
            return self._tell(None, str(error))
        number, platform = latest.number + 1 if latest else 1, self._node.platform if self._image else ""
        return self._tell(Checkpoint(digest, size, time.time(), number, platform))

    async def _persist(self, transfer: Callable[[Vault], Awaitable[T]], patience: float) -> T:
        if not (volume := self._allotment.volume):
            raise RoostError(f"{self._node.config.name} has lost the job's volume")
        waited, delay = 0.0, 0.25
        while True:
            began = time.monotonic()
            try:
                if not self._node.connected:
                    raise Unreachable("the head is away")
                return await transfer(Vault(self._node, self._order, volume))
            except Unreachable:
                if waited > patience:
                    raise
            await asyncio.sleep(delay := min(delay * 1.5, 20))
            # Without the head the job could run nowhere else, so only a program that stands still loses by waiting.
            if self._node.connected or patience <= _PATIENCE_SECONDS:
                waited += time.monotonic() - began

    def _tell(self, new: Checkpoint | None, problem: str = "") -> None:
        latest = new or (self.report.latest if self.report else None)
        report = Checkpointed(self._order.attempt, latest, printable(problem))
        if report != self.report:
            if problem:
                log.warning("no checkpoint of attempt %s: %s", self._order.attempt, problem)
            self.report = report
            with suppress(OSError):
                (self._folder / "new-report").write_bytes(json.encode(report))
                (self._folder / "new-report").rename(self._folder / "report")
            self.on_report(report)

    def _has(self, name: str) -> bool:
        return (self._folder / name).exists()
