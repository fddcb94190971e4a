"""The head's figures over time, in a store of bounded size that no commit of the queue waits for."""

from msgspec import msgpack

from roost.model.trends import SCALES, Sample, Span, Step, Trend
from roost.store import places
from roost.store.database import Format
from roost.store.sql import Batch, upsert

FILE = "trends.db"
FORMAT = Format(
    "CREATE TABLE steps (span TEXT, slot INTEGER, topic TEXT, record BLOB NOT NULL, PRIMARY KEY (span, slot, topic));"
)
#: In one step of one topic. Those that were in the fewest samples go first.
MOST_NAMES = 250

_PUT = upsert("steps", "span, slot, topic")
_decode = msgpack.Decoder(Step).decode
#: By count and not by age, so that a clock that is wrong for a moment erases next to nothing.
_PRUNE = (
    "DELETE FROM steps WHERE span = ?1"
    " AND slot < (SELECT DISTINCT slot FROM steps WHERE span = ?1 ORDER BY slot DESC LIMIT 1 OFFSET ?2)"
)


class TrendStore:
    """For one thread at a time."""

    def __init__(self, place: places.Place) -> None:
        self._database = places.writer(place, FORMAT)

    def close(self) -> None:
        self._database.close()

    def add(self, now: float, sample: Sample) -> None:
        batch: Batch = []
        for span, scale in SCALES.items():
            slot = int(now // scale.seconds)
            query = "SELECT topic, record FROM steps WHERE span = ? AND slot = ?"
            held = dict(self._database.execute(query, (span, slot)))
            rows = [
                (span, slot, topic, _added(held.get(topic), figures)) for topic, figures in sample.items()
            ]
            batch += [(_PRUNE, [] if held else [(span, scale.steps)]), (_PUT, rows)]
        self._database.commit(batch)

    def read(self, span: Span, topic: str, now: float) -> Trend:
        """The last step is the one that is under way."""
        scale = SCALES[span]
        last = int(now // scale.seconds)
        slots = range(last - scale.steps + 1, last + 1)
        query = "SELECT slot, record FROM steps WHERE span = ? AND slot BETWEEN ? AND ? AND topic = ?"
        found = dict(self._database.execute(query, (span, slots[0], last, topic)))
        steps = [_decode(found[slot]) if slot in found else None for slot in slots]
        return Trend(slots[0] * scale.seconds, scale.seconds, steps)


def _added(record: bytes | None, figures: dict[str, tuple[float, ...]]) -> bytes:
    step = _decode(record) if record else Step(0, {})
    step.samples += 1
    for name, values in figures.items():
        sums = step.sums.get(name) or [0.0] * (len(values) + 1)
        step.sums[name] = [old + new for old, new in zip(sums, (1, *values), strict=True)]
    if len(step.sums) > MOST_NAMES:
        step.sums = dict(sorted(step.sums.items(), key=lambda item: item[1], reverse=True)[:MOST_NAMES])
    return msgpack.encode(step)
