"""Judges each row, and writes the table."""

import math
from collections.abc import Iterable, Mapping, Sequence
from statistics import median

from benchmarks.systems import HTCONDOR, HYPERQUEUE, ROOST, SLURM
from benchmarks.targets.results import Sheet
from benchmarks.targets.rows import Beat, Bound, Grow, Keep, Row

_SYSTEMS = ROOST, HTCONDOR, SLURM, HYPERQUEUE
HEADER = ("Median (range)", *_SYSTEMS, "Ratio", "Target", "Met")


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def number(value: float) -> str:
    """To three digits, or to the unit."""
    places = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{min(max(places, 0), 4)}f}"


def figure(sheet: Sheet | None, key: str) -> float | None:
    """A measurement that failed in any run has none."""
    if sheet and key in sheet.figures and key not in sheet.failures:
        return median(sheet.figures[key])
    return None


def cells(row: Row, sheets: Mapping[str, Sheet]) -> list[str]:
    keys = {ROOST: row.key} | dict.fromkeys(row.peers, row.peers_key or row.key)
    shown = [_cell(sheets.get(name), keys[name]) if name in keys else "" for name in _SYSTEMS]
    ours, target = figure(sheets.get(ROOST), row.key), row.target
    if isinstance(target, Bound):
        met = None if ours is None else ours >= target.value if row.higher_wins else ours < target.value
        wanted = f"{'At least' if row.higher_wins else 'Under'} {target.value:,g}"
        return [row.label, *shown, "", wanted, _verdict(met)]
    if isinstance(target, Grow):
        growth = _ratio(ours, [figure(sheets.get(ROOST), target.key)], higher_wins=True)
        met = None if growth is None else growth < target.factor
        return [row.label, *shown, _times(growth), f"Under {target.factor:g}x a tenth's time", _verdict(met)]
    if isinstance(target, Keep):
        others, name = [figure(sheets.get(ROOST), target.key)], target.name
    else:
        peers = target.peers if isinstance(target, Beat) else row.peers
        others = [figure(sheets.get(peer), keys[peer]) for peer in peers]
        name = peers[0] if len(peers) == 1 else "the better peer"
    ratio = _ratio(ours, others, higher_wins=row.higher_wins)
    judged = ["", ""]
    if target:
        judged = [f"{target.factor:g}x {name}", _verdict(None if ratio is None else ratio >= target.factor)]
    return [row.label, *shown, _times(ratio), *judged]


def _times(ratio: float | None) -> str:
    return "" if ratio is None else f"{number(ratio)}x"


def _ratio(ours: float | None, others: list[float | None], *, higher_wins: bool) -> float | None:
    known = [other for other in others if other is not None and other > 0]
    if ours is None or ours <= 0 or not known or len(known) < len(others):
        return None
    return ours / max(known) if higher_wins else min(known) / ours


def _verdict(met: bool | None) -> str:
    return "unknown" if met is None else "yes" if met else "**no**"


def _cell(sheet: Sheet | None, key: str) -> str:
    middle = figure(sheet, key)
    if not sheet or middle is None:
        return "failed" if sheet and sheet.failures else "not measured"
    values = sheet.figures[key]
    remarks = [f"{number(min(values))} to {number(max(values))}" if len(values) > 1 else "one run"]
    remarks += [sheet.notes[key]] if key in sheet.notes else []
    return f"{number(middle)} ({'; '.join(remarks)})"
