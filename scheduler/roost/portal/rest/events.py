"""Jobs' events as they happen, as server-sent events."""

from typing import Annotated

import msgspec
from aiohttp import web
from msgspec import structs

from roost.api import records
from roost.api.events import bookmark
from roost.config.base import doc
from roost.model.errors import RoostError
from roost.model.job import Event, JobId
from roost.portal.rest.operations import Input, Operations
from roost.portal.visitor import visitor
from roost.wire.following import Watched, WatchJobs

operations = Operations()

#: Between signs of life. A token that has been revoked is noticed then, or at the next event.
_PATIENCE_SECONDS = 20
_STREAM = "text/event-stream"


class JobEvent(records.Step, frozen=True):
    """A step in the life of the jobs of one submission whose indexes are from `first` to `last`."""

    first: int
    last: int


def job_event(step: Event, only: int | None = None) -> JobEvent:
    fields = structs.asdict(records.event(step))
    whole = fields.pop("indices")
    indices = whole if only is None else [only]
    return JobEvent(**fields, first=indices[0], last=indices[-1])


class Following(Input, kw_only=True):
    job: Annotated[
        str, doc("An id, whose events are told from its submission. Default: all yours, from now.")
    ] = ""
    after: Annotated[str, doc("An event's bookmark. The header Last-Event-ID overrides it.")] = ""


@operations.add("GET", "/events", produces=(_STREAM, JobEvent))
async def stream_events(request: web.Request, query: Following) -> web.StreamResponse:
    """Follow jobs' events.

    Each message's data is one event. With a job, the event `end` follows its last.
    The event `error` says why the stream breaks off; ask again with the last id.
    """
    after = request.headers.get("Last-Event-ID") or query.after
    wanted = WatchJobs(JobId.parse(query.job) if query.job else None, bookmark(after) if after else None)
    page = await visitor().call(wanted, Watched)
    response = web.StreamResponse(headers={"Content-Type": _STREAM, "X-Accel-Buffering": "no"})
    await response.prepare(request)
    while True:
        messages = (
            b"id: %s\ndata: %s\n\n" % (event.bookmark.encode(), msgspec.json.encode(event))
            for event in map(job_event, page.events)
        )
        await response.write(b"".join(messages) or b"id: %d@%r\n\n" % page.reached)
        if page.is_over:
            await response.write(b"event: end\ndata: {}\n\n")
            return response
        wanted = structs.replace(wanted, after=page.reached, patience=_PATIENCE_SECONDS)
        try:
            page = await visitor().call(wanted, Watched, 2 * _PATIENCE_SECONDS)
        except RoostError as error:
            await response.write(b"event: error\ndata: %s\n\n" % msgspec.json.encode({"error": str(error)}))
            return response
