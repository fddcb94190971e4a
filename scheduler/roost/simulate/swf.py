"""Reads the Standard Workload Format, version 2.2, of the Parallel Workloads Archive."""

import re
from array import array
from collections.abc import Iterable
from functools import cache, lru_cache

from roost.model.errors import InputError
from roost.model.job import Caller
from roost.model.spec import Chunk, JobSpec
from roost.model.typography import with_cause
from roost.model.units import KIB
from roost.simulate.replay import Job

_FIELDS = 18
_START = re.compile(r"(?i)\s*;\s*UnixStartTime\s*:\s*([1-9][0-9]{0,10})\b")
#: The statuses of a line that is one part of a preempted job.
_PARTS = (2, 3, 4)
_CANCELLED = 5
#: Where a trace without UnixStartTime begins.
_EPOCH = 10**9
_LARGEST = 10**11


def read(lines: Iterable[str], file: str) -> tuple[list[Job], int]:
    """The jobs, and how many are left out because they never ran."""
    jobs: list[Job] = []
    parted: dict[float, Job] = {}
    whole, began = array("d"), _EPOCH
    left_out, owner, spec = 0, cache(_owner), lru_cache(1 << 16)(_spec)
    for number, line in enumerate(lines, 1):
        if not (words := line.strip("\ufeff\x1a").partition(";")[0].split()):
            if found := _START.match(line):
                began = int(found[1])
            continue
        job, submitted, _, ran, given, _, _, asked, walltime, memory, status, user, group, _, queue, *_ = (
            _numbers(words, file, number)
        )
        cpus = int(asked if asked >= 1 else given)
        if status in _PARTS and job in parted:
            parted[job].seconds += max(ran, 0)
        elif ran < 0 or cpus < 1 or submitted < 0 or (not ran and (status == _CANCELLED or given < 1)):
            left_out += 1
        else:
            request = spec(min(cpus, 10**9), max(memory, 0), max(round(walltime), 0), int(group), int(queue))
            new = Job(submitted, ran, owner(int(user)), request)
            if status in _PARTS:
                parted[job] = new
            else:
                jobs.append(new)
                whole.append(job)
    for job in whole:  # A trace may have both a job's parts and a line that sums them up.
        parted.pop(job, None)
    jobs += parted.values()
    for one in jobs:
        one.submitted += began
    return jobs, left_out


def _numbers(words: list[str], file: str, line: int) -> list[float]:
    if len(words) != _FIELDS:
        problem = (
            f"a job in the Standard Workload Format has {_FIELDS} numbers between spaces, not {len(words)}"
        )
        raise InputError(file, line, problem)
    try:
        numbers = list(map(float, words))
    except ValueError as error:
        problem = f"{str(error).rpartition(': ')[2][:40]} is not a number"
        raise InputError(file, line, with_cause(problem, " ".join(words))) from None
    if not sum(map(abs, numbers)) < _LARGEST:
        raise InputError(file, line, "a number is too large")
    return numbers


def _owner(user: int) -> Caller:
    return Caller(f"user{user}" if user >= 0 else "unknown", -1)


def _spec(cpus: int, kilobytes_each: float, walltime: int, group: int, queue: int) -> JobSpec:
    """Groups and queues are named by their numbers."""
    chunk = Chunk(cpus, min(round(kilobytes_each * KIB) * cpus, 1 << 59))
    names = [str(number) if number >= 0 else "" for number in (group, queue)]
    return JobSpec("/", "job", chunks=(chunk,), walltime=walltime, group=names[0], queue=names[1])
