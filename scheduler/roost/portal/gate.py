"""What every request passes through: who is asking, and the form of a refusal."""

import logging
from http import HTTPStatus
from typing import TypeVar
from urllib.parse import parse_qsl

from aiohttp import web
from aiohttp.typedefs import Handler
from multidict import MultiDict

from roost.model.errors import BadSecret, Denied, RoostError
from roost.model.units import KIB
from roost.portal import rendering, visitor
from roost.portal.doorkeeper import DOORKEEPER
from roost.web import bodies, connections
from roost.web.errors import status_of

log = logging.getLogger(__name__)

H = TypeVar("H", bound=Handler)

_FORM_BYTES = 64 * KIB
_FORM = web.RequestKey("form", MultiDict[str])
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # With no-referrer, a browser would hide a form's origin from its own site too.
    "Referrer-Policy": "same-origin",
    "Server": "Roost",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}

_public: set[Handler] = set()


def public(handler: H) -> H:
    """Marks a handler that needs no signing in."""
    _public.add(handler)
    return handler


async def form(request: web.Request) -> MultiDict[str]:
    """The fields of a posted form."""
    if _FORM not in request:
        text = (await bodies.whole(request, _FORM_BYTES)).decode(errors="replace")
        request[_FORM] = MultiDict(parse_qsl(text, keep_blank_values=True))
    return request[_FORM]


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")


@web.middleware
async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    visitor.current.set(None)
    try:
        if request.match_info.handler in _public:
            return await handler(request)
        keeper = request.app[DOORKEEPER]
        who = await keeper.admit(_secret(request), request.remote or "")
        if who.shown.kind == "metrics" and request.path != "/metrics":
            raise Denied("this token reads only /metrics")
        visitor.current.set(who)
        connections.authenticated(request, who.user)
        with keeper.serving(who.user):
            return await handler(request)
    except RoostError as error:
        return _refusal(request, status_of(error), str(error))
    except web.HTTPError as error:
        reason = "there is nothing at this address" if error.status == HTTPStatus.NOT_FOUND else error.reason
        refusal = _refusal(request, HTTPStatus(error.status), reason)
        refusal.headers.extend(("Allow", methods) for methods in error.headers.getall("Allow", ()))
        return refusal
    except (web.HTTPException, ConnectionError):
        raise
    except Exception:
        log.exception("failed on %s %s", request.method, request.path[:200])
        return _refusal(
            request, HTTPStatus.INTERNAL_SERVER_ERROR, "the portal failed; its log has the details"
        )


def _secret(request: web.Request) -> str:
    """A session has a header of its own, which leaves `Authorization` to a proxy."""
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    secret = token.strip() if scheme.lower() == "bearer" else request.headers.get("X-Roost-Session")
    if not secret:
        raise BadSecret("send `Authorization: Bearer TOKEN`, with a token from `roost token create`")
    return secret


def _refusal(request: web.Request, status: HTTPStatus, reason: str) -> web.Response:
    is_navigation = "text/html" in (accepted := request.headers.get("Accept", ""))
    if status is HTTPStatus.UNAUTHORIZED and is_navigation and request.method == "GET":
        response = rendering.page(request, "enter.html", status=status)
    elif request.path.startswith("/api/") or "application/json" in accepted:
        response = web.json_response({"error": reason}, status=status)
    else:
        response = rendering.page(request, "error.html", status=status, phrase=status.phrase, reason=reason)
    if status is HTTPStatus.UNAUTHORIZED:
        response.headers["WWW-Authenticate"] = "Bearer"
    elif status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE):
        response.headers["Retry-After"] = "60" if status is HTTPStatus.TOO_MANY_REQUESTS else "5"
    return response
