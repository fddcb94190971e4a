"""What the pool's lasting processes hold and have spent, from /proc."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from roost.pool.folder import PoolFolder

_SERVERS = {"isolation.init": "launcher", "transfer.helper": "helpers' server"}


class Held(NamedTuple):
    #: Anonymous memory, in core or in swap.
    megabytes: float
    descriptors: int
    threads: int
    cpu_seconds: float


class Sample(NamedTuple):
    time: float
    jobs: int
    store_bytes: int
    held: dict[str, Held]


class Sampler:
    def __init__(self, pool: Path) -> None:
        supervisor = PoolFolder(pool).supervisor()
        assert supervisor
        self._pool, self._pids = pool, dict(_lasting(supervisor))

    def sample(self, jobs: int) -> Sample:
        size = sum(path.stat().st_size for path in self._pool.glob("head/queue.db*"))
        return Sample(
            time.monotonic(), jobs, size, {name: _held(name, pid) for name, pid in self._pids.items()}
        )


def _lasting(pid: int) -> Iterator[tuple[str, int]]:
    """The daemons and their fork servers. A fork has its parent's command line, and a job is a fork's child."""
    words = _command(pid)
    module = words[-2].removeprefix("roost.")
    name = f"{Path(words[-1]).name}'s {_SERVERS[module]}" if module in _SERVERS else module
    yield name.rpartition(".")[2], pid
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in map(int, children.read_text().split()):
            with suppress(FileNotFoundError, ProcessLookupError):
                if (theirs := _command(child)) != words and "-m" in theirs:
                    yield from _lasting(child)


def _command(pid: int) -> list[str]:
    return Path(f"/proc/{pid}/cmdline").read_text().split("\0")[:-1]


def _held(name: str, pid: int) -> Held:
    try:
        status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
        ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return Held(
            sum(int(status[key].split()[0]) for key in ("RssAnon", "VmSwap")) / 1024,
            len(os.listdir(f"/proc/{pid}/fd")),
            int(status["Threads"]),
            sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"),
        )
    except (FileNotFoundError, KeyError):
        raise SystemExit(f"the {name} has ended") from None
