"""`make fuzz`: runs each fuzzer until it has had its CPU time, and lists what they found."""

import argparse
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.fuzz.targets import TARGETS


def totals(log):
    """CPU seconds and inputs over all runs, and the edges that the last one covered."""
    runs = log.read_text(errors="replace").split("INFO: Seed:") if log.exists() else []
    ends = [found[-1] for run in runs if (found := re.findall(r"(?m)^progress: (\d+) (\d+)$", run))]
    edges = re.findall(r" cov: (\d+)", "".join(runs))
    return sum(int(end[0]) for end in ends), sum(int(end[1]) for end in ends), int((edges or [0])[-1])


def fuzz(name, folder, seconds):
    """Whether it went well."""
    log, code = folder / f"{name}.log", 0
    if (owed := seconds - totals(log)[0]) > 0:
        with log.open("ab") as output:
            engine = [sys.executable, "-m", "tests.fuzz.engine", name, folder / name, str(owed)]
            code = subprocess.call(["unshare", "--net", *engine], stdout=output, stderr=output)
    findings = sorted((folder / name / "findings").glob("*.txt"))
    lines = ["{:10}{:6,} CPU seconds{:12,} inputs{:7,} edges".format(name, *totals(log))]
    lines += [f"  {path}: {path.read_text().splitlines()[0]}" for path in findings]
    lines += [f"  stopped with status {code}; see {log}"] * bool(code)
    print("\n".join(lines), flush=True)
    return not (code or findings)


def main():
    parser = argparse.ArgumentParser(prog="make fuzz OPTIONS=", description=__doc__)
    parser.add_argument("--target", action="append", choices=TARGETS, help="default: all")
    parser.add_argument("--seconds", type=int, help="of CPU for each, with the folder's earlier runs")
    parser.add_argument("--jobs", type=int, default=2, help="fuzzers at a time")
    parser.add_argument("--folder", type=Path, default=".cache/fuzz", help="for inputs, logs and findings")
    given = parser.parse_args()
    (folder := given.folder.resolve()).mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(given.jobs) as pool:
        names = dict.fromkeys(given.target or TARGETS)
        results = list(
            pool.map(lambda name: fuzz(name, folder, given.seconds or TARGETS[name].seconds), names)
        )
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
