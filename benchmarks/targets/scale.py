"""How large each measurement is."""

from typing import NamedTuple


class Scale(NamedTuple):
    name: str = "full"
    runs: int = 3
    #: Trivial ones, and a DAG's nodes.
    jobs: int = 1000
    queued: int = 100_000
    array: int = 1_000_000
    running: int = 64
    large_bytes: int = 2_000_000_000
    small_files: int = 10_000
    workers: int = 10_000
    #: One heartbeat of a link.
    idle_seconds: float = 15


FULL = Scale()
SMALL = Scale("small", 3, 50, 1000, 10_000, 8, 20_000_000, 100, 200, 1)
