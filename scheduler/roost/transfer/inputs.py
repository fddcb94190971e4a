"""Copies a job's inputs from the submit host into its volume."""

import os
import zlib
from contextlib import suppress

from msgspec import DecodeError, msgpack

from roost.isolation.folders import SANDBOX
from roost.model.errors import RoostError
from roost.model.spec import JobSpec
from roost.transfer import layout
from roost.transfer.stream import Entry, Receiver, Sender, describe
from roost.wire.frames import Channel

Manifest = dict[bytes, tuple[int, int]]


def send(spec: JobSpec, channel: Channel) -> None:
    sender, problem = Sender(channel), ""
    try:
        if "stdin" in spec.route.moved:
            sender.file(os.path.join(spec.folder, spec.files.stdin), layout.STDIN)
        for path in () if spec.route.in_place else spec.files.inputs:
            source = os.path.join(spec.folder, path)
            sender.keep_links_within = os.path.realpath(source) if spec.files.keep_paths else ""
            if name := layout.input_name(spec, path):
                sender.tree(source, f"{SANDBOX}/{name}", follow=True)
            else:
                sender.contents(source, SANDBOX)
        if "executable" in spec.route.moved:
            sender.file(os.path.join(spec.folder, spec.executable), layout.program(spec), extra_mode=0o700)
    except ConnectionError:
        raise
    except OSError as error:
        problem = f"cannot read the input {describe(error)}"
    except RoostError as error:
        problem = str(error)
    sender.finish(problem)


def receive(root: str, channel: Channel) -> None:
    receiver = Receiver(channel)
    manifest: Manifest = {}
    links: dict[str, bytes] = {}
    os.chdir(root)
    for entry in receiver.entries():
        parent = os.fsencode(os.path.dirname(entry.path))
        while parent and parent not in manifest:
            os.makedirs(parent, exist_ok=True)
            manifest[parent], parent = (0, 0), os.path.dirname(parent)
        if entry.kind == "file":
            manifest[entry.name] = _save(receiver, entry, manifest.get(entry.name))
            continue
        if entry.kind == "folder":
            os.makedirs(entry.path, entry.mode | 0o700, exist_ok=True)
        else:
            links[entry.path] = entry.target
        manifest[entry.name] = link_fingerprint(entry.target)
    for path, target in links.items():  # Last, so that no file is written through one.
        with suppress(FileExistsError):
            os.symlink(target, path)
    with open(layout.MANIFEST, "wb") as file:
        file.write(msgpack.encode(manifest))
    receiver.answer()


def _save(receiver: Receiver, entry: Entry, earlier: tuple[int, int] | None) -> tuple[int, int]:
    with suppress(FileNotFoundError):
        os.unlink(entry.path)
    with open(
        os.open(entry.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, entry.mode & 0o777 | 0o400), "wb"
    ) as file:
        receiver.save(file, entry)
        saved = fingerprint(os.fstat(file.fileno()))
    if earlier not in (None, saved):  # The same file may be listed twice, or be the executable too.
        raise RoostError(f"two different inputs are called {entry.path.removeprefix(f'{SANDBOX}/')}")
    return saved


def fingerprint(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


def link_fingerprint(target: bytes) -> tuple[int, int]:
    return 0, zlib.crc32(target)


def read_manifest() -> Manifest:
    """In the volume's root."""
    try:
        with open(layout.MANIFEST, "rb") as file:
            return msgpack.decode(file.read(), type=Manifest)
    except (OSError, DecodeError):  # There were no inputs, or the job has meddled with the list.
        return {}
