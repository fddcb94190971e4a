"""What operators do in an incident, and what is wrong with the site."""

import asyncio
import time
from collections.abc import Iterator

from msgspec.structs import replace

from roost.core.power import Power
from roost.head.access import Asker
from roost.head.engine import Engine
from roost.model.errors import Denied, RoostError, did_you_mean
from roost.model.job import State
from roost.model.node import Pause, Scope
from roost.model.spec import TESTER, JobArray
from roost.model.units import format_duration
from roost.wire import calls

_DAY = 86400
#: A rollout renews certificates long before this.
_EXPIRY_WARNING = 90 * _DAY
_KNOCK_SECONDS = 2


def pause(engine: Engine, asker: Asker, request: calls.SetPause) -> calls.Done:
    scope, user, now = request.scope, asker.caller.user, engine.clock.now()
    asker.check_operator()
    workers = engine.worker_names()
    if scope.kind == "node" and scope.name not in workers and scope not in engine.scheduler.pauses:
        raise RoostError(f"the inventory has no worker {scope.name}{did_you_mean(scope.name, workers)}")
    queues = list(engine.config.settings.queues)
    if scope.kind == "queue" and scope.name not in queues and scope not in engine.scheduler.pauses:
        raise RoostError(f"the site has no queue {scope.name}{did_you_mean(scope.name, queues)}")
    deadline = None if request.grace is None else now + request.grace
    engine.scheduler.set_pause(
        scope,
        None
        if request.lift
        else Pause(request.reason, user, now, deadline, request.kill, request.until_empty),
        now,
    )
    return calls.Done()


def reserve(engine: Engine, asker: Asker, request: calls.SetReservation) -> calls.Done:
    asker.check_operator()
    user, new = asker.caller.user, request.reservation
    engine.scheduler.calendar.set(
        request.name, new and replace(new, by=user), time.time(), force=request.force
    )
    return calls.Done()


def wake(power: Power, asker: Asker, request: calls.Wake) -> calls.Done:
    asker.check_operator()
    switches = power.state.switches
    if unknown := next((name for name in request.nodes if name not in switches), None):
        raise RoostError(f"no worker {unknown} has a start command{did_you_mean(unknown, list(switches))}")
    for name in request.nodes:
        switches[name].awake_until = time.time() + request.seconds
        if switches[name].phase == "off":
            switches[name].retry_at = 0
    return calls.Done()


def check_tests(engine: Engine, asker: Asker, arrays: list[JobArray]) -> None:
    """Test jobs pass every queue and limit."""
    if not asker.may_test or not (asker.may_submit or asker.caller.user == TESTER):
        raise Denied("only an operator may test workers; see roost_operators and roost_operator_hosts")
    for array in arrays:
        if array.spec.test_node not in engine.workers:
            raise RoostError(f"the worker {array.spec.test_node!r} is absent, so it cannot be tested")


async def status(engine: Engine, power: Power) -> calls.Status:
    scheduler, portal = engine.scheduler, await _portal(engine)
    pauses = scheduler.pauses.items()
    problems = [
        *_hosts(engine, power),
        *((str(scope), found.describe(scope)) for scope, found in pauses if scope.kind == "node"),
        *_stuck_jobs(engine),
        *beyond_workers(engine),
        *portal,
    ]
    return calls.Status(+scheduler.moves.states, problems, engine.tenure.heads)


def beyond_workers(engine: Engine) -> Iterator[tuple[str, str]]:
    """The problems that no worker's state shows, and that are found without visiting jobs."""
    if not engine.scheduler.board.fleet.enlisted:
        yield str(Scope("site")), "the inventory has no workers"
    yield from ((name, "its agent is not connected") for name in absent_agents(engine))
    for name, strays in engine.strays.items():
        if strays:
            yield name, f"processes outside jobs: {', '.join(f'{n} of {user}' for user, n in strays.items())}"
    for scope, found in engine.scheduler.pauses.items():
        if scope.kind != "node":
            yield str(scope), found.describe(scope)
    for name in engine.tenure.absent_standbys(engine.config):
        yield name, "it is not standing by, so no head could take over"
    if engine.tenure.warning:
        yield "database", engine.tenure.warning
    yield from _reservations(engine)
    yield from _certificates(engine)
    yield from engine.leases.problems()
    if engine.history_trouble:
        yield "history", engine.history_trouble
    if engine.mail_trouble:
        yield "mail", engine.mail_trouble


def absent_agents(engine: Engine) -> list[str]:
    present = engine.scheduler.board.gates.present_hosts
    return [
        name
        for name, member in engine.config.members.items()
        if "agent" in member.kinds and name not in present and not member.outside
    ]


def _hosts(engine: Engine, power: Power) -> Iterator[tuple[str, str]]:
    switches = power.state.switches
    yield from ((name, switch.problem) for name, switch in switches.items() if switch.problem)
    for name in engine.worker_names():
        node = engine.scheduler.board.fleet.node(name)
        if not node.up and name in switches and switches[name].phase != "on":
            continue
        if not node.up:
            yield name, "absent" if node.kind else "has never joined"
        elif problem := engine.scheduler.sick.get(name):
            yield name, f"unhealthy: {problem}"


async def _portal(engine: Engine) -> list[tuple[str, str]]:
    """It holds no connection to the head, so the head knocks."""
    if port := engine.config.portal_port:
        try:
            async with asyncio.timeout(_KNOCK_SECONDS):
                (await asyncio.open_connection("127.0.0.1", port))[1].close()
        except OSError:
            return [(engine.config.name, f"its portal is not listening on port {port}")]
    return []


def _reservations(engine: Engine) -> Iterator[tuple[str, str]]:
    """The inventory's were not checked as an operator's are, and workers come and go."""
    for name, reservation in engine.scheduler.board.reservations.items():
        if problem := engine.scheduler.calendar.misnamed(reservation):
            yield f"reservation {name}", problem


def _certificates(engine: Engine) -> Iterator[tuple[str, str]]:
    for name, expiry in sorted(engine.expiries.items()):
        if name in engine.config.members and (left := expiry - time.time()) < _EXPIRY_WARNING:
            when = f"expires in {format_duration(left // _DAY * _DAY or left)}" if left > 0 else "has expired"
            yield name, f"its certificate {when}; run site.yml to renew it"


def _stuck_jobs(engine: Engine) -> Iterator[tuple[str, str]]:
    for name, attempts in engine.scheduler.placed.items():
        if lost := sum(jobs.state is State.LOST for jobs in attempts.values()):
            yield name, f"jobs lost with it: {lost}"
        if kept := sum(jobs.state is State.HELD for jobs in attempts.values()):
            yield name, f"jobs whose output it could not deliver: {kept}"
