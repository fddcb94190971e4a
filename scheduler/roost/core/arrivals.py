"""The ranges of large submissions that are in the ledger, and have yet to be counted, placed or announced."""

from collections.abc import Iterator

from roost.core.ledger import Ledger
from roost.model.job import Jobs


class Arrivals:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        #: By submission. They take turns.
        self.pending: dict[int, Iterator[Jobs]] = {}

    def expect(self, number: int) -> None:
        if number not in self.pending:
            self.pending[number] = self._in_order(number)

    def take(self, most: int) -> Iterator[Jobs]:
        for _ in range(most):
            if not self.pending:
                return
            ranges = self.pending.pop(number := next(iter(self.pending)))
            if jobs := next(ranges, None):
                self.pending[number] = ranges
                if jobs.arriving:
                    yield jobs

    def _in_order(self, number: int) -> Iterator[Jobs]:
        """Those that are to start first come first."""
        if entry := self._ledger.entries.get(number):
            arrays = entry.submission.arrays
            yield from sorted(entry.ranges, key=lambda jobs: -arrays[jobs.array].spec.precedence)
