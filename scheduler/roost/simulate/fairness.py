"""Compares what each group used with what it was due. Without groups, users are compared, as equals.

At any moment, what is in use is due to the groups by their shares, but to none beyond what it wants. This is
worked out here from the inventory alone, so that it checks the scheduler instead of repeating it.
"""

from dataclasses import dataclass, field

from roost.config.policy import Group

#: A group's own members beside its subgroups, and at the top the users of no group.
_OTHERS = "(others)"


@dataclass(eq=False, slots=True)
class Party:
    """Amounts are weighted, as the site's usage is."""

    name: str
    share: float = 1
    #: The most CPUs that it may use.
    cap: float = float("inf")
    children: list["Party"] = field(default_factory=list)
    #: At this moment. Only parties without children have jobs.
    running: int = 0
    waiting: int = 0
    cpus: int = 0
    #: Summed over the samples.
    used: float = 0.0
    due: float = 0.0
    #: As of the latest sample: what it had, and what it could have had.
    had: float = 0.0
    wanted: float = 0.0


class Fairness:
    def __init__(self, groups: dict[str, Group], cpus: int) -> None:
        self.root = Party("")
        self.has_groups = bool(groups)
        self._cpus = cpus
        self._homes: dict[str, Party] = {}
        if groups:
            self._grow(self.root, groups)

    def party(self, group: str, user: str) -> Party:
        if not self.has_groups and user not in self._homes:
            self.root.children.append(self._homes.setdefault(user, Party(user)))
        return self._homes[group if self.has_groups else user]

    def sample(self, seconds: float) -> None:
        """Count this moment for so long."""
        _measure(self.root)
        _divide(self.root, self.root.had, seconds)

    def parts(self) -> dict[str, tuple[float, float]]:
        """For each party, the fraction of all sampled usage that it was due, and that it got. Parents come first."""
        total = self.root.used
        return {
            p.name: (p.due / total, p.used / total) for p in _within(self.root) if total and (p.due or p.used)
        }

    def _grow(self, parent: Party, groups: dict[str, Group]) -> None:
        prefix = parent.name and f"{parent.name}/"
        for name, group in groups.items():
            parent.children.append(party := Party(prefix + name, group.share))
            if group.cap:
                party.cap = self._cpus * group.cap / 100
            self._grow(party, group.groups)
        self._homes[parent.name] = Party(prefix + _OTHERS) if groups else parent
        if groups:
            parent.children.append(self._homes[parent.name])


def _within(parent: Party) -> list[Party]:
    return [party for child in parent.children for party in (child, *_within(child))]


def _measure(party: Party) -> int:
    """Returns the CPUs of its running and waiting jobs."""
    cpus, party.had, party.wanted = party.cpus, party.running, party.running + party.waiting
    for child in party.children:
        cpus += _measure(child)
        party.had += child.had
        party.wanted += child.wanted
    if cpus > party.cap:
        party.wanted = max(party.wanted * party.cap / cpus, party.had)
        return int(party.cap)
    return cpus


def _divide(party: Party, amount: float, seconds: float) -> None:
    party.due += amount * seconds
    party.used += party.had * seconds
    children = sorted((child for child in party.children if child.wanted), key=lambda c: c.wanted / c.share)
    shares = sum(child.share for child in children)
    for child in children:  # What the modest ones leave goes to the rest.
        part = min(child.wanted, amount * child.share / max(shares, child.share))
        _divide(child, part, seconds)
        amount, shares = amount - part, shares - child.share
