"""What something that powers workers up and down needs to know. `Node.idle_since` is the other half."""

from collections import Counter
from collections.abc import Iterable

from roost.policy.board import Board
from roost.policy.fleet import Node, fits, minus
from roost.policy.quotas import Quota
from roost.policy.search import kinds_for


def wanted(board: Board, names: Iterable[str], now: float) -> list[str]:
    """Those of the absent workers that waiting jobs would start on, limits considered. It changes nothing.

    Earlier names are preferred, so list first the workers that are already starting.
    """
    nodes = [board.fleet.nodes[name] for name in names if name in board.fleet.nodes]
    rooms = {node: node.room for node in nodes if node.kind and not node.up and not node.barred}
    mask = board.eligible() & board.suited(node.kind for node in rooms if node.kind)
    used: dict[Node, None] = {}
    taken: Counter[Quota] = Counter()
    lines = [line for line in board.backlog.lines() if mask >> line.bit & 1] if mask else []
    for line in sorted(lines, key=lambda line: (-line.party.queue.priority, line.turn)):
        shape, left = line.shape, line.count
        for claim in board.claims.of(line):  # Their jobs would start on whichever node is ready first.
            taken.subtract(dict(line.party.loads(claim.grant, shape.demand.licences)))
        if line.party.account.user in board.gates.paused_owners:
            continue
        kinds = kinds_for(board, shape, now)
        for node in list(rooms):
            if not left or node.kind not in kinds or shape.rank(node, rooms[node], now) is None:
                continue
            assert node.kind
            for grant, need in shape.offers(node.kind):
                loads = line.party.loads(grant, shape.demand.licences)
                while (
                    left and fits(need, rooms[node]) and all(q.has_room(taken[q] + n) for q, n in loads if n)
                ):
                    left, rooms[node], used[node] = left - 1, minus(rooms[node], need), None
                    taken.update(dict(loads))
            if rooms[node][0] <= 0:
                del rooms[node]
        if not rooms:
            break
    return [node.name for node in nodes if node in used]
