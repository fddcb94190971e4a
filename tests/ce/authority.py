"""A grid CA, its users' certificates, and their proxies."""

import itertools
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

INHERIT_ALL, INDEPENDENT = "300c300a06082b06010505071501", "300c300a06082b06010505071502"

_numbers = itertools.count(1)


@dataclass
class Credential:
    key: ec.EllipticCurvePrivateKey
    #: Its own certificate first.
    chain: list[x509.Certificate]
    #: The chain and the key.
    file: Path

    def user(self, common_name, hours=1):
        name = x509.Name.from_rfc4514_string("O=Grid,DC=test")
        return self._issue(_extended(name, common_name), [], hours)

    def proxy(self, hours=1, policy=INHERIT_ALL, key=None):
        oid = x509.ObjectIdentifier("1.3.6.1.5.5.7.1.14")
        info = x509.UnrecognizedExtension(oid, bytes.fromhex(policy))
        return self._issue(_extended(self.chain[0].subject, str(next(_numbers))), [info], hours, key)

    def pem(self):
        return b"".join(link.public_bytes(Encoding.PEM) for link in self.chain)

    def _issue(self, subject, extensions, hours, public_key=None):
        key = ec.generate_private_key(ec.SECP256R1())
        issuer = self.chain[0].subject
        certificate = _sign(subject, public_key or key.public_key(), issuer, self.key, extensions, hours)
        return _saved(key, [certificate, *self.chain], self.file.parent)


def new_authority(folder):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string(f"CN=CA {next(_numbers)},DC=test")
    return _saved(
        key, [_sign(name, key.public_key(), name, key, [x509.BasicConstraints(True, None)], 1)], folder
    )


def _extended(name, common_name):
    return x509.Name([*name, x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name)])


def _sign(subject, public_key, issuer, issuer_key, extensions, hours):
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(
        issuer, subject, public_key, next(_numbers), now - timedelta(days=1), now + timedelta(hours=hours)
    )
    for extension in extensions:
        builder = builder.add_extension(extension, critical=True)
    return builder.sign(issuer_key, hashes.SHA256())


def _saved(key, chain, folder):
    credential = Credential(key, chain, folder / f"{next(_numbers)}.pem")
    secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    credential.file.write_bytes(credential.pem() + secret)
    return credential
