"""The PostgreSQL that holds a site's queue in place of SQLite. docs/standby.md says what it is for."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

_Path = Annotated[str, Meta(pattern="^/")]
_Name = Annotated[str, Meta(pattern=r"^[^\x00-\x1f]{1,63}\Z")]
#: A name, an address, or the folder of a Unix socket. To libpq, a comma separates hosts.
_Host = Annotated[str, Meta(pattern=r"^([A-Za-z0-9_.:-]+|/[^,\x00-\x1f]*)\Z")]

DATABASE_PORT = 5432


class Server(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The inventory's `roost_postgresql`."""

    #: Of several, the one that accepts writes is used.
    hosts: Annotated[tuple[_Host, ...], Meta(min_length=1)]
    port: Annotated[int, Meta(ge=1, le=65535)] = DATABASE_PORT
    name: _Name = "roost"
    user: _Name = "roost"
    #: libpq's `sslmode`.
    tls: Literal["verify-full", "verify-ca", "disable"] = "verify-full"
    #: PEM files on the heads: the CAs that vouch for the server, and what the user logs in with.
    ca: _Path | None = None
    certificate: _Path | None = None
    key: _Path | None = None

    def __post_init__(self) -> None:
        if bool(self.certificate) != bool(self.key):
            raise ValueError("give both certificate and key, or neither")
        if self.tls == "disable" and (self.ca or self.key):
            raise ValueError("with tls: disable, there is no use for ca, certificate or key")
        if self.tls == "verify-ca" and not self.ca:
            raise ValueError("tls: verify-ca needs ca, as anyone can get a certificate from a public one")
        for host in self.hosts:
            if host.count(":") == 1:
                raise ValueError(f"{host!r} is not a host; a port goes in port")


class Database(Server, frozen=True, kw_only=True):
    #: Holds nothing but the password, so that no diff of the head's settings shows it.
    password_file: _Path | None = None

    @property
    def options(self) -> dict[str, str]:
        """libpq's keywords, but for the password."""
        options = {
            "host": ",".join(self.hosts),
            "port": str(self.port),
            "dbname": self.name,
            "user": self.user,
            "target_session_attrs": "read-write",
            "gssencmode": "disable",
            "sslmode": self.tls,
            "sslrootcert": self.ca,
            # Or libpq looks for one in $HOME, and fails if that is closed, as root's is to `roost store`.
            "sslcertmode": "allow" if self.certificate else "disable",
            "sslcert": self.certificate,
            "sslkey": self.key,
        }
        return {name: value for name, value in options.items() if value}

    def __str__(self) -> str:
        return f"the database {self.name} on {' or '.join(self.hosts)}"
