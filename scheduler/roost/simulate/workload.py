"""The jobs to replay, and what their groups, queues and sizes become on a site."""

import gzip
import io
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import cycle
from operator import attrgetter
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from roost.client.reading import read_all
from roost.config.policy import group_paths
from roost.model.errors import InputError, RoostError, did_you_mean
from roost.simulate import history, swf
from roost.simulate.replay import Job, Site

_LONGEST_LINE = 1 << 16
_HISTORY_BYTES = 1 << 30
_MOST_JOBS = 10_000_000
_MOST_PARTS = 100_000
_NAMED_IN_A_NOTE = 8


class Workload(NamedTuple):
    #: In order of submission.
    jobs: list[Job]
    #: Its groups and queues are a trace's numbers, not a site's names.
    is_numbered: bool

    @property
    def span(self) -> float:
        return self.jobs[-1].submitted - self.jobs[0].submitted


def prepared(
    found: tuple[list[Job], int], note: Callable[[str], None], last: int | None, *, is_numbered: bool
) -> Workload:
    """From what a reader returns. `last` keeps only the jobs of so many seconds."""
    jobs, left_out = found
    if left_out:
        note(f"left out {left_out:,} job{'s' * (left_out > 1)} that never ran")
    if not jobs:
        raise RoostError("there are no jobs to replay")
    jobs.sort(key=attrgetter("submitted"))
    since = jobs[-1].submitted - last if last else 0
    return Workload([job for job in jobs if job.submitted >= since], is_numbered)


def read(file: str, note: Callable[[str], None], last: int | None) -> Workload:
    """A trace or a history, either of which may be compressed with gzip."""
    try:
        with open(file, "rb") as raw:
            data = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            if data.peek(100).removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"["):
                rows = msgspec.json.decode(
                    read_all(data, file, _HISTORY_BYTES).removeprefix(b"\xef\xbb\xbf"), type=list[history.Row]
                )
                return prepared(history.read(rows), note, last, is_numbered=False)
            text = io.TextIOWrapper(data, "utf-8-sig", "replace")  # Headers name people, in any encoding.
            return prepared(swf.read(_lines(text, file), file), note, last, is_numbered=True)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise RoostError(f"{file} is damaged: {error}") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise RoostError(f"{file} is not what `roost history --json` prints: {error}") from None


def _lines(text: io.TextIOBase, file: str) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE), ""), 1):
        if len(line) == _LONGEST_LINE or "\0" in line:
            raise InputError(file, number, "this is not a line of text in UTF-8")
        if number > _MOST_JOBS:
            raise InputError(file, number, f"a trace is limited to {_MOST_JOBS:,} lines")
        yield line


class Translation(NamedTuple):
    """The operator's wishes."""

    groups: Mapping[str, str]
    queues: Mapping[str, str]
    #: Cut a job that is wider than any worker into equal parts.
    split: bool
    #: Or run those parts together.
    parallel: bool = False


def on_site(
    workload: Workload, site: Site, wishes: Translation, note: Callable[[str], None]
) -> Iterator[Job]:
    """A job keeps a queue only if it had to ask for it. Otherwise it is routed again."""
    settings = site.settings
    paths = group_paths(settings.groups)
    groups = {name: name for name in paths} | _known(wishes.groups, list(paths), site, note)
    if workload.is_numbered and paths and not wishes.groups:
        groups = _dealt(workload, [path for path, group in paths.items() if not group.groups]) | groups
        pairs = [f"{number}={path}" for number, path in groups.items() if number != path]
        if pairs:
            shown = ", ".join(pairs[:_NAMED_IN_A_NOTE]) + ", ..." * (len(pairs) > _NAMED_IN_A_NOTE)
            note(f"{site.name}: the trace's groups are dealt out as {shown}; --group chooses")
    queues = {name: name for name, queue in settings.queues.items() if not queue.is_routed}
    queues |= _known(wishes.queues, list(settings.queues), site, note)
    widest = max(machine.total.cpus for machine in site.machines.values())
    cuts = wishes.split or wishes.parallel
    if not cuts and (wide := sum(job.spec.chunks[0].cpus > widest for job in workload.jobs)):
        note(
            f"{site.name}: no worker is wide enough for {wide:,} of the jobs; --split or --parallel cuts them up"
        )
    for job in workload.jobs:
        spec = job.spec
        spec = replace(spec, group=groups.get(spec.group, ""), queue=queues.get(spec.queue, ""))
        chunk = spec.chunks[0]
        parts = -(-chunk.cpus // widest)
        if not cuts or spec.is_parallel or not 1 < parts <= _MOST_PARTS:
            yield replace(job, spec=spec)
            continue
        sizes = Counter((chunk.cpus + part) // parts for part in range(parts))
        smaller = {
            replace(chunk, cpus=cpus, memory=chunk.memory * cpus // chunk.cpus): many
            for cpus, many in sizes.items()
        }
        if wishes.parallel:
            chunks = tuple(replace(one, count=many) for one, many in smaller.items())
            yield replace(job, spec=replace(spec, chunks=chunks))
        else:
            yield from (
                replace(job, spec=replace(spec, chunks=(one,))) for one in Counter(smaller).elements()
            )


def _known(
    wishes: Mapping[str, str], names: list[str], site: Site, note: Callable[[str], None]
) -> dict[str, str]:
    """Of two sites, one may well lack a name."""
    for name in sorted(set(wishes.values()).difference(names)):
        note(f"{site.name} has no {name}, so its own rules place those jobs{did_you_mean(name, names)}")
    return {old: new for old, new in wishes.items() if new in names}


def _dealt(workload: Workload, leaves: list[str]) -> dict[str, str]:
    """The trace's groups, the busiest first, go to the site's in turn."""
    work: Counter[str] = Counter()
    for job in workload.jobs:
        work[job.spec.group] += round(
            job.seconds * sum(chunk.count * chunk.cpus for chunk in job.spec.chunks)
        )
    return dict(zip((number for number, _ in work.most_common() if number), cycle(leaves)))
