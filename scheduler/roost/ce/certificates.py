"""Who a client is, by its certificate. OpenSSL verifies the chain, proxies included."""

import logging
import os
import re
import ssl
from datetime import UTC, datetime
from functools import cached_property
from http import HTTPStatus

from cryptography import x509
from cryptography.x509.oid import NameOID

from roost.ce.errors import Refused
from roost.config.daemons import CeConfig
from roost.model.errors import RoostError
from roost.model.text import printable

log = logging.getLogger(__name__)

_PROXY_CERT_INFO = x509.ObjectIdentifier("1.3.6.1.5.5.7.1.14")
#: In DER, the policy of an RFC 3820 proxy that has all its issuer's rights: 1.3.6.1.5.5.7.21.1.
_INHERIT_ALL = bytes.fromhex("300a06082b06010505071501")
#: OpenSSL's names for the attributes that RFC 4514 has none for.
_LABELS = {
    NameOID.EMAIL_ADDRESS: "emailAddress",
    NameOID.SERIAL_NUMBER: "serialNumber",
    NameOID.GIVEN_NAME: "GN",
    NameOID.SURNAME: "SN",
    NameOID.TITLE: "title",
    NameOID.STREET_ADDRESS: "street",
    NameOID.POSTAL_CODE: "postalCode",
}
#: Twice as many as OpenSSL remembers.
_RESUMABLE_SESSIONS = 2 * 20480

_resumable: dict[bytes, tuple[str, datetime]] = {}


class Connection(ssl.SSLObject):
    """The TLS side of one client's connection."""

    def do_handshake(self) -> None:
        try:
            super().do_handshake()
        except ssl.SSLCertVerificationError as error:
            log.warning("refused a client's certificate: %s", error.verify_message)
            raise

    def subject(self) -> str:
        """That of the certificate that the client holds, or holds a proxy of."""
        subject, expiry = self._holder
        if expiry < datetime.now(UTC):
            raise Refused(HTTPStatus.FORBIDDEN, f"the certificate or proxy of {subject} has expired")
        return subject

    @cached_property
    def _holder(self) -> tuple[str, datetime]:
        """A TLS 1.2 client can resume a session, which keeps no chain. Python cannot turn that off."""
        if self.version() != "TLSv1.2" or not (session := self.session):
            return self._from_chain()
        if self.session_reused and session.id in _resumable:
            return _resumable[session.id]
        holder = _resumable[session.id] = self._from_chain()
        if len(_resumable) > _RESUMABLE_SESSIONS:
            del _resumable[next(iter(_resumable))]
        return holder

    def _from_chain(self) -> tuple[str, datetime]:
        # SSLObject has this method itself only from Python 3.13.
        verified = self._sslobj.get_verified_chain() or ()  # type: ignore[attr-defined]
        try:
            chain = [x509.load_pem_x509_certificate(link.public_bytes().encode()) for link in verified]
            holder = next((link for link in chain if not _is_proxy(link)), None)
            subject = _written(holder.subject) if holder else ""
        except (ValueError, x509.InvalidVersion, x509.DuplicateExtension) as error:
            raise Refused(HTTPStatus.FORBIDDEN, f"the client's certificate is malformed: {error}") from None
        if not subject:
            raise Refused(HTTPStatus.FORBIDDEN, "a client certificate from a trusted CA is required")
        return subject, min(link.not_valid_after_utc for link in chain)


def server_context(config: CeConfig) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.sslobject_class = Connection
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.verify_flags |= ssl.VERIFY_ALLOW_PROXY_CERTS
    # A client without a certificate gets an answer that says what it lacks.
    context.verify_mode = ssl.CERT_OPTIONAL if config.settings.ce_trusted_cas else ssl.CERT_NONE
    # A session resumed from a ticket would have no verified chain.
    context.options |= ssl.OP_NO_TICKET | ssl.OP_NO_RENEGOTIATION
    context.num_tickets = 0
    path = config.credentials.certificate
    try:
        context.load_cert_chain(path, config.credentials.key)
        for path in config.settings.ce_trusted_cas:
            context.load_verify_locations(*((None, path) if os.path.isdir(path) else (path,)))
    except OSError as error:
        raise RoostError(f"cannot load {path}: {error.strerror}") from None
    return context


def _is_proxy(certificate: x509.Certificate) -> bool:
    try:
        info = certificate.extensions.get_extension_for_oid(_PROXY_CERT_INFO).value
    except x509.ExtensionNotFound:
        return False
    if not info.public_bytes().endswith(_INHERIT_ALL):
        raise Refused(HTTPStatus.FORBIDDEN, "a limited or independent proxy does not stand for its issuer")
    return True


def _written(name: x509.Name) -> str:
    """As /DC=org/CN=Name. Separators within a value are escaped, so no two names read alike."""

    def attribute(part: "x509.NameAttribute[str | bytes]") -> str:
        value = part.value if isinstance(part.value, str) else part.value.hex()
        escaped = printable(re.sub(r"[\\/+]", r"\\\g<0>", value))
        return f"{_LABELS.get(part.oid, part.rfc4514_attribute_name)}={escaped}"

    return "".join("/" + "+".join(map(attribute, level)) for level in name.rdns)
