"""Fetches the usage records of this CE's jobs from the head, and publishes them to APEL."""

import logging
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from roost.accounting import publisher
from roost.accounting.apel import Source
from roost.accounting.publisher import Publisher
from roost.client.api import Client
from roost.config.daemons import CeConfig
from roost.model.errors import RoostError
from roost.model.grid import pool_account
from roost.wire.usage import Records

log = logging.getLogger(__name__)

_RETRY_SECONDS = 60


@contextmanager
def opened(config: CeConfig) -> Iterator[Publisher]:
    settings = config.settings
    if not (settings.apel and settings.grid_site):
        raise RoostError("this CE publishes nothing to APEL; see roost_apel")
    source = Source(settings.grid_site, f"{config.public_url}/arex")
    try:
        with publisher.opened(Path(config.state_dir), settings.apel, source, config.name) as found:
            yield found
    except sqlite3.Error as error:
        raise RoostError(f"cannot use {config.state_dir}/{publisher.FILE}: {error}") from None


def catch_up(config: CeConfig, to: Publisher) -> int:
    """Returns how many jobs were new."""
    count, is_last = 0, not (pools := config.settings.pool_accounts)
    with Client(config.agent_socket, on_behalf=pool_account(next(iter(pools), ""), 1)) as client:
        while not is_last:
            page = client.call(to.question(), Records)
            count, is_last = count + to.take(page), page.is_last
    to.close_round()
    to.prune()
    return count


def start(config: CeConfig) -> None:
    """In a daemon thread: a round may be cut off at any point, so it need not delay the CE's exit."""
    if apel := config.settings.apel:
        threading.Thread(target=_keep_publishing, args=(config, apel.interval), daemon=True).start()


def _keep_publishing(config: CeConfig, interval: float) -> None:
    while True:
        try:
            _publish(config)
            time.sleep(interval)
        except Exception as error:
            is_expected = isinstance(error, RoostError | OSError)
            log.warning("cannot publish to APEL just now: %s", error, exc_info=not is_expected)
            time.sleep(min(interval, _RETRY_SECONDS))


def _publish(config: CeConfig) -> None:
    with opened(config) as to:
        before = sum(month.unrated for month in to.months())
        if count := catch_up(config, to):
            log.info("published %d jobs to APEL", count)
        if unrated := sum(month.unrated for month in to.months()) - before:
            log.warning("%d jobs ran on workers without a roost_benchmark, so APEL scores them as 1", unrated)
