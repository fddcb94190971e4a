"""Compares the first tenth of the jobs with the last."""

from collections.abc import Iterator
from statistics import median

from benchmarks.soak.samples import Held, Sample

#: Level means no more than this part of the start, and this much besides.
_GROWTH, _SLACK = 0.1, Held(megabytes=2, descriptors=8, threads=2, cpu_seconds=0)
_SLOWING = 0.1


def tenths(samples: list[Sample]) -> list[list[Sample]]:
    """Each begins with the last sample of the one before."""
    total = samples[-1].jobs
    ends = [next(at for at, one in enumerate(samples) if one.jobs * 10 >= total * n) for n in range(11)]
    return [samples[ends[n] : max(ends[n + 1], ends[n] + 1) + 1] for n in range(10)]


def throughput(part: list[Sample]) -> float:
    return (part[-1].jobs - part[0].jobs) / (part[-1].time - part[0].time)


def level(part: list[Sample], name: str) -> Held:
    """The medians of the part's second half, by when caches have filled, and the CPU seconds for each job."""
    megabytes, descriptors, threads, _ = map(
        median, zip(*(one.held[name] for one in part[len(part) // 2 :]), strict=True)
    )
    spent = part[-1].held[name].cpu_seconds - part[0].held[name].cpu_seconds
    return Held(megabytes, round(descriptors), round(threads), spent / max(part[-1].jobs - part[0].jobs, 1))


def table(parts: list[list[Sample]]) -> Iterator[str]:
    yield "| First tenth, last tenth | Memory, MB | Descriptors | Threads | CPU for each job, ms |"
    yield "|---|---|---|---|---|"
    for name in parts[0][0].held:
        old, new = level(parts[0], name), level(parts[-1], name)
        yield (
            f"| {name} | {old.megabytes:.1f}, {new.megabytes:.1f} | {old.descriptors}, {new.descriptors} "
            f"| {old.threads}, {new.threads} | {old.cpu_seconds * 1000:.2f}, {new.cpu_seconds * 1000:.2f} |"
        )
    yield f"\nJobs a second, by tenth: {', '.join(f'{throughput(part):.0f}' for part in parts)}"
    for name in ("head", "agent", "worker", "ce"):
        sizes = (level(part, name).megabytes for part in parts)
        yield f"The {name}'s MB, by tenth: {', '.join(f'{one:.1f}' for one in sizes)}"
    yield f"The store's MB, by tenth: {', '.join(f'{part[-1].store_bytes / (1 << 20):.0f}' for part in parts)}"


def faults(parts: list[list[Sample]]) -> Iterator[str]:
    for name in parts[0][0].held:
        figures = zip(Held._fields[:3], level(parts[0], name), level(parts[-1], name), _SLACK, strict=False)
        for figure, old, new, slack in figures:
            if new > old * (1 + _GROWTH) + slack:
                yield f"the {name} has grown from {old:.0f} to {new:.0f} {figure}"
    if (new := throughput(parts[-1])) < (old := throughput(parts[0])) * (1 - _SLOWING):
        yield f"throughput has fallen from {old:.0f} to {new:.0f} jobs a second"
