"""Takes in a parsed JDL document with its sandbox, and matches one against the site."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Callable
from contextlib import closing
from http import HTTPStatus
from itertools import accumulate
from pathlib import Path
from typing import TypeVar

from aiohttp import web
from msgspec import msgpack

from roost.ce.information import Information
from roost.ce.intake import Intake
from roost.ce.lifecycle import Lifecycle
from roost.ce.orders import Order, Work
from roost.ce.rest import exchange
from roost.ce.turns import Turns
from roost.ce.wms import messages
from roost.ce.wms.jobs import DIALECT, Outline
from roost.dialects.jdl import checks, matching
from roost.dialects.jdl.document import Document
from roost.dialects.jdl.matching import Offer
from roost.dialects.jdl.translation import Place, translate
from roost.model.activity import Activity, Phase
from roost.model.errors import RoostError, Unreachable
from roost.model.units import format_size
from roost.transfer import bundle
from roost.web import bodies
from roost.web.errors import Refused
from roost.wire import frames, glite

T = TypeVar("T")

#: The folder of a session that has the sandbox, with each file under the path that it had on the client.
_INPUT = "input"
#: One identity has only one of them.
_TRANSLATIONS_AT_ONCE = 2
_SUBMISSIONS_PER_IDENTITY = 8


class Submissions:
    def __init__(self, lifecycle: Lifecycle, intake: Intake, information: Information) -> None:
        self._lifecycle, self._intake, self._information = lifecycle, intake, information
        self._translating = asyncio.Semaphore(_TRANSLATIONS_AT_ONCE)
        self._translators, self._submitters = Turns(1), Turns(_SUBMISSIONS_PER_IDENTITY)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.put(f"{glite.BASE}/submissions/{{key:[0-9a-f]{{32}}}}", self._submit),
            web.post(f"{glite.BASE}/trial", self._try),
            web.post(f"{glite.BASE}/match", self._match),
        ]

    async def _submit(self, request: web.Request) -> web.Response:
        """The id follows from the client's key, so a repeated request finds the job that the first one made."""
        exchange.caller().require("create")
        lifecycle, user, chunks = self._lifecycle, exchange.user(), bodies.chunks(request)
        await exchange.hold(self._submitters.of(user.identity))
        job_id = hashlib.sha256(f"{request.match_info['key']}{user.identity}".encode()).hexdigest()[:24]
        if (earlier := lifecycle.records.get(job_id)) and earlier.phase is not Phase.SUBMITTING:
            await lifecycle.records.committed()
            return _accepted(earlier)
        wish, rest = await _head(chunks)
        delegations = self._delegations(wish)
        work, outline = await self._work(wish, job_id)
        async with lifecycle.sessions.incoming() as folder:
            await self._unpack(folder / _INPUT, wish.files, rest, chunks)
            order = Order(job_id, DIALECT, work, msgpack.encode(outline), delegations, sandbox=folder)
            (outcome,) = await self._intake.accept(user, [order])
        if isinstance(outcome, RoostError):
            raise outcome
        return _accepted(outcome)

    async def _try(self, request: web.Request) -> web.Response:
        """Refuses what it can before a large sandbox is sent."""
        exchange.caller().require("create")
        await exchange.hold(self._submitters.of(exchange.user().identity))
        wish = (await _head(bodies.chunks(request)))[0]
        self._delegations(wish)
        await self._work(wish, "trial")
        return messages.reply(glite.Accepted(""))

    async def _match(self, request: web.Request) -> web.Response:
        exchange.caller().require("create", "read")
        await exchange.hold(self._submitters.of(exchange.user().identity))
        wish = await messages.read(request, glite.Submit)
        document = await self._document(wish)
        offers = await self._offers(wish)

        def ranked() -> glite.Matches:
            checks.check(document)
            try:
                return glite.Matches(
                    [(offer.id, rank) for offer, rank in matching.match(document.jobs[0], offers)]
                )
            except RoostError as error:
                return glite.Matches([], str(error))

        return messages.reply(await self._in_turn(ranked))

    async def _in_turn(self, work: Callable[[], T]) -> T:
        async with self._translators.of(exchange.user().identity), self._translating:
            return await asyncio.to_thread(work)

    async def _unpack(
        self, folder: Path, files: list[glite.File], first: bytes, chunks: AsyncIterator[bytes]
    ) -> None:
        unpacker = await asyncio.to_thread(bundle.Unpacker, str(folder), files, glite.INPUT_ENTRIES)
        with closing(unpacker):
            await asyncio.to_thread(unpacker.feed, first)
            async for chunk in chunks:
                self._lifecycle.uploads.check_room(0)  # Other uploads may be filling the disk too.
                await asyncio.to_thread(unpacker.feed, chunk)
            await asyncio.to_thread(unpacker.finish)

    def _delegations(self, wish: glite.Submit) -> tuple[str, ...]:
        owner = exchange.user().identity
        return (self._lifecycle.delegations.usable(owner, wish.delegation).id,) if wish.delegation else ()

    async def _document(self, wish: glite.Submit) -> Document:
        document, vo = await asyncio.to_thread(messages.decode, wish.document, Document), exchange.caller().vo
        for asked in filter(None, (wish.vo, document.vo)):
            if vo and asked.lower() != vo.lower():
                raise Refused(
                    HTTPStatus.FORBIDDEN,
                    f"the job is for the VO {asked[:100]}, but your credential is of {vo}",
                )
        return document

    async def _offers(self, wish: glite.Submit) -> list[Offer]:
        """While the head is away, jobs are matched against the site as it last was."""
        try:
            site = await self._information.site()
        except Unreachable:
            if not self._information.last:
                raise
            site = self._information.last
        return matching.offers(site, exchange.caller().vo, wish.endpoint)

    async def _work(self, wish: glite.Submit, job_id: str) -> tuple[Work, Outline]:
        lifecycle, document = self._lifecycle, await self._document(wish)
        lifecycle.uploads.check_room(sum(file.size for file in wish.files))
        self._intake.check_count(exchange.user().identity, document.count)
        offers, session = await self._offers(wish), lifecycle.sessions.path(job_id)
        place = Place(
            folder=str(session),
            inputs=str(session / _INPUT),
            outputs=str(lifecycle.sessions.member_path(job_id, 0).parent),
            job_id=f"https://{wish.endpoint}/{job_id}",
            queue=wish.resource,
            numbered=True,
        )

        def translated() -> tuple[Work, Outline]:
            bundle.check(wish.files, glite.INPUT_ENTRIES)
            arrays = translate(document, place, offers)
            stops = list(accumulate(array.count for array in arrays))
            outline = Outline(
                [] if document.kind == "job" else document.names(),
                wish.endpoint,
                document.kind == "dag",
                [
                    n
                    for stop, a in zip(stops, arrays, strict=True)
                    if a.spec.attached
                    for n in range(stop - a.count, stop)
                ],
            )
            return Work(arrays), outline

        return await self._in_turn(translated)


def _accepted(job: Activity) -> web.Response:
    return messages.reply(glite.Accepted(job.id, [job.warning] if job.warning else []))


async def _head(chunks: AsyncIterator[bytes]) -> tuple[glite.Submit, bytes]:
    """With what has been read beyond it."""
    data = bytearray()

    async def read(size: int) -> None:
        while len(data) < size:
            if not (chunk := await anext(chunks, b"")):
                raise RoostError("the request's body broke off")
            data.extend(chunk)

    await read(frames.HEADER)
    if (size := int.from_bytes(data[: frames.HEADER])) > glite.FRAME_BYTES:
        reason = f"a description is limited to {format_size(glite.FRAME_BYTES)}"
        raise Refused(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, reason)
    await exchange.make_room(size)
    await read(end := frames.HEADER + size)
    wish = await asyncio.to_thread(messages.decode, data[frames.HEADER : end], glite.Submit)
    return wish, bytes(data[end:])
