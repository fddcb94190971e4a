"""What the head tells a worker to do with an attempt."""

from msgspec import Struct

from roost.model.checkpoint import Checkpoint
from roost.model.figures import Amount
from roost.model.job import AttemptId, Submission
from roost.model.parallel import Portion
from roost.model.spec import Chunk, JobSpec


class Terms(Struct, frozen=True, gc=False):
    """The limits of an attempt that can change while it runs. A walltime of zero is no limit."""

    memory: Amount
    disk: Amount
    walltime: Amount


class Order(Struct, tag=True, gc=False):
    attempt: AttemptId


class Start(Order):
    owner: str
    #: The submit host.
    host: str
    #: With every placeholder filled in but the sandbox.
    spec: JobSpec
    #: This host's share.
    grant: Chunk
    #: The submission without its arrays, and its number of jobs: enough for a restored head to adopt the job.
    origin: tuple[Submission, int] | None = None
    #: See `roost.core.seals`.
    seals: tuple[bytes, bytes] = (b"", b"")
    #: Why the worker is to refuse the job.
    problem: str = ""
    checkpoint: Checkpoint | None = None
    #: The host of each chunk. Empty, unless the job is parallel or exclusive.
    hosts: tuple[str, ...] = ()
    #: Each host's share. Only the first host is told.
    portions: tuple[Portion, ...] = ()
    #: This is not the first host. It runs no program, but holds its share for the job's tasks until it is
    #: stopped, and sends `roost.wire.messages.Ready`. The first host gets its order once all others have.
    assists: bool = False
    #: Of those of `hosts` whose address in the inventory is not their name.
    addresses: dict[str, str] = {}

    @property
    def terms(self) -> Terms:
        return Terms(self.grant.memory, self.grant.disk, self.spec.walltime)

    @property
    def variables(self) -> dict[str, str]:
        """What both the job and the site's hooks find in their environment."""
        return {
            "ROOST_JOB_ID": f"{self.attempt.submission}.{self.attempt.index}",
            "ROOST_ATTEMPT": str(self.attempt.number),
            "ROOST_CPUS": str(self.grant.cpus),
        }


class Stop(Order):
    """End the program, suspended or not, and report the outcome."""

    #: Seconds from the job's stop signal to SIGKILL. None leaves that to the job.
    grace: Amount | None = None
    #: In place of the job's stop signal, unless it is zero.
    signal: Amount = 0
    #: The job will not run again, so it needs no checkpoint.
    is_final: bool = False


class Signal(Order):
    """For every process of the program, if that is running."""

    number: Amount
    #: Stands for the request, which may be repeated: an attempt gets each once. Zero is none.
    request: Amount = 0


class Suspend(Order):
    """Freeze the attempt. Its CPUs are free and its walltime stands still; it keeps all else that it has."""


class Continue(Order):
    """End a suspension, as soon as the node has CPUs for the attempt."""


class Resize(Order):
    """Change all of the terms or none, and answer with `roost.wire.messages.Resized`."""

    terms: Terms


class Deliver(Order):
    """Try again to deliver output that was kept."""


class Forget(Order):
    """The head has no further use for the attempt: end it if need be, and drop all that is left of it."""
