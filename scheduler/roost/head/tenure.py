"""A head's right to decide. With SQLite it has that for as long as it runs; `succession` is for PostgreSQL."""

import asyncio
from collections.abc import Collection
from pathlib import Path
from typing import Any

from roost.config.daemons import HeadConfig
from roost.head.lobby import Lobby
from roost.model.readings import Heads
from roost.store import homes
from roost.store.places import Home
from roost.wire import notify
from roost.wire.streams import Stream


class Deposed(Exception):
    """No RoostError, so that nothing on its way takes it for a refusal."""


class Tenure:
    def __init__(self, config: HeadConfig) -> None:
        self.home: Home = Path(config.state_dir)
        #: What is wrong with the database's settings.
        self.warning = ""

    @property
    def heads(self) -> Heads:
        return Heads()

    def holds(self) -> bool:
        return True

    def check(self) -> None:
        if not self.holds():
            raise Deposed

    async def confirm(self) -> None:
        if not self.holds():
            await asyncio.Future()

    async def attain(self, lobby: Lobby) -> None:
        """Returns when this head leads."""

    async def keep(self, served: Collection[str]) -> None:
        """Once the queue is loaded. `served` has the certificates of the nodes that are connected."""
        notify.ready()

    def absent_standbys(self, config: HeadConfig) -> list[str]:
        return [one.name for one in config.heads if one.name not in (config.name, *self.heads.standbys)]

    def release(self) -> None:
        pass

    async def stand_down(self, cause: Exception) -> None:
        """After `release`. Returns if the cause is one for the head to end with."""


class FencedStream(Stream):
    """Says nothing once the head has stopped leading, even if nothing else has noticed yet."""

    def __init__(self, stream: Stream, tenure: Tenure) -> None:
        super().__init__(stream.reader, stream.writer)
        self._tenure = tenure

    def send(self, message: Any) -> None:
        if self._tenure.holds():
            super().send(message)
        else:
            self.abort()


def tenure_of(config: HeadConfig) -> Tenure:
    homes.check_choice(config)
    if not config.database:
        return Tenure(config)
    from roost.head.succession import Succession

    return Succession(config)
