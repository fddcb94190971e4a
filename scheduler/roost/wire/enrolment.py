"""How a new machine becomes a worker. Its token is a certificate that the head accepts once, for this only."""

import base64
import binascii
import zlib
from typing import Annotated, Any

from msgspec import DecodeError, Meta, Struct, msgpack

from roost.model.errors import RoostError
from roost.model.node import Endpoint
from roost.wire.calls import Message

_MOST_BYTES = 1 << 16


class Token(Struct, array_like=True):
    name: str
    head: Endpoint
    ca: bytes
    key: bytes
    chain: bytes
    standby: Endpoint | None = None

    def __str__(self) -> str:
        """One word, which is safe in a shell script, YAML or a URL."""
        return "roost_" + base64.urlsafe_b64encode(zlib.compress(msgpack.encode(self))).decode()

    @classmethod
    def parse(cls, text: str) -> "Token":
        try:
            packed = base64.urlsafe_b64decode(text.partition("roost_")[2].encode())
            return msgpack.decode(zlib.decompressobj().decompress(packed, _MOST_BYTES), type=cls)
        except (binascii.Error, zlib.error, DecodeError):
            raise RoostError(
                "this is not a whole token; pass on ROOST_TOKEN as the start command gets it"
            ) from None


class Enrol(Message):
    """In place of a hello. The answer is Enrolled or Refusal."""

    public_key: Annotated[bytes, Meta(max_length=4096)]


class Enrolled(Message):
    chain: bytes
    settings: dict[str, Any]
