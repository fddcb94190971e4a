"""Translates an HTCondor submit file to job arrays."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import IO, NamedTuple

from roost.dialects.htcondor import parallel
from roost.dialects.htcondor.arrays import Packer
from roost.dialects.htcondor.batches import Batch, merged
from roost.dialects.htcondor.detection import looks_like_submit_file
from roost.dialects.htcondor.evaluation import NeedsCluster
from roost.dialects.htcondor.places import Notes
from roost.dialects.htcondor.reader import Reader
from roost.dialects.htcondor.sources import NO_SITE, Host, Site
from roost.dialects.htcondor.translation import Translator
from roost.model.errors import InputError
from roost.model.spec import JobArray

__all__ = ["Site", "Translation", "looks_like_submit_file", "translate"]


class Translation(NamedTuple):
    #: Each is one submission. Empty if every queue statement has an empty list; a note then says so.
    clusters: list[list[JobArray]]
    #: Lines of the form "file:line: remark".
    notes: list[str]
    #: For each cluster the id that it must be submitted under, or zero.
    ids: list[int]

    @property
    def arrays(self) -> list[JobArray]:
        return [array for cluster in self.clusters for array in cluster]


def translate(
    data: bytes,
    file: str,
    *,
    folder: str,
    environ: Mapping[str, str],
    assignments: Sequence[str] = (),
    appended: Sequence[str] = (),
    queue: str | None = None,
    strict: bool = False,
    report_unused: bool = True,
    site: Site = NO_SITE,
    stdin: IO[bytes] | None = None,
) -> Translation:
    """Raises InputError for a mistake, and for anything that Roost cannot honour.

    `file` is the name to show in messages, `folder` and `environ` are the submitting process's, and
    `assignments` are the command line's name=value, which count as the file's first lines. The `appended` lines
    come before each queue statement. `queue` is the rest of one, for a file that has none. If `strict`, a change
    of executable starts a new cluster, and what HTCondor refuses is refused. `stdin` is for `queue from -`.
    """
    host = Host(folder, environ, site, stdin)

    def read(*, with_ids: bool) -> Translation:
        reader = Reader(file, host, Notes(), strict=strict)
        if with_ids:
            reader.reserve_id()
        packer = Packer(Translator(host, strict=strict), reader.notes)
        with host.slips:
            clusters = _packed(reader.batches(data, assignments, appended, queue), packer)
        reader.notes.add_slips(host.slips)
        if report_unused:
            reader.note_unused()
        return Translation(clusters, reader.notes.lines(), reader.ids[: len(clusters)] or [0] * len(clusters))

    try:
        return read(with_ids=False)
    except InputError as error:
        if not (site.reserve_id and isinstance(error.__context__, NeedsCluster)):
            raise
    host.start_again()
    return read(with_ids=True)


def _packed(batches: Iterable[Batch], packer: Packer) -> list[list[JobArray]]:
    starts, places = [], {}
    for batch, sources in merged(batches):
        if not batch.first:
            starts.append(len(packer.arrays))
        places[starts[-1]] = sources[-1].place
        try:
            packer.add(batch)
        except InputError:
            # Only the statements that were merged know their own lines.
            for source in sources if len(sources) > 1 else ():
                packer.add(source)
            raise
    bounds = pairwise([*starts, len(packer.arrays)])
    return [parallel.joined(packer.arrays[start:stop], places[start]) for start, stop in bounds]
