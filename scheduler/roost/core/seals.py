"""The head seals each order to start, so that a restore can trust what a worker says it was given."""

import hmac

from msgspec import msgpack
from msgspec.structs import replace

from roost.model.job import AttemptId
from roost.model.orders import Start


def of_attempt(key: bytes, node: str, attempt: AttemptId) -> bytes:
    """Proves that the attempt was placed on the node."""
    return _seal(key, node, attempt)


def sealed(key: bytes, node: str, order: Start) -> Start:
    bare = replace(order, seals=(b"", b""))
    return replace(order, seals=(of_attempt(key, node, order.attempt), _seal(key, node, bare)))


def _seal(key: bytes, *facts: object) -> bytes:
    return hmac.digest(key, msgpack.encode(facts), "sha256")[:16]
