"""Reads the records that an earlier worker process has left."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from roost.isolation import record
from roost.isolation.record import Record
from roost.model.orders import Start
from roost.store.database import Format

log = logging.getLogger(__name__)

#: A record without the key `format` has the first.
FORMAT = Format("")


def surviving(
    folder: str, has_begun: Callable[[Record, dict[str, str]], bool]
) -> Iterator[tuple[Start, Record, dict[str, str]]]:
    """The head sends again an attempt of which nothing has begun, so its record is removed.

    A newer release's record is refused before any is touched. A damaged one is set aside, since one job's
    record must not cost the others their worker.
    """
    records = [Record(f"{folder}/{name}") for name in record.names(folder)]
    found = [(stored, stored.read()) for stored in records]
    for stored, lines in found:
        FORMAT.check(stored.path, record.value(lines, "format", int) or FORMAT.oldest)
    for stored, lines in found:
        order, began = record.value(lines, "order", Start), has_begun(stored, lines)
        if order and began:
            yield order, stored, lines
            continue
        if began and stored.size():
            kept = Path(folder).with_name(f"damaged-{Path(stored.path).name}")
            with suppress(OSError):
                os.link(stored.path, kept)
            log.error("%s is damaged, and is kept as %s; its job ends as after a reboot", stored.path, kept)
        stored.remove()
