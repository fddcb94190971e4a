"""Draws one or two replays as an SVG picture that needs nothing else."""

from collections.abc import Sequence
from math import ceil, floor, log10
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

from roost.model.text import printable
from roost.simulate.report import Report, largest_parties, sizes
from roost.simulate.tally import Tally

#: Told apart by colour-blind readers too.
_COLOURS = ("#0072b2", "#d55e00")
_INK, _GRID = "#222222", "#dddddd"
_WIDTH, _HEIGHT = 430, 220
_POINTS, _PARTIES = 200, 8


class _Bar(NamedTuple):
    value: float
    #: Shown as a line across the bar.
    mark: float


def draw(replays: Sequence[tuple[Report, Tally]]) -> str:
    size = {"width": "1060", "height": "720", "viewBox": "0 0 1060 720"}
    svg = Element("svg", size | {"xmlns": "http://www.w3.org/2000/svg", "font-family": "sans-serif"})
    _add(svg, "rect", width="100%", height="100%", fill="white")
    reports = [report for report, _ in replays]
    left = 70
    for report, colour in zip(reports, _COLOURS, strict=False):
        label = _shortened(report.site, 50)
        _add(svg, "rect", x=left, y=16, width=14, height=14, fill=colour)
        _text(svg, left + 22, 28, label, "start", 14)
        left += 50 + 9 * len(label)

    longest = max(report.seconds for report in reports)
    busy = [_curve(tally, tally.busy, 100 / tally.cpus) for _, tally in replays]
    _lines(_Panel(svg, 70, 80, "CPUs in use, %", 100), busy, longest)
    waiting = [_curve(tally, tally.waiting, 1) for _, tally in replays]
    most = max((value for curve in waiting for _, value in curve), default=0)
    _lines(_Panel(svg, 590, 80, "CPUs that waiting jobs ask for", most), waiting, longest)

    unit, name = _unit(max((waits.p95 for report in reports for waits in report.waits.values()), default=0))
    waits = {
        label: [_Bar(w.mean / unit, w.p95 / unit) if (w := one.waits.get(size)) else None for one in reports]
        for size, label in sizes(reports).items()
    }
    _bars(svg, 70, f"Mean wait in {name}; the mark is the 95th percentile", waits, "CPUs of the job")
    shares = {
        party: [_Bar(100 * p.got, 100 * p.due) if (p := one.shares.get(party)) else None for one in reports]
        for party in largest_parties(reports, _PARTIES)
    }
    _bars(svg, 590, "Usage while jobs waited, %; the mark is what was due", shares, "")
    return tostring(svg, "unicode") + "\n"


class _Panel:
    def __init__(self, svg: Element, x: int, y: int, title: str, most: float) -> None:
        self.group = _add(svg, "g", transform=f"translate({x} {y})")
        _text(self.group, 0, -14, title, "start", 14)
        ticks = _ticks(most)
        self._top = ticks[-1]
        for tick in ticks:
            _add(
                self.group,
                "line",
                x1=0,
                x2=_WIDTH,
                y1=self.y(tick),
                y2=self.y(tick),
                stroke=_GRID if tick else _INK,
            )
            _text(self.group, -6, self.y(tick) + 4, _number(tick), "end")

    def y(self, value: float) -> float:
        return _HEIGHT * (1 - value / self._top)

    def caption(self, text: str) -> None:
        _text(self.group, _WIDTH / 2, _HEIGHT + 38, text)


def _curve(tally: Tally, series: list[float], scale: float) -> list[tuple[float, float]]:
    """Averages, each drawn level over its period."""
    steps, points = ceil(len(series) / _POINTS), []
    for first in range(0, len(series), steps):
        start, stop = first * tally.step, min((first + steps) * tally.step, tally.now)
        if stop > start:
            mean = scale * sum(series[first : first + steps]) / (stop - start)
            points += [(start, mean), (stop, mean)]
    return points


def _lines(panel: _Panel, curves: list[list[tuple[float, float]]], seconds: float) -> None:
    unit, name = _unit(seconds)
    scale = _WIDTH / (seconds or 1)
    for tick in _ticks(seconds / unit):
        if tick * unit <= seconds:
            _text(panel.group, scale * tick * unit, _HEIGHT + 18, _number(tick))
    panel.caption(name)
    for curve, colour in zip(curves, _COLOURS, strict=False):
        points = " ".join(f"{scale * time:.1f},{panel.y(value):.1f}" for time, value in curve)
        _add(
            panel.group, "polyline", points=points, fill="none", stroke=colour, stroke_width=1.5, opacity=0.85
        )


def _bars(svg: Element, x: int, title: str, rows: dict[str, list[_Bar | None]], caption: str) -> None:
    most = max((max(bar) for bars in rows.values() for bar in bars if bar), default=0)
    panel = _Panel(svg, x, 410, title, most)
    panel.caption(caption if rows else "no job waited")
    slot = _WIDTH / max(len(rows), 1)
    is_crowded = any(7 * len(label) > slot for label in rows)
    for position, (label, bars) in enumerate(rows.items()):
        middle, width = slot * (position + 0.5), min(0.7 * slot / len(bars), 50)
        text = _text(
            panel.group, middle, _HEIGHT + 16, _shortened(label, 20), "end" if is_crowded else "middle"
        )
        if is_crowded:
            text.set("transform", f"rotate(-25 {middle:.1f} {_HEIGHT + 16})")
        for number, bar in enumerate(bars):
            if bar:
                left, top, mark = (
                    middle + width * (number - len(bars) / 2),
                    panel.y(bar.value),
                    panel.y(bar.mark),
                )
                _add(
                    panel.group,
                    "rect",
                    x=left + 1,
                    y=top,
                    width=width - 2,
                    height=_HEIGHT - top,
                    fill=_COLOURS[number],
                )
                _add(
                    panel.group,
                    "line",
                    x1=left + 1,
                    x2=left + width - 1,
                    y1=mark,
                    y2=mark,
                    stroke=_INK,
                    stroke_width=2,
                )


def _ticks(most: float) -> list[float]:
    """Round numbers, from zero to at least `most`."""
    most = most or 1
    power = 10.0 ** floor(log10(most / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if most / (power * factor) <= 6)
    return [step * number for number in range(ceil(most / step - 1e-9) + 1)]


def _unit(seconds: float) -> tuple[int, str]:
    units = ((86400, "days"), (3600, "hours"), (60, "minutes"))
    return next((unit for unit in units if seconds >= 3 * unit[0]), (1, "seconds"))


def _number(value: float) -> str:
    return f"{value / 1e6:g}M" if value >= 1e6 else f"{value:,g}"


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"...{text[3 - most :]}"


def _text(parent: Element, x: float, y: float, text: str, anchor: str = "middle", size: int = 12) -> Element:
    element = _add(parent, "text", x=x, y=y, text_anchor=anchor, font_size=size, fill=_INK)
    element.text = printable(text)
    return element


def _add(parent: Element, tag: str, **attributes: str | float) -> Element:
    written = {
        name.replace("_", "-"): f"{v:.5g}" if isinstance(v, float) else str(v)
        for name, v in attributes.items()
    }
    return SubElement(parent, tag, written)
