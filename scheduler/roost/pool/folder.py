"""What lies where in a pool's folder."""

import fcntl
import os
import struct
from dataclasses import dataclass
from pathlib import Path

from roost.config.places import POOL_SOCKET
from roost.model.errors import RoostError

#: struct flock: type, whence, start, length, pid.
_LOCK = struct.Struct("hhqqi4x")
#: The daemon, and the node, that a pool with `roost_forward` has beside its worker.
GATEWAY = "gateway"


@dataclass(frozen=True)
class PoolFolder:
    path: Path

    @property
    def socket(self) -> Path:
        return self.path / POOL_SOCKET

    @property
    def keeper_socket(self) -> Path:
        return self.path / "keeper" / "keeper.sock"

    @property
    def commands(self) -> Path:
        """`roost`, and links to it under other batch systems' names, for PATH."""
        return self.path / "commands"

    @property
    def portal_port(self) -> Path:
        """The file with its number, if the pool has a portal."""
        return self.path / "config" / "portal.port"

    @property
    def lock(self) -> Path:
        """The supervisor holds this for as long as it runs."""
        return self.path / "pool.lock"

    @property
    def refusal(self) -> Path:
        """Why a daemon of the running pool is not started again."""
        return self.path / "logs" / "refusal"

    @property
    def subfolders(self) -> list[Path]:
        private = ("config", "keys", "logs", "keeper", "head", "agent", "worker", "ce", "portal", GATEWAY)
        return [*(self.path / name for name in private), self.commands]

    def config(self, daemon: str) -> Path:
        return self.path / "config" / f"{daemon}.yml"

    def log(self, daemon: str) -> Path:
        return self.path / "logs" / f"{daemon}.log"

    def check_owner(self) -> None:
        """A pool's files say what to run and where to write, so nobody else may have had a hand in them."""
        for path in (self.path, self.lock, *self.subfolders):
            if os.path.lexists(path) and {path.lstat().st_uid, path.stat().st_uid} != {os.geteuid()}:
                raise RoostError(
                    f"{path} belongs to another account; only its owner can start or stop a pool"
                )

    def exists(self) -> bool:
        return self.lock.exists()

    def supervisor(self) -> int | None:
        """Its pid, if it is running."""
        if not self.exists():
            return None
        with self.lock.open("rb") as file:
            probe = _LOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0)
            kind, *_, pid = _LOCK.unpack(fcntl.fcntl(file, fcntl.F_GETLK, probe))
        return None if kind == fcntl.F_UNLCK else int(pid)
