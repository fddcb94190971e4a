"""The site's certificate authority: a folder on the controller with a key and a certificate.

While the CA is being replaced, its successor is in `next`. Hosts first trust both, then get certificates
from the successor, and last trust only that. `former.crt` has the CAs that a host may have been left with.
"""

import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from ansible.errors import AnsibleActionFail
from ansible.utils.vars import transform_to_native_types

from roost.wire import pki

from ..module_utils.layout import replace, text_of
from .backups import copy_authority
from .cache import made_once
from .register import Register
from .wheels import COLLECTION


class Authority:
    def __init__(self, folder: str, passphrase: str = "") -> None:
        self.folder = Path(folder).expanduser().resolve()
        self.register = Register(self.folder)
        self._next = self.folder / "next"
        self._passphrase = passphrase

    @classmethod
    def of_site(cls, variables: Mapping[str, Any], folder: str = "") -> Self:
        """The passphrase is read here, so that it is in no task's arguments or result."""
        site = variables["__roost_site"]
        passphrase = variables["hostvars"][site["head"]].get("roost_ca_passphrase") or ""
        return cls(folder or site["ca_dir"], str(transform_to_native_types(passphrase, redact=False)))

    @property
    def trusted(self) -> str:
        """The certificates that hosts are to trust."""
        own, successor = text_of(self.folder / "ca.crt"), text_of(self._next / "ca.crt")
        return own if successor == own else own + successor

    def exists(self) -> bool:
        return (self.folder / "ca.key").exists()

    def knows(self, certificates: str) -> bool:
        """Whether each is, was or will be this site's CA."""
        return _certificates(certificates) <= _certificates(
            self.trusted + text_of(self.folder / "former.crt")
        )

    def check(self, head: str, trusted: Mapping[str, str]) -> None:
        """Refuse an unsafe or wrong folder. `trusted` has the CAs, if any, of each host that was reached."""
        if self.folder.is_relative_to(COLLECTION):
            raise AnsibleActionFail(f"roost_ca_dir must be outside {COLLECTION}, or its key gets shipped")
        ours = self.exists()
        if others := sorted(host for host, theirs in trusted.items() if not self.knows(theirs)):
            raise AnsibleActionFail(
                f"The CA that {', '.join(others)} already trust is not in {self.folder}. Set roost_ca_dir to "
                "this site's CA folder, or copy it here from the controller that made it. To take a host "
                "from another site on purpose, remove its /etc/roost/pki/ca.crt."
            )
        if not ours and head not in trusted:
            raise AnsibleActionFail(
                f"There is no CA in {self.folder}, and this run did not reach {head} to see whether the site "
                "has one. Include the head in the run, or set roost_ca_dir."
            )
        if ours and self.folder.stat().st_mode & 0o077:
            raise AnsibleActionFail(f"{self.folder} holds the CA's key; make it private with chmod 700")
        if not ours and any(self.folder.glob("*")):
            raise AnsibleActionFail(f"{self.folder} is not empty and holds no ca.key; check roost_ca_dir")
        for path in self._keys():
            self._key(path)

    def check_signs_for(self, head: str) -> None:
        """For another site's CA."""
        if not self.exists() or head not in self.register.hosts("issued"):
            raise AnsibleActionFail(
                f"{self.folder} has no CA that has certified {head}. Roll that site out first, or set ca_dir."
            )
        try:
            for path in self._keys():
                self._key(path)
        except AnsibleActionFail:
            raise AnsibleActionFail(f"The key in {self.folder} needs roost_site_passphrases.") from None

    def create(self, site: str) -> None:
        if self.folder.exists():
            self.folder.rmdir()
        self._make(self.folder, site)

    def copy_from(self, other: "Authority") -> None:
        if self.folder.exists():
            self.folder.rmdir()
        made_once(self.folder, lambda new: copy_authority(other.folder, new))

    def unlocked_keys(self) -> list[Path]:
        """Those that the passphrase does not protect yet."""
        return [path for path in self._keys() if self._passphrase and not pki.is_locked(path.read_bytes())]

    def lock(self, path: Path) -> None:
        replace(path, pki.locked(path.read_bytes(), self._passphrase).decode(), 0o600)

    def certify(
        self, old: str, public_key: str, name: str, kinds: Sequence[str], hosts: Sequence[str]
    ) -> str:
        """The certificate that a node should have: the old one for as long as it will do."""
        signer = self._next if (self._next / "signs").exists() else self.folder
        claims = ((signer / "ca.crt").read_bytes(), public_key.encode(), name, kinds, hosts)
        if pki.is_current(old.encode(), *claims):
            return old
        return pki.sign(self._key(signer / "ca.key"), *claims).decode()

    def revocation_lists(self) -> str:
        """One from each CA that hosts trust."""
        return "".join(
            pki.revocation_list(
                self._key(key), key.with_suffix(".crt").read_bytes(), self.register.revoked()
            ).decode()
            for key in self._keys()
        )

    def make_successor(self, site: str) -> None:
        self._make(self._next, site)

    def let_successor_sign(self) -> None:
        (self._next / "signs").touch()

    def retire(self) -> None:
        """The successor goes on signing until the last step, so this can be cut short anywhere."""
        former = self.folder / "former.crt"
        replace(former, "".join(sorted(_certificates(text_of(former) + self.trusted))))
        for name, mode in (("ca.key", 0o600), ("ca.crt", 0o644)):
            replace(self.folder / name, (self._next / name).read_text(), mode)
        shutil.rmtree(spent := self.folder / ".spent", ignore_errors=True)
        shutil.rmtree(self._next.rename(spent))

    def _make(self, folder: Path, site: str) -> None:
        def fill(new: Path) -> None:
            key = pki.new_key()
            replace(new / "ca.key", pki.locked(key, self._passphrase).decode(), 0o600)
            replace(new / "ca.crt", pki.new_ca(key, site).decode())

        made_once(folder, fill)

    def _keys(self) -> list[Path]:
        return [path for folder in (self.folder, self._next) if (path := folder / "ca.key").exists()]

    def _key(self, path: Path) -> bytes:
        try:
            return pki.unlocked(path.read_bytes(), self._passphrase)
        except ValueError:
            problem = "does not open it" if self._passphrase else "is not set"
            raise AnsibleActionFail(f"{path} is encrypted, and roost_ca_passphrase {problem}") from None


def _certificates(text: str) -> set[str]:
    return set(re.findall(r"-----BEGIN[^-]+-----[^-]+-----END[^-]+-----\n", text))
