"""What the head tells a worker to do with an attempt."""

from msgspec import Struct

from roost.model.job import AttemptId, Outcome, Submission
from roost.model.spec import Chunk, JobSpec


class Order(Struct, tag=True, gc=False):
    attempt: AttemptId


class Start(Order):
    owner: str
    #: The submit host.
    host: str
    #: With every placeholder filled in but the sandbox.
    spec: JobSpec
    grant: Chunk
    #: The submission without its arrays, and its number of jobs: enough for a restored head to adopt the job.
    origin: tuple[Submission, int] | None = None
    #: See `roost.core.seals`.
    seals: tuple[bytes, bytes] = (b"", b"")

    @property
    def variables(self) -> dict[str, str]:
        """What both the job and the site's hooks find in their environment."""
        return {
            "ROOST_JOB_ID": f"{self.attempt.submission}.{self.attempt.index}",
            "ROOST_ATTEMPT": str(self.attempt.number),
            "ROOST_CPUS": str(self.grant.cpus),
        }


class Stop(Order):
    """End the program, and report the outcome."""


class Deliver(Order):
    """Try again to deliver output that was kept."""


class Forget(Order):
    """The head has no further use for the attempt: end it if need be, and drop all that is left of it."""


class Ending(Struct, array_like=True, gc=False):
    """What a worker remembers of an attempt that it was told to forget."""

    attempt: AttemptId
    seal: bytes
    grant: Chunk
    outcome: Outcome
    time: float


class Testimony(Struct):
    """All that a worker knows of attempts."""

    node: str
    present: list[Start]
    ended: list[Ending]
