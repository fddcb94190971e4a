"""Folders on the controller that are made once, whichever of Ansible's forks needs them first."""

import fcntl
import hashlib
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path


def digest(parts: Iterable[bytes]) -> str:
    total = hashlib.sha256()
    for part in parts:
        total.update(hashlib.sha256(part).digest())
    return total.hexdigest()[:12]


def made_once(folder: Path, fill: Callable[[Path], object]) -> Path:
    """The folder, private to its owner. It appears only once `fill` has finished with it."""
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(f".{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            partial = folder.with_name(f".{folder.name}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(0o700)
            fill(partial)
            partial.rename(folder)
    return folder
