"""The record of administrative actions."""

from typing import Literal

from msgspec import Struct

#: begun: the head stopped, or the asker left, before the answer. It may have been done, wholly or in part.
Verdict = Literal["done", "refused", "failed", "begun"]


class Deed(Struct, frozen=True):
    time: float
    user: str
    host: str
    #: Such as drain, cancel or reload.
    action: str
    subject: str = ""
    #: What else was asked for.
    detail: str = ""
    outcome: Verdict = "done"
    #: What came of it, or why not.
    result: str = ""
    #: The session, token or service that the request came by.
    through: str = ""

    def __str__(self) -> str:
        """Users' text is quoted, so that it cannot pass for another field."""
        more = {name: getattr(self, name) for name in ("subject", "detail", "result", "through")}
        fields = "".join(f" {name}={text!r}" for name, text in more.items() if text)
        return f"user={self.user!r} host={self.host} action={self.action} outcome={self.outcome}{fields}"


class DeedFilter(Struct, frozen=True, omit_defaults=True):
    """What is empty passes any."""

    user: str = ""
    host: str = ""
    action: str = ""
    outcome: str = ""
    #: A part of the subject or the detail.
    about: str = ""
    since: float | None = None
    until: float | None = None

    def passes(self, deed: Deed) -> bool:
        return (
            all(
                getattr(self, name) in ("", getattr(deed, name))
                for name in ("user", "host", "action", "outcome")
            )
            and (self.about in deed.subject or self.about in deed.detail)
            and (self.since is None or deed.time >= self.since)
            and (self.until is None or deed.time < self.until)
        )
