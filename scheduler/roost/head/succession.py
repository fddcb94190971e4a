"""A head whose store is in PostgreSQL: it stands by, leads for a term, and then starts afresh."""

import asyncio
import logging
import os
import signal
import sys
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from roost.config.daemons import HeadConfig
from roost.head.lobby import Lobby
from roost.head.tenure import Deposed, Tenure
from roost.model.readings import Heads
from roost.store import homes, maintenance, queue
from roost.store.leadership import POLL_SECONDS, Leadership, seat_of
from roost.store.postgres import Server
from roost.store.sql import Unavailable
from roost.wire import notify

log = logging.getLogger(__name__)

#: For so many polls in a row, more nodes must reach only the standby than reach this head.
_OUTVOTED_POLLS = 5
#: After giving way, so that the standby gets there first.
_COURTESY_SECONDS = 2


class Succession(Tenure):
    def __init__(self, config: HeadConfig) -> None:
        assert config.database
        super().__init__(config)
        self._name, self._folder = config.name, Path(config.state_dir)
        self._leadership = Leadership(
            Server(config.database), config.name, seat_of(config.name, self._folder)
        )
        self.home = self._leadership.server
        self._address = os.environ.pop(notify.ADDRESS, "")
        self._said, self._pause = "", POLL_SECONDS

    @property
    def heads(self) -> Heads:
        return Heads(self._name, self._leadership.term, tuple(self._leadership.standbys))

    def holds(self) -> bool:
        return self._leadership.holds()

    async def attain(self, lobby: Lobby) -> None:
        leadership, seen = self._leadership, self._folder / homes.SEEN
        remedy = (
            f"its queue is gone; restore a backup, or delete {seen} to start empty and end every running job"
        )
        while True:
            leadership.if_no_queue = remedy if seen.exists() else ""
            try:
                leader = await asyncio.to_thread(leadership.bid, lobby.stranded)
            except Unavailable as error:
                self._say(f"standing by, and cannot use {self.home}: {error}", logging.ERROR)
            else:
                if leadership.term:
                    break
                self._say(f"standing by; {leader or 'another'} leads")
                if leadership.has_seen_a_beat and not leadership.if_no_queue:
                    self._mark(homes.SEEN)
            await asyncio.sleep(POLL_SECONDS)
        self._mark(homes.MARK)
        log.info("taking the lead, in term %d", leadership.term)
        self.warning = leadership.warning
        if self.warning:
            log.warning("%s: %s", self.home, self.warning)
        place, least = self.home / queue.FILE, queue.FORMAT.least_served()
        if maintenance.version_of(place, queue.FORMAT) < least:
            maintenance.migrate(place, queue.FORMAT, least, self._folder)

    async def keep(self, served: Collection[str]) -> None:
        leadership, outvoted, before = self._leadership, 0, 0
        self._mark(homes.SEEN)
        self._say(f"leading, in term {leadership.term}")
        while self.holds():
            leadership.pulse = time.monotonic()
            # After giving way the other side has more, so even a site that is split in two settles.
            stranded = max(leadership.standbys.values(), key=len, default=[])
            loyal = len(served) - sum(node in served for node in stranded)
            are_joining, before = len(served) > before, len(served)
            is_outvoted = len(stranded) > loyal and not are_joining
            if (outvoted := outvoted + 1 if is_outvoted else 0) >= _OUTVOTED_POLLS:
                leadership.forfeit("more nodes reach only the standby than reach this head")
                self._pause = _COURTESY_SECONDS
            await asyncio.sleep(POLL_SECONDS)
        raise Deposed

    def release(self) -> None:
        self._leadership.release()

    async def stand_down(self, cause: Exception) -> None:
        """A new program has none of the old term's state, and the service manager sees the same process."""
        if why := self._leadership.ending or (isinstance(cause, Unavailable) and str(cause)):
            self._say(f"no longer leading: {why}", logging.WARNING)
            await asyncio.sleep(self._pause)  # Also lets a SIGTERM that is on its way end the process.
            signal.signal(signal.SIGHUP, signal.SIG_IGN)  # Until the new program has its handler.
            os.execve(sys.executable, sys.orig_argv, os.environ | {notify.ADDRESS: self._address})

    def _mark(self, name: str) -> None:
        with suppress(OSError):  # A full disk must not keep it from leading.
            homes.mark(self._folder, name)

    def _say(self, what: str, level: int = logging.INFO) -> None:
        """Whichever it is, the service has started."""
        if what != self._said:
            self._said = what
            log.log(level, "%s", what)
            with suppress(OSError):  # A pool's supervisor listens only once.
                notify.tell(self._address, f"READY=1\nSTATUS={what}")
