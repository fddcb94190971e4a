"""What a replay is measured by. Times are seconds since the first submission."""

from array import array
from collections import Counter, defaultdict
from math import ceil, fsum

from msgspec import Struct

from roost.config.settings import HeadSettings
from roost.model.spec import Chunk
from roost.simulate.fairness import Fairness, Party

#: The timeline has at most this many steps. Shares are sampled once in each.
_STEPS = 4096
_KINDS_OF_REFUSAL = 1000


class Waits(Struct):
    jobs: int
    mean: float
    median: float
    p95: float
    longest: float


class Tally:
    def __init__(self, settings: HeadSettings, cpus: int, span: float) -> None:
        self.cpus, self.now = cpus, 0.0
        self.fairness = Fairness(settings.groups, cpus)
        self._weigh = settings.usage_weights.of
        self.refusals: Counter[str] = Counter()
        self.never_started = self.overruns = self.requeues = self.suspensions = 0
        self._busy = self._waiting = 0
        #: For each step of the timeline, the CPU seconds of running jobs, and of waiting ones.
        self.step = max(2 * span / _STEPS, 1.0)
        self.busy, self.waiting = [0.0], [0.0]
        #: For how long jobs were waiting, and the CPU seconds of running jobs meanwhile.
        self._contended = self._busy_contended = 0.0
        self._waits: defaultdict[int, array[float]] = defaultdict(lambda: array("d"))

    def party(self, group: str, user: str) -> Party:
        return self.fairness.party(group, user)

    def advance(self, now: float) -> None:
        if self._waiting:
            self._contended += now - self.now
            self._busy_contended += self._busy * (now - self.now)
        while now > (edge := len(self.busy) * self.step):
            self._fill(edge)
            if self._waiting:
                self.fairness.sample(self.step)
            if len(self.busy) == _STEPS:
                self.step *= 2
                for series in (self.busy, self.waiting):
                    series[:] = map(fsum, zip(series[::2], series[1::2], strict=True))
            self.busy.append(0.0)
            self.waiting.append(0.0)
        self._fill(now)

    def wait(self, party: Party, request: Chunk, sign: int) -> None:
        """A job begins or ceases to want CPUs."""
        self._waiting += sign * request.cpus
        party.cpus += sign * request.cpus
        party.waiting += sign * self._weigh(request)

    def use(self, party: Party, grant: Chunk, sign: int) -> None:
        self._busy += sign * grant.cpus
        party.cpus += sign * grant.cpus
        party.running += sign * self._weigh(grant)

    def note_start(self, cpus: int, waited: float) -> None:
        self._waits[1 << (cpus - 1).bit_length()].append(waited)

    def refuse(self, reason: str) -> None:
        known = reason in self.refusals or len(self.refusals) < _KINDS_OF_REFUSAL
        self.refusals[reason if known else "other reasons"] += 1

    @property
    def utilisation(self) -> float:
        return fsum(self.busy) / (self.cpus * self.now) if self.now else 0

    @property
    def contended_utilisation(self) -> float | None:
        """While jobs were waiting."""
        return self._busy_contended / (self.cpus * self._contended) if self._contended else None

    @property
    def share_error(self) -> float | None:
        """The largest gap between the fraction that a party was due and that it got, while jobs were waiting."""
        return max((abs(used - due) for due, used in self.fairness.parts().values()), default=None)

    def waits(self) -> dict[int, Waits]:
        """Until a job first started, by its CPUs rounded up to a power of two."""
        return {size: _summary(sorted(self._waits[size])) for size in sorted(self._waits)}

    def _fill(self, now: float) -> None:
        self.busy[-1] += self._busy * (now - self.now)
        self.waiting[-1] += self._waiting * (now - self.now)
        self.now = now


def _summary(waits: list[float]) -> Waits:
    median, p95 = (waits[ceil(part * len(waits)) - 1] for part in (0.5, 0.95))
    return Waits(len(waits), fsum(waits) / len(waits), median, p95, waits[-1])
