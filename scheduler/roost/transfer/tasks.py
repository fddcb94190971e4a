"""What a daemon may ask a helper process to do, and what it hears back."""

from msgspec import Struct

from roost.model.spec import JobSpec


class Task(Struct, tag=True):
    pass


class SendInputs(Task):
    spec: JobSpec


class ReceiveInputs(Task):
    root: str


class SendOutputs(Task):
    spec: JobSpec
    root: str
    streams_only: bool


class ReceiveOutputs(Task):
    spec: JobSpec
    label: str
    #: For a service's files, which no user's quota bounds: the most bytes to accept. Links are then left out.
    allowance: int | None


class SendFrom(Task):
    """Send a file's raw bytes from an offset."""

    path: str
    offset: int


class AppendLogs(Task):
    #: The records for each file.
    logs: dict[str, list[bytes]]
    #: Some may have been written before.
    in_doubt: bool


class Console(Task):
    pass


AnyTask = SendInputs | ReceiveInputs | SendOutputs | ReceiveOutputs | SendFrom | AppendLogs | Console


class Result(Struct, tag=True):
    """A helper's last word."""

    problem: str = ""
    #: The connection or the helper broke, through no fault of the job's.
    broken: bool = False
    #: A remark on a task that succeeded.
    note: str = ""


class MayCommit(Struct, tag=True):
    """A helper's question. The answer is a bool."""
