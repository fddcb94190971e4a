"""What the inventory's variables are made of."""

from typing import Annotated

from msgspec import Meta, Struct

PREFIX = "roost_"


class Size(int):
    """Bytes, written like `2GB`."""


class Duration(int):
    """Seconds, written like `2h`."""


class Moment(float):
    """Seconds since the epoch, written like `2030-03-04 09:00`."""


def doc(text: str) -> Meta:
    return Meta(description=text)


RequestRate = Annotated[
    int, Meta(ge=1), doc("Requests a minute that one user may make of a submit host, the CE or the portal.")
]
REQUEST_RATE = 600_000


class Settings(Struct, frozen=True, forbid_unknown_fields=True, rename=lambda name: PREFIX + name):
    """What every daemon is told."""

    min_uid: Annotated[
        int, Meta(ge=1), doc("Accounts below this uid are system accounts and run no jobs.")
    ] = 1000


def refuse_zero(settings: Settings, *names: str) -> None:
    for name in names:
        if getattr(settings, name) == 0:
            raise ValueError(f"{PREFIX}{name} must be more than zero")
