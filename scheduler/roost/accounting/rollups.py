"""Adds finished jobs to the sums that reports read, in the transaction that records their ending."""

import time
from collections.abc import Iterable, Iterator
from datetime import date
from math import ceil
from operator import add

from roost.core.attempts import with_latest
from roost.model.job import Jobs, JobView, State
from roost.model.units import GIB
from roost.store.rollups import ADD, Series
from roost.store.sql import Batch

#: A period, a user, a group, a queue and a VO.
_Key = tuple[int, str, str, str, str]
_Sums = dict[_Key, list[float]]
_NOTHING = [0.0] * 7
#: Bounds the work for a job during which the clock was set.
_LONGEST_SECONDS = 400 * 86400


def prepare(finished: Iterable[JobView]) -> Batch:
    #: By hour: the two halves of `Totals`.
    ended: _Sums = {}
    ran: _Sums = {}
    for view in finished:
        if not view.is_unplaced:
            _count(view, ended, ran)
    series: dict[Series, _Sums] = {one: {} for one in Series}
    for key in ended.keys() | ran.keys():
        figures = ended.get(key, _NOTHING) + ran.get(key, _NOTHING)
        hour, user, rest = key[0], key[1], key[2:]
        _add(series[Series.HOURS], (hour, "", *rest), figures)
        _add(series[Series.USER_DAYS], (date.fromtimestamp(hour).toordinal(), user, *rest), figures)
    for (day, user, *names), figures in series[Series.USER_DAYS].items():
        group, queue, vo = names
        month = date.fromordinal(day).replace(day=1).toordinal()
        _add(series[Series.DAYS], (day, "", group, queue, vo), figures)
        _add(series[Series.USER_MONTHS], (month, user, group, queue, vo), figures)
    return [(ADD, [(int(one), *key, *sums[key]) for one, sums in series.items() for key in sums])]


def _count(view: JobView, ended: _Sums, ran: _Sums) -> None:
    jobs, names = view.jobs, (view.owner, view.group, view.queue, view.grid.vo if view.grid else "")
    count = jobs.stop - jobs.first
    ending: list[float] = [
        count,
        count * (jobs.state is State.FAILED),
        count * (jobs.state is State.CANCELLED),
    ]
    if not (jobs.starts and jobs.started and jobs.grant):
        _add(ended, (_hour_of(jobs.since), *names), [*ending, 0, 0, 0, 0])
        return
    spent, last = with_latest(jobs), max(jobs.usage.wall_seconds, 0.0) if jobs.usage else 0.0
    waited = max((spent.first_started or jobs.started) - view.submitted, 0.0)
    ending += [1, waited, view.walltime, last if view.walltime else 0.0]
    _add(ended, (_hour_of(jobs.since), *names), ending)
    wall = max(spent.wall_seconds - spent.suspended_seconds, 0.0)
    used = [
        wall,
        spent.core_seconds,
        max(spent.cpu_seconds, 0.0),
        wall * jobs.grant.gpus,
        spent.core_seconds * spent.rating.hepscore if spent.rating else 0.0,
        wall * jobs.grant.memory / GIB,
        wall * spent.memory / GIB,
    ]
    for hour, part in _hours(jobs, min(last / wall, 1.0) if wall else 1.0):
        _add(ran, (hour, *names), used if part == 1 else [figure * part for figure in used])


def _hours(jobs: Jobs, last_part: float) -> Iterator[tuple[int, float]]:
    """The hours in which the job ran, each with its part. Earlier attempts are spread over the time before the last."""
    took = (jobs.usage.wall_seconds if jobs.usage else 0.0) + jobs.suspended_for
    spans = [(jobs.started, jobs.started + took, last_part)]
    if jobs.past and last_part < 1:
        spans.append((jobs.past.first_started or jobs.started, jobs.started, 1 - last_part))
    for start, end, part in spans:
        end = min(end, jobs.since)
        start = max(min(start, end), end - _LONGEST_SECONDS)
        first = _hour_of(start)
        if end <= first + 3600:
            yield first, part
            continue
        for hour in range(first, ceil(end), 3600):
            yield hour, part * (min(hour + 3600, end) - max(hour, start)) / (end - start)


def _hour_of(moment: float) -> int:
    """Local hours do not start with those of UTC everywhere."""
    second = int(moment)
    return second - (second + time.localtime(second).tm_gmtoff) % 3600


def _add(sums: _Sums, key: _Key, figures: list[float]) -> None:
    sums[key] = list(map(add, sums[key], figures)) if key in sums else figures
