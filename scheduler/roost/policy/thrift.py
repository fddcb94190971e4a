"""Bounds the share of the head's time that each user's costly requirements, ranks and layouts get."""

from math import inf

#: An evaluation of up to so many steps is free. A step takes about a microsecond at most.
FREE_STEPS = 2000
_STEPS_A_SECOND = 250_000
#: How much unused time a user may save up, and owe.
_CREDIT_SECONDS, _LONGEST_DEBT_SECONDS = 0.2, 60


class Thrift:
    def __init__(self) -> None:
        #: By user, the mask of their shapes whose last evaluation was not free, or that have expressions and had none.
        self._doubtful: dict[str, int] = {}
        #: By user, when their steps so far are paid for.
        self._paid_at: dict[str, float] = {}
        #: The users who are in debt, and the shapes that must wait for that reason.
        self.debtors: set[str] = set()
        self.resting = 0

    def doubt(self, user: str, flag: int) -> None:
        self._doubtful[user] = self._doubtful.get(user, 0) | flag

    def trust(self, user: str, flag: int) -> None:
        if left := self._doubtful.pop(user, 0) & ~flag:
            self._doubtful[user] = left

    def charge(self, user: str, steps: int, now: float) -> None:
        paid_at = max(self._paid_at.get(user, -inf), now - _CREDIT_SECONDS) + steps / _STEPS_A_SECOND
        self._paid_at[user] = paid_at
        self.advance(now)

    def advance(self, now: float) -> None:
        self._paid_at = {
            user: min(when, now + _LONGEST_DEBT_SECONDS)
            for user, when in self._paid_at.items()
            if when > now - _CREDIT_SECONDS
        }
        self.debtors = {user for user, when in self._paid_at.items() if when > now}
        self.resting = sum(self._doubtful.get(user, 0) for user in self.debtors)

    @property
    def next_turn(self) -> float:
        return min((self._paid_at[user] for user in self.debtors), default=inf)
