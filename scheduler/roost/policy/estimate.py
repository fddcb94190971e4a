"""When a waiting job may start, if running jobs use all their walltime and nobody else comes first."""

from itertools import islice
from math import inf

from roost.policy.board import Board
from roost.policy.claims import opening, window
from roost.policy.fleet import Kind, Node, Room, fits
from roost.policy.lines import Line
from roost.policy.matching import is_shut_out
from roost.policy.quotas import Quota

#: How many workers are looked at.
_SAMPLE = 1000


def estimate(
    board: Board, line: Line, ahead: int, short: tuple[Quota, int] | None, now: float
) -> float | None:
    """`ahead` jobs of the line go before it. `short` is a quota without room for the job, and what it needs of it."""
    walltime = line.shape.demand.walltime or inf
    if ahead < len(claims := board.claims.of(line)):
        when = max(opening(claims[ahead].node, claims[ahead].need)[0], now)
    else:
        when = _turn(_on_nodes(board, line, ahead + 1, now), ahead, walltime)
        when = max(when, _turn(_in_quota(board, *short), ahead, walltime)) if short else when
    return when if when < inf else None


def _turn(openings: list[float], ahead: int, walltime: float) -> float:
    """Each opening takes one job after another."""
    if not (times := sorted(time for time in openings if time < inf)):
        return inf
    rounds, place = divmod(ahead, len(times))
    return times[place] + rounds * walltime if rounds else times[place]


def _on_nodes(board: Board, line: Line, most: int, now: float) -> list[float]:
    shape, times = line.shape, []
    nodes = ((node, kind) for kind in shape.kinds for node in kind.nodes.values() if node.takes_jobs)
    for node, kind in islice(nodes, _SAMPLE):
        for _, need in shape.offers(kind)[:1] if shape.rank(node, kind.whole, now) is not None else ():
            for copies in range(1, min(most, kind.whole[0] // need[0]) + 1):
                when, room, _ = opening(node, many := tuple([copies * amount for amount in need]))
                if when == inf or not fits(many, room):
                    break
                times.append(_after_bookings(line, kind, _after_claims(line, node, many, max(when, now))))
    return times


def _after_claims(line: Line, node: Node, need: Room, when: float) -> float:
    others, left = [claim for claim in node.claims if claim.line is not line], window(node)
    if not others or not left or left.admits(need, line.shape.demand.walltime, when):
        return when
    return max(
        max(opening(node, one.need)[0], when) + (one.line.shape.demand.walltime or inf) for one in others
    )


def _after_bookings(line: Line, kind: Kind, when: float) -> float:
    edges = sorted(edge for _, one in kind.bookings for edge in (one.start, one.end) if edge > when)
    return next((t for t in (when, *edges) if not is_shut_out(line.shape.demand, kind, t)), inf)


def _in_quota(board: Board, quota: Quota, amount: int) -> list[float]:
    """The times at which it has room for one more such job."""
    ends = sorted(
        (tenant.ends, part)
        for node in board.fleet.nodes.values()
        for tenant in node.tenants.values()
        if not tenant.jobs.kept and (tenant.licences or quota in tenant.party.quotas)
        for other, part in tenant.party.loads(tenant.grant, tenant.licences)
        if other is quota
    )
    times: list[float] = []
    free = quota.limit - quota.used
    for when, part in ends:
        free += part
        times += [when] * (free // amount - len(times))
    return times
