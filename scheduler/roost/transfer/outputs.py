"""Copies a job's output from its volume to the submit host, where it appears whole or not at all."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress

from roost.isolation import linux
from roost.isolation.cell import SANDBOX
from roost.model.errors import RoostError
from roost.model.spec import JobSpec
from roost.transfer import inputs, layout
from roost.transfer.stream import Entry, Receiver, Sender, describe
from roost.wire.frames import Channel

#: With more files than this, one sync of the file system is quicker than one of each.
_FEW = 32


def send(spec: JobSpec, root: str, channel: Channel, *, streams_only: bool) -> str:
    """Returns a complaint about declared outputs that the job did not make. Raises if delivery failed."""
    sender, problem, missing = Sender(channel), "", []
    os.chdir(root)
    try:
        for name in set(layout.output_streams(spec).values()):
            with suppress(FileNotFoundError):
                sender.file(name, name)
        if not streams_only and not spec.route.in_place:
            for path in spec.files.outputs:
                if (made := _in_sandbox(path)) and os.path.exists(made):
                    sender.tree(made, made, follow=True)
                else:
                    missing.append(path)
            if spec.files.collect != "none":
                for name in _changed(SANDBOX, inputs.read_manifest(), folders=spec.files.collect == "tree"):
                    sender.tree(name, name, follow=False)
    except ConnectionError:
        raise
    except OSError as error:
        problem = f"cannot read {describe(error)}"
    except RoostError as error:
        problem = str(error)
    if problem := sender.finish(problem) or problem:
        raise RoostError(problem)
    if not missing:
        return ""
    made = ", ".join(sorted(os.listdir(SANDBOX))[:10]) or "nothing"
    return f"it did not make the declared output {', '.join(missing[:10])} (its sandbox held {made})"


def _in_sandbox(path: str) -> str | None:
    name = os.path.normpath(os.path.join(SANDBOX, path))
    return name if f"{name}/".startswith(f"{SANDBOX}/") else None


def _changed(folder: str, manifest: inputs.Manifest, *, folders: bool) -> Iterator[str]:
    for entry in list(os.scandir(folder)):
        known = manifest.get(os.fsencode(entry.path))
        if entry.is_file():
            if known != inputs.fingerprint(entry.stat()):
                yield entry.path
        elif folders and known is None:
            yield entry.path
        elif folders and entry.is_dir(follow_symlinks=False):
            yield from _changed(entry.path, manifest, folders=True)


def receive(
    spec: JobSpec, label: str, channel: Channel, may_commit: Callable[[], None], allowance: int | None
) -> None:
    """Write beside each destination, and rename into place once `may_commit` has returned."""
    receiver = Receiver(channel, allowance)
    delivery = _Delivery(spec, label, links=allowance is None)
    try:
        for entry in receiver.entries():
            delivery.add(entry, receiver)
        delivery.sync()
        may_commit()
        delivery.commit()
    except ConnectionError:
        raise
    except OSError as error:
        receiver.answer(f"cannot write {delivery.current}: {error.strerror}")
    except RoostError as error:
        receiver.answer(str(error))
    else:
        receiver.answer()
    finally:
        delivery.abandon()


class _Delivery:
    def __init__(self, spec: JobSpec, label: str, *, links: bool) -> None:
        self._spec, self._label, self._allow_links = spec, label, links
        paths = {"stdout": spec.files.stdout, "stderr": spec.files.stderr}
        self._streams = {name: paths[stream] for stream, name in layout.output_streams(spec).items()}
        self._declared = {_in_sandbox(path): path for path in spec.files.outputs}
        #: The temporary name for each destination.
        self._pending: dict[str, str] = {}
        self._count = 0
        self.current = spec.folder
        os.umask(spec.umask)

    def add(self, entry: Entry, receiver: Receiver) -> None:
        self.current = path = self._destination(entry.path)
        if entry.kind == "folder":
            os.makedirs(path, entry.mode & 0o777 | 0o700, exist_ok=True)
        elif entry.kind == "link":
            if self._allow_links:
                os.symlink(entry.target, self._temporary(path))
        elif os.path.exists(path) and not os.path.isfile(path):
            with open(path, "wb") as file:  # Such as /dev/null, which a rename would replace.
                receiver.copy_to(file)
        else:
            if os.path.islink(path):
                path = os.path.realpath(path)
            if os.path.exists(path) and not os.access(path, os.W_OK) and os.stat(path).st_uid != os.getuid():
                raise RoostError(f"cannot write {self.current}: Permission denied")
            mode = entry.mode & 0o777
            with open(
                os.open(self._temporary(path), os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb"
            ) as file:
                receiver.copy_to(file)
                if len(self._pending) <= _FEW:
                    os.fsync(file.fileno())

    def sync(self) -> None:
        if len(self._pending) > _FEW:
            self._sync_folders()

    def commit(self) -> None:
        for path, temporary in self._pending.items():
            self.current = path
            os.rename(temporary, path)
        self._sync_folders()
        self._pending.clear()

    def abandon(self) -> None:
        for temporary in self._pending.values():
            with suppress(OSError):
                os.unlink(temporary)

    def _temporary(self, path: str) -> str:
        """A repeated delivery uses the same names, so it clears away what an interrupted one left."""
        self._count += 1
        name = self._pending.setdefault(path, f"{os.path.dirname(path)}/.roost-{self._label}-{self._count}")
        with suppress(FileNotFoundError):
            os.unlink(name)
        return name

    def _sync_folders(self) -> None:
        folders = {os.path.dirname(path) for path in self._pending}
        sync: Callable[[int], None] = os.fsync
        if len(self._pending) > _FEW:
            folders, sync = set({os.stat(folder).st_dev: folder for folder in folders}.values()), linux.syncfs
        for folder in folders:
            with suppress(PermissionError):  # A drop box cannot be opened.
                descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
                try:
                    sync(descriptor)
                finally:
                    os.close(descriptor)

    def _destination(self, name: str) -> str:
        """Only what the job declared, or asked to have collected, has a destination."""
        spec, files = self._spec, self._spec.files
        if name in self._streams:
            return os.path.join(spec.folder, self._streams[name])
        parts = name.split("/")
        if parts[0] == SANDBOX and not spec.route.in_place:
            for depth in range(len(parts), 0, -1):
                if declared := self._declared.get("/".join(parts[:depth])):
                    top = os.path.basename(declared)
                    top = files.remaps.get(declared) or files.remaps.get(top) or top
                    return self._remapped(parts, os.path.join(top, *parts[depth:]))
            if files.collect == "tree" or (files.collect == "files" and len(parts) == 2):
                return self._remapped(parts, "/".join(parts[1:]))
        raise RoostError(f"the job did not declare {name}")

    def _remapped(self, parts: list[str], default: str) -> str:
        path = self._spec.files.remaps.get("/".join(parts[1:]), default)
        if path.endswith("/"):
            path += parts[-1]
        return os.path.join(self._spec.folder, path)
