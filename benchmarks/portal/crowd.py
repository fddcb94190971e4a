"""Makes a personal pool look like a large site: machines, others' jobs, and a year's figures."""

import math
import random
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import yaml

from roost.config.daemons import HeadConfig
from roost.core.ledger import Changes
from roost.model import trends
from roost.model.job import Jobs, State, Submission
from roost.model.node import Machine, Property, Sharing
from roost.model.spec import Chunk, JobArray, JobSpec
from roost.model.units import GIB, MIB
from roost.service import read_config
from roost.store.changes import prepare
from roost.store.homes import home_of
from roost.store.places import Home
from roost.store.queue import QueueStore
from roost.store.trends import TrendStore

_SHARES = {"atlas": 40, "biomed": 12, "chemistry": 18, "cms": 25, "genomics": 5}
_TEAMS = {"analysis": 1, "production": 3}
#: A name's start, its part of all workers, its CPUs and its queue.
_RACKS = (("wn", 0.7, 32, "normal"), ("bigmem", 0.2, 64, "long"), ("gpu", 0.1, 16, "gpu"))


def variables(nodes: int) -> dict[str, Any]:
    """The pool's own worker alone serves the default queue. The limits leave some of the others idle."""
    queues: dict[str, Any] = {
        queue: {
            "nodes": [f"{stem}0*"],
            "exclusive": True,
            "max_running_cpus": int(nodes * part * cpus * 0.85),
        }
        for stem, part, cpus, queue in _RACKS
    }
    teams = {name: {"share": share} for name, share in _TEAMS.items()}
    return {
        "roost_queues": queues | {"short": {"default": True}},
        "roost_groups": {name: {"share": share, "groups": teams} for name, share in _SHARES.items()},
        "roost_licences": {"matlab": 40, "gaussian": 10},
    }


def _home(pool: Path) -> Home:
    return home_of(read_config(str(pool / "config/head.yml"), HeadConfig))


def add_jobs(pool: Path, count: int, users: int = 500) -> None:
    """Each is a submission of its own. The pool must be stopped."""
    chance, now = random.Random(1), time.time()
    host = yaml.safe_load((pool / "config/head.yml").read_text())["name"]
    with closing(QueueStore(_home(pool) / "queue.db")) as store:
        first, changes = store.load().last_submission + 1, Changes()
        for number in range(first, first + count):
            user, cpus = int(users * chance.random() ** 2), chance.choice((2, 4, 8, 16))
            spec = JobSpec(
                "/",
                chance.choice(("fit", "simulate", "align", "train")),
                chunks=(Chunk(cpus, cpus * chance.choice((2, 4, 6)) * GIB, GIB),),
                walltime=chance.choice((4, 24)) * 3600,
                queue=chance.choices([rack[3] for rack in _RACKS], (6, 3, 1))[0],
                group=f"{list(_SHARES)[user % len(_SHARES)]}/{list(_TEAMS)[user % len(_TEAMS)]}",
                licences=(("matlab", 1),) * (number % 50 == 0),
            )
            owner = f"user{user:03}"
            changes.submissions.append(
                Submission(number, owner, host, now, [JobArray(spec, 1)], owner, count=1)
            )
            changes.live[number, 1] = Jobs(number, 0, 1, 0, State.WAITING, now)
            changes.usage[spec.group, owner] = (
                _SHARES[spec.group.partition("/")[0]] * chance.uniform(1e9, 3e9),
                now,
            )
        store.commit(prepare(changes))


def add_past(pool: Path, nodes: int) -> None:
    """A sample in every step of every span, but for an outage some hours ago."""
    now, cpus = time.time(), sum(nodes * part * size for _, part, size, _ in _RACKS)
    moments = {now - step * scale.seconds for scale in trends.SCALES.values() for step in range(scale.steps)}
    with closing(TrendStore(_home(pool) / "trends.db")) as store:
        for moment in sorted(moments):
            if not 15 < (now - moment) / 3600 < 15.7:
                store.add(moment, _sample((now - moment) / 3600, cpus))


def _sample(hours: float, cpus: float) -> trends.Sample:
    def swell(phase: int, period: float) -> float:
        return 1 + 0.35 * math.sin(hours / period + 2 * phase) + 0.1 * math.sin(3.7 * hours / period + phase)

    def loads(weights: dict[str, int]) -> dict[str, tuple[float, ...]]:
        parts = {name: weight * swell(n, 3) for n, (name, weight) in enumerate(weights.items())}
        busy = cpus * (0.62 + 0.22 * swell(0, 2.3)) / sum(parts.values())
        return {
            name: (part * busy, part * busy * swell(n, 1.7) ** 2 / 2)
            for n, (name, part) in enumerate(parts.items())
        }

    def shares(weights: dict[str, int], whole: float) -> dict[str, tuple[float, ...]]:
        targets = {name: whole * weight / sum(weights.values()) for name, weight in weights.items()}
        return {
            name: (target, target * swell(n, 60) ** 0.4, target * swell(n, 9))
            for n, (name, target) in enumerate(targets.items())
        }

    return {
        trends.GROUPS: loads(_SHARES),
        trends.QUEUES: loads({queue: int(100 * part * size) for _, part, size, queue in _RACKS}),
        trends.CAPACITY: {"": (cpus, 0)},
        trends.SHARES: shares(_SHARES, 1),
        **{trends.SHARES + name: shares(_TEAMS, share / 100) for name, share in _SHARES.items()},
    }


def machines(count: int) -> dict[str, Machine]:
    """No two of a hundred have just the same disk."""
    found = {}
    for stem, part, cpus, _ in _RACKS:
        for number in range(1, round(count * part) + 1):
            attributes: dict[str, Property] = {"Arch": "X86_64", "OpSys": "LINUX", "OpSysAndVer": "Debian12"}
            attributes |= {"infiniband": number % 2 == 0, "room": f"hall{number % 3}"}
            total = Chunk(cpus, cpus * 4 * GIB, 900 * GIB + number % 100 * MIB)
            gpus = {"a100": 4} if stem == "gpu" else {}
            found[f"{stem}{number:05}"] = Machine(total, attributes, Sharing(("/",)), gpus=gpus)
    return found
