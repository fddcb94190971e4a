"""The other sites that a submit host reaches, and the other sites' hosts that a site accepts."""

from typing import Annotated

from msgspec import Meta, Struct

SiteName = Annotated[str, Meta(pattern=r"^[A-Za-z][A-Za-z0-9_.-]{0,62}\Z")]
_Path = Annotated[str, Meta(pattern="^/")]
_Port = Annotated[int, Meta(ge=1, le=65535)]

HEAD_PORT, AGENT_PORT, ENVOY_PORT = 7460, 7461, 7462


class OtherSite(Struct, frozen=True, forbid_unknown_fields=True):
    #: As that site's inventory names it, and where it is reached if not by that name.
    head: str = ""
    address: str = ""
    #: Likewise its second head, if it has one.
    standby: str = ""
    standby_address: str = ""
    head_port: _Port = HEAD_PORT
    #: Where that site's workers reach this host.
    port: _Port = ENVOY_PORT
    #: That site's `roost_ca_dir`, on the controller.
    ca_dir: str = ""
    #: Two sites may each have a /home, so nothing counts as shared unless it is listed here.
    shared_paths: tuple[_Path, ...] = ()
    shared_domain: str = "site"
    #: In place of all the above, the folder of a personal pool on this host.
    pool: _Path | None = None

    def __post_init__(self) -> None:
        if bool(self.head) == bool(self.pool):
            raise ValueError("give either the site's head, or the folder of a pool")
        if self.standby and self.head in ("", self.standby):
            raise ValueError("standby is the site's second head, beside head")
        if self.standby_address and not self.standby:
            raise ValueError("standby_address needs standby")


class OutsideHost(Struct, frozen=True, forbid_unknown_fields=True):
    #: Where this site's workers reach it, if not by its name.
    address: str = ""
    port: _Port = ENVOY_PORT
    #: The only accounts that it may speak for. None: any but system accounts.
    users: tuple[str, ...] | None = None


def credential_files(site: str) -> dict[str, str]:
    """What a host's key, certificate and CA for another site are called. They lie beside its own."""
    return {"key": f"site-{site}.key", "certificate": f"site-{site}.crt", "ca": f"site-{site}.ca"}
