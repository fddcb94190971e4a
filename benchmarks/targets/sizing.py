"""The head's measured costs, and the sizes of site that follow from them."""

from benchmarks.systems import ROOST
from benchmarks.targets.results import Results
from benchmarks.targets.scale import Scale
from benchmarks.targets.table import figure, markdown, number

_NODES = 100, 1000, 10_000, 20_000, 50_000
_RUNNING, _WAITING, _JOB_SECONDS = 32, 32, 3600
#: By key: the group that measures it, and what it is.
_COSTS = {
    "base MiB": ("workers", "Memory with one worker and no job, MiB"),
    "node KiB": ("workers", "Memory for each node, KiB"),
    "queued KiB": ("queue", "Memory for each job that is a submission, KiB"),
    "running KiB": ("scaling", "More memory while a job runs, KiB"),
    "node us/s": ("workers", "Idle CPU for each node, µs a second"),
    "queued us/s": ("queue", "Idle CPU for each waiting job, µs a second"),
    "running us/s": ("scaling", "CPU for each running job, µs a second"),
    "submit us": ("queue", "CPU to take a submission, µs"),
    "job us": ("queue", "CPU to start a job and record its end, µs"),
    "queued restart us": ("queue", "Restart, for each job, µs"),
    "node restart us": ("workers", "Restart until all are back, for each node with its one job, µs"),
}


def tables(results: Results, scale: Scale) -> str:
    found = {key: figure(results.get(group, {}).get(ROOST), key) for key, (group, _) in _COSTS.items()}
    costs = {key: value for key, value in found.items() if value is not None}
    rows = [
        [label, number(costs[key]) if key in costs else "not measured"] for key, (_, label) in _COSTS.items()
    ]
    text = markdown(["The head's costs", "Measured"], rows)
    if len(costs) < len(_COSTS):
        return text
    header = ["Nodes", "Jobs", "Jobs a second", "Head's memory, MiB", "Head's CPU, % of a core", "Restart, s"]
    return (
        f"{text}\nEach node below runs {_RUNNING} jobs of {_JOB_SECONDS // 60} minutes,"
        f" and {_WAITING} more wait for it."
        " Every job is a submission. The figures are sums of the costs above, and none was measured as a whole."
        f" Those marked * are extrapolated past the {scale.workers:,} nodes, {scale.workers:,} running jobs or"
        f" {scale.queued:,} submissions that were tried.\n\n"
    ) + markdown(header, [_site(nodes, costs, scale) for nodes in _NODES])


def _site(nodes: int, cost: dict[str, float], scale: Scale) -> list[str]:
    running, jobs = nodes * _RUNNING, nodes * (_RUNNING + _WAITING)
    rate = running / _JOB_SECONDS
    memory = nodes * cost["node KiB"] + jobs * cost["queued KiB"] + running * cost["running KiB"]
    steady = (
        nodes * cost["node us/s"] + (jobs - running) * cost["queued us/s"] + running * cost["running us/s"]
    )
    figures = (
        cost["base MiB"] + memory / 1024,
        (steady + rate * (cost["submit us"] + cost["job us"])) / 1e4,
        (nodes * cost["node restart us"] + jobs * cost["queued restart us"]) / 1e6,
    )
    mark = "*" * (running > scale.workers or jobs > scale.queued)
    return [f"{nodes:,}", f"{jobs:,}", number(rate), *(number(value) + mark for value in figures)]
