"""The jobs' session folders. They hold no links: uploads are plain files, and the agent delivers none."""

import asyncio
import os
import shutil
import stat
import tempfile
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from itertools import islice
from pathlib import Path

from roost.isolation.linux import sync_folder
from roost.model.activity import Item
from roost.model.confined import confined
from roost.store.database import sync_file
from roost.web.errors import Refused

#: With more files than this, one sync of the file system is quicker than one of each.
_FEW = 32


class Sessions:
    """Methods that change anything wait for the disk, so they are for a thread."""

    def __init__(self, state: Path) -> None:
        self._root, self._incoming, self._parts = state / "sessions", state / "incoming", state / "parts"
        shutil.rmtree(self._incoming, ignore_errors=True)
        for folder in (self._root, self._incoming, self._parts):
            folder.mkdir(exist_ok=True)
        sync_folder(state)

    def path(self, job_id: str, name: str = "") -> Path:
        return self._root / job_id / confined(name)

    def member_path(self, job_id: str, position: int | str) -> Path:
        """It exists once something has been delivered to it. `position` may be a placeholder."""
        return self._root / job_id / "members" / str(position)

    def parts(self, job_id: str) -> Path:
        """The folder for the job's uploads until each is whole."""
        return self._parts / job_id

    def ids(self) -> set[str]:
        return {*os.listdir(self._root), *os.listdir(self._parts)}

    @asynccontextmanager
    async def incoming(self) -> AsyncIterator[Path]:
        """An empty folder, for `Order.sandbox`. It is dropped unless the order is accepted."""
        folder = Path(tempfile.mkdtemp(dir=self._incoming))
        try:
            yield folder
        finally:
            await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)

    def create(self, jobs: Iterable[tuple[str, Iterable[str], Path | None]]) -> None:
        """For each an id, the folders that it needs, and what it starts as."""
        for job_id, folders, sandbox in jobs:
            if sandbox:
                self.remove(job_id)
                sandbox.rename(self.path(job_id))
            for name in ("", *folders):
                self.path(job_id, name).mkdir(parents=True, exist_ok=True)
            if sandbox:
                sync_tree(self.path(job_id))
            elif folders:
                self.sync(job_id, folders)
        sync_folder(self._root)

    def sync(self, job_id: str, names: Iterable[str]) -> None:
        """Put on disk the entries that lead to these."""
        for parent in {parent for name in names for parent in Path(name).parents}:
            sync_folder(self._root / job_id / parent)

    def remove(self, job_id: str) -> None:
        remove_tree(self.path(job_id))
        remove_tree(self.parts(job_id))

    def size(self, job_id: str) -> int:
        return tree_size(self.path(job_id)) + tree_size(self.parts(job_id))

    def free_bytes(self) -> int:
        return shutil.disk_usage(self._root).free

    def item(self, job_id: str, name: str) -> Item:
        try:
            return _item(confined(name), self.path(job_id, name).lstat())
        except (FileNotFoundError, NotADirectoryError):
            raise Refused(HTTPStatus.NOT_FOUND, f"the session has no {name!r}") from None

    def children(self, job_id: str, folder: Item) -> list[Item]:
        items = []
        with suppress(FileNotFoundError), os.scandir(self.path(job_id, folder.path)) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):  # Output is renamed into place.
                    items.append(_item(os.path.join(folder.path, entry.name), entry.stat()))
        return sorted(items)


def sync_tree(folder: Path) -> None:
    paths = [folder, *islice(folder.rglob("*"), _FEW + 1)]
    if len(paths) > _FEW:
        return sync_folder(folder, file_system=True)
    for path in paths:
        sync_file(path)
    return None


def remove_tree(folder: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(folder)


def tree_size(folder: Path) -> int:
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                size += os.lstat(f"{parent}/{name}").st_size
    return size


def _item(path: str, status: os.stat_result) -> Item:
    return Item(path, stat.S_ISDIR(status.st_mode), status.st_size, status.st_mtime)
