"""Mutual TLS between nodes. A peer is known by the kind and name that the site's CA signed."""

import asyncio
import socket
import ssl
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Literal
from urllib.parse import unquote

from roost.config.daemons import Credentials
from roost.model.errors import RoostError, Unreachable
from roost.model.node import Certificate, Endpoint, Kind
from roost.wire.door import Door, listeners
from roost.wire.streams import Stream

HANDSHAKE_SECONDS = 20
_BUFFER = 1 << 20
_WITHIN_TWO_MINUTES = {socket.TCP_KEEPIDLE: 60, socket.TCP_KEEPINTVL: 10, socket.TCP_KEEPCNT: 6}


def context(credentials: Credentials, *, server: bool) -> ssl.SSLContext:
    made = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
    made.minimum_version = ssl.TLSVersion.TLSv1_3
    made.check_hostname = False  # `dial` checks the node's name, which need not be a DNS name.
    made.verify_mode = ssl.CERT_REQUIRED
    if server:
        made.num_tickets = 0
    try:
        made.load_verify_locations(credentials.ca)
        made.load_cert_chain(credentials.certificate, credentials.key)
    except OSError as error:
        files = f"{credentials.certificate}, {credentials.key} and {credentials.ca}"
        raise RoostError(f"cannot load {files}: {error}") from None
    return made


def peer_name(stream: Stream, kind: Kind | Literal["enrol"]) -> str | None:
    """The peer's node name, if its certificate allows it to be of that kind."""
    if kind in ("head", "agent") and peer_certificate(stream).enrolled:
        return None
    prefix = f"roost:{kind}:"
    names = stream.writer.get_extra_info("peercert").get("subjectAltName", ())
    return next(
        (unquote(v.removeprefix(prefix)) for form, v in names if form == "URI" and v.startswith(prefix)), None
    )


def peer_certificate(stream: Stream) -> Certificate:
    fields = stream.writer.get_extra_info("peercert")
    is_sites_own = dict(fields["issuer"][0]).get("commonName", "").startswith("Roost CA ")
    is_outside = any(name.startswith("roost:outside:") for _, name in fields.get("subjectAltName", ()))
    return Certificate(f"{int(fields['serialNumber'], 16):x}", not is_sites_own, is_outside)


def peer_expiry(stream: Stream) -> float:
    return ssl.cert_time_to_seconds(stream.writer.get_extra_info("peercert")["notAfter"])


def described(endpoint: Endpoint) -> str:
    return f"{endpoint.name} ({endpoint.address} port {endpoint.port})"


async def dial(endpoint: Endpoint, kind: Kind, tls: ssl.SSLContext) -> Stream:
    where = f"the {kind} on {described(endpoint)}"
    try:
        async with asyncio.timeout(HANDSHAKE_SECONDS):
            stream = Stream(
                *await asyncio.open_connection(endpoint.address, endpoint.port, ssl=tls, limit=_BUFFER)
            )
    except OSError as error:
        raise Unreachable(f"cannot reach {where}: {str(error) or 'no answer'}") from None
    if peer_name(stream, kind) != endpoint.name:
        stream.abort()
        raise Unreachable(f"{where} has the certificate of another node")
    _keep_alive(stream)
    return stream


async def serve(
    handler: Callable[[Stream], Awaitable[None]], address: str | None, port: int, tls: ssl.SSLContext
) -> Door:
    async def accept(
        settle: Callable[[], None], reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        settle()
        stream = Stream(reader, writer)
        try:
            _keep_alive(stream)
            await handler(stream)
        except asyncio.CancelledError:
            stream.abort()  # The daemon is stopping. Passing this on would only make asyncio log it.
        finally:
            stream.close()

    def protocol(settle: Callable[[], None]) -> asyncio.Protocol:
        return asyncio.StreamReaderProtocol(asyncio.StreamReader(_BUFFER), partial(accept, settle))

    try:
        return Door(listeners(address, port), protocol, tls, HANDSHAKE_SECONDS)
    except OSError as error:
        raise RoostError(f"cannot listen on port {port}: {error.strerror}") from None


def watch_closely(stream: Stream) -> None:
    """Notice in about four seconds that the host at the other end is gone. The kernel's probes wake no process."""
    _keep_alive(stream, {socket.TCP_KEEPIDLE: 1, socket.TCP_KEEPINTVL: 1, socket.TCP_USER_TIMEOUT: 3500})


def _keep_alive(stream: Stream, probes: Mapping[int, int] = _WITHIN_TWO_MINUTES) -> None:
    """Notice that the host at the other end is gone."""
    if stream.writer.is_closing():
        return
    connection = stream.writer.get_extra_info("socket")
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in probes.items():
        connection.setsockopt(socket.IPPROTO_TCP, option, value)
