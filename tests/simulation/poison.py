"""Jobs on which the head's own code fails, at several depths, as it would with a bug."""

from msgspec.structs import replace
from tests.simulation.patching import around

from roost.core import periodic
from roost.core.attempts import Attempts
from roost.core.moves import Moves
from roost.model.spec import Periodic
from roost.policy.shapes import Shapes

NAME = "poison"
_UNMATCHABLE = "Memory > 13"


class Poison(Exception):
    """The one exception that a daemon may meet."""


def poisoned(spec, random):
    where = random.choice(["match", "index", "order", "policy"])
    return replace(
        spec,
        name=f"{NAME} {where}",
        requirements=_UNMATCHABLE * (where == "match"),
        periodic=Periodic(hold_if="false"),
    )


def install():
    def fail_if(condition):
        if condition:
            raise Poison

    def match(real, shapes, *arguments):
        for shape in shapes._unmatched:
            fail_if(shape.demand.requirements == _UNMATCHABLE)
        return real(shapes, *arguments)

    def index(real, moves, jobs, now):
        fail_if(jobs.on_node and moves.spec(jobs).name == f"{NAME} index")
        real(moves, jobs, now)

    def start_order(real, attempts, job):
        fail_if(attempts._moves.spec(job).name == f"{NAME} order")
        return real(attempts, job)

    def decide(real, job, rules):
        fail_if(job.spec.name == f"{NAME} policy")
        return real(job, rules)

    around(Shapes, "match", match)
    around(Moves, "index", index)
    around(Attempts, "start_order", start_order)
    around(periodic, "_decide", decide)
