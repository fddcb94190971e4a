"""Where Roost's files are on a node, and how the modules read and write them."""

from __future__ import annotations

import os
import pwd
import tempfile
from pathlib import Path

CURRENT = Path("/opt/roost/current")
CONFIG = Path("/etc/roost")
PKI = CONFIG / "pki"
CA = PKI / "ca.crt"
UNITS = Path("/etc/systemd/system")
#: Who may work on this worker outside jobs, while the inventory limits that.
LOGINS = CONFIG / "logins.json"
#: The firewall rules that the rollout added.
OPENED = Path("/var/lib/roost/rollout/firewall.json")
HEAD_STATE = Path("/var/lib/roost/head")
DATABASE_PASSWORD = CONFIG / "database-password"


def database_data() -> Path | None:
    """Where the rollout's PostgreSQL keeps it: in that account's home, which SELinux's policy knows."""
    try:
        return Path(pwd.getpwnam("postgres").pw_dir, "roost")
    except KeyError:
        return None


def names_database(head_settings: str) -> bool:
    return "\ndatabase: " in head_settings


def site_packages(release: Path, python_version: str) -> Path:
    return release / "lib" / ("python" + ".".join(python_version.split(".")[:2])) / "site-packages"


def completion_mark(release: Path, python_version: str) -> Path:
    """It lies beside the packages, so that a release counts as missing once the system's Python moves on."""
    return site_packages(release, python_version).with_name("complete")


def text_of(path: Path) -> str:
    return path.read_text() if path.exists() else ""


def is_as_written(path: Path) -> bool:
    """Whether a rendered file still has its owner and mode."""
    return (path.stat().st_uid, path.stat().st_mode & 0o7777) == (0, 0o644)


def replace(path: Path, text: str, mode: int = 0o644) -> None:
    """Write the file whole or not at all, never more readable than `mode`."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as new:
        new.write(text)
        new.flush()
        os.fchmod(new.fileno(), mode)
        os.fsync(new.fileno())
    os.replace(new.name, path)
