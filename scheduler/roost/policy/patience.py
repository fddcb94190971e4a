"""Bounds how many of one user's shapes a round tries in vain, and sees that the later ones get their turn."""

from dataclasses import dataclass

#: How many are tried in a round. A try that looks at many nodes counts as several.
TRIES = 32


@dataclass(slots=True)
class _Failures:
    """One user's, in this round."""

    mask: int = 0
    count: int = 0
    weight: int = 0


class Patience:
    """For one purpose, such as starting jobs. It changes nothing for a user who stays within `TRIES`.

    One who does not goes through their unsure shapes in laps, each round from where the last left off.
    """

    def __init__(self, unsure: int) -> None:
        #: The shapes that may fail although the masks let them through.
        self.unsure = unsure
        self._failures: dict[str, _Failures] = {}
        #: By user, the shapes that their lap has been through.
        self._laps: dict[str, int] = {}
        #: Whether this round has left someone's shapes untried.
        self.has_run_out = False

    def begin_round(self, waiting: int) -> None:
        if self._failures or self._laps:
            self._laps = {user: left for user, tried in self._laps.items() if (left := tried & waiting)}
            self._failures, self.has_run_out = {}, False

    def note_failure(self, user: str, flag: int, weight: int) -> None:
        failures = self._failures.setdefault(user, _Failures())
        if not failures.mask & flag:
            self.unsure |= flag
            failures.mask |= flag
            failures.count += 1
            failures.weight += weight
            if failures.weight >= TRIES:
                self._laps[user] = self._laps.get(user, 0) | failures.mask
                self.has_run_out = True

    def end_lap(self, user: str) -> None:
        """The next begins with the user's first shape."""
        failures = self._failures.get(user) or _Failures()
        if failures.weight < TRIES and self._laps.pop(user, 0):
            failures.mask = 0

    def narrow(self, user: str, mask: int) -> int:
        """Those of the user's shapes in the mask that may be tried now."""
        if user not in self._laps:
            return mask
        failures, unsure = self._failures.get(user) or _Failures(), mask & self.unsure
        if failures.weight >= TRIES:
            return mask ^ unsure if failures.count < 2 * TRIES else 0
        tried = unsure & self._laps[user]
        if tried and tried == unsure:
            self.end_lap(user)
            return mask
        return mask ^ tried
