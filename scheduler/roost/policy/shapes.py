"""The different demands of the waiting jobs. Each has a bit, so that a set of them is a mask."""

from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterable, Iterator
from functools import partial
from heapq import heappop, heappush
from math import inf

from roost.model.figures import Counts
from roost.model.spec import Chunk
from roost.policy.demand import Demand
from roost.policy.fleet import GPU, Fleet, Kind, Room, extras_of
from roost.policy.layout import Layout
from roost.policy.masks import Scale
from roost.policy.matching import NOTICE, Matcher
from roost.policy.patience import Patience
from roost.policy.thrift import FREE_STEPS, Thrift

#: What the names of licences start with among measures.
LICENCE = "licence "
_EXTRA = "extra "
#: To judge so many nodes counts as one more try.
_LOOKS_PER_TRY = 8
_TOGGLED_AT_ONCE = 256


def load(grant: Chunk, licences: Counts) -> dict[str, int]:
    """What a job comes to in each measure that can have a limit. Sizes are in MB."""
    found = {"jobs": 1, "cpus": grant.cpus, "memory": -(-grant.memory >> 20), "gpus": grant.gpus}
    for name, count in licences:
        found[LICENCE + name] = count
    return found


class Shape(Matcher):
    __slots__ = ("bit", "is_doubtful", "kinds", "layout", "lines", "payer")

    def __init__(self, demand: Demand, bit: int) -> None:
        super().__init__(demand)
        self.bit = bit
        #: Who first asked for it, and whether its expressions may be costly.
        self.payer, self.is_doubtful = "", False
        #: Those that it suits.
        self.kinds: list[Kind] = []
        #: How many lines have it.
        self.lines = 0
        self.layout = Layout(demand) if demand.gang else None

    @property
    def matchers(self) -> Iterable[Matcher]:
        return self.layout.matchers.values() if self.layout else (self,)

    def suits(self, kind: Kind, now: float) -> bool:
        return self.layout.suits(kind, now) if self.layout else super().suits(kind, now)

    def take_weight(self) -> int:
        """How many tries the work on it since the last call counts as."""
        looks = 0
        for matcher in self.matchers:
            looks, matcher.looks = looks + matcher.looks, 0
        if self.layout:
            looks, self.layout.looks = looks + self.layout.looks // _LOOKS_PER_TRY, 0
        return 1 + looks // _LOOKS_PER_TRY


class Shapes:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self.by_demand: dict[Demand, Shape] = {}
        self._free_bits: list[int] = []
        #: Shapes that have yet to be matched: against those kinds, or (None) against all.
        self._unmatched: dict[Shape, tuple[Kind, ...] | None] = {}
        #: The same, and some that no longer need it, by user and by whether they are doubtful. These take turns.
        self._to_match: OrderedDict[tuple[str, bool], deque[Shape]] = OrderedDict()
        self._scales: defaultdict[str, Scale] = defaultdict(Scale)
        self._tags: dict[tuple[str, str], int] = {}
        #: The shapes that have come or gone since those two were read. To change a long mask takes long.
        self._toggled: list[Shape] = []
        #: Rises whenever a bit gets a new meaning.
        self.version = 0
        #: The shapes that suit some kind.
        self.matched = 0
        #: Those that may fit a node that is not among the freed, and that may find jobs to preempt.
        self.hopeful = self.may_preempt = 0
        #: The hopeful ones for which the masks have shown room on some node.
        self.swept = 0
        #: Those of gangs, and those of them for which no nodes can be kept until something changes.
        self.gangs = self.stuck = 0
        #: By the bit of their shape.
        self.layouts: dict[int, Layout] = {}
        self.thrift = Thrift()
        #: In finding jobs room to start in, something to wait for, and jobs to preempt.
        self.starting, self.keeping, self.preempting = Patience(0), Patience(-1), Patience(-1)

    @property
    def scales(self) -> defaultdict[str, Scale]:
        if self._toggled:
            self._catch_up()
        return self._scales

    @property
    def unused_bit(self) -> int:
        return len(self.by_demand) + len(self._free_bits)

    def acquire(self, demand: Demand, user: str) -> Shape:
        shape = self.by_demand.get(demand)
        if shape is None:
            bit = heappop(self._free_bits) if self._free_bits else len(self.by_demand)
            shape = self.by_demand[demand] = Shape(demand, bit)
            self._toggle(shape)
            self._unmatched[shape] = None
            self.version += 1
            shape.payer = user
            for matcher in shape.matchers:
                if matcher.demand.requirements or matcher.demand.rank:
                    matcher.on_steps = partial(self._spent, shape)
                    self._set_doubt(shape, True)
            if shape.layout:
                shape.layout.on_steps = partial(self._spent, shape)
            if shape.layout or demand.payer or not shape.is_uniform:
                self.starting.unsure |= 1 << bit
            self._line_up(shape, user)
        elif user != shape.payer and shape in self._unmatched:
            self._line_up(shape, user)
        return shape

    def _line_up(self, shape: Shape, user: str) -> None:
        if (key := (user, shape.is_doubtful)) not in self._to_match:
            self._to_match[key] = deque()
        self._to_match[key].append(shape)

    def _spent(self, shape: Shape, steps: int, now: float) -> None:
        if steps > FREE_STEPS:
            self._set_doubt(shape, True)
            self.thrift.charge(shape.payer, steps, now)
        elif shape.payer not in self.thrift.debtors:
            self._set_doubt(shape, False)

    def _set_doubt(self, shape: Shape, is_doubtful: bool) -> None:
        if is_doubtful != shape.is_doubtful:
            shape.is_doubtful = is_doubtful
            (self.thrift.doubt if is_doubtful else self.thrift.trust)(shape.payer, 1 << shape.bit)

    def release(self, shape: Shape) -> None:
        """Call when it has no line left."""
        flag = 1 << shape.bit
        del self.by_demand[shape.demand]
        self._unmatched.pop(shape, None)
        self._set_doubt(shape, False)
        for matcher in shape.matchers:
            matcher.on_steps = None
        if shape.layout:
            shape.layout.on_steps = None
            self.stuck &= ~flag
        self.assure(shape)
        self._toggle(shape)
        for kind in shape.kinds:
            kind.shapes ^= flag
            if shape.named:
                kind.pinned &= ~flag
        if shape.kinds:
            self.matched ^= flag
        heappush(self._free_bits, shape.bit)

    def assure(self, shape: Shape) -> None:
        """There is no longer a reason to think that the shape will be tried in vain."""
        if self.starting.unsure >> shape.bit & 1:
            self.starting.unsure ^= 1 << shape.bit
            shape.take_weight()

    def quota_freed(self) -> None:
        """Masks do not show whether memory that is left to the node to decide is within a quota."""
        self.hopeful |= self.tagged("payer")

    def tagged(self, what: str, name: str = "") -> int:
        if self._toggled:
            self._catch_up()
        return self._tags.get((what, name), 0)

    def consider(self, kind: Kind, *, is_new: bool) -> None:
        """A node has taken this kind. If the kind is not new, only the node's name can make a difference."""
        if is_new or self.tagged("named"):
            for shape in self.by_demand.values():
                pending = self._unmatched.get(shape, ())
                if (
                    (is_new or not shape.is_uniform or shape.layout)
                    and pending is not None
                    and kind not in pending
                ):
                    self._unmatched[shape] = (*pending, kind)
                    if not pending:
                        self._line_up(shape, shape.payer)

    def match(self, now: float, most: int) -> bool:
        """Match up to `most` shapes that need it, a user at a time. Returns whether any is left whose turn it is."""
        self.thrift.advance(now)
        while key := next((key for key in self._to_match if not self._rests(*key)), None):
            if most <= 0:
                return True
            queue = self._to_match.pop(key)
            if (shape := queue.popleft()) in self._unmatched:
                self._match(shape, now)
                most -= shape.take_weight()
            if queue:
                self._to_match[key] = queue
        return False

    def _rests(self, user: str, is_doubtful: bool) -> bool:
        return is_doubtful and user in self.thrift.debtors

    def _match(self, shape: Shape, now: float) -> None:
        kinds, flag = self._unmatched.pop(shape), 1 << shape.bit
        for kind in self._fleet.kinds.values() if kinds is None else kinds:
            if (kinds is None or kind not in shape.kinds) and kind.nodes and shape.suits(kind, now):
                shape.kinds.append(kind)
                kind.shapes |= flag
                if shape.is_pinned(kind, now):
                    kind.pinned |= flag
        if shape.kinds:
            self.matched |= flag
            self.hopeful |= flag
            self.may_preempt |= flag

    def too_large(self, kind: Kind, room: Room) -> int:
        """The shapes that do not fit in that room on a node of the kind."""
        scales = self.scales
        cpus = scales["cpus"]
        found = (
            cpus.above(room[0]) | scales["memory"].above(room[1] >> 20) | scales["disk"].above(room[2] >> 20)
        )
        for name, free, share in zip(("memory", "disk"), room[1:], kind.core, strict=False):
            if free < share * room[0] and (unsized := self.tagged("unsized", name)):
                found |= unsized & cpus.above(free // share)
        if kind.extras:
            extras = dict(zip(kind.extras, room[3:], strict=True))
            found |= scales["gpus"].above(max([extras[GPU + name] for name in kind.machine.gpus], default=0))
            for name, free in extras.items():
                found |= scales[_EXTRA + name].above(free)
        return found

    def too_long(self, seconds: float) -> int:
        return 0 if seconds == inf else self.tagged("endless") | self.scales["walltime"].above(int(seconds))

    def shut_out(self, kind: Kind, now: float) -> int:
        """`matching.is_shut_out`, for all shapes at once."""
        found = 0
        for name, booking in kind.bookings:
            own = self.tagged("reservation", name)
            if now < booking.start:
                found |= own | self.scales["walltime"].above(int(booking.start - now))
                if booking.start - now < NOTICE:
                    found |= self.tagged("endless") & self.tagged("reservation")
            else:
                found |= ~own if now < booking.end else own
        return found

    def _toggle(self, shape: Shape) -> None:
        if shape.layout:
            self.gangs ^= 1 << shape.bit
            if not self.layouts.pop(shape.bit, None):
                self.layouts[shape.bit] = shape.layout
        self._toggled.append(shape)
        if len(self._toggled) >= _TOGGLED_AT_ONCE:
            self._catch_up()

    def _catch_up(self) -> None:
        """Shapes that come or go together mostly have bits that are close, so their changes are short masks."""
        toggled, self._toggled = self._toggled, []
        lowest = min([shape.bit for shape in toggled])
        scales, tags = defaultdict[str, Scale](Scale), defaultdict[tuple[str, str], int](int)
        for shape in toggled:
            flag = 1 << shape.bit - lowest
            for name, value in _measures(shape.demand).items():
                if value:
                    scales[name].toggle(flag, value)
            for tag in _tags_of(shape):
                tags[tag] ^= flag
        for name, scale in scales.items():
            self._scales[name].merge(scale, lowest)
        for tag, flags in tags.items():
            if mask := self._tags.pop(tag, 0) ^ flags << lowest:
                self._tags[tag] = mask


def _measures(demand: Demand) -> dict[str, int]:
    values = load(request := demand.request, demand.licences)
    values["disk"], values["walltime"] = -(-request.disk >> 20), demand.walltime
    for name, count in extras_of(request):
        values[_EXTRA + name] = count
    return values


def _tags_of(shape: Shape) -> Iterator[tuple[str, str]]:
    demand, layout = shape.demand, shape.layout
    yield from (("queue", demand.queue), ("host", demand.host), ("reservation", demand.reservation))
    if not (demand.request.memory or demand.ceiling[0]):
        yield "unsized", "memory"
    if not (demand.request.disk or demand.ceiling[1]):
        yield "unsized", "disk"
    if not demand.walltime:
        yield "endless", ""
    if shape.volatile:
        yield "volatile", ""
    elif not all(matcher.is_uniform for matcher in (shape, *shape.matchers)):
        yield "named", ""
    if layout and not any(part.demand.requirements or demand.rank for part in shape.matchers):
        yield "plain gang", ""
    if demand.payer and not layout:
        yield "payer", ""
    for name in shape.named or ():
        yield "names", name
