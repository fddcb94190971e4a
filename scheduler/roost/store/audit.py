"""The part of the head's store that holds the audit record."""

import os
import pwd
import secrets
import socket
import time

from msgspec import DecodeError, msgpack

from roost.model.audit import Deed, DeedFilter
from roost.store.sql import Batch, Connection, upsert

SCHEMA = """
CREATE TABLE audit (position INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, record BLOB NOT NULL);
"""
_PUT = upsert("audit", "id")
_READ_PER_PAGE = 1000

_decode = msgpack.Decoder(Deed).decode


def _read(record: bytes) -> Deed:
    """A damaged one hides no other."""
    try:
        return _decode(record)
    except (DecodeError, UnicodeDecodeError) as error:
        return Deed(0, "", "", "unreadable", outcome="failed", result=str(error))


def new_id() -> str:
    return secrets.token_hex(12)


def put(deed: Deed, id: str = "") -> Batch:
    """With the id of an earlier one, it takes that one's place."""
    return [(_PUT, [(id or new_id(), msgpack.encode(deed))])]


def by_hand(action: str, subject: str, result: str = "") -> Batch:
    """For what a tool does to the store. The user is the one who logged in, whoever they have since become."""
    try:
        with open("/proc/self/loginuid") as file:
            user = pwd.getpwuid(int(file.read())).pw_name
    except (OSError, KeyError, OverflowError):
        user = os.environ.get("SUDO_USER") or os.environ.get("LOGNAME") or str(os.getuid())
    return put(Deed(time.time(), user, socket.gethostname(), action, subject, result=result, through="store"))


def page(reader: Connection, filter: DeedFilter, before: int | None) -> tuple[list[Deed], int | None]:
    """Latest first, with where to go on."""
    query = "SELECT position, record FROM audit WHERE position < ? ORDER BY position DESC LIMIT ?"
    rows = reader.execute(query, (before or 1 << 62, _READ_PER_PAGE))
    deeds = [deed for _, record in rows if filter.passes(deed := _read(record))]
    return deeds, rows[-1][0] if len(rows) == _READ_PER_PAGE else None
