"""Two equal groups saturate a small site with one-core and 8-core jobs."""

import random
from collections import Counter, deque
from collections.abc import Callable
from heapq import heappop, heappush
from math import exp, inf, log
from typing import NamedTuple

from roost.config.policy import Group
from roost.config.settings import HeadSettings
from roost.model.job import Caller
from roost.model.node import Machine
from roost.model.spec import Chunk, JobSpec
from roost.model.units import GIB
from roost.simulate.replay import Job, Site, replay

NODES, CORES = 32, 8
SHORTEST, LONGEST = 600, 12 * 3600
MEAN = (LONGEST - SHORTEST) / log(LONGEST / SHORTEST)
#: Each group's users submit this part of what the site can do, and begin with half a day's worth.
LOAD = 0.75
#: For each group, the sizes of its jobs. Each size makes an equal part of its work.
MIXES: dict[str, dict[str, tuple[int, ...]]] = {
    "one size each": {"a": (1,), "b": (8,)},
    "both sizes each": {"a": (1, 8), "b": (1, 8)},
}


class Result(NamedTuple):
    busy: float
    #: Of the core time that was used.
    first_group: float
    #: Of the cores of all jobs that started.
    large_jobs: float


def workload(mix: dict[str, tuple[int, ...]], seed: int, seconds: float, *, walltimes: bool) -> list[Job]:
    """The one-core jobs come a minute before the others, so that every node starts out in pieces."""
    source, jobs = random.Random(seed), []
    for group, sizes in mix.items():
        for cpus in sizes:
            rate, now = LOAD * NODES * CORES / len(sizes) / cpus / MEAN, -43200.0
            while (now := now + source.expovariate(rate)) < seconds:
                run = exp(source.uniform(log(SHORTEST), log(LONGEST)))
                chunk = Chunk(cpus, 2 * cpus * GIB, cpus * GIB)
                spec = JobSpec("/", "job", chunks=(chunk,), walltime=round(3 * run) if walltimes else 0)
                jobs.append(Job(max(now, 0 if cpus == 1 else 60), run, Caller(group, 1000), spec))
    source.shuffle(jobs)
    return sorted(jobs, key=lambda job: job.submitted)


def roost(jobs: list[Job], seconds: float) -> Result:
    """The real scheduler, with nothing set but the groups."""
    settings = HeadSettings(groups={name: Group(users=(name,)) for name in "ab"})
    machines = {f"wn{n}": Machine(Chunk(CORES, 2 * CORES * GIB, 100 * GIB)) for n in range(NODES)}
    tally = replay(Site("roost", settings, machines), jobs, span=seconds, cut=True)
    started = {cpus: cpus * waits.jobs for cpus, waits in tally.waits().items()}
    return Result(
        tally.utilisation, tally.fairness.parts()["a"][1], started.get(8, 0) / sum(started.values())
    )


def in_order(jobs: list[Job], seconds: float, *, may_pass: bool) -> Result:
    """Jobs go to the first node that fits, oldest first. Unless they `may_pass`, one that fits nowhere stops all."""
    free, arrivals = [CORES] * NODES, deque(jobs)
    waiting: dict[int, deque[tuple[int, Job]]] = {1: deque(), 8: deque()}
    ends: list[tuple[float, int, int]] = []
    used: Counter[str] = Counter()
    started: Counter[int] = Counter()
    while (now := min(arrivals[0].submitted if arrivals else inf, ends[0][0] if ends else inf)) < seconds:
        if ends and ends[0][0] == now:
            _, node, cpus = heappop(ends)
            free[node] += cpus
        else:
            job = arrivals.popleft()
            waiting[job.spec.chunks[0].cpus].append((-len(arrivals), job))
        while heads := [
            (line[0][0], n) for n, line in waiting.items() if line and (n <= max(free) or not may_pass)
        ]:
            if (cpus := min(heads)[1]) > max(free):
                break
            job, node = waiting[cpus].popleft()[1], next(n for n, left in enumerate(free) if left >= cpus)
            free[node] -= cpus
            heappush(ends, (now + job.seconds, node, cpus))
            used[job.owner.user] += round(cpus * min(job.seconds, seconds - now))
            started[cpus] += cpus
    return Result(
        used.total() / (NODES * CORES * seconds), used["a"] / used.total(), started[8] / started.total()
    )


def report(seeds: int, days: int) -> None:
    policies: list[tuple[str, bool, Callable[[list[Job], float], Result]]] = [
        ("Roost, walltimes 3x", True, roost),
        ("Roost, no walltimes", False, roost),
        ("First come, first served", False, lambda jobs, end: in_order(jobs, end, may_pass=False)),
        ("First fit", False, lambda jobs, end: in_order(jobs, end, may_pass=True)),
    ]
    print(
        f"\n| Groups | Policy | Cores busy | First group's part | 8-core jobs' part of starts |\n{'|---' * 5}|"
    )
    for label, mix in MIXES.items():
        for name, walltimes, policy in policies:
            end = days * 86400
            results = [policy(workload(mix, seed, end, walltimes=walltimes), end) for seed in range(seeds)]
            cells = [f"{100 * min(column):.1f} to {max(column):.1%}" for column in zip(*results, strict=True)]
            print(f"| {' | '.join((label, name, *cells))} |", flush=True)
