"""Credentials that clients delegate to the CE. A proxy's key is made here, and only its certificate travels."""

import asyncio
import logging
import os
import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from http import HTTPStatus
from pathlib import Path
from typing import Literal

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
from msgspec import Struct, msgpack

from roost import service
from roost.ce.identity.authenticator import Authenticator
from roost.ce.identity.caller import Caller
from roost.ce.mapping.bans import Bans, describe
from roost.ce.mapping.mapper import origin_of
from roost.ce.store import Store
from roost.ce.turns import Turns
from roost.config.mapping import Ban
from roost.isolation.linux import sync_folder
from roost.model.errors import RoostError
from roost.model.grid import GridOrigin
from roost.store.database import sync_file
from roost.web.errors import Refused

log = logging.getLogger(__name__)

SCHEMA = "CREATE TABLE delegations (id TEXT PRIMARY KEY, delegation BLOB NOT NULL);"

Kind = Literal["x509", "jwt"]

_PER_USER = 10_000
_NAME_CHARACTERS = 200
_CREDENTIAL_BYTES = 1 << 16
#: How long a request waits for its certificate.
_PENDING_SECONDS = 3600
_SAME_KEY_SECONDS = 300


class Delegation(Struct, omit_defaults=True):
    id: str
    owner: str
    kind: Kind
    expires: float
    #: The owner's own name for it.
    name: str = ""
    key: bytes = b""
    #: The certificate request for the client to sign, at first and at each renewal.
    request: bytes = b""
    #: It has a credential, which may have expired.
    is_complete: bool = False
    #: Whom the credential stands for. One of the other kind than its owner's is another identity's.
    holder: GridOrigin | None = None


class Delegations:
    def __init__(self, store: Store, state: Path, authenticator: Authenticator, bans: Bans) -> None:
        self._store, self._folder = store, state / "credentials"
        self._authenticator, self._bans = authenticator, bans
        self._folder.mkdir(exist_ok=True)
        self._all: dict[str, Delegation] = {}
        self._by_owner: defaultdict[str, dict[str, Delegation]] = defaultdict(dict)
        for (record,) in store.database.execute("SELECT delegation FROM delegations ORDER BY rowid"):
            self._index(msgpack.decode(record, type=Delegation))
        for stray in set(os.listdir(self._folder)) - self._all.keys():
            self.path(stray).unlink()
        self._makers = Turns(1)
        self._spare: asyncio.Task[tuple[bytes, bytes]] | None = None
        self._recent: dict[tuple[str, tuple[str, ...]], asyncio.Task[tuple[bytes, bytes]]] = {}
        #: Called with the id of each that gets a credential.
        self.on_change: list[Callable[[str], None]] = []

    def path(self, delegation: str) -> Path:
        """The token, or the proxy with its key and chain. A renewal replaces it."""
        return self._folder / delegation

    def get(self, delegation: str) -> Delegation | None:
        return self._all.get(delegation)

    def of(self, owner: str) -> list[Delegation]:
        return list(self._by_owner.get(owner, {}).values())

    def find(self, owner: str, id_or_name: str) -> Delegation:
        found = self._by_owner.get(owner, {}).get(id_or_name) or self._all.get(id_or_name)
        if not found or found.owner != owner:
            raise Refused(HTTPStatus.NOT_FOUND, f"you have no delegation {id_or_name[:200]!r}")
        return found

    def usable(self, owner: str, id_or_name: str) -> Delegation:
        """For a new job."""
        found = self.find(owner, id_or_name)
        if not found.is_complete or found.expires < time.time():
            trouble = "has expired" if found.is_complete else "has yet to be given its proxy"
            raise RoostError(f"the delegation {found.name or found.id!r} {trouble}")
        self.refuse_banned([found.id])
        return found

    def ban_on(self, ids: Iterable[str]) -> Ban | None:
        holders = (found.holder for found in map(self.get, ids) if found and found.holder)
        return next(filter(None, map(self._bans.on, holders)), None)

    def refuse_banned(self, ids: Iterable[str]) -> None:
        _refuse(self.ban_on(ids))

    async def create(self, owner: str, name: str = "", role: tuple[str, ...] | None = None) -> Delegation:
        """For a proxy. A name that the owner has in use gives that one, to be renewed.

        arcsub delegates once for each job, and making a key takes longer than all else that a job needs. So
        delegations that one owner makes in one `role` within a few minutes have the same key.
        """
        async with self._makers.of(owner):
            if not (found := self._named(owner, name, "x509")):
                self._check_new(owner, name)
                key, request = await (self._new_key() if role is None else self._recent_key(owner, role))
                found = self._named(owner, name, "x509") or self._add(owner, name, "x509", key, request)
        await self._store.committed()
        return found

    async def create_token(self, owner: str, token: bytes, name: str = "") -> Delegation:
        holder = await self._checked(owner, "jwt", token)
        found = self._named(owner, name, "jwt") or self._add(owner, name, "jwt")
        await self._install(found, token, holder)
        return found

    async def complete(self, delegation: Delegation, credential: bytes) -> None:
        """Give it a token, or the signed proxy and its chain."""
        content = credential if delegation.kind == "jwt" else _proxy_file(delegation.key, credential)
        holder = await self._checked(delegation.owner, delegation.kind, credential)
        await self._install(delegation, content, holder)

    async def remove(self, delegation: Delegation) -> None:
        self._drop(delegation)
        await self._store.committed()

    def expire(self, in_use: Collection[str]) -> None:
        """Those that jobs name stay, so that a renewal can mend them."""
        for delegation in list(self._all.values()):
            if delegation.expires < time.time() and delegation.id not in in_use:
                self._drop(delegation)

    async def _recent_key(self, owner: str, role: tuple[str, ...]) -> tuple[bytes, bytes]:
        if (holder := (owner, role)) not in self._recent:
            self._recent[holder] = service.spawn(self._new_key())
            asyncio.get_running_loop().call_later(_SAME_KEY_SECONDS, self._recent.pop, holder)
        return await asyncio.shield(self._recent[holder])

    async def _new_key(self) -> tuple[bytes, bytes]:
        """The next is made meanwhile, so that a client seldom waits for one."""
        mine, self._spare = self._spare, None
        made = await (mine or asyncio.to_thread(_new_request))
        self._spare = self._spare or service.spawn(asyncio.to_thread(_new_request))
        return made

    async def _checked(self, owner: str, kind: Kind, credential: bytes) -> Caller:
        if len(credential) > _CREDENTIAL_BYTES:
            raise RoostError(f"a credential is limited to {_CREDENTIAL_BYTES:,} bytes")
        # A client may have a credential of the other kind too, for storage.
        authenticator, is_own_kind = self._authenticator, owner.startswith("/") == (kind == "x509")
        if kind == "jwt":
            holder = await authenticator.token(credential.decode(errors="replace"), delegated=True)
        else:
            holder = await (authenticator.proxy if is_own_kind else authenticator.companion)(credential)
        if is_own_kind and holder.identity != owner:
            raise Refused(
                HTTPStatus.FORBIDDEN, f"the delegated credential is that of {holder.identity}, not yours"
            )
        _refuse(self._bans.on(origin_of(holder)))
        return holder

    async def _install(self, delegation: Delegation, content: bytes, holder: Caller) -> None:
        await asyncio.to_thread(_replace, self.path(delegation.id), content)
        if delegation.id not in self._all:
            self.path(delegation.id).unlink(missing_ok=True)
            raise Refused(HTTPStatus.NOT_FOUND, "the delegation has been removed")
        delegation.holder, delegation.expires, delegation.is_complete = (
            origin_of(holder),
            holder.expires,
            True,
        )
        self._save(delegation)
        await self._store.committed()
        for notify in self.on_change:
            notify(delegation.id)

    def _named(self, owner: str, name: str, kind: Kind) -> Delegation | None:
        found = self._by_owner.get(owner, {}).get(name)
        if found and found.kind != kind:
            raise RoostError(f"the delegation {name!r} is of the type {found.kind}; choose another name")
        return found

    def _check_new(self, owner: str, name: str) -> None:
        if len(self._by_owner[owner]) >= _PER_USER:
            raise Refused(HTTPStatus.TOO_MANY_REQUESTS, f"a user is limited to {_PER_USER:,} delegations")
        if len(name) > _NAME_CHARACTERS:
            raise RoostError(f"a delegation's name is limited to {_NAME_CHARACTERS} characters")

    def _add(self, owner: str, name: str, kind: Kind, key: bytes = b"", request: bytes = b"") -> Delegation:
        self._check_new(owner, name)
        made = Delegation(
            secrets.token_hex(12), owner, kind, time.time() + _PENDING_SECONDS, name, key, request
        )
        self._index(made)
        self._save(made)
        return made

    def _index(self, delegation: Delegation) -> None:
        self._all[delegation.id] = delegation
        self._by_owner[delegation.owner][delegation.name or delegation.id] = delegation

    def _save(self, delegation: Delegation) -> None:
        statement = "INSERT OR REPLACE INTO delegations VALUES (?, ?)"
        self._store.write(statement, delegation.id, msgpack.encode(delegation))

    def _drop(self, delegation: Delegation) -> None:
        del self._all[delegation.id], self._by_owner[delegation.owner][delegation.name or delegation.id]
        self._store.write("DELETE FROM delegations WHERE id = ?", delegation.id)
        self.path(delegation.id).unlink(missing_ok=True)


def _refuse(ban: Ban | None) -> None:
    if ban:
        log.warning("a delegated credential is shut out by %s", describe(ban))
        raise Refused(HTTPStatus.FORBIDDEN, "the holder of the delegated credential is banned from this site")


def _new_request() -> tuple[bytes, bytes]:
    key = rsa.generate_private_key(65537, 2048)
    request = x509.CertificateSigningRequestBuilder(x509.Name([])).sign(key, hashes.SHA256())
    return (
        key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()),
        request.public_bytes(Encoding.PEM),
    )


def _proxy_file(pem: bytes, chain: bytes) -> bytes:
    key = load_pem_private_key(pem, None, unsafe_skip_rsa_key_validation=True)  # It was made here.
    try:
        proxy, *rest = x509.load_pem_x509_certificates(chain)
        fits = proxy.public_key() == key.public_key()
    except (ValueError, UnsupportedAlgorithm, x509.InvalidVersion):
        raise RoostError("expected the proxy and its chain as PEM certificates") from None
    if not fits:
        raise RoostError("the first certificate is not for the key of this delegation's request")
    return b"".join(
        (proxy.public_bytes(Encoding.PEM), pem, *(link.public_bytes(Encoding.PEM) for link in rest))
    )


def _replace(path: Path, content: bytes) -> None:
    new = path.with_suffix(f".{secrets.token_hex(4)}")
    new.write_bytes(content)
    sync_file(new)
    sync_folder(new.rename(path).parent)
