"""The portal's variables. docs/portal.md says what they do."""

from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta

from roost.config.base import REQUEST_RATE, RequestRate, Settings, doc

_Path = Annotated[str, Meta(pattern="^/")]


class PortalSettings(Settings, frozen=True):
    portal: Annotated[
        bool, doc("Serve the portal and the HTTP API on the head's host. See docs/portal.md.")
    ] = True
    portal_port: Annotated[Annotated[int, Meta(ge=1, le=65535)], doc("The portal's HTTPS port.")] = 7443
    portal_url: Annotated[
        Annotated[str, Meta(pattern=r"^https://([A-Za-z0-9.-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?/?\Z")] | None,
        doc("Where browsers reach it, as https://HOST:PORT. Default: the head's address and that port."),
    ] = None
    portal_certificate: Annotated[
        _Path | None,
        doc("Its certificate and chain, a PEM file on the head's host. Default: one from the site's CA."),
    ] = None
    portal_key: Annotated[
        _Path | None, doc("That certificate's key, which may be readable by root alone.")
    ] = None
    max_request_rate: RequestRate = REQUEST_RATE

    def __post_init__(self) -> None:
        if bool(self.portal_certificate) != bool(self.portal_key):
            raise ValueError("set both roost_portal_certificate and roost_portal_key, or neither")
        try:
            urlsplit(self.portal_url or "")
        except ValueError as error:
            raise ValueError(f"roost_portal_url: {error}") from None
