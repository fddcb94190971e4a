"""The submit host's end of a job's output. Files are written beside their destinations, then renamed together."""

import os
import stat
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import TypeVar

from roost.isolation import linux
from roost.model.errors import RoostError
from roost.model.spec import JobSpec
from roost.transfer import layout, links, staged, urls
from roost.transfer.destinations import Destination, Destinations
from roost.transfer.stream import Entry, Receiver
from roost.wire.frames import Channel

T = TypeVar("T")

#: With more files than this, one sync of the file system is quicker than one of each.
_FEW = 32
#: Of a destination. Python cannot walk or remove a tree that is much deeper.
_DEEPEST = 400
_ATTEMPTS_BACK = 10


def receive(
    spec: JobSpec, label: str, channel: Channel, may_commit: Callable[[], None], allowance: int | None
) -> None:
    """Nothing is renamed into place before `may_commit` has returned."""
    receiver = Receiver(channel, allowance)
    delivery = _Delivery(spec, label, allow_links=allowance is None)
    try:
        for entry in receiver.entries():
            delivery.add(entry, receiver)
        delivery.sync()
        may_commit()
        delivery.commit()
    except ConnectionError:
        raise
    except OSError as error:
        receiver.answer(f"cannot write {delivery.current}: {error.strerror}", number=error.errno)
    except RoostError as error:
        receiver.answer(str(error))
    else:
        receiver.answer(complaint=delivery.complaint)
    finally:
        delivery.abandon()


class _Delivery:
    def __init__(self, spec: JobSpec, label: str, *, allow_links: bool) -> None:
        self._label, self._allow_links = label, allow_links
        self._destinations = Destinations(spec)
        self._staged, self._places = spec.files.staged_out, staged.Places()
        self._streamed = {
            os.path.normpath(self._destinations.of(name).path) for name in layout.streamed(spec)
        }
        #: The temporary name for each destination.
        self._pending: dict[str, str] = {}
        #: Those that other deliveries of this attempt have made.
        self._rivals: list[str] = []
        self._seen: set[bytes] = set()
        self._new_folders: list[str] = []
        self.current, self.complaint = spec.folder, ""
        os.umask(spec.umask)

    def add(self, entry: Entry, receiver: Receiver) -> None:
        if entry.name in self._seen:  # It was declared twice, or is both declared and collected.
            return
        self._seen.add(entry.name)
        path, named, makes_folders, remapped = self._destination(entry)
        if urls.is_url(path):
            raise RoostError(f"{entry.path} does not belong on the submit host")
        if path.count("/") > _DEEPEST:
            raise RoostError(f"{entry.path[:100]} would be more than {_DEEPEST} folders deep")
        if remapped and entry.kind == "file" and os.path.isdir(path):
            path = os.path.join(path, os.path.basename(entry.path))
        self.current = path = os.path.normpath(path) if ".." not in path else path
        if makes_folders:
            self._make_folders(os.path.dirname(path))
        if entry.kind == "folder":
            self._make_folder(path, entry.mode & 0o777 | 0o700)
        elif entry.kind == "link":
            if self._allow_links:
                self._check_replaceable(path, entry)
                self._create(path, lambda name: os.symlink(entry.target, name))
        else:
            # A link at a name that the user gave is their wish. One that a job happens to hit is replaced.
            self._write(links.followed(path) if named else path, entry, receiver)

    def _destination(self, entry: Entry) -> Destination:
        if not entry.path.startswith(staged.PREFIX):
            return self._destinations.of(entry.path)
        pair, name, rest = staged.split(entry.path, self._staged)
        path = self._places.of(pair.on_worker, pair.stored, name, rest, entry.kind == "folder")
        return Destination(path, named=path == pair.stored, makes_folders=True)

    def sync(self) -> None:
        if len(self._pending) > _FEW:
            self._sync_folders()

    def commit(self) -> None:
        for path, temporary in self._pending.items():
            self.current = path
            try:
                os.rename(temporary, path)
            except FileNotFoundError:  # The worker then tries again.
                raise ConnectionError("another delivery has cleared its files away") from None
        self._sync_folders()
        self._pending.clear()
        self._new_folders.clear()
        self.abandon()

    def abandon(self) -> None:
        files, self._rivals = [*self._pending.values(), *self._rivals], []
        for remove, paths in ((os.unlink, files), (os.rmdir, self._new_folders[::-1])):
            for path in paths:
                with suppress(OSError):
                    remove(path)

    def _make_folders(self, path: str) -> None:
        if not os.path.isdir(path):
            self._make_folders(os.path.dirname(path))
            self._make_folder(path, 0o777)

    def _make_folder(self, path: str, mode: int) -> None:
        """Another job may be making it too."""
        try:
            os.mkdir(path, mode)
        except OSError:
            if not os.path.isdir(path):
                raise
        else:
            self._new_folders.append(path)

    def _write(self, path: str, entry: Entry, receiver: Receiver) -> None:
        old = links.mode_unless_planted(path)
        if old and not stat.S_ISREG(old) and not stat.S_ISLNK(old):
            # Such as /dev/null, which a rename would replace. A pipe that nobody reads is an error, not a wait.
            with open(os.open(path, os.O_WRONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "wb") as file:
                os.set_blocking(file.fileno(), True)
                return receiver.copy_to(file)
        self._check_replaceable(path, entry)
        replaces = stat.S_ISREG(old)
        mode = old & 0o777 | entry.mode & 0o100 if replaces else entry.mode & 0o777
        descriptor = self._create(
            path, lambda name: os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        )
        with open(descriptor, "wb") as file:
            if replaces:  # As if the job had written to it: a private file stays private.
                with suppress(PermissionError):
                    os.fchown(file.fileno(), -1, os.lstat(path).st_gid)
                    os.fchmod(file.fileno(), mode)
            receiver.save(file, entry)
            if len(self._pending) <= _FEW:
                os.fsync(file.fileno())
        return None

    def _check_replaceable(self, path: str, entry: Entry) -> None:
        """Only a job's own read-only file, such as one of git's objects, replaces a read-only one."""
        if os.path.islink(path) or not os.path.exists(path):
            return
        if os.path.isdir(path):
            raise RoostError(f"cannot write {self.current}: Is a directory")
        if not os.access(path, os.W_OK) and (entry.mode & 0o200 or os.stat(path).st_uid != os.getuid()):
            raise RoostError(f"cannot write {self.current}: Permission denied")

    def _create(self, path: str, make: Callable[[str], T]) -> T:
        """Under a temporary name. Those can be foreseen, so a delivery clears away what a killed one left.

        One of the same attempt may still be going, for a worker that has restarted, so they never share a name.
        """
        if path in self._streamed or ((earlier := self._pending.get(path)) and os.lstat(earlier).st_size):
            other = f"{path}.roost-{self._label}-{len(self._seen)}"
            self.complaint = f"two of its outputs are called {path}, so the second is saved as {other}"
            path = other
        if empty := self._pending.pop(path, None):
            os.unlink(empty)
        job, dot, attempt = self._label.rpartition(".")
        start = f"{os.path.dirname(path)}/.roost-{job}{dot}"
        for earlier_attempt in range(max(int(attempt) - _ATTEMPTS_BACK, 1), int(attempt)):
            with suppress(OSError):
                for turn in count():
                    os.unlink(f"{start}{earlier_attempt}-{len(self._seen)}-{turn}")
        turn = 0
        while True:
            name = f"{start}{attempt}-{len(self._seen)}-{turn}"
            try:
                made = make(name)
            except FileExistsError:
                self._rivals.append(name)
                turn += 1
            else:
                self._pending[path] = name
                return made

    def _sync_folders(self) -> None:
        folders = {os.path.dirname(path) for path in (*self._pending, *self._new_folders)}
        if many := len(self._pending) > _FEW:
            folders = set({os.stat(folder).st_dev: folder for folder in folders}.values())
        for folder in folders:
            with suppress(PermissionError):  # A drop box cannot be opened.
                linux.sync_folder(folder, file_system=many)
