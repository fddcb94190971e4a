"""Refusals that have an HTTP status of their own. Any other RoostError is a bad request."""

import logging
from http import HTTPStatus

from aiohttp.http import HttpProcessingError

from roost.model.errors import BadSecret, Denied, NoSuchJob, RoostError, TooMany, Unreachable

_STATUSES = {
    BadSecret: HTTPStatus.UNAUTHORIZED,
    Denied: HTTPStatus.FORBIDDEN,
    NoSuchJob: HTTPStatus.NOT_FOUND,
    TooMany: HTTPStatus.TOO_MANY_REQUESTS,
    Unreachable: HTTPStatus.SERVICE_UNAVAILABLE,
}


def _without_the_request(record: logging.LogRecord) -> bool:
    """The error quotes the faulty line, which may be a token with a stray character at its end."""
    if record.exc_info and isinstance(record.exc_info[1], HttpProcessingError):
        record.msg, record.exc_info = "a request from %s was not valid HTTP", None
    return True


#: For aiohttp to report to.
server_log = logging.getLogger(__name__)
server_log.addFilter(_without_the_request)


class Refused(RoostError):
    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


def status_of(error: RoostError) -> HTTPStatus:
    if isinstance(error, Refused):
        return error.status
    known = (status for kind, status in _STATUSES.items() if isinstance(error, kind))
    return next(known, HTTPStatus.BAD_REQUEST)
