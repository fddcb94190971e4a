"""Whose job starts next. The user with the fewest running cores goes first; then priority, then age."""

from collections.abc import Iterator, Mapping
from heapq import heapify, heappop, heappush, heapreplace

from roost.model.job import Jobs
from roost.model.spec import Chunk
from roost.policy.backlog import Backlog, Line, Turn
from roost.policy.fleet import Fleet

#: With more freed nodes than this, the fleet's index is quicker than trying each.
_FEW = 8


def plan(
    backlog: Backlog, fleet: Fleet, running_cpus: Mapping[str, int], now: float
) -> Iterator[tuple[Jobs, str, Chunk]]:
    """Yield a range whose first job is to start, the node, and the grant.

    The caller applies each placement before it asks for the next. If it stops early, a later plan
    carries on from there.
    """
    freed, untried = fleet.freed, backlog.untried
    by_owner: dict[str, list[tuple[Turn, Line]]] = {}
    for line in backlog.lines.values() if freed else untried:
        by_owner.setdefault(line.owner, []).append((line.next_turn(), line))
    for lines in by_owner.values():
        heapify(lines)
    owners = [(running_cpus.get(owner, 0), lines[0][0], owner) for owner, lines in by_owner.items()]
    heapify(owners)

    while owners and (freed or untried):
        owner = heappop(owners)[2]
        lines = by_owner[owner]
        turn, line = lines[0]
        among = None if line in untried or len(freed) > _FEW else freed.values()
        match = line.matcher.best(fleet, among, now)
        if match:
            yield line.members[turn], match[0].name, match[1]
        else:
            untried.pop(line, None)
        if match and line.members:
            heapreplace(lines, (line.next_turn(), line))
        else:
            heappop(lines)
        if lines:
            heappush(owners, (running_cpus.get(owner, 0), lines[0][0], owner))
    freed.clear()
