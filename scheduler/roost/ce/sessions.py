"""The jobs' session folders. They hold no links: uploads are plain files, and the agent delivers none."""

import asyncio
import os
import shutil
import stat
import tempfile
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from pathlib import Path

from roost.ce.errors import Refused
from roost.dialects.arc import paths
from roost.dialects.arc.description import Description
from roost.dialects.arc.listing import Item
from roost.isolation.linux import sync_folder


class Sessions:
    def __init__(self, state: Path) -> None:
        self._root, self._incoming = state / "sessions", state / "incoming"
        shutil.rmtree(self._incoming, ignore_errors=True)
        for folder in (self._root, self._incoming):
            folder.mkdir(exist_ok=True)
        sync_folder(state)

    def path(self, job_id: str, name: str = "") -> Path:
        return self._root / job_id / paths.confined(name)

    def ids(self) -> list[str]:
        return os.listdir(self._root)

    def create(self, jobs: dict[str, Description]) -> None:
        for job_id, description in jobs.items():
            folders = [self.path(job_id, name) for name in ("", *description.folders)]
            for folder in folders:
                folder.mkdir()
            for parent in {folder.parent for folder in folders[1:]}:
                sync_folder(parent)
        sync_folder(self._root)

    def remove(self, job_id: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self.path(job_id))

    def uploaded(self, job_id: str, description: Description) -> dict[str, int]:
        """The size of each declared input that has arrived."""
        sizes, folder = {}, self.path(job_id)
        for name in description.uploads:
            with suppress(FileNotFoundError):
                sizes[name] = os.stat(f"{folder}/{name}").st_size
        return sizes

    @asynccontextmanager
    async def receive(self, chunks: AsyncIterable[bytes], *, executable: bool) -> AsyncIterator[Path]:
        """The whole upload on disk, outside any session. It is dropped unless `install` has taken it."""
        descriptor, name = tempfile.mkstemp(dir=self._incoming)
        try:
            with open(descriptor, "wb") as file:
                os.fchmod(descriptor, 0o755 if executable else 0o644)
                async for chunk in chunks:
                    await asyncio.to_thread(file.write, chunk)
                file.flush()
                await asyncio.to_thread(os.fsync, descriptor)
            yield Path(name)
        finally:
            Path(name).unlink(missing_ok=True)

    def install(self, received: Path, job_id: str, name: str) -> None:
        sync_folder(received.rename(self.path(job_id, name)).parent)

    def item(self, job_id: str, name: str) -> Item:
        try:
            return _item(paths.confined(name), self.path(job_id, name).lstat())
        except (FileNotFoundError, NotADirectoryError):
            raise Refused(HTTPStatus.NOT_FOUND, f"the session has no {name!r}") from None

    def children(self, job_id: str, folder: Item) -> list[Item]:
        items = []
        with suppress(FileNotFoundError), os.scandir(self.path(job_id, folder.path)) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):  # Output is renamed into place.
                    items.append(_item(os.path.join(folder.path, entry.name), entry.stat()))
        return sorted(items)


def _item(path: str, status: os.stat_result) -> Item:
    return Item(path, stat.S_ISDIR(status.st_mode), status.st_size, status.st_mtime)
