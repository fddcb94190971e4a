"""The leases of pool accounts, in the head's store."""

from msgspec import msgpack

from roost.model.lease import Lease
from roost.store.sql import Connection

SCHEMA = """
CREATE TABLE leases (account TEXT PRIMARY KEY, record BLOB NOT NULL);
"""


def load(reader: Connection) -> list[Lease]:
    return [msgpack.decode(record, type=Lease) for (record,) in reader.execute("SELECT record FROM leases")]
