"""Making, showing and ending passes. Only the head can tell whose a secret is."""

from typing import Annotated, Literal

from msgspec import Meta, Raw

from roost.model.passes import Pass
from roost.wire.calls import Message, Secret


class MakePass(Message):
    """For the caller. The answer is Issued."""

    kind: Literal["link", "token", "metrics"]
    name: Annotated[str, Meta(max_length=100)] = ""
    #: Of a token. None asks for the default.
    seconds: Annotated[int, Meta(ge=1)] | None = None
    read_only: bool = False


class Redeem(Message):
    """Use up a link. The answer is Issued, for a session."""

    secret: Secret


class Issued(Message):
    made: Pass
    secret: str
    #: The portal's.
    url: str


class Presented(Message):
    """A request in the name of whoever the secret belongs to."""

    secret: Secret
    request: Raw


class AskBearer(Message):
    """Only within Presented."""


class Bearer(Message):
    shown: Pass
    is_operator: bool
    groups: tuple[str, ...]


class SignOut(Message):
    """Only within Presented."""


class ListPasses(Message):
    everyone: bool = False


class RevokePasses(Message):
    """Those that meet all that is given. Only operators reach other users'. The answer lists them."""

    ids: tuple[str, ...] = ()
    user: str = ""
    host: str = ""
    #: Only links and sessions.
    spare_tokens: bool = False


class Passes(Message):
    passes: list[Pass]


class LookUp(Message):
    """From the head to an agent, which then tells it LookedUp."""

    user: str


class LookedUp(Message):
    user: str
    #: None if the host has no such account.
    uid: int | None
    groups: tuple[str, ...] = ()
