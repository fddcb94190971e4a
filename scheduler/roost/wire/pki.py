"""The site's certificate authority, and the keys and certificates of nodes. Everything is PEM.

A node's certificate has one URI `roost:KIND:NAME` for each of its kinds. This module imports nothing else
of Roost, so that the Ansible controller can load it without installing the scheduler.
"""

import ipaddress
from collections.abc import Collection, Iterable
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

CA_LIFE = timedelta(days=20 * 365)
NODE_LIFE = timedelta(days=2 * 365)
RENEW_BEFORE = timedelta(days=365)
#: The kind that makes a certificate the head's intermediate, which signs for machines that enrol.
ENROLMENT = "enrolment"
_CLOCK_SKEW = timedelta(days=1)
_PEM = serialization.Encoding.PEM


def node_uri(kind: str, name: str) -> str:
    return f"roost:{kind}:{quote(name)}"


def new_key() -> bytes:
    key = ec.generate_private_key(ec.SECP256R1())
    return key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


def public_key(key: bytes) -> bytes:
    return _private(key).public_key().public_bytes(_PEM, serialization.PublicFormat.SubjectPublicKeyInfo)


def locked(key: bytes, passphrase: str) -> bytes:
    """The key as it is kept on disk. An empty passphrase leaves it as it is."""
    if not passphrase:
        return key
    cipher = serialization.BestAvailableEncryption(passphrase.encode())
    return _private(key).private_bytes(_PEM, serialization.PrivateFormat.PKCS8, cipher)


def is_locked(key: bytes) -> bool:
    return b"ENCRYPTED PRIVATE KEY" in key


def unlocked(key: bytes, passphrase: str) -> bytes:
    """Raises ValueError if the passphrase is wrong."""
    if not is_locked(key):
        return key
    if not passphrase:
        raise ValueError("no passphrase")
    loaded = serialization.load_pem_private_key(key, passphrase.encode())
    return loaded.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


def serial(certificate: bytes) -> str:
    """In hexadecimal; empty for anything but a certificate."""
    try:
        return f"{x509.load_pem_x509_certificate(certificate).serial_number:x}"
    except ValueError:
        return ""


def new_ca(key: bytes, site: str) -> bytes:
    private = _private(key)
    # A site trusts two CAs while it replaces one, and OpenSSL finds an issuer by its name.
    mark = x509.SubjectKeyIdentifier.from_public_key(private.public_key()).digest[:4].hex()
    name = _subject(f"Roost CA {mark} for {site}")
    return (
        _builder(name, name, private.public_key(), CA_LIFE, is_ca=True)
        .sign(private, hashes.SHA256())
        .public_bytes(_PEM)
    )


def sign(
    ca_key: bytes, ca: bytes, public: bytes, name: str, kinds: Collection[str] = (), hosts: Iterable[str] = ()
) -> bytes:
    """A certificate for a node's `kinds`, or for an HTTPS server that is reached as `hosts`."""
    issuer = _private(ca_key)
    is_ca = ENROLMENT in kinds
    purposes = [ExtendedKeyUsageOID.CLIENT_AUTH, *[ExtendedKeyUsageOID.SERVER_AUTH] * (not is_ca)]
    builder = (
        _builder(
            _subject(ENROLMENT if is_ca else name),
            x509.load_pem_x509_certificate(ca).subject,
            _public(public),
            NODE_LIFE,
            is_ca=is_ca,
        )
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer.public_key()), False)
        .add_extension(x509.ExtendedKeyUsage(purposes), False)
        .add_extension(x509.SubjectAlternativeName(_names(name, kinds, hosts)), False)
    )
    return builder.sign(issuer, hashes.SHA256()).public_bytes(_PEM)


def is_current(
    certificate: bytes,
    ca: bytes,
    public: bytes,
    name: str,
    kinds: Iterable[str] = (),
    hosts: Iterable[str] = (),
) -> bool:
    """Whether the certificate says what `sign` would say, and is far from expiry."""
    from cryptography.exceptions import InvalidSignature

    try:
        loaded = x509.load_pem_x509_certificate(certificate)
        loaded.verify_directly_issued_by(x509.load_pem_x509_certificate(ca))
        names = loaded.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except (ValueError, InvalidSignature, x509.ExtensionNotFound):
        return False
    return (
        loaded.public_key() == _public(public)
        and set(names) == set(_names(name, kinds, hosts))
        and loaded.not_valid_after_utc - datetime.now(UTC) > RENEW_BEFORE
    )


def revocation_list(ca_key: bytes, ca: bytes, serials: Iterable[str]) -> bytes:
    """It lasts as long as a CA, since each revocation brings a new one."""
    since = datetime.now(UTC) - _CLOCK_SKEW
    revoked = [x509.RevokedCertificateBuilder(int(serial, 16), since).build() for serial in serials]
    issuer = x509.load_pem_x509_certificate(ca).subject
    builder = x509.CertificateRevocationListBuilder(issuer, since, since + CA_LIFE, [], revoked)
    return builder.sign(_private(ca_key), hashes.SHA256()).public_bytes(_PEM)


def _builder(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePublicKey, life: timedelta, *, is_ca: bool
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    usage = x509.KeyUsage(
        digital_signature=not is_ca,
        key_cert_sign=is_ca,
        crl_sign=is_ca,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder(
            issuer, subject, key, x509.random_serial_number(), now - _CLOCK_SKEW, now + life
        )
        .add_extension(
            x509.BasicConstraints(ca=is_ca, path_length=0 if is_ca and subject != issuer else None), True
        )
        .add_extension(usage, True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key), False)
    )


def _names(name: str, kinds: Iterable[str], hosts: Iterable[str]) -> list[x509.GeneralName]:
    names: list[x509.GeneralName] = [x509.UniformResourceIdentifier(node_uri(k, name)) for k in sorted(kinds)]
    for host in sorted(set(hosts)):
        try:
            names.append(x509.IPAddress(ipaddress.ip_address(host)))
        except ValueError:
            names.append(x509.DNSName(host))
    return names


def _subject(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name.encode()[:64].decode(errors="ignore"))])


def _private(key: bytes) -> ec.EllipticCurvePrivateKey:
    loaded = serialization.load_pem_private_key(key, None)
    if not isinstance(loaded, ec.EllipticCurvePrivateKey):
        raise ValueError("not an elliptic-curve key")
    return loaded


def _public(key: bytes) -> ec.EllipticCurvePublicKey:
    loaded = serialization.load_pem_public_key(key)
    if not isinstance(loaded, ec.EllipticCurvePublicKey):
        raise ValueError("not an elliptic-curve key")
    return loaded
