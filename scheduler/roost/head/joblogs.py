"""Hands agents the events that belong in job logs. An event stays due until its agent has written it."""

from roost.head.engine import Engine
from roost.wire.messages import AwaitLogs, LogPage, LogsDue, NextLogPage

_RECORDS_PER_PAGE = 2000


async def due(engine: Engine, host: str, request: AwaitLogs) -> LogsDue:
    while True:
        with engine.watching(host) as changed:
            accounts = await engine.query(lambda store: store.accounts_to_log(host))
            if idle := [account for account in accounts if account not in request.busy]:
                return LogsDue(idle)
            await changed


async def next_page(engine: Engine, host: str, request: NextLogPage) -> LogPage:
    if request.done:
        engine.scheduler.ledger.changes.logged.append((host, request.account, *request.done))
    return LogPage(await engine.query(lambda store: store.to_log(host, request.account, _RECORDS_PER_PAGE)))
