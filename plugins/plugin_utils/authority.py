"""The site's certificate authority: a folder on the controller with a key and a certificate."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ansible.errors import AnsibleActionFail

from roost.wire import pki

from .cache import made_once
from .wheels import COLLECTION


class Authority:
    def __init__(self, folder: str) -> None:
        self.folder = Path(folder).expanduser().resolve()

    @property
    def certificate(self) -> str:
        return (self.folder / "ca.crt").read_text()

    def exists(self) -> bool:
        return (self.folder / "ca.key").exists()

    def check(self, head: str, trusted: Mapping[str, str]) -> None:
        """Refuse an unsafe or wrong folder. `trusted` has the CA, if any, of each host that was reached."""
        if self.folder.is_relative_to(COLLECTION):
            raise AnsibleActionFail(f"roost_ca_dir must be outside {COLLECTION}, or its key gets shipped")
        ours = self.certificate if self.exists() else None
        if others := sorted(host for host, certificate in trusted.items() if certificate not in ("", ours)):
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

    def create(self, site: str) -> None:
        def fill(folder: Path) -> None:
            key = pki.new_key()
            (folder / "ca.key").touch(0o600)
            (folder / "ca.key").write_bytes(key)
            (folder / "ca.crt").write_bytes(pki.new_ca(key, site))

        if self.folder.exists():
            self.folder.rmdir()
        made_once(self.folder, fill)

    def certify(
        self, old: str, public_key: str, name: str, kinds: Sequence[str], hosts: Sequence[str]
    ) -> str:
        """The certificate that a node should have: the old one for as long as it will do."""
        claims = (self.certificate.encode(), public_key.encode(), name, kinds, hosts)
        if pki.is_current(old.encode(), *claims):
            return old
        return pki.sign((self.folder / "ca.key").read_bytes(), *claims).decode()
