"""Proxies that clients delegate to the CE. The key is made here, and only its certificate travels."""

import asyncio
import secrets
import sqlite3
import time
from http import HTTPStatus

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)

from roost.ce.errors import Refused
from roost.model.errors import RoostError

SCHEMA = """
CREATE TABLE delegations (
    id TEXT PRIMARY KEY, owner TEXT NOT NULL, expires REAL NOT NULL, key BLOB NOT NULL, request BLOB NOT NULL,
    chain BLOB
);
CREATE INDEX delegations_by_owner ON delegations (owner);
"""

_PER_USER = 10_000
_CHAIN_BYTES = 1 << 16
#: How long a request waits for its certificate.
_PENDING_SECONDS = 3600


class Delegations:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    async def create(self, owner: str) -> str:
        if len(self.ids(owner)) >= _PER_USER:
            raise Refused(HTTPStatus.TOO_MANY_REQUESTS, f"a user is limited to {_PER_USER:,} delegations")
        key, request = await asyncio.to_thread(_new_request)
        row = (secrets.token_hex(12), owner, time.time() + _PENDING_SECONDS, key, request)
        with self._database as database:
            database.execute("INSERT INTO delegations VALUES (?, ?, ?, ?, ?, NULL)", row)
        return row[0]

    def ids(self, owner: str) -> list[str]:
        return [
            row[0] for row in self._database.execute("SELECT id FROM delegations WHERE owner = ?", (owner,))
        ]

    def request(self, owner: str, delegation: str) -> bytes:
        """The certificate request for the client to sign, at first and at each renewal."""
        return self._row(owner, delegation)[1]

    def complete(self, owner: str, delegation: str, chain: bytes) -> None:
        pem = self._row(owner, delegation)[0]
        key = load_pem_private_key(pem, None, unsafe_skip_rsa_key_validation=True)  # It was made here.
        if len(chain) > _CHAIN_BYTES:
            raise RoostError(f"a proxy's chain is limited to {_CHAIN_BYTES:,} bytes")
        try:
            links = x509.load_pem_x509_certificates(chain)
            fits = links[0].public_key() == key.public_key()
        except (ValueError, UnsupportedAlgorithm, x509.InvalidVersion):
            raise RoostError("expected the proxy and its chain as PEM certificates") from None
        if not fits:
            raise RoostError("the first certificate is not for the key of this delegation's request")
        expires = min(link.not_valid_after_utc for link in links).timestamp()
        with self._database as database:
            database.execute(
                "UPDATE delegations SET chain = ?, expires = ? WHERE id = ?", (chain, expires, delegation)
            )

    def remove(self, owner: str, delegation: str) -> None:
        self._row(owner, delegation)
        with self._database as database:
            database.execute("DELETE FROM delegations WHERE id = ?", (delegation,))

    def expire(self) -> None:
        with self._database as database:
            database.execute("DELETE FROM delegations WHERE expires < ?", (time.time(),))

    def _row(self, owner: str, delegation: str) -> tuple[bytes, bytes]:
        query = "SELECT key, request FROM delegations WHERE id = ? AND owner = ?"
        if row := self._database.execute(query, (delegation, owner)).fetchone():
            return row[0], row[1]
        raise Refused(HTTPStatus.NOT_FOUND, "you have no such delegation")


def _new_request() -> tuple[bytes, bytes]:
    key = rsa.generate_private_key(65537, 2048)
    request = x509.CertificateSigningRequestBuilder(x509.Name([])).sign(key, hashes.SHA256())
    return (
        key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()),
        request.public_bytes(Encoding.PEM),
    )
