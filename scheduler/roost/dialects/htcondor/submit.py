"""Translates an HTCondor submit file to job arrays."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from roost.dialects.htcondor.arrays import Packer
from roost.dialects.htcondor.batches import merged
from roost.dialects.htcondor.detection import looks_like_submit_file
from roost.dialects.htcondor.places import Notes
from roost.dialects.htcondor.reader import Reader
from roost.dialects.htcondor.sources import Host
from roost.dialects.htcondor.translation import Translator
from roost.model.errors import InputError
from roost.model.spec import JobArray

__all__ = ["Translation", "looks_like_submit_file", "translate"]


class Translation(NamedTuple):
    #: Empty if every queue statement has an empty list; a note then says so.
    arrays: list[JobArray]
    #: Lines of the form "file:line: remark".
    notes: list[str]


def translate(
    data: bytes, file: str, *, folder: str, environ: Mapping[str, str], assignments: Sequence[str] = ()
) -> Translation:
    """Raises InputError for a mistake, and for anything that Roost cannot honour.

    `file` is the name to show in messages, `folder` and `environ` are the submitting process's, and
    `assignments` are the command line's name=value, which count as the file's first lines.
    """
    host, notes = Host(folder, environ), Notes()
    packer = Packer(Translator(host), notes)
    for batch, sources in merged(Reader(file, host, notes).batches(data, assignments)):
        try:
            packer.add(batch)
        except InputError:
            # Only the statements that were merged know their own lines.
            for source in sources if len(sources) > 1 else ():
                packer.add(source)
            raise
    return Translation(packer.arrays, notes.lines())
