"""Where in a submit file something was written, so that messages can say so."""

import re
from types import TracebackType
from typing import NamedTuple

from roost.model import template
from roost.model.errors import InputError, RoostError
from roost.model.text import printable
from roost.model.typography import Slips

_SHOWN = {template.ID: "$(Cluster)", template.INDEX: "$(Process)"}
_LONGEST_MESSAGE = 500


class Place(NamedTuple):
    """As a context manager, it turns a ValueError or a RoostError into an InputError at this place."""

    file: str
    line: int

    def error(self, problem: str) -> InputError:
        shown = re.sub("\0[^\0]*\0", lambda mark: _SHOWN.get(mark[0], "$(...)"), problem)
        if len(shown) > _LONGEST_MESSAGE:
            shown = f"{shown[: _LONGEST_MESSAGE // 2]} ... {shown[-_LONGEST_MESSAGE // 2 :]}"
        return InputError(self.file, self.line, printable(shown))

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if isinstance(error, ValueError | RoostError) and not isinstance(error, InputError):
            raise self.error(str(error)) from None


class Notes:
    """Remarks that do not stop a submission. Each is made once, however many jobs it applies to."""

    def __init__(self) -> None:
        self._places: dict[str, Place] = {}

    def add(self, place: Place, remark: str) -> None:
        self._places.setdefault(remark, place)

    def add_slips(self, slips: Slips) -> None:
        for place, remark in slips.found.items():
            self.add(Place(*place), remark)

    def lines(self) -> list[str]:
        ordered = sorted(self._places.items(), key=lambda note: note[1])
        return [str(place.error(remark)) for remark, place in ordered]
