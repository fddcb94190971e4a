"""The site's figures for Prometheus. docs/metrics.md lists them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate, product
from typing import NamedTuple, get_args

from aiohttp import web
from prometheus_client.exposition import choose_encoder
from prometheus_client.metrics_core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.utils import floatToGoString

from roost.model.readings import Histogram, JobState, Readings
from roost.portal.visitor import visitor
from roost.wire.watching import AskReadings, SiteReadings

routes = web.RouteTableDef()

#: Prometheus takes an empty label for no label.
_NONE = "(none)"

_Labels = tuple[str, ...]


@routes.get("/metrics")
async def metrics(request: web.Request) -> web.Response:
    readings = (await visitor().call(AskReadings(), SiteReadings)).readings
    encode, kind = choose_encoder(request.headers.get("Accept", ""))
    return web.Response(
        body=encode(Scrape(readings, visitor().shown.expires)), headers={"Content-Type": kind}
    )


class Scrape(NamedTuple):
    readings: Readings
    token_expiry: float

    def collect(self) -> Iterator[Metric]:
        for part in (_jobs, _resources, _grid, _head):
            yield from part(self.readings)
        yield _gauge(
            "scrape_token_expiry_timestamp_seconds", "When this scrape's token expires.", self.token_expiry
        )


def _jobs(readings: Readings) -> Iterator[Metric]:
    """Each queue has every state without a group, so that an idle site shows zeros."""
    zeros = dict.fromkeys(product(get_args(JobState), readings.flows, [""]), 0)
    jobs, cpus = Counter[_Labels](), Counter[_Labels]()
    for load in readings.loads:
        jobs[load.state, load.queue, load.group] += load.jobs
        cpus[load.state, load.queue, load.group] += load.cpus
    labels, flows = ("state", "queue", "group"), readings.flows.items()
    yield _gauges("jobs", "Unfinished jobs.", labels, {**zeros, **jobs})
    yield _gauges(
        "job_cores", "The cores that unfinished jobs have, or else ask for.", labels, {**zeros, **cpus}
    )
    starts: dict[_Labels, float] = {(queue,): sum(flow.waits.counts) for queue, flow in flows}
    yield _counters("job_starts", "Attempts that have started.", ("queue",), starts)
    endings: dict[_Labels, float] = {
        (queue, outcome): count for queue, flow in flows for outcome, count in flow.endings.items()
    }
    yield _counters(
        "job_endings",
        "Jobs that have ended, and attempts that were cut short.",
        ("queue", "outcome"),
        endings,
    )
    waits: dict[_Labels, Histogram] = {(queue,): flow.waits for queue, flow in flows}
    yield _histograms("job_wait_seconds", "How long jobs waited before they started.", ("queue",), waits)


def _resources(readings: Readings) -> Iterator[Metric]:
    yield from _columns(
        "state",
        readings.nodes.items(),
        nodes="Workers.",
        node_cores="The cores that workers have.",
        node_cores_used="Those of the workers' cores that jobs have.",
    )
    yield from _columns(
        "group",
        readings.shares.items(),
        share_target_ratio="The part of the site that a group is due.",
        share_usage_ratio="A group's part of the site's recent usage.",
    )
    yield from _columns(
        "licence",
        readings.licences.items(),
        licences_used="Licences that jobs have.",
        licences="Licences in all.",
    )


def _grid(readings: Readings) -> Iterator[Metric]:
    jobs: dict[_Labels, float] = dict.fromkeys(product([""], get_args(JobState)), 0)
    jobs |= {(vo, state): count for vo, state, count in readings.grid_jobs}
    yield _gauges("grid_jobs", "Unfinished jobs that came through a compute element.", ("vo", "state"), jobs)
    yield from _columns(
        "pool",
        readings.pools.items(),
        pool_accounts_busy="Pool accounts that cannot be given to a new grid user.",
        pool_accounts="Pool accounts in all.",
    )
    yield _gauge(
        "compute_elements_absent", "Compute elements' hosts that are not connected.", readings.absent_ces
    )


def _head(readings: Readings) -> Iterator[Metric]:
    pace = readings.pace
    yield _gauges("build_info", "The head's release.", ("version",), {(readings.version,): 1})
    yield _histograms("head_commit_seconds", "How long commits to the store took.", (), {(): pace.commits})
    yield _histograms(
        "head_loop_lag_seconds", "How late the head was for each second's tick.", (), {(): pace.lags}
    )
    yield _counters("head_placement_seconds", "Time spent on placing jobs.", (), {(): pace.placing})
    yield _counters("head_cpu_seconds", "CPU time of the head.", (), {(): readings.cpu_seconds})
    yield _gauge("head_peak_memory_bytes", "The most memory that the head has had.", readings.peak_memory)
    yield _gauge("head_start_timestamp_seconds", "When the head started.", readings.started)
    if (heads := readings.heads).term:
        yield _gauges(
            "head_term", "The leading head, and its term.", ("head",), {(heads.leader,): heads.term}
        )
    yield _gauge(
        "standbys_absent", "Heads that should be standing by, and are not.", readings.absent_standbys
    )
    yield _gauge(
        "agents_absent", "Submit hosts and others whose agent is not connected.", readings.absent_agents
    )
    yield _gauge("site_paused", "1 while an operator has paused the site.", readings.is_paused)
    yield _gauge("mail_failing", "1 while the head cannot send mail.", readings.is_mail_stuck)
    yield _gauge(
        "certificate_expiry_timestamp_seconds", "When the first node certificate expires.", readings.expiry
    )
    yield _gauge("last_backup_timestamp_seconds", "When the store was last backed up, or 0.", readings.backup)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return _gauges(name, meaning, (), {(): value})


def _columns(label: str, rows: Iterable[tuple[str, tuple[float, ...]]], **meanings: str) -> Iterator[Metric]:
    for column, (name, meaning) in enumerate(meanings.items()):
        yield _gauges(name, meaning, (label,), {(key,): row[column] for key, row in rows})


def _gauges(name: str, meaning: str, labels: _Labels, values: Mapping[_Labels, float]) -> Metric:
    return _filled(GaugeMetricFamily(f"roost_{name}", meaning, labels=labels), values)


def _counters(name: str, meaning: str, labels: _Labels, values: Mapping[_Labels, float]) -> Metric:
    return _filled(CounterMetricFamily(f"roost_{name}", meaning, labels=labels), values)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, values: Mapping[_Labels, float]) -> Metric:
    for key, value in values.items():
        family.add_metric([text or _NONE for text in key], value)
    return family


def _histograms(name: str, meaning: str, labels: _Labels, values: Mapping[_Labels, Histogram]) -> Metric:
    family = HistogramMetricFamily(f"roost_{name}", meaning, labels=labels)
    for key, one in values.items():
        bounds = [*map(floatToGoString, one.bounds), "+Inf"]
        buckets = list(zip(bounds, accumulate(one.counts), strict=True))
        family.add_metric([text or _NONE for text in key], buckets, one.total)
    return family
