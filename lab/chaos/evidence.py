"""What a campaign records, and all that its checker knows. None of it comes from a store."""

import json
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

Json = dict[str, Any]

#: The exit code of a job whose own writes failed, as on a full disk.
COULD_NOT_WRITE = 9
GRID_DIALECTS = ("jdl", "arc")
#: These write HTCondor's job log.
LOGGING_DIALECTS = ("condor", "dag")


@dataclass(frozen=True)
class Batch:
    """One submission. Each of its members runs inside/job.sh, and is known by the key NAME.MEMBER."""

    name: str
    dialect: str
    user: str
    #: The folder that holds its own.
    place: str
    #: Whether its jobs write there themselves.
    is_shared: bool
    size: int
    #: For how long its first two members run.
    seconds: int = 0
    #: The batch whose jobs must all have ended first.
    after: str = ""

    @property
    def folder(self) -> str:
        return f"{self.place}/{self.name}"

    @property
    def keys(self) -> list[str]:
        return [f"{self.name}.{member}" for member in range(self.size)]

    def parents(self, member: int) -> range:
        """The members that must have succeeded first."""
        return range(max(member - 3, 0), member - 1) if self.dialect == "dag" else range(0)


class Deed(NamedTuple):
    """A line that a job wrote in the witness file."""

    line: int
    #: "begin", "tick" or "end".
    step: str
    key: str
    job: str
    attempt: int
    node: str
    code: int


@dataclass
class Evidence:
    #: What clients asked and were told meanwhile, in order. Each entry has "what" and "time".
    diary: list[Json] = field(default_factory=list)
    witness: str = ""
    #: The rest is gathered at the end: the text of each file in the batches' folders, by its path.
    files: dict[str, str] = field(default_factory=dict)
    #: The JSON of `roost jobs`, `roost history` and `roost usage`.
    queue: list[Json] = field(default_factory=list)
    history: list[Json] = field(default_factory=list)
    usage: list[Json] = field(default_factory=list)
    #: The CE's messages for APEL.
    apel: str = ""
    #: By host.
    leftovers: dict[str, list[str]] = field(default_factory=dict)

    def entries(self, what: str) -> list[Json]:
        return [entry for entry in self.diary if entry["what"] == what]

    def deeds(self) -> list[Deed]:
        rows = enumerate(line.split() for line in self.witness.splitlines())
        return [Deed(n, step, key, job, int(a), node, int(c)) for n, (step, key, job, a, node, c) in rows]

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(vars(self), indent=1))

    @classmethod
    def load(cls, path: Path) -> "Evidence":
        return cls(**json.loads(path.read_text()))


class Diary:
    """Any thread may write in it."""

    def __init__(self) -> None:
        self._entries: list[Json] = []
        self._lock = threading.Lock()

    def note(self, what: str, **details: object) -> None:
        with self._lock:
            self._entries.append({"what": what, "time": round(time.time(), 3)} | details)

    def read(self) -> list[Json]:
        with self._lock:
            return list(self._entries)
