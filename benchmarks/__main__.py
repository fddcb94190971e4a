"""Measures Roost beside its peers, and prints the tables of docs/performance.md."""

import argparse
import signal
import sys
import time
from pathlib import Path

from benchmarks import systems
from benchmarks.groups import GROUPS
from benchmarks.targets import plot, results, sizing, table
from benchmarks.targets.results import ALL, OutOfTime, Results, Sheet
from benchmarks.targets.scale import FULL, SMALL, Scale

_ROOT = Path(__file__).parents[1]
_PLOT = _ROOT / "docs/throughput.svg"
#: For each run of one system in one group.
_PATIENCE_SECONDS = 300


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    names = sorted({name for group in GROUPS.values() for name in group.systems})
    add("groups", nargs="*", metavar="GROUP", help=f"default: all of {', '.join(GROUPS)}")
    add("--only", choices=names, action="append", help="the other systems keep their saved figures")
    add("--runs", type=int, default=FULL.runs)
    add("--small", action="store_true", help="a trial, whose figures are kept apart")
    add("--report", action="store_true", help="measure nothing, and show the saved figures")
    add("--results", type=Path, default=_ROOT / ".cache/bench", metavar="FOLDER")
    given = parser.parse_args()
    if unknown := [name for name in given.groups if name not in GROUPS]:
        parser.error(f"there is no group {unknown[0]}; choose from {', '.join(GROUPS)}")
    if given.runs < 1:
        parser.error("--runs must be at least 1")
    return given


def _give_up(*_: object) -> None:
    raise OutOfTime


def _measure(group: str, system: str, scale: Scale) -> Sheet:
    sheet = Sheet()
    _say(f"==> Measuring {group}: {system} (load average {sheet.load:.1f})")
    signal.signal(signal.SIGALRM, _give_up)
    signal.alarm(patience := _PATIENCE_SECONDS * max(scale.runs, 2))
    try:
        with sheet.trying(ALL):
            GROUPS[group].measure(system, scale, sheet)
    except OutOfTime:
        sheet.failures[ALL] = f"timed out after {patience} s"
    finally:
        signal.alarm(0)
    _say(f"    {time.time() - sheet.time:.0f} s")
    return sheet


def _rows(found: Results, scale: Scale, *groups: str) -> list[list[str]]:
    return [table.cells(row, found.get(name, {})) for name in groups for row in GROUPS[name].rows(scale)]


def _failures(found: Results, *groups: str) -> list[str]:
    return [
        f"FAILED: {name}, {system}, {key}: {why}"
        for name in groups
        for system, sheet in found.get(name, {}).items()
        for key, why in sheet.failures.items()
    ]


def _report(found: Results, scale: Scale, drawing: Path) -> None:
    """Standard output gets only Markdown."""
    print(table.markdown(table.HEADER, _rows(found, scale, *GROUPS)))
    if picture := plot.svg(found):
        drawing.write_text(picture)
        print(f"![Throughput against queue depth and against node count]({drawing.name})\n")
        _say(f"==> Drew {drawing}")
    print(sizing.tables(found, scale), flush=True)


def _say(*lines: str) -> None:
    print(*lines, sep="\n", file=sys.stderr, flush=True)


def main() -> None:
    given = _arguments()
    scale = (SMALL if given.small else FULL)._replace(runs=given.runs)
    path, chosen = given.results / f"{scale.name}.json", given.groups or list(GROUPS)
    found = results.load(path)
    if given.report and not found:
        raise SystemExit(f"no figures are saved in {path}")
    if not given.report:
        systems.prepare()
        for name in chosen:
            for system in GROUPS[name].systems:
                if system in (given.only or [system]):
                    found.setdefault(name, {})[system] = _measure(name, system, scale)
                    results.save(path, found)
            _say("", table.markdown(table.HEADER, _rows(found, scale, name)), *_failures(found, name))
    _report(found, scale, path.with_suffix(".svg") if given.small else _PLOT)
    if failures := _failures(found, *chosen):
        raise SystemExit("\n".join(failures))


if __name__ == "__main__":
    main()
