"""When to start and stop elastic workers. The caller stores `state`, and then runs the commands."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from msgspec import Struct

from roost.config.daemons import Member
from roost.config.power import PowerSettings
from roost.core.scheduler import Scheduler
from roost.model.node import Machine, Scope
from roost.model.units import format_duration
from roost.policy import elastic

#: A worker that still answers this soon after it was stopped is on its way down.
SETTLE_SECONDS = 60


class Switch(Struct, omit_defaults=True):
    phase: Literal["off", "starting", "on", "stopping"] = "off"
    since: float = 0
    #: As they were when it was last seen, so that a machine is stopped even after it has left the inventory.
    settings: PowerSettings = PowerSettings()
    model: str = ""
    #: What last went wrong, and until when nothing is tried again.
    problem: str = ""
    retry_at: float = 0
    awake_until: float = 0
    #: Of a machine that enrols: its token's serial number, and what the token was spent on. None: not known.
    token: str = ""
    certificate: str | None = None


class PowerState(Struct):
    switches: dict[str, Switch] = {}
    #: What machines that enrol with the same settings have been seen to offer.
    models: dict[str, Machine] = {}


class Command(NamedTuple):
    verb: Literal["start", "stop"]
    node: str


class Power:
    def __init__(self, scheduler: Scheduler, state: PowerState) -> None:
        self._scheduler, self.state = scheduler, state
        self._running: set[str] = set()
        #: Counted from this head's start, since workers cannot be blamed for its absence.
        self._missed_at: dict[str, float] = {}

    def step(self, members: Mapping[str, Member], now: float) -> list[Command]:
        switches = self.state.switches
        self._follow(members)
        commands = [
            self._begin("stop", name, now)
            for name in switches
            if name not in self._running and self._must_stop(name, name in members, now)
        ]
        self._teach(members)
        return commands + [self._begin("start", name, now) for name in self._to_start(members, now)]

    def finished(self, command: Command, problem: str, now: float) -> None:
        """`problem` says how the command failed, if it did."""
        self._running.remove(command.node)
        switch = self.state.switches.get(command.node)
        if switch is None:
            return
        if problem:
            self._blame(switch, f"its {command.verb} command {problem}", now)
        if command.verb == "stop" and problem:
            switch.phase, switch.since = "on", now
        elif command.verb == "stop":
            switch.phase, switch.since, switch.certificate = "off", now, ""
        elif problem and switch.phase == "starting":
            switch.phase = "stopping"  # Half a machine may be there, and cost money.

    def count_starting(self) -> int:
        return sum(switch.phase == "starting" for switch in self.state.switches.values())

    def is_going_down(self, name: str, now: float) -> bool:
        switch = self.state.switches.get(name)
        if switch is None:
            return False
        return switch.phase == "stopping" or (switch.phase == "off" and now < switch.since + SETTLE_SECONDS)

    def _follow(self, members: Mapping[str, Member]) -> None:
        """Take up the inventory."""
        switches = self.state.switches
        for name, member in members.items():
            if member.power:
                switch = switches.get(name) or switches.setdefault(name, Switch())
                switch.settings = member.power
                switch.model = member.model if switch.phase == "off" or not member.model else switch.model
            elif name in switches:
                del switches[name]
        for name in switches.keys() - members.keys():
            if switches[name].phase == "off" or not switches[name].model:
                del switches[name]

    def _must_stop(self, name: str, is_member: bool, now: float) -> bool:
        scheduler, switch = self._scheduler, self.state.switches[name]
        node, rules = scheduler.board.fleet.node(name), switch.settings
        if node.up:
            self._missed_at.pop(name, None)
            if switch.phase in ("off", "starting"):
                self._note_joined(switch, node.kind.machine if node.kind else None, now)
        if switch.phase in ("off", "stopping"):
            return switch.phase == "stopping"
        overdue = not node.up and now - self._missed_at.setdefault(name, now) >= rules.boot_time
        if not is_member:
            return now >= switch.retry_at
        if switch.phase == "starting":
            if overdue:
                self._blame(switch, f"it did not join within {format_duration(rules.boot_time)}", now)
            return overdue
        # Someone may be working on a drained machine, unless it is one that is thrown away.
        in_repair = Scope("node", name) in scheduler.pauses and not switch.model
        if name in scheduler.placed or in_repair or now < switch.retry_at:
            return False
        if node.idle_since is None:
            return overdue
        return now >= max(node.idle_since + rules.idle_time, switch.awake_until)

    def _note_joined(self, switch: Switch, machine: Machine | None, now: float) -> None:
        switch.phase, switch.since, switch.problem, switch.retry_at = "on", now, "", 0
        if switch.model and machine:
            self.state.models[switch.model] = machine

    def _teach(self, members: Mapping[str, Member]) -> None:
        """A machine that does not exist yet is taken to be like the last of its model."""
        board, models = self._scheduler.board, self.state.models
        for model in models.keys() - {member.model for member in members.values()}:
            del models[model]
        for name, switch in self.state.switches.items():
            if switch.model and switch.phase in ("off", "starting"):
                node, machine = board.fleet.node(name), models.get(switch.model)
                if machine != (node.kind.machine if node.kind else None):
                    board.describe(node, machine)

    def _to_start(self, members: Mapping[str, Member], now: float) -> Iterator[str]:
        scheduler, switches = self._scheduler, self.state.switches
        starting = [name for name, switch in switches.items() if switch.phase == "starting"]
        # Where one machine of a model has just failed, the others would fail alike, and each may cost money.
        failing = {switch.model for switch in switches.values() if switch.model and now < switch.retry_at}
        ready = [
            name
            for name, switch in switches.items()
            if switch.phase == "off"
            and now >= switch.retry_at
            and switch.model not in failing
            and Scope("node", name) not in scheduler.pauses
        ]
        ready.sort(key=lambda name: (bool(switches[name].model), bool(switches[name].problem), name))
        wanted = set(elastic.wanted(scheduler.board, starting + ready, now))
        known = {"", *self.state.models, *(switches[name].model for name in starting)}
        for name in ready:
            if name in wanted or now < switches[name].awake_until or members[name].model not in known:
                known.add(members[name].model)
                yield name

    def _begin(self, verb: Literal["start", "stop"], name: str, now: float) -> Command:
        switch = self.state.switches[name]
        switch.phase, switch.since, switch.token = "starting" if verb == "start" else "stopping", now, ""
        self._running.add(name)
        self._missed_at[name] = now
        if verb == "start":
            switch.certificate = ""
        else:
            self._scheduler.node_left(name)
        return Command(verb, name)

    def _blame(self, switch: Switch, problem: str, now: float) -> None:
        switch.problem, switch.retry_at = problem, now + switch.settings.boot_time
