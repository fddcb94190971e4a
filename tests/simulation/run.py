"""One run: work and faults for a while, then calm until everything has ended."""

import multiprocessing
import os
import tempfile
import traceback
from collections import Counter
from typing import NamedTuple

from tests.simulation import edges, planted, poison
from tests.simulation.disk import Disk
from tests.simulation.faults import Faults
from tests.simulation.network import Network
from tests.simulation.oracle import Oracle
from tests.simulation.patching import replace
from tests.simulation.programs import Kernel
from tests.simulation.reckoning import Reckoning
from tests.simulation.site import Site
from tests.simulation.users import PART, Users
from tests.simulation.world import World

from roost.head import staging

_STORM_SECONDS, _COMMANDS, _FAULTS = 90, 45, 14
_CALM_SECONDS, _TIDY_SECONDS = 600, 15
_TAIL = 40


class Result(NamedTuple):
    seed: int
    plant: str
    #: Empty if every invariant held.
    failure: str
    trace: list[str]
    #: How often things of interest happened.
    counts: Counter

    def report(self, tail=True):
        replay = f"python -m tests.simulation --seed {self.seed} --trace"
        replay += f" --plant {self.plant}" if self.plant else ""
        return "\n".join(
            (*self.trace[-_TAIL:] * tail, f"seed {self.seed}: {self.failure}", f"Replay it: {replay}")
        )


def simulate(seed, plant=""):
    """In a child process, and in memory."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    leave = os._exit

    def child(folder):
        theirs.send(_run(seed, plant, folder))
        leave(0)

    with tempfile.TemporaryDirectory(prefix="roost-sim-", dir="/dev/shm") as folder:
        process = context.Process(target=child, args=(folder,))
        process.start()
        theirs.close()
        try:
            return ours.recv()
        finally:
            process.kill()
            process.join()


def _run(seed, plant, folder):
    world, counts = World(seed), Counter()
    try:
        _play(world, folder, plant, counts)
    except Exception as error:
        world.check(False, f"the simulation itself raised {error!r}\n{traceback.format_exc()}")
    counts["events"] = world.events
    return Result(seed, plant, world.failure, [line.replace(folder, "") for line in world.trace], counts)


def _play(world, folder, plant, counts):
    network, disk = Network(world), Disk(world)
    site = Site(world, folder, disk)
    oracle = Oracle(site)
    reckoning = Reckoning(site, oracle)
    edges.install(world, Kernel(world, oracle))
    poison.install()
    replace(staging, RANGES=PART)
    if site.database:
        site.database.install()
        replace(os, execve=lambda *_: site.kill(world.current.host.name, 0.3))
    do_plant, kinds = planted.FAULTS.get(plant, (lambda: None, ()))
    do_plant()
    users, faults = Users(site, oracle), Faults(site, disk, kinds)

    def see_step(process):
        oracle.see_step(process)
        faults.see_step(process)

    def see_message(end, data):
        if oracle.see_message(end, data):
            faults.see_message(end.peer.process.host.name)

    world.after_step, network.on_send, disk.on_commit = see_step, see_message, oracle.see_commit
    for name in site.roles:
        site.start(name)
    for action, times in ((users.act, _COMMANDS), (faults.strike, _FAULTS)):
        for _ in range(times):
            world.after(world.random.uniform(1, _STORM_SECONDS), action)
    world.after(_STORM_SECONDS, faults.stop)
    world.run(_STORM_SECONDS)
    for _ in range(_CALM_SECONDS // _TIDY_SECONDS):
        users.tidy()
        if world.run(_TIDY_SECONDS, until=lambda: not any(reckoning.leftovers())) or world.failure:
            break
    if not world.failure:
        world.check(not any(reckoning.leftovers()), f"left over: {', '.join(reckoning.leftovers())}")
    if not world.failure:
        reckoning.check()
    counts.update(faults.counts + oracle.seen + Counter(jobs=len(oracle.lives)))
