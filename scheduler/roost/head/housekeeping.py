"""Prunes the history and the audit record, in steps that each commit hardly notices."""

import asyncio
import logging
import threading
import time
from functools import partial
from math import inf
from pathlib import Path
from typing import NoReturn

from roost.head.access import Asker
from roost.head.engine import Engine
from roost.model.errors import RoostError
from roost.store import damage, retention
from roost.store.database import CHECKED_BYTES
from roost.store.queue import FILE, QueueStore
from roost.store.retention import Needs, Walk
from roost.store.sql import Batch
from roost.wire.calls import Message
from roost.wire.following import Follow
from roost.wire.usage import AskRecords

log = logging.getLogger(__name__)

_CLOCK = "clock"
#: Ages are told by a clock that follows the host's, but at no more than this many seconds a second.
_CATCHING_UP = 10
_ROUND_SECONDS = 60
#: What had to stay is looked at again after so many rounds.
_ROUNDS_PER_REVIEW = 10
_DOOMED_AT_ONCE = 1000
#: For the requests that had found a job just before it was doomed.
_GRACE_SECONDS = 0.5
#: After each step it rests for this many times as long.
_REST = 2


def _step(walk: Walk, now: float, keep: int, store: QueueStore) -> tuple[list[int], bool]:
    return walk.step(store.reader, now, keep)


class Housekeeper:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._marks = retention.marks(engine.store.reader)
        self._saved, self._ticked = dict(self._marks), time.monotonic()
        self._history, self._audit = retention.history_walk(), retention.audit_walk()
        self._kept: tuple[int | None, int | None] = None, None

    def heard(self, asker: Asker, request: Message) -> None:
        """A CE's questions say how far it has read."""
        config, host = self._engine.config, asker.host
        if not isinstance(request, AskRecords | Follow) or not config.members[host].pools:
            return
        if isinstance(request, AskRecords) and asker.is_ce:
            self._marks[f"records {host}"] = request.position
        elif isinstance(request, Follow) and (not asker.may_submit or asker.caller.user == config.pool_owner):
            self._marks[f"events {host}"] = request.after[0] if request.after else 0
            if request.publishes:
                self._marks.setdefault(f"records {host}", 0)
            else:
                self._marks.pop(f"records {host}", None)

    async def run(self) -> NoReturn:
        self._examine()
        number = 0
        while True:
            number += 1
            settings = self._engine.config.settings
            kept = settings.keep_history, settings.keep_audit
            await asyncio.sleep(min([_ROUND_SECONDS, *(max(one / 10, 0.1) for one in kept if one)]))
            try:
                await self.round(time.time(), time.monotonic(), reviews=not number % _ROUNDS_PER_REVIEW)
            except Exception as error:
                log.error("cannot prune the history: %s", error, exc_info=not isinstance(error, RoostError))

    async def round(self, wall: float, monotonic: float, *, reviews: bool) -> None:
        settings = self._engine.config.settings
        if self._kept != (kept := (settings.keep_history, settings.keep_audit)):
            self._kept, self._history, self._audit = kept, retention.history_walk(), retention.audit_walk()
        now = self._tick(wall, monotonic)
        await self._sweep()
        if settings.keep_history:
            self._history.cursor *= not reviews
            while await self._doom(self._history, now, settings.keep_history):
                await self._sweep()
            await self._sweep()
        is_more = True
        while is_more and settings.keep_audit and settings is self._engine.config.settings:
            old, is_more = await self._engine.query(partial(_step, self._audit, now, settings.keep_audit))
            await self._commit(retention.drop_deeds(old[-1]) if old else [])

    def _examine(self) -> None:
        """A large file's pages are checked only now, so that a start takes no longer as the history grows."""
        path, loop = self._engine.tenure.home / FILE, asyncio.get_running_loop()

        def examine(path: Path) -> None:
            try:
                damage.examine(path)
            except damage.Unusable as error:
                loop.call_soon_threadsafe(self._engine.give_up, error)

        if isinstance(path, Path) and path.stat().st_size > CHECKED_BYTES:
            threading.Thread(target=examine, args=(path,), daemon=True).start()

    def _tick(self, wall: float, monotonic: float) -> float:
        """A clock that leaps ahead is followed only slowly, and one that falls back prunes nothing more."""
        passed, self._ticked = max(monotonic - self._ticked, 0), monotonic
        trusted = self._marks.pop(_CLOCK, wall)
        if any(self._kept):
            trusted = self._marks[_CLOCK] = max(trusted, min(wall, trusted + passed * _CATCHING_UP))
        if self._marks != self._saved:
            self._engine.write(retention.set_marks({**dict.fromkeys(self._saved), **self._marks}))
            self._saved = dict(self._marks)
        return min(wall, trusted)

    def _needs(self) -> Needs:
        """The latest event always stays, so that its number is not used again."""
        engine, marks = self._engine, self._marks
        ces = [name for name, member in engine.config.members.items() if member.pools]
        return Needs(
            min([engine.scheduler.ledger.last_event, *(marks.get(f"events {ce}", 0) for ce in ces)]),
            {ce: marks.get(f"records {ce}", inf) for ce in ces},
            frozenset(map(str, engine.scheduler.graphs)),
        )

    async def _doom(self, walk: Walk, now: float, keep: int) -> bool:
        """Returns whether there may be more."""

        def look(needs: Needs, store: QueueStore) -> tuple[list[int], bool]:
            old, is_more = _step(walk, now, keep, store)
            free = [n for n in dict.fromkeys(old) if retention.is_free(store.reader, n, walk.ripe, needs)]
            return free, is_more

        doomed, is_more = 0, True
        while is_more and doomed < _DOOMED_AT_ONCE:
            free, is_more = await self._engine.query(partial(look, self._needs()))
            if self._engine.config.settings.keep_history != keep:  # A mistake may just have been put right.
                return False
            free = [number for number in free if not self._engine.scheduler.dependencies.is_followed(number)]
            await self._commit(retention.doom(free) if free else [])
            doomed += len(free)
        await asyncio.sleep(_GRACE_SECONDS * bool(doomed))
        return is_more

    async def _sweep(self) -> None:
        while step := await self._engine.query(lambda store: retention.sweep(store.reader)):
            await self._commit(step)

    async def _commit(self, batch: Batch) -> None:
        began = time.monotonic()
        self._engine.write(batch)
        await self._engine.committed()
        await asyncio.sleep(min((time.monotonic() - began) * _REST, 0.1))
