"""Copies a job's inputs from the submit host into its volume."""

import os
from contextlib import suppress

from msgspec import msgpack

from roost.isolation.cell import SANDBOX
from roost.model.errors import RoostError
from roost.model.spec import JobSpec
from roost.transfer import layout
from roost.transfer.stream import Receiver, Sender, describe
from roost.wire.frames import Channel

Manifest = dict[bytes, tuple[int, int]]


def send(spec: JobSpec, channel: Channel) -> None:
    sender, problem = Sender(channel), ""
    try:
        if "stdin" in spec.route.moved:
            sender.file(os.path.join(spec.folder, spec.files.stdin), layout.STDIN)
        for path in () if spec.route.in_place else spec.files.inputs:
            source, name = os.path.join(spec.folder, path), os.path.basename(path)
            if name in ("", ".", ".."):
                sender.contents(source, SANDBOX)
            else:
                sender.tree(source, f"{SANDBOX}/{name}", follow=True)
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
    links: list[tuple[bytes, str]] = []
    os.chdir(root)
    for entry in receiver.entries():
        if entry.kind == "folder":
            os.makedirs(entry.path, entry.mode | 0o700, exist_ok=True)
        elif entry.kind == "link":
            links.append((entry.target, entry.path))
        else:
            with suppress(FileNotFoundError):
                os.unlink(entry.path)
            with open(
                os.open(entry.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, entry.mode & 0o777 | 0o400), "wb"
            ) as file:
                receiver.copy_to(file)
                os.utime(file.fileno(), ns=(entry.modified_ns, entry.modified_ns))
                manifest[entry.name] = fingerprint(os.fstat(file.fileno()))
                continue
        manifest[entry.name] = (0, 0)
    for target, path in links:  # Last, so that no file is written through one.
        os.symlink(target, path)
    with open(layout.MANIFEST, "wb") as file:
        file.write(msgpack.encode(manifest))
    receiver.answer()


def fingerprint(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


def read_manifest() -> Manifest:
    """In the volume's root."""
    try:
        with open(layout.MANIFEST, "rb") as file:
            return msgpack.decode(file.read(), type=Manifest)
    except FileNotFoundError:
        return {}
