"""Packs a batch into as few job arrays as its values allow.

A value can stay a placeholder only where no character of it affects how the command is read. So each value
is cut into inert runs, which go into the job's row, and the characters between them, which go into the
command's text. Consecutive jobs whose texts then agree form one array, translated once.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain, groupby
from operator import ne
from typing import NamedTuple

from roost.dialects.htcondor import figures
from roost.dialects.htcondor.batches import Batch
from roost.dialects.htcondor.commands import Commands, NeedsValue, check_expression
from roost.dialects.htcondor.macros import COLUMN, Definition
from roost.dialects.htcondor.places import Notes
from roost.dialects.htcondor.resources import PROC_ID
from roost.dialects.htcondor.translation import Translator
from roost.model import template
from roost.model.errors import InputError
from roost.model.limits import DISTINCT_JOBS_PER_SUBMISSION
from roost.model.spec import JobArray, JobSpec

_WHOLE = re.compile(r"(\S(?:.*\S)?)", re.S)
_PATH = re.compile(r"([^\s/](?:.*[^\s/])?)", re.S)
_PATHS = re.compile(r'([^\s,;="\\:/](?:[^\s,;="\\:]*[^\s,;="\\:/])?)')
_NAME = re.compile(r"""([^\s"'](?:.*[^\s"'])?)""", re.S)
#: The inert runs of each command that can hold placeholders. Any other command needs its exact value.
_INERT = {
    "arguments": re.compile(r"""([^\s"'\\]+)"""),
    "environment": re.compile(r"""([^\s"';=]+)"""),
    **dict.fromkeys(("requirements", "rank", "shell"), _WHOLE),
    **dict.fromkeys(("batch_name", "description"), _NAME),
    **dict.fromkeys(("input", "output", "error", "log", "initialdir"), _PATH),
    **dict.fromkeys(("transfer_input_files", "transfer_output_files", "transfer_output_remaps"), _PATHS),
}
#: The start of a path decides how the file travels, so it stays in the text.
_PATH_START = re.compile(r"/dev/null$|[\w+.-]+://[^/]*/?|/[^/]*/?|(?:\.\./)+|")
#: Parts of an expression that can be swapped for others of their kind without changing its validity.
_INTERCHANGEABLE = re.compile(r'(")[^"\\]*"|(?<![\w.])[1-9][0-9]{0,15}(?![0-9])')

#: One job's frame in each cut.
_Frames = tuple[tuple[str, ...], ...]
#: For each command, which cut each of its placeholders takes.
_Uses = dict[str, dict[str, int]]


class _Cut(NamedTuple):
    """For each job: the texts around a value's inert runs, and those runs."""

    frames: list[tuple[str, ...]]
    cells: list[tuple[str, ...]]


def _common_folder(values: Sequence[str]) -> int:
    """The length of the folder with which all the values start."""
    first, last = min(values), max(values)
    differences = (place for place, (a, b) in enumerate(zip(first, last, strict=False)) if a != b)
    return first.rfind("/", 0, next(differences, len(first))) + 1


def _cut(values: Sequence[str], inert: re.Pattern[str] | None) -> _Cut:
    is_path = inert is _PATH or inert is _PATHS
    common = _common_folder(values) if is_path else 0
    cut = _Cut([], [])
    frames: dict[tuple[str, ...], tuple[str, ...]] = {}
    for value in values:
        if inert is None or template.MARK in value or "$$(" in value:
            parts = [value]
        else:
            start = max(common, match.end()) if is_path and (match := _PATH_START.match(value)) else 0
            parts = inert.split(value[start:])
            parts[0] = value[:start] + parts[0]
        frame = tuple(parts[::2])
        cut.frames.append(frames.setdefault(frame, frame))
        cut.cells.append(tuple(parts[1::2]))
    return cut


class Packer:
    def __init__(self, translator: Translator, notes: Notes) -> None:
        self.translator, self.notes = translator, notes
        self.arrays: list[JobArray] = []

    def add(self, batch: Batch) -> None:
        inert = {key: _WHOLE if key.startswith("my.") else _INERT.get(key) for key in batch.commands}
        # `+Out = "..."` has to be unquoted first.
        inert |= {k: None for k in _INERT if k in inert and batch.commands[k].name[:3].lower() == "my."}
        inert[PROC_ID] = _WHOLE
        while True:
            try:
                self.arrays += list(self.pack(batch, inert))
                return
            except NeedsValue as need:
                inert[need.key] = None

    def translate(self, batch: Batch, commands: dict[str, Definition]) -> JobSpec:
        return self.translator.spec(Commands(commands, batch.place, self.notes))

    def pack(self, batch: Batch, inert: dict[str, re.Pattern[str] | None]) -> Iterator[JobArray]:
        commands = batch.commands | {PROC_ID: Definition("ProcId", template.INDEX, batch.place)}
        cuts, uses = _cuts(batch, commands, inert)
        if not cuts:
            yield JobArray(self.translate(batch, commands), batch.count)
            return
        spec_of = self._translation(batch, commands, uses)
        cells = cuts[0].cells
        if len(cuts) > 1:
            cells = [tuple(chain(*row)) for row in zip(*(cut.cells for cut in cuts), strict=True)]
        start = 0
        runs = [
            (frames, len(list(run)))
            for frames, run in groupby(zip(*(cut.frames for cut in cuts), strict=True))
        ]
        _check_variety(batch, len(self.arrays) + len(runs))
        for frames, count in runs:
            try:
                spec = spec_of(frames)
            except InputError:
                # The same mistake in the job's own words is easier to recognise.
                self.translate(batch, batch.member(start))
                raise
            yield JobArray(spec, count, tuple(cells[start : start + count]) if cells[start] else ())
            start += count
        for key, command in batch.commands.items():
            if inert[key] is _WHOLE and key != "shell" and COLUMN.search(command.text):
                _check_expressions(batch, command)

    def _translation(
        self, batch: Batch, commands: dict[str, Definition], uses: _Uses
    ) -> Callable[[_Frames], JobSpec]:
        plain = {key: taken for key, taken in uses.items() if key in figures.KEYS}
        others = {number for key, taken in uses.items() if key not in plain for number in taken.values()}
        models: dict[_Frames, JobSpec] = {}

        @cache
        def spec_of(frames: _Frames) -> JobSpec:
            rest = tuple([frames[number] for number in others])
            texts = {
                key: template.fill(commands[key].text, {name: frames[at][0] for name, at in taken.items()})
                for key, taken in plain.items()
            }
            if rest in models and (spec := figures.changed(models[rest], texts)):
                return spec
            spec = self.translate(batch, framed := _framed(commands, uses, frames))
            if plain and figures.is_model(spec, framed, texts):
                models[rest] = spec
            return spec

        return spec_of


def _check_variety(batch: Batch, count: int) -> None:
    if count > DISTINCT_JOBS_PER_SUBMISSION:
        raise batch.place.error(f"at most {DISTINCT_JOBS_PER_SUBMISSION:,} jobs may have different requests")


def _cuts(
    batch: Batch, commands: dict[str, Definition], inert: dict[str, re.Pattern[str] | None]
) -> tuple[list[_Cut], _Uses]:
    """The cuts are distinct."""
    cuts: list[_Cut] = []
    uses: _Uses = {}
    made: dict[tuple[str, re.Pattern[str] | None], int] = {}
    for key, command in commands.items():
        placeholders = COLUMN.findall(command.text)
        if inert[key] is None and template.INDEX in command.text:
            placeholders.append(template.INDEX)
        for placeholder in placeholders:
            if (placeholder, inert[key]) not in made:
                values = batch.columns.get(placeholder) or [str(batch.first + job) for job in batch.jobs()]
                if inert[key] is None:
                    _check_variety(batch, sum(map(ne, values, values[1:])))
                if (cut := _cut(values, inert[key])) not in cuts:
                    cuts.append(cut)
                made[placeholder, inert[key]] = cuts.index(cut)
            uses.setdefault(key, {})[placeholder] = made[placeholder, inert[key]]
    return cuts, uses


def _framed(commands: dict[str, Definition], uses: _Uses, frames: _Frames) -> dict[str, Definition]:
    """The commands with each value replaced by its frame, around the placeholders of the model's rows."""
    texts, width = [], 0
    for first, *rest in frames:
        texts.append(first + "".join(template.column(width + n) + text for n, text in enumerate(rest)))
        width += len(rest)
    framed = dict(commands)
    for key, taken in uses.items():
        values = {placeholder: texts[number] for placeholder, number in taken.items()}
        framed[key] = commands[key]._replace(text=template.fill(commands[key].text, values))
    return framed


def _check_expressions(batch: Batch, command: Definition) -> None:
    checked = {""}
    with command.place:
        for job in batch.jobs():
            text = batch.text_for(job, command.text).strip()
            outline = text if "\\" in text or "'" in text else _INTERCHANGEABLE.sub(r"\g<1>1\1", text)
            if outline not in checked:
                check_expression(text)
                checked.add(outline)
