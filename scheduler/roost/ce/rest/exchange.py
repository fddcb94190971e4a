"""What every request has in common: who is asking, reading the body, and the form of the reply."""

import asyncio
import logging
import re
from collections.abc import Collection
from contextlib import AsyncExitStack, suppress
from contextvars import ContextVar
from http import HTTPStatus
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from roost.ce.identity.authenticator import Authenticator
from roost.ce.identity.caller import Caller
from roost.ce.mapping import Mapper, User
from roost.ce.turns import Turns
from roost.dialects.arc import documents, limits
from roost.model.errors import RoostError, TooMany
from roost.model.text import printable
from roost.model.units import MIB
from roost.web import bodies, connections
from roost.web.errors import status_of
from roost.wire.rations import Rate, Room

log = logging.getLogger(__name__)

ROOT = "/arex/rest"
VERSIONS = ("1.0", "1.1")
BASE = f"{ROOT}/{{version:{'|'.join(VERSIONS).replace('.', '[.]')}}}"
XML, JSON = "application/xml", "application/json"

#: Of one identity, those that wait for a turn included.
_REQUESTS_AT_ONCE = 500
#: Of all identities' large requests together.
_LARGE_BYTES = 512 * MIB

_caller: ContextVar[Caller] = ContextVar("caller")
_user: ContextVar[User] = ContextVar("user")
_held: ContextVar[AsyncExitStack] = ContextVar("held")
_large: ContextVar[Room] = ContextVar("large")


def gate(authenticator: Authenticator, mapper: Mapper, per_minute: int) -> Middleware:
    """Lets only mapped identities reach a handler, and turns refusals into replies."""
    requests, large, rate = Turns(_REQUESTS_AT_ONCE), Room(1, _LARGE_BYTES), Rate(per_minute)

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        who = request.remote
        try:
            _caller.set(await authenticator.caller(request))
            _user.set(mapper.admit(caller()))
            who = f"{user().identity} at {who}"
            _check_host(request.host)
            connections.authenticated(request, user().identity)
            rate.count(user().identity)
            if (own := requests.of(user().identity)).locked():
                raise TooMany(f"a user is limited to {_REQUESTS_AT_ONCE} requests at a time")
            async with own, AsyncExitStack() as held:
                _held.set(held)
                _large.set(large)
                return await handler(request)
        except RoostError as error:
            status, reason = status_of(error), str(error)
        except OSError as error:
            log.error("cannot serve %s: %s", who, error)
            status, reason = HTTPStatus.INTERNAL_SERVER_ERROR, f"the site has a fault: {error.strerror}"
        if status is not HTTPStatus.NOT_FOUND:
            log.warning("refused %s %s from %s: %s", request.method, request.path[:200], who, reason)
        line = printable(reason)
        # ARC's clients show the status line, and curl the body.
        phrase = line[:300].encode("ascii", "backslashreplace").decode()
        headers = (
            {"WWW-Authenticate": 'Bearer error="invalid_token"'} if status is HTTPStatus.UNAUTHORIZED else {}
        )
        return web.Response(status=status, reason=phrase, text=f"{line}\n", headers=headers)

    return guard


def _check_host(host: str) -> None:
    """It goes into jobs' addresses and variables."""
    with suppress(ValueError):
        if re.fullmatch(r"[\w.:\[\]-]{1,262}", host, re.ASCII) and urlsplit(f"//{host}"):
            return
    raise RoostError("the Host header must be the CE's name or address, and perhaps its port")


def caller() -> Caller:
    """What the request's credential says."""
    return _caller.get()


def user() -> User:
    """Whose request is being served."""
    return _user.get()


def action(request: web.Request, known: Collection[str]) -> str:
    if (name := request.query.get("action", "")) not in known:
        raise RoostError(f"the action {name[:50]!r} is not supported; use ?action= with {', '.join(known)}")
    return name


def base_path(request: web.Request) -> str:
    return f"{ROOT}/{request.match_info['version']}"


async def hold(turn: asyncio.Semaphore) -> None:
    """Waits for a turn, and keeps it until the request has been answered."""
    await _held.get().enter_async_context(turn)


async def make_room(size: int) -> None:
    """Once, before that much is read into memory. An identity's large requests are served one by one."""
    await _held.get().enter_async_context(_large.get().taken(user().identity, size))


async def body(request: web.Request) -> bytes:
    await make_room(bodies.size(request, limits.REQUEST_BYTES))
    return await bodies.whole(request, limits.REQUEST_BYTES)


def reply(request: web.Request, root: str, tree: documents.Tree) -> web.Response:
    """In the first of JSON and XML that the client lists. ARC answers every POST with 201."""
    listed = (kind.partition(";")[0].strip().lower() for kind in request.headers.get("Accept", "").split(","))
    is_json = next((kind for kind in listed if kind in (JSON, XML, "text/xml")), XML) == JSON
    return web.Response(
        status=HTTPStatus.CREATED if request.method == "POST" else HTTPStatus.OK,
        body=documents.to_json(tree) if is_json else documents.to_xml(root, tree),
        content_type=JSON if is_json else XML,
    )
