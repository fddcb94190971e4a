"""The outgoing folder of APEL's sender, and a folder beside it where messages wait until they are on record."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from roost.config.publishing import Apel
from roost.isolation.linux import sync_folder


class Spool:
    def __init__(self, settings: Apel) -> None:
        self._outgoing, self._is_dirq = Path(settings.folder), settings.layout == "dirq"
        # Not within it: the sender would send or purge what it found there.
        self._waiting = self._outgoing.with_name(f"{self._outgoing.name}.roost")
        self._outgoing.mkdir(parents=True, exist_ok=True)
        self._waiting.mkdir(exist_ok=True)
        self._last = 0

    def stage(self, message: bytes) -> str:
        """Returns its name, which is as dirq makes them: the seconds, the microseconds, and one more digit."""
        self._last = max(time.time_ns() // 1000, self._last + 1)
        name = "{:08x}{:05x}".format(*divmod(self._last, 1_000_000)) + f"{os.getpid() % 16:x}"
        with (self._waiting / name).open("xb") as file:
            os.fchmod(file.fileno(), 0o660)  # dirq locks a message with a hard link, which needs both rights.
            file.write(message)
            file.flush()
            os.fsync(file.fileno())
        sync_folder(self._waiting)
        return name

    def staged(self) -> list[str]:
        return sorted(os.listdir(self._waiting))

    def discard(self, name: str) -> None:
        (self._waiting / name).unlink()

    def release(self, name: str) -> None:
        """A message is in one folder or in the other, so whether it has been released is never in doubt."""
        folder = self._outgoing
        if self._is_dirq:
            # dirq names its own by the minute, so none of those has an odd number.
            folder /= f"{int(time.time()) // 60 * 60 + 1:08x}"
            folder.mkdir(exist_ok=True)
            folder.chmod(0o770)
            sync_folder(self._outgoing)
        with _opened(folder) as target:
            os.rename(self._waiting / name, name, dst_dir_fd=target)
            os.fsync(target)
        sync_folder(self._waiting)


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
