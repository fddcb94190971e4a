"""`jobs?action=new`: from the descriptions in a request to accepted jobs."""

import asyncio
import logging
import re
from contextlib import suppress
from xml.etree.ElementTree import Element, tostring

from aiohttp import web
from msgspec import msgpack

from roost.ce.information import Information
from roost.ce.intake import Intake
from roost.ce.lifecycle import Lifecycle
from roost.ce.orders import Order, Work, new_id
from roost.ce.rest import exchange
from roost.ce.rest.records import DIALECT, Record
from roost.dialects.arc import adl, limits, translation
from roost.model.activity import Activity
from roost.model.errors import RoostError, Unreachable
from roost.model.spec import JobArray

log = logging.getLogger(__name__)

#: After this a job is translated with what was last known of the site.
_SITE_SECONDS = 1
#: A request smaller than this is read sooner than a thread starts.
_QUICK_BYTES = 8192


class Submission:
    def __init__(self, lifecycle: Lifecycle, intake: Intake, information: Information) -> None:
        self._lifecycle, self._intake, self._information = lifecycle, intake, information

    async def take(self, request: web.Request, data: bytes) -> list[Activity | RoostError]:
        user, queue = exchange.user(), adl.queue_name(request.query.get("queue", ""))
        parsed = (
            _parse(data, queue) if len(data) < _QUICK_BYTES else await asyncio.to_thread(_parse, data, queue)
        )
        parsed *= _instances(request, len(parsed), len(data))
        if any(isinstance(one, Record) and translation.needs_site(one.description) for one in parsed):
            with suppress(TimeoutError, Unreachable):
                async with asyncio.timeout(_SITE_SECONDS):
                    await self._information.site()
        orders: list[Order | RoostError] = []
        for one in parsed:
            try:
                if isinstance(one, RoostError):
                    raise one
                orders.append(self._order(request, one))
            except RoostError as error:
                log.warning("refused a job from %s: %s", user.identity, error)
                orders.append(error)
            if len(orders) % 50 == 0:
                await asyncio.sleep(0)
        jobs = iter(await self._intake.accept(user, [one for one in orders if isinstance(one, Order)]))
        return [next(jobs) if isinstance(one, Order) else one for one in orders]

    def _order(self, request: web.Request, record: Record) -> Order:
        lifecycle, job, job_id = self._lifecycle, record.description, new_id()
        names = job.delegations or filter(None, [request.query.get("delegation_id")])
        given = [lifecycle.delegations.usable(exchange.user().identity, name) for name in names]
        if len({delegation.kind for delegation in given}) < len(given):
            raise RoostError("a job can have one delegated proxy and one delegated token")
        url = f"https://{request.host}{exchange.base_path(request)}/jobs/{job_id}"
        spec = translation.translate(job, str(lifecycle.sessions.path(job_id)), url, self._information.last)
        work = Work([JobArray(spec)], job.awaited, tuple(job.folders), job.dry_run)
        return Order(job_id, DIALECT, work, msgpack.encode(record), tuple(one.id for one in given), job.keep)


def _parse(data: bytes, queue: str) -> list[Record | RoostError]:
    def record(element: Element | RoostError) -> Record | RoostError:
        try:
            if isinstance(element, RoostError):
                return element
            return Record(adl.parse(element, queue), data if len(elements) == 1 else tostring(element))
        except RoostError as error:
            return error
        except RecursionError:
            return RoostError("the description is nested too deeply")

    elements = adl.split(data)
    return list(map(record, elements))


def _instances(request: web.Request, descriptions: int, size: int) -> int:
    """How many jobs to make of one description."""
    texts = request.query.get("instances_min", "1"), request.query.get("instances", "")
    if not all(re.fullmatch("[1-9][0-9]{0,8}", text or "1") for text in texts):
        raise RoostError("instances and instances_min must be whole numbers from 1 up")
    least, wanted = int(texts[0] or 1), int(texts[1] or texts[0] or 1)
    if wanted > 1 and descriptions > 1:
        raise RoostError("instances needs a request with one description")
    most = min(wanted, limits.JOBS_PER_REQUEST, max(4 * limits.REQUEST_BYTES // size, 1))
    if least > most:
        raise RoostError(f"instances_min is more than the {most:,} that this request can have")
    return most
