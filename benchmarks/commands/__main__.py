"""Times HTCondor's commands in Roost and in real HTCondor, and PBS's commands beside them."""

import argparse
import os
from collections.abc import Iterator

from benchmarks import systems
from benchmarks.commands import timing
from benchmarks.commands.cases import CASES, Case
from benchmarks.drive import drive
from benchmarks.targets.table import markdown

SYSTEMS = systems.ROOST, systems.HTCONDOR

#: A figure and its text, or None and why there is none.
Cell = tuple[float | None, str]


def time_commands(name: str, cases: list[Case], queued: int, slots: int) -> dict[str, float | str]:
    own = [case for case in cases if name == "Roost" or not case.counterpart]
    users, operators = ([case.command for case in own if case.operator is flag] for flag in (False, True))
    with systems.started(name, slots) as system:
        return {
            **drive(system.prefix, timing.fill_and_time, slots, queued, users),
            **drive(system.operator, timing.time_commands, queued, operators),
        }


def label(case: Case) -> str:
    return f"`{case.command}`" + f", beside `{case.counterpart}`" * bool(case.counterpart)


def cell(result: float | str | None) -> Cell:
    return (result, f"{result:,.1f}") if isinstance(result, float) else (None, "failed" if result else "")


def compared(ours: Cell, theirs: Cell) -> Iterator[str]:
    yield from (ours[1], theirs[1], f"{theirs[0] / ours[0]:.2f}x" if ours[0] and theirs[0] else "")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.commands", description=__doc__)
    add = parser.add_argument
    add("--queued", type=int, nargs="+", default=[10, 100_000], help="sizes of the queue, from 10")
    add("--commands", default="", help="only those that contain this text")
    add("--slots", type=int, default=64)
    add("--only", choices=SYSTEMS, action="append")
    given = parser.parse_args()
    systems.prepare()
    named = [case for case in CASES if given.commands in case.command]
    needed = {command for case in named for command in (case.command, case.counterpart)}
    names, cases = given.only or SYSTEMS, [case for case in CASES if case.command in needed]

    header, rows, failures = ["Median, ms"], [[label(case)] for case in cases], []
    for queued in given.queued:
        results: dict[str, dict[str, float | str]] = {name: {} for name in SYSTEMS}
        for name in names:
            print(
                f"==> Measuring {name}, {queued:,} jobs queued (load average {os.getloadavg()[0]:.1f})",
                flush=True,
            )
            results[name] = time_commands(name, cases, queued, given.slots)
            failures += [f"{name}: {why}" for why in results[name].values() if isinstance(why, str)]
        header += [f"Roost, {queued:,} jobs", "HTCondor", "Ratio"]
        for case, row in zip(cases, rows, strict=True):
            theirs = results["HTCondor"].get(case.counterpart or case.command)
            row += compared(cell(results["Roost"].get(case.command)), cell(theirs))
    print(markdown(header, rows))
    if failures:
        raise SystemExit("\n".join(failures))


if __name__ == "__main__":
    main()
