"""Operators read the audit record."""

from roost.model.audit import Deed, DeedFilter
from roost.model.figures import Amount
from roost.wire.calls import Message


class ListDeeds(Message):
    filter: DeedFilter
    cursor: Amount | None = None


class Deeds(Message):
    #: Latest first. A page may be empty although others follow.
    deeds: list[Deed]
    #: None on the last page.
    cursor: int | None = None
