"""How this worker's latest attempts ended. A head that is restored from a backup learns from it what not to rerun."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import suppress

from msgspec import DecodeError, json

from roost.model.job import Outcome
from roost.model.orders import Ending, Start

log = logging.getLogger(__name__)

#: Of each of its two files: about 100,000 attempts.
_BYTES = 24 << 20


class Journal:
    def __init__(self, state_dir: str) -> None:
        self._path = f"{state_dir}/ended"

    def add(self, order: Start, outcome: Outcome) -> None:
        ending = Ending(order.attempt, order.seals[0], order.grant, outcome, time.time())
        try:
            with open(self._path, "ab", buffering=0) as file:
                file.write(b"\n" + json.encode(ending))  # The break goes first, to end a torn line.
                if file.tell() > _BYTES:
                    os.replace(self._path, f"{self._path}.old")
        except OSError as error:
            log.error("cannot write to %s: %s", self._path, error)

    def read(self) -> Iterator[Ending]:
        for path in (f"{self._path}.old", self._path):
            with suppress(FileNotFoundError), open(path, "rb") as file:
                for line in file:
                    with suppress(DecodeError):
                        yield json.decode(line, type=Ending)
