"""What a daemon may ask a helper process to do, and what it hears back."""

from msgspec import Struct

from roost.model.figures import Window
from roost.model.files import Ending
from roost.model.spec import JobSpec


class Task(Struct, tag=True):
    pass


class Stage(Struct, frozen=True):
    """The worker's end of a job's staged files."""

    spec: JobSpec
    root: str
    #: Where the program starts.
    folder: str
    #: A path that the job finds to be a link to its sandbox.
    stand_in: str


class SendInputs(Task):
    spec: JobSpec


class ReceiveInputs(Task):
    root: str
    stage: Stage | None = None


class SendOutputs(Task):
    spec: JobSpec
    root: str
    streams_only: bool
    stage: Stage | None = None


class Unstage(Task):
    stage: Stage


class Discard(Task):
    paths: list[str]


class ReceiveOutputs(Task):
    spec: JobSpec
    label: str
    #: For a service's files, which no user's quota bounds: the most bytes to accept. Links are then left out.
    allowance: int | None


class SendStreams(Task):
    spec: JobSpec
    root: str
    #: The job is still writing them.
    follow: bool


class ReceiveStreams(Task):
    spec: JobSpec


class SendFeed(Task):
    path: str


class Feed(Task):
    pass


class MoveUrls(Task):
    spec: JobSpec
    root: str
    label: str
    #: Files of the volume, each with its URL. Without any, and without an `ending`, the job's inputs are downloaded.
    uploads: list[tuple[bytes, str]]
    #: What a job has in its environment unless it says otherwise.
    environment: dict[str, str]
    #: The site's, by scheme.
    commands: dict[str, str]
    tries: int
    #: Seconds for which a transfer may stand still.
    patience: int
    #: What it has whatever it says.
    facts: dict[str, str] = {}
    #: Chooses among the job's own `Files.uploads`.
    ending: Ending | None = None
    #: The most bytes to download, where no quota says so. Zero is no limit.
    room: int = 0


class ReadCredentials(Task):
    #: By path, the `Copy.stamp` of what has been read before.
    stamps: dict[str, str]


class Copy(Struct, frozen=True):
    stamp: str
    content: bytes
    problem: str = ""
    errno: int = 0


class PackCheckpoint(Task):
    spec: JobSpec
    root: str


class UnpackCheckpoint(Task):
    root: str


class SendFrom(Task):
    """Send a file's raw bytes from an offset."""

    path: str
    offset: int


class SendFolder(Task):
    folder: str


class AppendLogs(Task):
    #: The records for each file.
    logs: dict[str, list[bytes]]
    #: Some may have been written before.
    in_doubt: bool


class SendTails(Task):
    #: Where the job started, and the paths of its streams.
    folder: str
    streams: dict[str, str]
    may_name_files: bool


class Submit(Task):
    """Run the command, with the further arguments and the input that the client sends."""

    command: list[str]
    home: str
    environment: dict[str, str]


class Console(Task):
    #: Of the job's X11 display, if it has one.
    cookie: bytes = b""


class Visitor(Task):
    """Start a process inside the job whose init that is."""

    init: int
    cgroups: list[str]
    folder: str
    umask: int
    arguments: tuple[bytes, ...]
    environment: dict[str, str]
    terminal: Window | None
    cookie: bytes
    lowest_priority: bool
    #: Added to the environment. Then there is one process for each of `copies`, with those variables too.
    added: dict[bytes, bytes]
    copies: list[dict[str, str]]
    #: Its client is in the job, and may be away for as long as the job lasts.
    is_task: bool
    ulimits: list[tuple[int, int]]
    soft_limits: list[tuple[int, int | None]]
    no_new_privileges: bool


AnyTask = (
    SendInputs
    | SendStreams
    | ReceiveStreams
    | SendFeed
    | Feed
    | MoveUrls
    | ReadCredentials
    | ReceiveInputs
    | SendOutputs
    | Unstage
    | Discard
    | ReceiveOutputs
    | PackCheckpoint
    | UnpackCheckpoint
    | SendFrom
    | SendFolder
    | AppendLogs
    | Console
    | SendTails
    | Submit
    | Visitor
)


class Result(Struct, tag=True):
    """A helper's last word."""

    problem: str = ""
    #: The connection or the helper broke, through no fault of the job's.
    broken: bool = False
    #: A remark on a task that succeeded.
    note: str = ""
    #: The system's number for the problem, or for what the note says.
    errno: int = 0
    #: The bytes that were moved, and the files that have yet to go to URLs.
    size: int = 0
    uploads: list[tuple[bytes, str]] = []
    #: By path, the credentials that have changed.
    copies: dict[str, Copy] = {}


class MayCommit(Struct, tag=True):
    """A helper's question. The answer is a bool."""
