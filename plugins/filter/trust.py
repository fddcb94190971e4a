"""Completes a database's settings with what depends on the head's distribution."""

from collections.abc import Callable
from typing import Any

Section = dict[str, Any]


def with_system_cas(database: Section, is_debian: bool) -> Section:
    """The libpq in psycopg's wheel does not know where the system keeps them."""
    bundle = "/etc/ssl/certs/ca-certificates.crt" if is_debian else "/etc/pki/tls/certs/ca-bundle.crt"
    return database if database.get("ca") or database.get("tls") == "disable" else database | {"ca": bundle}


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Section]]:
        return {"with_system_cas": with_system_cas}
