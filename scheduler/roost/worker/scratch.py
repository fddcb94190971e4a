"""Gives attempts their scratch, and keeps what they leave in it until it is deleted or its time is up.

A file for each says how far it has come. That is written before the step, so a new worker process completes it.
"""

import asyncio
import logging
import os
import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from msgspec import DecodeError, Struct, json

from roost import service
from roost.config.daemons import WorkerConfig
from roost.isolation import linux, plots
from roost.isolation.accounts import Account
from roost.isolation.plots import Plot
from roost.isolation.spawner import Spawner
from roost.model import scratch
from roost.model.errors import RoostError
from roost.model.job import AttemptId
from roost.model.orders import Start
from roost.model.outcome import Outcome
from roost.model.scratch import Kept
from roost.model.units import format_duration, format_size
from roost.transfer import supervision, tasks
from roost.wire import calls
from roost.wire.messages import Dial
from roost.wire.scratch import Keeping
from roost.wire.streams import Stream
from roost.worker.grounds import Ground

log = logging.getLogger(__name__)

T = TypeVar("T")

#: Without a quota, usage is measured this often at most, and for at most this share of the time.
_WATCH_SECONDS, _WATCH_SHARE = 2, 0.02
#: A copy that is under way when the time is up has this long to finish.
_LAST_COPY_SECONDS = 3600

CLEAN_SCRATCH = b"""\
#!/bin/sh
if [ "$CLEAN_SCRATCH" = false ]; then
    echo "clean_scratch: CLEAN_SCRATCH is false, so $SCRATCHDIR stays as it is" >&2
    exit 0
fi
cd "${SCRATCHDIR:?}" || exit
chmod -R u+rwX . 2>/dev/null
exec find . -xdev -mindepth 1 -delete
"""


class _Lease(Struct):
    attempt: AttemptId
    owner: Account
    kind: str
    plot: Plot
    #: Once the attempt has ended and left files.
    kept: Kept | None = None


class Scratch:
    def __init__(self, config: WorkerConfig, grounds: dict[str, Ground], helpers: Spawner) -> None:
        self._config, self.grounds, self._helpers = config, grounds, helpers
        self._notes = Path(config.state_dir, "leases")
        self._notes.mkdir(0o700, exist_ok=True)
        self._active: dict[AttemptId, _Lease] = {}
        #: By key. Whoever reads or deletes the files holds the lock.
        self._kept: dict[str, tuple[_Lease, asyncio.Lock]] = {}
        #: A file system that hangs must not take the threads that other jobs need.
        self._threads = {kind: ThreadPoolExecutor(4, kind) for kind in (*scratch.KINDS, "")}
        self.on_change: Callable[[Keeping], None] = lambda _: None

    @property
    def kept(self) -> tuple[Kept, ...]:
        return tuple(lease.kept for lease, _ in self._kept.values() if lease.kept)

    async def recover(self, unfinished: Collection[AttemptId]) -> None:
        for path in self._notes.iterdir():
            try:
                lease = json.decode(path.read_bytes(), type=_Lease)
            except DecodeError as error:
                log.error("cannot read %s, so that scratch stays: %s", path, error)
                continue
            if lease.kept:
                self._list(lease)
                lease.plot.hide()
            else:
                self._active[lease.attempt] = lease
        for attempt in [attempt for attempt in self._active if attempt not in unfinished]:
            await self.release(attempt)

    def variables(self, order: Start) -> dict[str, str]:
        if not (asked := self._asked(order)):
            return {}
        kind, size = asked
        lease = self._active.get(order.attempt)
        folder = lease.plot.folder if lease else self._folder(order, kind)
        return {
            "SCRATCHDIR": folder,
            "SCRATCH_VOLUME": str(size),
            "SCRATCH_TYPE": kind.removeprefix(scratch.PREFIX),
        }

    async def take(self, order: Start, account: Account) -> None:
        """A parallel job's shared scratch is its first host's to make, watch and keep."""
        if parent := self._config.settings.user_scratch:
            await self._slowly("", plots.make_folder, f"{parent}/{account.name}", account.identity)
        if not (asked := self._asked(order)):
            if wanted := scratch.of(order.grant):
                raise OSError(f"it no longer has {wanted[0]}")
            return
        kind, size = asked
        if kind == scratch.SHARED and order.assists:
            return
        key, images = os.urandom(8).hex(), self.grounds[kind].images
        plot = Plot(self._folder(order, kind), account.identity, images and f"{images}/scratch-{key}")
        if await self._slowly(kind, os.path.lexists, plot.folder):
            raise OSError(f"{plot.folder} is there already")
        lease = self._active[order.attempt] = _Lease(order.attempt, account, kind, plot)
        self._note(lease)
        await self._slowly(kind, plot.make, size)
        self._note(lease)

    def is_watched(self, attempt: AttemptId) -> bool:
        return attempt in self._active and not self._active[attempt].plot.image

    async def overrun(self, order: Start) -> Outcome:
        """Returns once the attempt has more than it asked for."""
        lease, size = self._active[order.attempt], (self._asked(order) or ("", 1 << 62))[1]
        took = used = 0.0
        while used <= size:
            await asyncio.sleep(max(_WATCH_SECONDS, took / _WATCH_SHARE))
            began = time.monotonic()
            used = await self._slowly(lease.kind, lease.plot.usage)
            took = time.monotonic() - began
        reason = f"exceeded its {lease.kind} of {format_size(size)}: $SCRATCHDIR held {format_size(used)}; ask for more"
        return Outcome("failed", reason=reason)

    async def notice(self, attempt: AttemptId) -> str:
        """Once the program has ended: what to tell its owner, if it has left files."""
        if not (lease := self._active.get(attempt)) or not await self._holds_files(lease):
            return ""
        job, keep = f"{attempt.submission}.{attempt.index}", self._config.settings.keep_scratch
        if not keep:
            return "what it left in $SCRATCHDIR is deleted, as the site keeps no scratch"
        return (
            f"what it left in $SCRATCHDIR is kept on {self._config.name} for {format_duration(keep)}; "
            f"`roost scratch get {job}` fetches it, and `roost scratch delete {job}` frees the room"
        )

    async def release(self, attempt: AttemptId) -> None:
        if not (lease := self._active.pop(attempt, None)):
            return
        keep, plot = self._config.settings.keep_scratch, lease.plot
        try:
            if keep and await self._holds_files(lease):
                size = await self._slowly(lease.kind, plot.preserve)
                where = (lease.owner.name, self._config.name, lease.kind, plot.folder)
                lease.kept = Kept(os.urandom(8).hex(), attempt, *where, max(size, 1), time.time() + keep)
                self._list(lease)
                await self._slowly(lease.kind, self._note, lease)
                await self._slowly(lease.kind, plot.hide)
            else:
                await self._remove(lease)
        except OSError as error:  # The next worker process tries again.
            log.error("cannot put away the scratch of attempt %s: %s", attempt, error)

    def expire(self) -> None:
        for kept in self.kept:
            if kept.until <= time.time() and not self._kept[kept.key][1].locked():
                service.spawn(self._discard(kept))

    async def discard_all(self, owner: str) -> None:
        """Raises OSError if any stays. The notes also have those that could not be deleted earlier."""
        for kept in self.kept:
            if kept.owner == owner:
                await self._discard(kept)
        for path in list(self._notes.iterdir()):
            with suppress(FileNotFoundError, DecodeError):
                if (lease := json.decode(path.read_bytes(), type=_Lease)).owner.name == owner:
                    await self._remove(lease)

    async def serve(self, remote: Stream, dial: Dial) -> None:
        """The head has checked that the caller may."""
        try:
            if dial.session not in self._kept:
                raise RoostError("it is no longer kept")
            lease, lock = self._kept[dial.session]
            assert lease.kept
            if dial.purpose == "discard":
                await self._discard(lease.kept)
                remote.send(calls.Done())
                return
            async with lock:
                await self._send(lease, remote, lease.kept.until + _LAST_COPY_SECONDS - time.time())
        except (OSError, RoostError) as error:
            remote.send(calls.Refusal(f"{self._config.name} cannot give the scratch: {error}"))

    async def _send(self, lease: _Lease, remote: Stream, seconds: float) -> None:
        try:
            await self._slowly(lease.kind, lease.plot.show)
            remote.send(calls.Done())
            task = tasks.SendFolder(lease.plot.folder)
            async with asyncio.timeout(seconds):
                await supervision.perform(self._helpers, task, lease.owner, remote)
        finally:
            await self._slowly(lease.kind, lease.plot.hide)

    async def _discard(self, kept: Kept) -> None:
        if not (entry := self._kept.get(kept.key)):
            return
        lease, lock = entry
        async with lock:
            try:
                await self._remove(lease)
            except OSError as error:  # The next worker process tries again.
                log.error("cannot delete the scratch of attempt %s: %s", lease.attempt, error)
            if self._kept.pop(kept.key, None):
                self.on_change(Keeping(kept, is_gone=True))

    async def _holds_files(self, lease: _Lease) -> bool:
        try:
            await self._slowly(lease.kind, lease.plot.show)  # After a reboot.
        except OSError as error:
            log.warning("attempt %s has lost its scratch: %s", lease.attempt, error)
            return False
        return await self._slowly(lease.kind, lease.plot.holds_files)

    async def _remove(self, lease: _Lease) -> None:
        await self._slowly(lease.kind, lease.plot.remove)
        with suppress(FileNotFoundError):
            self._path(lease).unlink()

    def _list(self, lease: _Lease) -> None:
        assert lease.kept
        self._kept[lease.kept.key] = lease, asyncio.Lock()
        self.on_change(Keeping(lease.kept))

    def _asked(self, order: Start) -> tuple[str, int] | None:
        if not self.grounds or not (order.grant.resources or order.hosts):
            return None
        shared = scratch.shared_size(order.spec)
        asked = (scratch.SHARED, shared) if shared else scratch.of(order.grant)
        return asked if asked and asked[0] in self.grounds else None

    def _folder(self, order: Start, kind: str) -> str:
        """Sites may share a path, and each counts its own ids."""
        head = self._config.head
        return f"{self.grounds[kind].folders}/job_{order.attempt}.{head.port if self._config.pool_owner else head.name}"

    def _path(self, lease: _Lease) -> Path:
        return self._notes / os.path.basename(lease.plot.image or lease.plot.folder)

    def _note(self, lease: _Lease) -> None:
        """Slow once files are kept, since that must outlast the machine."""
        new = self._notes.with_name(f"lease-{lease.attempt}.new")
        with new.open("wb", buffering=0) as file:
            file.write(json.encode(lease))
            if lease.kept:
                os.fsync(file.fileno())
        new.replace(self._path(lease))
        if lease.kept:
            linux.sync_folder(self._notes)

    async def _slowly(self, kind: str, work: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads[kind], work, *arguments)
