"""What a group of measurements declares: its rows, and their targets."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from benchmarks.targets.results import Sheet
from benchmarks.targets.scale import Scale


class Beat(NamedTuple):
    """Be so many times as good as the best of those peers."""

    factor: float
    peers: tuple[str, ...]


class Keep(NamedTuple):
    """Be so many times as good as another of Roost's own figures."""

    factor: float
    key: str
    name: str


class Grow(NamedTuple):
    """Take not much over ten times as long as a tenth of the work, which has that key."""

    key: str
    factor: float = 12


class Bound(NamedTuple):
    value: float


class Row(NamedTuple):
    label: str
    key: str
    #: Whose figures it shows beside Roost's.
    peers: tuple[str, ...] = ()
    target: Beat | Keep | Grow | Bound | None = None
    higher_wins: bool = False
    #: Where several rows share the peers' figures.
    peers_key: str = ""


class Group(NamedTuple):
    systems: tuple[str, ...]
    measure: Callable[[str, Scale, Sheet], None]
    rows: Callable[[Scale], Iterable[Row]]
