"""How jobs that do the same are faring, so that a node's fault can be told from theirs."""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from math import inf

from roost.core.ledger import Ledger
from roost.model.job import AttemptId, Jobs

_REMEMBERED = 10_000
#: Jobs that fail on this many nodes say nothing about any of them.
_MANY_NODES = 20
#: How likely it may be that jobs which sometimes fail have had such a run by themselves.
_CHANCE = 0.01


@dataclass(slots=True, eq=False)
class Kin:
    #: By node, when each attempt there started, the oldest first.
    running: dict[str, dict[AttemptId, float]] = field(default_factory=dict)
    #: The nodes on which the latest to end has failed.
    failing: set[str] = field(default_factory=set)
    #: Where and when one last succeeded.
    success: tuple[str, float] = ("", -inf)
    successes: int = 0
    #: Failures on nodes that proved sound.
    own_failures: int = 0

    def succeed(self, node: str, now: float) -> None:
        self.failing.discard(node)
        self.success, self.successes = (node, now), self.successes + 1

    def fail(self, node: str) -> None:
        if len(self.failing) < _MANY_NODES:
            self.failing.add(node)

    def thrives(self, *, succeeded_since: float, started_by: float) -> bool:
        """Whether one has succeeded, or still runs, on a node where they are not failing."""
        node, when = self.success
        if len(self.failing) == _MANY_NODES:
            return False
        return (when >= succeeded_since and node not in self.failing) or any(
            started <= started_by for started in self._oldest_starts()
        )

    def is_unlikely(self, run: int) -> bool:
        """To fail that often in a row by itself."""
        ended = self.successes + self.own_failures
        return not self.own_failures or (self.own_failures / ended) ** run * ended < _CHANCE

    def _oldest_starts(self) -> Iterator[float]:
        for node, starts in islice(self.running.items(), _MANY_NODES):
            if node not in self.failing:
                yield next(iter(starts.values()))


class Kinship:
    """Kin have one owner, command and script, and are all lone jobs or all of one submission."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        #: By submission, or zero, and a hash of the rest. Those that were asked for last come last.
        self._lone, self._families = OrderedDict[tuple[int, int], Kin](), OrderedDict[tuple[int, int], Kin]()

    def of(self, jobs: Jobs) -> Kin:
        entry = self._ledger.entries[jobs.submission]
        spec, family = entry.submission.arrays[jobs.array].spec, jobs.submission * (entry.firsts[-1] > 1)
        key = family, hash((entry.submission.owner, spec.executable, spec.script, *spec.arguments))
        known = self._families if family else self._lone
        if kin := known.get(key):
            known.move_to_end(key)
        else:
            kin = known[key] = Kin()
            while len(known) > _REMEMBERED or (family and next(iter(known))[0] not in self._ledger.entries):
                known.popitem(last=False)
        return kin

    def note_start(self, jobs: Jobs) -> None:
        if not jobs.remote:
            self.of(jobs).running.setdefault(jobs.node, {})[jobs.attempt_id] = jobs.started

    def note_end(self, jobs: Jobs) -> None:
        running = self.of(jobs).running
        if starts := running.get(jobs.node):
            starts.pop(jobs.attempt_id, None)
            if not starts:
                del running[jobs.node]
