"""Why a demand is not met: how many workers each condition leaves."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from roost.model.job import Explanation
from roost.model.spec import Chunk
from roost.model.units import format_size
from roost.policy.fleet import Kind, Node, Room
from roost.policy.matching import Matcher, fits, grant_on, has_shared_paths


class _Condition(NamedTuple):
    label: str
    #: What to say if no worker is left.
    verdict: str
    test: Callable[[Node, Kind], bool]
    #: Waiting cannot make a worker meet it.
    lasting: bool = True


def explain(matcher: Matcher, workers: Sequence[Node], now: float) -> Explanation:
    demand = matcher.demand
    wanted, paths = _describe(demand.request), ", ".join(demand.needs)

    def holds(kind: Kind, room: Room) -> bool:
        return fits(grant_on(demand.request, kind.machine), room)

    def accepted(node: Node, kind: Kind, room: Room) -> bool:
        return matcher.rank(node.name, kind.machine, room, now) is not None

    conditions = [_Condition(f"have {wanted}", f"no worker has {wanted}", lambda _, k: holds(k, k.whole))]
    if paths:
        verdict = f"no suitable worker shares {paths}"
        conditions += [
            _Condition(f"share {paths}", verdict, lambda _, k: has_shared_paths(demand, k.machine))
        ]
    if demand.requirements:
        verdict = f"no suitable worker meets the requirements {demand.requirements}"
        conditions += [_Condition("meet the requirements", verdict, lambda n, k: accepted(n, k, k.whole))]
    conditions += [
        _Condition("are up", "every suitable worker is absent", lambda n, _: n.up, lasting=False),
        _Condition(
            "take jobs",
            "every suitable worker is drained or unhealthy",
            lambda n, _: not n.barred,
            lasting=False,
        ),
        _Condition(
            "have room now",
            "every suitable worker is busy",
            lambda n, k: holds(k, n.room) and (not matcher.volatile or accepted(n, k, n.room)),
            lasting=False,
        ),
    ]

    left = [(node, node.kind) for node in workers if node.kind]
    all_known = len(left) == len(workers)
    steps = [("have joined", len(left))]
    if not left:
        return Explanation("no worker has joined yet", steps)
    for condition in conditions:
        left = [(node, kind) for node, kind in left if condition.test(node, kind)]
        steps.append((condition.label, len(left)))
        if not left:
            return Explanation(condition.verdict, steps, hopeless=all_known and condition.lasting)
    return Explanation("it is about to start", steps)


def _describe(request: Chunk) -> str:
    parts = [f"{request.cpus} CPU{'s' * (request.cpus > 1)}"]
    parts += [f"{format_size(request.memory)} of memory"] * bool(request.memory)
    parts += [f"{format_size(request.disk)} of disk"] * bool(request.disk)
    return " and ".join(parts)
