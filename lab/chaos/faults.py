"""The faults. Each acts only on the lab's own nodes, and undoes itself."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from itertools import combinations, count
from random import Random

from lab import containers
from lab.chaos.crew import Crew
from lab.chaos.evidence import Diary
from lab.chaos.site import BIN, CE, DATABASE, SUBMIT, WORKERS, Site
from lab.shell import LabError, succeeds

KINDS = ("kill", "stop", "reboot", "cut", "full", "hang", "database")
#: A cut that answers with resets breaks a link at once, and the lease of inventory/ runs from then.
#: A silent one is noticed only after five heartbeats of 15 seconds.
_OUTLASTS_LEASE, _OUTLASTS_HEARTBEATS = 25.0, 100.0
#: To undo a fault, on a node that another fault has switched off.
_BOOT_SECONDS = 600

#: A fault's fields but for its number.
_Card = tuple[str, str, str, float, str]


@dataclass(frozen=True)
class Fault:
    number: int
    kind: str
    host: str
    #: The kind of process, the way of a cut, or what is done to the database.
    detail: str = ""
    seconds: float = 0
    #: The other end of a cut.
    peer: str = ""


def faults(site: Site, kinds: Collection[str], chance: Random) -> Iterator[Fault]:
    """Dealt from a deck, so that each sort comes up once before any comes up again."""
    numbers = count()
    while True:
        deck = [card for card in _deck(site, chance) if not _names(card).isdisjoint(kinds)]
        yield from (Fault(next(numbers), *card) for card in chance.sample(deck, len(deck)))


def check_kinds(site: Site, kinds: Collection[str]) -> None:
    known = {name for card in _deck(site, Random()) for name in _names(card)}
    if unknown := sorted(set(kinds) - known):
        raise LabError(
            f"this site has no faults called {', '.join(unknown)}; it has {', '.join(sorted(known))}"
        )


def _names(card: _Card) -> set[str]:
    kind, _, detail, _, _ = card
    return {kind, f"{kind}-{detail}".rstrip("-")}


def _deck(site: Site, chance: Random) -> Iterator[_Card]:
    def brief() -> float:
        return round(chance.uniform(1, 8), 1)

    pick, with_jobs = chance.choice, (*WORKERS, *WORKERS, SUBMIT)
    processes = [
        *(("head", (host,)) for host in site.heads * 2),
        *(("agent", hosts) for hosts in ((SUBMIT,), (SUBMIT,), (CE,), site.heads)),
        *((name, WORKERS) for name in ("worker", "worker", "worker", "keeper", "init", "init", "helper")),
        *((name, (SUBMIT,)) for name in ("keeper", "fork-server", "helper", "helper", "dagman")),
        ("fork-server", with_jobs),
        ("fork-server", WORKERS),
        ("ce", (CE,)),
        ("ce", (CE,)),
        ("portal", site.heads),
        *(("database", (host,)) for host in site.databases),
    ]
    for name, hosts in processes:
        yield "kill", pick(hosts), name, 0, ""
        yield "stop", pick(hosts), name, brief(), ""
    for host, seconds in (
        (pick(WORKERS), 0.0),
        (pick(WORKERS), _OUTLASTS_LEASE),
        (pick((*site.heads, CE)), 0.0),
    ):
        yield "reboot", host, "", seconds, ""
    talkers = [pair for pair in combinations(site.hosts, 2) if not set(pair) <= set(WORKERS)]
    for way in ("one-way", "both-ways", "reset") * 4:
        host, peer = chance.sample(pick(talkers), 2)
        yield "cut", host, way, brief(), peer
    for host, way, seconds in (
        (pick(WORKERS[:-1]), "from-heads", _OUTLASTS_LEASE),
        (pick(WORKERS[:-1]), "from-heads", _OUTLASTS_LEASE),
        (pick(WORKERS), "silently-from-heads", _OUTLASTS_HEARTBEATS),
    ):
        yield "cut", host, way, seconds, ""
    yield "cut", pick(WORKERS), "both-ways", _OUTLASTS_LEASE, SUBMIT
    for host in (*site.heads, *site.databases, SUBMIT, SUBMIT, CE, pick(WORKERS), pick(WORKERS)):
        yield "full", host, "", brief(), ""
    for host, seconds in ((SUBMIT, brief()), (SUBMIT, _OUTLASTS_LEASE), (pick(WORKERS), _OUTLASTS_LEASE)):
        yield "hang", host, "", seconds, ""
    for host in site.databases:
        yield from (("database", host, how, 0, "") for how in ("restart", "restart", "kill"))
        yield "cut", pick(site.heads), "both-ways", _OUTLASTS_LEASE, host


class Saboteur:
    def __init__(self, site: Site, diary: Diary, crew: Crew) -> None:
        self._site, self._diary, self._crew = site, diary, crew
        self._under_way: dict[Fault, threading.Thread] = {}
        self._power = threading.Lock()
        #: By kind, the faults that took effect.
        self.struck = Counter[str]()
        #: The workers that have no power, and so certainly run no job.
        self.off: set[str] = set()
        crew.at_end(self._power.acquire)  # No node starts while the lab is being removed.

    @property
    def is_busy(self) -> bool:
        return any(thread.is_alive() for thread in self._under_way.values())

    def start(self, fault: Fault) -> bool:
        """Not if one like it is under way on that host, or the host is rebooting."""
        self._under_way = {other: thread for other, thread in self._under_way.items() if thread.is_alive()}
        for other in self._under_way:
            is_alike = (other.kind, other.detail, other.peer) == (fault.kind, fault.detail, fault.peer)
            if other.host == fault.host and (is_alike or other.kind == "reboot"):
                return False
        self._under_way[fault] = self._crew.start(getattr(self, f"_{fault.kind}"), fault)
        return True

    def _note(self, fault: Fault, began: float) -> None:
        self._diary.note("fault", **asdict(fault), began=began)
        self.struck.update([fault.kind])

    @contextmanager
    def _striking(self, fault: Fault) -> Iterator[Callable[[], None]]:
        """Gives what to call once it has taken effect. Another fault may have taken its host away."""
        began = time.time()
        with suppress(LabError):
            yield lambda: self._note(fault, began)

    def _undo(self, host: str, command: str) -> None:
        deadline = time.monotonic() + _BOOT_SECONDS
        while not succeeds(*self._site.lab.ssh(f"root@{host}", command)) and self._crew.rests(1):
            if time.monotonic() > deadline:
                raise LabError(f"cannot undo a fault on {host}: {command}")

    def _kill(self, fault: Fault) -> None:
        command = f"python3 -IS {BIN}/processes.py {fault.detail} {fault.number} {fault.seconds or ''}"
        with self._striking(fault) as struck:
            if self._site.on(fault.host, command):
                struck()

    _stop = _kill

    def _reboot(self, fault: Fault) -> None:
        began = time.time()
        with self._power:
            containers.stop(self._site.lab, fault.host)
        self.off.add(fault.host)
        self._note(fault, began)
        self._crew.rests(fault.seconds)
        self.off.discard(fault.host)
        with self._power:
            containers.start(self._site.lab, fault.host)

    def _cut(self, fault: Fault) -> None:
        lab, table = self._site.lab, f"table ip fault{fault.number}"
        peers = ", ".join(
            containers.address(lab, peer) for peer in ([fault.peer] * bool(fault.peer) or self._site.heads)
        )
        resets = fault.detail in ("reset", "from-heads")
        verdict = "meta l4proto tcp reject with tcp reset" if resets else "drop"
        rules = f"chain arriving {{ type filter hook input priority 0; ip saddr {{ {peers} }} {verdict}; }};"
        if fault.detail != "one-way" and not resets:
            rules += (
                f"chain leaving {{ type filter hook postrouting priority 0; ip daddr {{ {peers} }} drop; }};"
            )
        with self._striking(fault) as struck:
            containers.in_network(lab, fault.host, "nft", f"{table} {{ {rules} }}")
            struck()
            self._crew.rests(fault.seconds)
            containers.in_network(lab, fault.host, "nft", f"delete {table}")

    def _full(self, fault: Fault) -> None:
        fill = "fallocate -l 3G /disk/filler; ! cat /dev/zero >/disk/filler2"
        with self._striking(fault) as struck:
            self._site.on(fault.host, f"mountpoint /disk && {{ {fill}; }}")
            struck()
            self._crew.rests(fault.seconds)
        self._undo(fault.host, "rm -f /disk/filler /disk/filler2")

    def _hang(self, fault: Fault) -> None:
        with self._striking(fault) as struck:
            self._site.on(fault.host, "systemctl kill --signal=STOP lab-slow")
            struck()
            self._crew.rests(fault.seconds)
        self._undo(fault.host, "systemctl kill --signal=CONT lab-slow")

    def _database(self, fault: Fault) -> None:
        verb = "restart" if fault.detail == "restart" else "kill --signal=KILL"
        with self._striking(fault) as struck:
            self._site.on(DATABASE, f"systemctl {verb} roost-database")
            struck()
