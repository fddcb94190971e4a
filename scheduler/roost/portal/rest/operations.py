"""Makes routes of typed functions, whose parameters may be `id`, `query`, `body` and `request`."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, TypeVar, get_type_hints

import msgspec
from aiohttp import web
from msgspec import Struct, inspect

from roost.model import limits
from roost.model.errors import RoostError, did_you_mean
from roost.model.job import JobId
from roost.model.units import MIB
from roost.portal.doorkeeper import DOORKEEPER
from roost.portal.visitor import visitor
from roost.web import bodies

F = TypeVar("F", bound=Callable[..., Awaitable[Any]])

BASE = "/api/v1"
JSON = "application/json"
#: Room for the largest script, escaped, and its environment.
BODY_BYTES = 2 * limits.SCRIPT_BYTES + 2 * MIB


class Input(Struct, kw_only=True, forbid_unknown_fields=True):
    pass


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    handler: Callable[..., Awaitable[Any]]
    types: dict[str, Any]
    status: HTTPStatus
    #: Of a handler that makes its own response: the media type, and the type of what that carries.
    produces: tuple[str, Any] | None

    async def serve(self, request: web.Request) -> web.StreamResponse:
        given: dict[str, Any] = {"request": request, "query": _query(request, self.types.get("query", Input))}
        if "id" in self.types:
            given["id"] = JobId.parse(request.match_info["id"])
        size = bodies.size(request, BODY_BYTES) if "body" in self.types else 0
        async with request.app[DOORKEEPER].room.taken(visitor().user, size):
            if "body" in self.types:
                given["body"] = _body(await bodies.whole(request, BODY_BYTES), self.types["body"])
            reply = await self.handler(**{name: value for name, value in given.items() if name in self.types})
        if isinstance(reply, web.StreamResponse):
            return reply
        return web.Response(body=msgspec.json.encode(reply), status=self.status, content_type=JSON)


class Operations(list[Operation]):
    def add(
        self,
        method: str,
        path: str,
        status: HTTPStatus = HTTPStatus.OK,
        produces: tuple[str, Any] | None = None,
    ) -> Callable[[F], F]:
        def note(handler: F) -> F:
            self.append(Operation(method, path, handler, get_type_hints(handler), status, produces))
            return handler

        return note


def _query(request: web.Request, kind: type[Struct]) -> Struct:
    described = inspect.type_info(kind)
    assert isinstance(described, inspect.StructType)
    lists = {field.name: _is_list(field.type) for field in described.fields}
    values: dict[str, object] = {}
    for name in request.query:
        if name not in lists:
            raise RoostError(f"there is no parameter {name[:50]!r}{did_you_mean(name[:50], list(lists))}")
        found = request.query.getall(name)
        if len(found) > 1 and not lists[name]:
            raise RoostError(f"the parameter {name} is given more than once")
        values[name] = found if lists[name] else found[0]
    try:
        query = msgspec.convert(values, kind, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise RoostError(f"a parameter is wrong: {_plain(error)}") from None
    if null := next((name for name in values if getattr(query, name) is None), None):
        raise RoostError(f"the parameter {null} cannot be null; leave it out")
    return query


def _is_list(kind: inspect.Type) -> bool:
    return (
        _is_list(kind.type) if isinstance(kind, inspect.Metadata) else isinstance(kind, inspect.VarTupleType)
    )


def _body(data: bytes, kind: Any) -> Any:
    try:
        return data if kind is bytes else msgspec.json.decode(data.removeprefix(b"\xef\xbb\xbf"), type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise RoostError(f"the request's JSON is wrong: {_plain(error)}") from None


def _plain(error: Exception) -> str:
    return re.sub(r" - at `\$\.(.*)`$", r", at `\1`", str(error))[:500]
