"""Signs an RFC 3820 proxy for a key that a CE has made."""

from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding, load_pem_private_key

from roost.client.reading import read_file
from roost.model.errors import RoostError

_PROXY_INFO = x509.ObjectIdentifier("1.3.6.1.5.5.7.1.14")
#: A ProxyCertInfo in DER, with the policy id-ppl-inheritAll and no limit on the path's length.
_INHERIT_ALL = bytes.fromhex("300c300a06082b06010505071501")
_CLOCK_SKEW = timedelta(minutes=5)
#: For a credential that is not itself a proxy, and may last for a year.
_FROM_CERTIFICATE = timedelta(hours=12)


def load(path: str) -> list[x509.Certificate]:
    chain = x509.load_pem_x509_certificates(read_file(path))
    if (end := min(link.not_valid_after_utc for link in chain)) < datetime.now(UTC):
        raise RoostError(f"the proxy {path} expired on {end:%Y-%m-%d at %H:%M} UTC; make a new one")
    return chain


def sign(path: str, request: bytes) -> bytes:
    """The new proxy and its chain. It lasts as long as the one at `path`."""
    chain, serial, now = load(path), x509.random_serial_number() >> 97, datetime.now(UTC)
    key = load_pem_private_key(read_file(path), None, unsafe_skip_rsa_key_validation=True)  # TLS has used it.
    if not isinstance(key, rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey):
        raise RoostError(f"the key of {path} is neither RSA nor ECDSA")
    try:
        public = x509.load_pem_x509_csr(request).public_key()
    except (ValueError, UnsupportedAlgorithm):
        raise RoostError("the CE has not sent a certificate request") from None
    end = min(link.not_valid_after_utc for link in chain)
    if not any(extension.oid == _PROXY_INFO for extension in chain[0].extensions):
        end = min(end, now + _FROM_CERTIFICATE)
    last = x509.RelativeDistinguishedName([x509.NameAttribute(x509.NameOID.COMMON_NAME, str(serial))])
    usage = x509.KeyUsage(True, False, True, True, False, False, False, False, False)
    proxy = (
        x509.CertificateBuilder(chain[0].subject, x509.Name([*chain[0].subject.rdns, last]), public, serial)
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(end)
        .add_extension(usage, critical=True)
        .add_extension(x509.UnrecognizedExtension(_PROXY_INFO, _INHERIT_ALL), critical=True)
        .sign(key, hashes.SHA256())
    )
    return b"".join(link.public_bytes(Encoding.PEM) for link in (proxy, *chain))
