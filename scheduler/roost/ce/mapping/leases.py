"""The accounts that the head has leased to this CE's users. They are on disk, so known users need no head."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Callable, Collection
from contextlib import closing
from http import HTTPStatus
from typing import NoReturn, TypeVar

from msgspec import Raw, msgpack

from roost.config.daemons import CeConfig
from roost.model.errors import RoostError, Unreachable
from roost.model.grid import pool_account
from roost.model.lease import Holder
from roost.store.damage import is_damage
from roost.web.errors import Refused
from roost.wire import calls, frames
from roost.wire.leases import Leased, Settled, SettleLeases, TakeLease
from roost.wire.streams import BROKEN, Stream

log = logging.getLogger(__name__)

T = TypeVar("T")

SCHEMA = """
CREATE TABLE leases (account TEXT PRIMARY KEY, holder BLOB NOT NULL, used REAL NOT NULL);
"""

#: More than the head waits for a wipe.
_ANSWER_SECONDS = 15
#: This is also how soon a restored head learns of the CE's leases.
_SETTLE_SECONDS = 30


class Leases:
    def __init__(self, config: CeConfig, database: sqlite3.Connection) -> None:
        self._socket, self._database = config.agent_socket, database
        self._pools, self._idle = config.settings.pool_accounts, config.settings.ce_lease_idle
        self._accounts: dict[Holder, str] = {}
        #: By account, when it was last used, and what the disk has for that.
        self._used: dict[str, float] = {}
        for account, record, used in database.execute("SELECT * FROM leases"):
            holder = msgpack.decode(record, type=Holder)
            if holder.pool in self._pools and account in self._pools[holder.pool].accounts(holder.pool):
                self._accounts[holder], self._used[account] = account, used
        self._stored = dict(self._used)
        #: Leases are taken together, but none is let go of meanwhile.
        self._taking = 0
        self._is_settled = asyncio.Event()
        self._settling = asyncio.Lock()

    async def account(self, holder: Holder) -> str:
        if holder not in self._accounts:
            await self._take(holder)
        self._used[account := self._accounts[holder]] = time.time()
        return account

    async def keep_settling(self, in_use: Callable[[], Collection[str]]) -> NoReturn:
        """`in_use` gives the accounts that have jobs at this CE, ended or not."""
        while True:
            try:
                self._drop_idle(in_use())
                await self.settle()
            except (RoostError, sqlite3.Error) as error:
                if isinstance(error, sqlite3.Error) and is_damage(error):
                    raise
                log.warning("cannot settle the leases of pool accounts with the head: %s", error)
            await asyncio.sleep(min(max(self._idle / 10, 0.2), _SETTLE_SECONDS))

    async def settle(self) -> None:
        """A ticket is good only until the account is next taken, so a late message cannot undo that."""
        if not self._pools:
            return
        async with self._settling:
            held = self._held()
            answer = await self._ask(SettleLeases(held, {}), Settled)
            denied = [name for name in answer.denied if self._accounts.get(held[name]) == name]
            for account in denied:
                log.error("the head has not leased %s to %s, who gets another", account, held[account])
            self._forget(denied)
            unused = {name: ticket for name, ticket in answer.tickets.items() if name not in self._used}
            if unused and not self._taking:
                await self._ask(SettleLeases(self._held(), unused), Settled)
        self._is_settled.set()

    async def _take(self, holder: Holder) -> None:
        self._taking += 1
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                if not self._is_settled.is_set():
                    await self.settle()
                account = (await self._ask(TakeLease(holder), Leased)).account
        except TimeoutError:
            raise Unreachable("the batch system cannot give you an account now; try again later") from None
        except Unreachable:
            raise
        except RoostError as error:
            raise Refused(HTTPStatus.FORBIDDEN, str(error)) from None
        finally:
            self._taking -= 1
        if self._accounts.get(holder) != account:
            self._forget([account])
            with self._database as database:
                database.execute(
                    "INSERT INTO leases VALUES (?, ?, ?)", (account, msgpack.encode(holder), time.time())
                )
            self._accounts[holder], self._stored[account] = account, time.time()
            log.info("leased %s to %s", account, holder)

    def _drop_idle(self, in_use: Collection[str]) -> None:
        now = time.time()
        self._used.update((account, now) for account in in_use if account in self._used)
        if idle := [account for account, used in self._used.items() if now - used > self._idle]:
            log.info("letting go of the idle accounts %s", ", ".join(idle))
            self._forget(idle)
        stale = {
            name: used for name, used in self._used.items() if used - self._stored[name] > self._idle / 100
        }
        with self._database as database:
            database.executemany("UPDATE leases SET used = ?2 WHERE account = ?1", stale.items())
        self._stored |= stale

    def _forget(self, accounts: Collection[str]) -> None:
        with self._database as database:
            database.executemany("DELETE FROM leases WHERE account = ?", ([name] for name in accounts))
        self._accounts = {holder: name for holder, name in self._accounts.items() if name not in accounts}
        self._used = {name: used for name, used in self._used.items() if name not in accounts}

    def _held(self) -> dict[str, Holder]:
        return {account: holder for holder, account in self._accounts.items()}

    async def _ask(self, request: calls.Message, reply: type[T]) -> T:
        """A pool account's name shows the head that a CE is asking."""
        try:
            with closing(Stream(*await asyncio.open_unix_connection(self._socket))) as agent:
                agent.send(calls.Call(Raw(frames.encode(request)), pool_account(next(iter(self._pools)), 1)))
                return calls.decode_reply(await agent.receive(), reply)
        except BROKEN:
            raise Unreachable("the batch system is not answering; try again later") from None
