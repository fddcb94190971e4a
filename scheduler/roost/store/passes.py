"""Passes, in a store of their own. No backup has it, so a restore brings back none that was revoked."""

from collections.abc import Iterable

from msgspec import DecodeError, Struct, msgpack

from roost.model.errors import RoostError
from roost.model.passes import Pass
from roost.store import places
from roost.store.damage import Unusable
from roost.store.database import Format
from roost.store.sql import Connection, upsert

FILE = "passes.db"
FORMAT = Format("CREATE TABLE passes (digest BLOB PRIMARY KEY, record BLOB NOT NULL) WITHOUT ROWID;")


class Stored(Struct, frozen=True):
    #: SHA-256 of the secret.
    digest: bytes
    shown: Pass
    #: The user's Unix groups, for when their host cannot be asked.
    groups: tuple[str, ...]


class PassStore:
    """The store is made when there is first something to put in it."""

    def __init__(self, place: places.Place) -> None:
        self._place = place
        self._database: Connection | None = None

    def load(self) -> list[Stored]:
        if not self._place.exists():
            return []
        try:
            rows = self._open().execute("SELECT record FROM passes")
            return [msgpack.decode(record, type=Stored) for (record,) in rows]
        except (DecodeError, Unusable) as error:
            finding = error.finding if isinstance(error, Unusable) else f"is damaged: {error}"
            raise Unusable(self._place, finding, "Deleting it only ends all sessions and tokens") from None

    def change(self, put: Iterable[Stored], drop: Iterable[Stored]) -> None:
        """On disk when it returns."""
        try:
            self._open().commit(
                [
                    ("DELETE FROM passes WHERE digest = ?", [(one.digest,) for one in drop]),
                    (upsert("passes", "digest"), [(one.digest, msgpack.encode(one)) for one in put]),
                ]
            )
        except (RoostError, OSError) as error:
            raise RoostError(f"the head cannot write to {self._place}: {error}") from None

    def _open(self) -> Connection:
        self._database = self._database or places.writer(self._place, FORMAT)
        return self._database
