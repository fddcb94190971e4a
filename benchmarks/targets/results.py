"""The figures, by group and system, and the file that keeps them."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import DecodeError, Struct, field, json

from benchmarks.drivers.shell import Failed

#: The key of a failure that ended all of a sheet's measurements.
ALL = "all"


class OutOfTime(BaseException):
    """Only the whole sheet's measuring catches this."""


class Sheet(Struct):
    """One system's part in one group."""

    time: float = field(default_factory=time.time)
    load: float = field(default_factory=lambda: os.getloadavg()[0])
    #: A value for each run.
    figures: dict[str, list[float]] = {}
    notes: dict[str, str] = {}
    #: The points of a plot.
    curves: dict[str, list[tuple[float, float]]] = {}
    failures: dict[str, str] = {}

    def add(self, key: str, *values: float) -> None:
        self.figures.setdefault(key, []).extend(values)

    @contextmanager
    def trying(self, key: str) -> Iterator[None]:
        """A failure is recorded, and the next measurement goes ahead."""
        try:
            yield
        except (Exception, SystemExit) as error:
            self.failures[key] = str(error) if isinstance(error, Failed | SystemExit) else repr(error)


Results = dict[str, dict[str, Sheet]]


def load(path: Path) -> Results:
    try:
        return json.decode(path.read_bytes(), type=Results)
    except FileNotFoundError:
        return {}
    except (OSError, DecodeError) as error:
        raise SystemExit(f"cannot read {path}: {error}") from None


def save(path: Path, results: Results) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    (draft := path.with_suffix(".new")).write_bytes(json.format(json.encode(results)))
    draft.replace(path)
