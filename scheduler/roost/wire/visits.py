"""What a client says to a job's worker once `Attach` has joined them. None of it passes through the head."""

# ruff: noqa: RUF012 (msgspec copies an empty default)

from typing import Annotated, Literal

from msgspec import Meta

from roost.model.figures import Amount, Window
from roost.wire.calls import Message


class StartProcess(Message):
    """For the purpose "process". The answer is Started, and the connection then carries the process's streams.

    It is said again on each new connection, and a session's process is started only once.
    """

    arguments: Annotated[tuple[bytes, ...], Meta(min_length=1)]
    #: Added to the job's.
    environment: dict[str, str] = {}
    #: Relative to the folder in which the job started.
    folder: str = ""
    terminal: Window | None = None
    #: Forward X11 to the client.
    display: bool = False


class Started(Message):
    #: The job's own program, as the job sees it.
    job_pid: int


class Tail(Message):
    """For the purposes "tail" and "peek". The answers are Pieces, of which the last is empty."""

    streams: tuple[Literal["stdout", "stderr"], ...]
    #: Only the owner may name files, with "peek". They are relative to the folder in which the job started.
    files: tuple[bytes, ...]
    #: How much of the end of each to start with.
    last: Amount
    #: Go on until the job ends.
    follow: bool
    #: How far an earlier connection got, by the number of the stream or file.
    offsets: dict[int, Amount] = {}


class Piece(Message):
    number: int = 0
    #: Of the piece's end.
    offset: int = 0
    data: bytes = b""
    #: Of the whole file, at the time.
    size: int = 0
