"""The links in /opt/roost that say what has become of each release on a node."""

from __future__ import annotations

import os
from pathlib import Path

from .layout import CURRENT

#: The release before the current one. Its folder has the units and settings that it last ran with.
PREVIOUS = CURRENT.with_name("previous")
#: The last to pass an upgrade's gate.
PROVEN = CURRENT.with_name("proven")
#: One that was rolled back, until another is put in use.
REJECTED = CURRENT.with_name("rejected")
COMMAND = Path("/usr/local/bin/roost")

__all__ = ["COMMAND", "CURRENT", "PREVIOUS", "PROVEN", "REJECTED", "point", "saved_files", "target"]


def target(link: Path) -> Path | None:
    return Path(os.readlink(link)) if link.is_symlink() else None


def point(link: Path, path: Path) -> None:
    """In one step, so that a command never finds the link missing."""
    new = link.with_name(f".{link.name}.new")
    new.unlink(missing_ok=True)
    new.symlink_to(path)
    new.replace(link)


def saved_files(release: Path) -> Path:
    return release / "ran-with"
