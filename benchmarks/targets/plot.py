"""Draws throughput against queue depth and against node count, as SVG."""

import math
from collections.abc import Callable, Iterator

from benchmarks.systems import ROOST
from benchmarks.targets.results import Results

#: The group that measures a curve, its name, and whether its axis is logarithmic.
_PANELS = (("queue", "Separate jobs in the queue", False), ("scaling", "Nodes", True))
_LEFT, _TOP, _WIDTH, _HEIGHT, _STRIDE = 56, 36, 280, 170, 370

Points = list[tuple[float, float]]


def svg(results: Results) -> str | None:
    """None unless both curves were measured."""
    sheets = [results.get(group, {}).get(ROOST) for group, _, _ in _PANELS]
    curves = [sorted(sheet.curves.get("rate", [])) if sheet else [] for sheet in sheets]
    if any(len(points) < 2 for points in curves):
        return None
    rates = _ticks(max(rate for points in curves for _, rate in points))
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {2 * _STRIDE} 256" width="{2 * _STRIDE}"'
        ' font-family="sans-serif" font-size="12" fill="#333" text-anchor="middle">',
        '<rect width="100%" height="100%" fill="#fff"/>',
    ]
    for at, ((_, name, is_logarithmic), points) in enumerate(zip(_PANELS, curves, strict=True)):
        lines.append(f'<g transform="translate({_LEFT + at * _STRIDE} {_TOP})">')
        lines += [*_panel(name, points, rates, is_logarithmic=is_logarithmic), "</g>"]
    return "\n".join((*lines, "</svg>\n"))


def _ticks(most: float) -> list[float]:
    """Round numbers from zero, of which the last is at least that."""
    unit = 10 ** math.floor(math.log10(most / 5))
    step = next(unit * factor for factor in (1, 2, 5, 10) if 5 * unit * factor >= most)
    return [step * n for n in range(math.ceil(most / step) + 1)]


def _panel(name: str, points: Points, rates: list[float], *, is_logarithmic: bool) -> Iterator[str]:
    marks = [x for x, _ in points] if is_logarithmic else _ticks(points[-1][0])
    warp: Callable[[float], float] = math.log if is_logarithmic else float

    def across(x: float) -> int:
        return round(_WIDTH * (warp(x) - warp(marks[0])) / (warp(marks[-1]) - warp(marks[0])))

    def down(rate: float) -> int:
        return round(_HEIGHT * (1 - rate / rates[-1]))

    yield f'<text x="{_WIDTH // 2}" y="-16" font-weight="bold">Jobs a second</text>'
    for rate in rates:
        yield f'<path d="M0 {down(rate)}h{_WIDTH}" stroke="#ddd"/>'
        yield f'<text x="-8" y="{down(rate) + 4}" text-anchor="end">{rate:,.0f}</text>'
    for x in marks:
        yield f'<text x="{across(x)}" y="{_HEIGHT + 18}">{x:,.0f}</text>'
    yield f'<text x="{_WIDTH // 2}" y="{_HEIGHT + 38}">{name}</text>'
    line = " ".join(f"{across(x)},{down(rate)}" for x, rate in points)
    yield f'<polyline points="{line}" fill="none" stroke="#1f6fb2" stroke-width="2"/>'
    for x, rate in points:
        yield f'<circle cx="{across(x)}" cy="{down(rate)}" r="3" fill="#1f6fb2"/>'
