"""Refusals that have an HTTP status of their own. Any other RoostError is a bad request."""

from http import HTTPStatus

from roost.model.errors import RoostError, Unreachable


class Refused(RoostError):
    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


def status_of(error: RoostError) -> HTTPStatus:
    if isinstance(error, Refused):
        return error.status
    return HTTPStatus.SERVICE_UNAVAILABLE if isinstance(error, Unreachable) else HTTPStatus.BAD_REQUEST
