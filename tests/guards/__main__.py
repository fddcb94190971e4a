"""`make guards`: each test of the threat model must pass as Roost is, and fail in a copy without its guard."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.guards.lines import CHECKOUT, edited, edits, lines
from tests.support.accounts import require_root

COPIED = ("scheduler", "tests", "lab", "requirements")


def run(chosen, changes, *options):
    """Runs those lines' tests on an edited copy. Returns each one's verdicts, and all that pytest said."""
    with tempfile.TemporaryDirectory(prefix="roost-guards-") as folder:
        copy = Path(folder)
        for name in COPIED:
            shutil.copytree(CHECKOUT / name, copy / name, ignore=shutil.ignore_patterns("conformance"))
        shutil.copy(CHECKOUT / "pyproject.toml", copy)
        for path, text in edited(copy, changes).items():
            path.write_text(text)
        (noted := copy / "verdicts").touch()
        tests = [f"{line.file}::{line.test}" for line in chosen]
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "-q", "--tb=short", "-ptests.guards.witness", *options, *tests],
            cwd=copy,
            env=os.environ | {"PYTHONPATH": str(copy / "scheduler"), "ROOST_VERDICTS": str(noted)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        verdicts = defaultdict(set)
        for test, verdict in map(str.split, noted.read_text().splitlines()):
            verdicts[test].add(verdict)
        return verdicts, done.stdout


def main():
    parser = argparse.ArgumentParser("python -m tests.guards", description=__doc__)
    parser.add_argument("words", nargs="*", help="only the tests whose names hold one of these")
    parser.add_argument("--jobs", type=int, default=2, help="how many to run at once; default 2")
    parser.add_argument("--verbose", action="store_true", help="show how each test failed without its guard")
    given = parser.parse_args()
    require_root()
    chosen = [line for line in lines() if any(word in line.test for word in given.words or [""])]
    if not chosen:
        parser.error("no test of docs/security.md has such a name")
    recorded, sound, details = edits(), 0, []
    with ThreadPoolExecutor(given.jobs) as threads:
        control = threads.submit(run, chosen, [])
        trials = threads.map(lambda line: run([line], recorded[line.test], "--exitfirst"), chosen)
        guarded, said = control.result()
        if any(guarded[line.test] != {"passed"} for line in chosen):
            details.append(said)
        print(f"{'WITH GUARD':11} {'WITHOUT':10} ATTEMPT")
        for line, (verdicts, said) in zip(chosen, trials, strict=True):
            before = "passes" if guarded[line.test] == {"passed"} else "BROKEN"
            found = verdicts[line.test]
            after = (
                {"caught": "fails", "": "PASSES"}.get(" ".join(found - {"passed"}), "BROKEN")
                if found
                else "NOT RUN"
            )
            sound += (before, after) == ("passes", "fails")
            details += [said] * (given.verbose or after != "fails")
            print(f"{before:11} {after:10} {line.attempt}", flush=True)
    print(*details, f"{sound} of {len(chosen)} tests pass with their guards, and fail without.", sep="\n")
    return sound < len(chosen)


if __name__ == "__main__":
    sys.exit(main())
