"""The figures of one replay, as plain data. Times are seconds, and parts of a whole are fractions."""

from msgspec import Struct

from roost.simulate.replay import Site
from roost.simulate.tally import Tally, Waits


class Part(Struct):
    """Of all that was used while jobs were waiting."""

    due: float
    got: float


class Report(Struct):
    site: str
    workers: int
    cpus: int
    seconds: float
    utilisation: float
    utilisation_while_waiting: float | None
    share_error: float | None
    started: int
    never_started: int
    #: How many were refused for each reason, the commonest first.
    refused: dict[str, int]
    over_walltime: int
    requeued: int
    suspended: int
    #: By a job's CPUs, rounded up to a power of two.
    waits: dict[int, Waits]
    #: By group, or on a site without groups by user.
    shares: dict[str, Part]


def report(site: Site, tally: Tally) -> Report:
    waits = tally.waits()
    return Report(
        site.name,
        len(site.machines),
        tally.cpus,
        tally.now,
        tally.utilisation,
        tally.contended_utilisation,
        tally.share_error,
        sum(some.jobs for some in waits.values()),
        tally.never_started,
        dict(tally.refusals.most_common()),
        tally.overruns,
        tally.requeues,
        tally.suspensions,
        waits,
        {name: Part(*parts) for name, parts in tally.fairness.parts().items()},
    )


def sizes(reports: list[Report]) -> dict[int, str]:
    """The classes of job size that occur, with their labels."""
    found = sorted({size for one in reports for size in one.waits})
    return {size: f"{size // 2 + 1}-{size}" if size > 2 else str(size) for size in found}


def largest_parties(reports: list[Report], most: int) -> list[str]:
    """By name, so that a group comes before those within it."""
    weights = {name: 0.0 for one in reports for name in one.shares}
    for one in reports:
        for name, part in one.shares.items():
            weights[name] = max(weights[name], part.due, part.got)
    return sorted(
        sorted(weights, key=weights.__getitem__, reverse=True)[:most], key=lambda name: name.split("/")
    )


def roughly(seconds: float) -> str:
    for unit, name in ((86400, "d"), (3600, "h"), (60, "m")):
        if seconds >= unit:
            return f"{seconds / unit:.1f}{name}"
    return f"{seconds:.0f}s"
