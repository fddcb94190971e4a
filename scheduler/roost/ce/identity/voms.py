"""Whether VOMS attributes are to be believed."""

import glob
import re
import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import PurePath
from typing import NamedTuple

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from cryptography.x509.oid import SignatureAlgorithmOID as Algorithm

from roost.ce.identity.attributes import Attributes
from roost.ce.identity.authorities import Authorities
from roost.ce.identity.errors import CLOCK_SKEW, Untrusted, moment
from roost.ce.identity.names import folded, written
from roost.config.identity import IdentitySettings
from roost.model.text import decode
from roost.model.typography import plain_spaces

_HASHES: dict[x509.ObjectIdentifier, hashes.HashAlgorithm] = {
    Algorithm.RSA_WITH_SHA256: hashes.SHA256(),
    Algorithm.RSA_WITH_SHA384: hashes.SHA384(),
    Algorithm.RSA_WITH_SHA512: hashes.SHA512(),
    Algorithm.ECDSA_WITH_SHA256: hashes.SHA256(),
    Algorithm.ECDSA_WITH_SHA384: hashes.SHA384(),
    Algorithm.ECDSA_WITH_SHA512: hashes.SHA512(),
}

#: The folded subject of a server, then that of its CA, and perhaps of those above.
Server = tuple[str, ...]


class Membership(NamedTuple):
    vo: str
    fqans: list[str]
    expires: float
    #: Until when the check holds.
    good_until: float


def lsc_files(vomsdir: str | None) -> list[str]:
    return glob.glob(f"{glob.escape(vomsdir)}/*/*.lsc") if vomsdir else []


def parse_lsc(data: bytes, path: str) -> list[Server]:
    """Lines of a subject and its issuer in turn. A line of dashes begins another server."""
    servers = []
    for part in re.split(r"(?m)^\s*-.*$", plain_spaces(decode(data, path))):
        lines = [line.strip().strip('"') for line in part.splitlines()]
        names = [folded(line) for line in lines if line and not line.startswith("#")]
        if len(names) % 2 or not all(name.startswith("/") for name in names):
            raise ValueError("expected the server's subject on one line and its issuer's on the next")
        if names:
            servers.append((names[0], *names[1::2]))
    return servers


class Voms:
    def __init__(
        self, settings: IdentitySettings, files: Mapping[str, list[Server] | None], authorities: Authorities
    ) -> None:
        self._authorities = authorities
        self._servers: dict[str, list[Server]] = defaultdict(list)
        for path, servers in files.items():
            self._servers[PurePath(path).parent.name] += servers or []
        for vo, declared in settings.ce_voms_servers.items():
            self._servers[vo] += [(folded(each.subject), folded(each.issuer)) for each in declared]

    def verify(self, claimed: Attributes, holder: x509.Certificate, hosts: Collection[str]) -> Membership:
        """`hosts` are this CE's names."""
        try:
            good_until = self._check_signer(claimed)
            _check_terms(claimed, holder, hosts)
        except Untrusted as error:
            whose = f"the VOMS attributes of {written(holder.subject)} for {claimed.vo[:100]}"
            raise Untrusted(f"{whose} are not trusted: {error}") from None
        fqans = [fqan.removesuffix("/Capability=NULL").removesuffix("/Role=NULL") for fqan in claimed.fqans]
        return Membership(claimed.vo, fqans, claimed.expires, min(good_until, claimed.expires))

    def _check_signer(self, claimed: Attributes) -> float:
        if not claimed.signers:
            raise Untrusted("they lack their signer's certificate")
        signer = self._authorities.verify(claimed.signers)
        names = tuple(folded(link.subject) for link in (*signer.proxies, signer.holder, *signer.cas))
        # A file may go on to name the root as its own issuer.
        names += names[-1:]
        if not any(names[: len(server)] == server for server in self._servers.get(claimed.vo, ())):
            own = claimed.signers[0]
            raise Untrusted(
                f"their signer {written(own.subject)}, of the CA {written(own.issuer)}, "
                "is not one of that VO's servers at this site"
            )
        _check_signature(claimed, signer.holder)
        return signer.good_until


def _check_signature(claimed: Attributes, signer: x509.Certificate) -> None:
    key, digest = signer.public_key(), _HASHES.get(claimed.algorithm)
    try:
        if digest and isinstance(key, rsa.RSAPublicKey):
            key.verify(claimed.signature, claimed.signed, padding.PKCS1v15(), digest)
        elif digest and isinstance(key, ec.EllipticCurvePublicKey):
            key.verify(claimed.signature, claimed.signed, ec.ECDSA(digest))
        else:
            raise Untrusted(
                f"they are signed by {claimed.algorithm.dotted_string}, not RSA or ECDSA with SHA-2"
            )
    except InvalidSignature:
        raise Untrusted("their signature is wrong") from None


def _check_terms(claimed: Attributes, holder: x509.Certificate, hosts: Collection[str]) -> None:
    names = (holder.issuer.public_bytes(), holder.subject.public_bytes())
    if claimed.holder_serial != holder.serial_number or claimed.holder_name not in names:
        raise Untrusted("they were issued for another certificate")
    if claimed.expires <= time.time():
        raise Untrusted(f"they expired at {moment(claimed.expires)}")
    if claimed.starts > time.time() + CLOCK_SKEW:
        raise Untrusted(f"they are not valid before {moment(claimed.starts)}")
    if claimed.targets and not any(target.lower() in hosts for target in claimed.targets):
        raise Untrusted(f"they are good only at {', '.join(claimed.targets)}")
    for fqan in claimed.fqans:
        if not (f"{fqan}/".startswith(f"/{claimed.vo}/") and fqan.isprintable()):
            raise Untrusted(f"{fqan} is not in that VO")
