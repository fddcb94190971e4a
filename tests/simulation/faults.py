"""What goes wrong. Each seed has its own choice of kinds, as a few that come often reach further than all at once."""

import os
from collections import Counter

from tests.simulation.site import LEASE_SECONDS, WORKERS

_KINDS = (
    "crash",
    "crash_in_commit",
    "terminate",
    "reboot",
    "pause",
    "reset",
    "cut",
    "isolate",
    "strand",
    "full_disk",
    "jump",
)


class Faults:
    def __init__(self, site, disk, kinds):
        self._site, self._disk = site, disk
        self._world, self._random = site.world, site.world.random
        every = (*_KINDS, "restart_database") if site.database else _KINDS
        self._kinds = kinds or self._random.sample(every, self._random.randint(2, len(every)))
        self._world.network.lateness = self._random.choice([0, 0.01, 0.05])
        self.counts = Counter()
        #: By host: a fault, and in how many of its daemon's busy steps that comes.
        self._fuses = {}
        self._has_news = set()
        self._stranded_until = 0.0

    def strike(self):
        kind = self._random.choice(self._kinds)
        name = self._random.choice([*self._site.roles, *self._site.heads])
        fault = getattr(self, f"_{kind}")
        if kind in ("crash", "terminate", "reboot", "pause", "reset") and self._random.random() < 0.7:
            self._fuses[name] = [self._random.randint(1, 40), kind, fault]
        else:
            self._do(kind, fault, name)

    def stop(self):
        self._world.note("the faults stop")
        self._fuses.clear()
        self._disk.on_statement = lambda: None
        self._world.network.lateness = 0

    def see_message(self, name):
        """A fault at a random time would mostly find its daemon idle, so a fuse is lit by news for it."""
        if name in self._fuses:
            self._has_news.add(name)

    def see_step(self, process):
        name = process.host.name
        if name in self._has_news and (fuse := self._fuses.get(name)):
            fuse[0] -= 1
            if not fuse[0]:
                self._has_news.remove(name)
                self._world.after(0, self._do, *self._fuses.pop(name)[1:], name)

    def _do(self, kind, fault, name):
        if self._world.hosts[name].is_up:
            self.counts[kind] += 1
            self._world.note(f"FAULT: {kind}, {name}")
            fault(name)

    def _while(self):
        return self._random.choice([0.1, 1, 4, LEASE_SECONDS * 0.8, LEASE_SECONDS * 2])

    def _crash(self, name):
        self._site.kill(name, self._while())

    def _terminate(self, name):
        """As SIGTERM does. A head would wait for its threads, which are not real here."""
        if name not in self._site.heads:
            self._site.daemons[name].terminate()
        self._world.after(self._random.random(), self._crash, name)

    def _crash_in_commit(self, _):
        """Amid the statements of a transaction, or just after it."""

        def crash():
            self._disk.on_statement = lambda: None
            delay = self._random.choice([0, self._random.random() / 200])
            self._world.after(delay, self._crash, self._world.current.host.name)

        self._disk.on_statement = crash

    def _reboot(self, name):
        host = self._world.hosts[name]
        host.power_off()
        for path in self._site.records(name):  # They are not synced.
            if (fate := self._random.random()) < 0.15:
                os.unlink(path)
            elif fate < 0.3 and os.path.isfile(path):
                os.truncate(path, self._random.randint(0, os.path.getsize(path)))

        def boot():
            host.power_on()
            self._site.start(name)
            self._world.network.retransmit()

        self._world.after(self._while() + 2, boot)

    def _pause(self, name):
        self._site.daemons[name].pause(self._random.choice([self._while(), 90]))

    def _reset(self, name):
        for end in self._world.network.open_ends():
            if name in (end.process.host.name, end.peer.process.host.name) and self._random.random() < 0.7:
                self._random.choice([end, end.peer]).sever()

    def _cut(self, name):
        """One way or both, to one other host."""
        other = self._random.choice([other for other in self._world.hosts if other != name])
        seconds = self._random.choice([self._while(), 110])
        for way in self._random.sample([(name, other), (other, name)], self._random.randint(1, 2)):
            self._world.network.cut(*way, seconds)

    def _isolate(self, name):
        seconds = self._random.choice([0.8, 1.5, 3, 5]) * LEASE_SECONDS
        self._part(name, self._random.choice([self._world.hosts, self._site.heads]), seconds)

    def _strand(self, _):
        """The largest worker loses the heads, but not the agents, while others are free to run its jobs again."""
        name = max(WORKERS, key=WORKERS.get)
        if self._world.now > self._stranded_until + LEASE_SECONDS:
            self._stranded_until = self._world.now + 2 * LEASE_SECONDS
            self._part(name, self._site.heads, 2 * LEASE_SECONDS)

    def _part(self, name, others, seconds):
        """They learn of it at once, so leases run out while its jobs go on."""
        for other in others:
            self._world.network.cut(name, other, seconds)
            self._world.network.cut(other, name, seconds)
        for end in self._world.network.open_ends():
            for near in (end, end.peer):
                if near.process.host.name == name and near.peer.process.host.name in others:
                    near.peer.sever()

    def _full_disk(self, name):
        self._disk.full_until[name] = self._world.now + self._while()

    def _jump(self, name):
        step = self._random.choice([-1, 1]) * self._random.choice([30, 7200, 400 * 86400])
        self._world.note(f"the clock of {name} jumps by {step}")
        self._world.hosts[name].error += step

    def _restart_database(self, _):
        self._site.database.restart(self._while())
