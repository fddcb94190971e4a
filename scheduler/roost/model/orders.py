"""What the head tells a worker to do with an attempt."""

from msgspec import Struct

from roost.model.job import AttemptId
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
