"""The inventory's variables for what a CE tells the grid. docs/grid-publishing.md says what they do."""

from typing import Annotated, Literal

from msgspec import Meta

from roost.config.base import Duration
from roost.config.policy import Part

Layout = Literal["dirq", "directory"]
Detail = Literal["jobs", "summaries"]


class Apel(Part, frozen=True, kw_only=True):
    #: `path` and `path_type` of the sender's settings.
    folder: Annotated[str, Meta(pattern=r"^(/[\w-][\w.-]*){2,}/?\Z")] = "/var/spool/apel/outgoing"
    layout: Layout = "dirq"
    #: A Unix group of the sender's account.
    group: str = "root"
    send: Detail = "jobs"
    interval: Duration = Duration(3600)
    #: How many of the latest months can be published again, job by job. None: all.
    keep_months: Annotated[int, Meta(ge=3)] | None = None

    def __post_init__(self) -> None:
        if not self.interval:
            raise ValueError("interval must be more than zero")
