"""How a user, or a service that submits for others such as the CE, hears what becomes of jobs."""

# ruff: noqa: RUF012 (msgspec copies an empty default)

from typing import Annotated

from msgspec import Meta

from roost.model.figures import Amount
from roost.model.job import Event, JobId, Jobs
from roost.wire.calls import Message

#: An event's number, and its time, by which a head that has been restored from a backup is noticed.
Bookmark = tuple[Amount, float]
#: Seconds to wait for an event.
Patience = Annotated[float, Meta(ge=0, le=3600)]


class Follow(Message):
    """The events of the submissions whose files the caller keeps on its host."""

    #: None starts at the present.
    after: Bookmark | None
    patience: Patience = 0
    #: The caller also reads its jobs' usage records, so the head must keep them until it has.
    publishes: bool = False


class Followed(Message):
    #: None if the head has no such event as was named.
    reached: Bookmark | None
    #: The jobs as each event left them, in order.
    changes: list[Jobs] = []
    #: The token of each of their submissions.
    tokens: dict[int, str] = {}
    #: There are further events already.
    more: bool = False


class WatchJobs(Message):
    """The events of the jobs under an id, or else of all the caller's."""

    job: JobId | None = None
    #: None starts at the jobs' submission, or without an id at the present.
    after: Bookmark | None = None
    patience: Patience = 0


class Watched(Message):
    reached: Bookmark
    #: Each one's bookmark is its number and its jobs' `since`.
    events: list[Event] = []
    #: There are further events already.
    more: bool = False
    #: The jobs under the id have all finished, and these are their last events.
    is_over: bool = False
