"""Reads a request's body, within limits."""

import asyncio
from collections.abc import AsyncIterator
from http import HTTPStatus

from aiohttp import web
from aiohttp.http import HttpProcessingError

from roost.model import limits
from roost.model.errors import RoostError
from roost.model.units import format_size
from roost.web.errors import Refused


async def chunks(request: web.Request) -> AsyncIterator[bytes]:
    if request.headers.get("Content-Encoding", "identity") != "identity":
        raise Refused(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "send the body without a Content-Encoding")
    while True:
        try:
            async with asyncio.timeout(limits.SILENCE_SECONDS):
                chunk = await request.content.readany()
        except TimeoutError:
            reason = f"a request's body may be silent for at most {limits.SILENCE_SECONDS} seconds"
            raise Refused(HTTPStatus.REQUEST_TIMEOUT, reason) from None
        except (OSError, web.RequestPayloadError, HttpProcessingError):
            raise RoostError("the request's body broke off") from None
        if not chunk:
            return
        yield chunk


def size(request: web.Request, most: int) -> int:
    """What the body may come to. One that announces too much is refused unread."""
    return _checked(request.content_length or most * request.body_exists, most)


async def whole(request: web.Request, most: int) -> bytes:
    size(request, most)
    data = bytearray()
    async for chunk in chunks(request):
        data += chunk
        _checked(len(data), most)
    return bytes(data)


def _checked(count: int, most: int) -> int:
    if count > most:
        raise Refused(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"a request is limited to {format_size(most)}")
    return count
