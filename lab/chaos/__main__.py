"""The fault campaign's command line: `python -m lab.chaos --help`."""

import argparse
import os
import signal
import sys
import time
from random import Random, randrange

from lab import labs
from lab.chaos import checker, gathering, plants
from lab.chaos.campaign import Campaign, summary
from lab.chaos.crew import Crew
from lab.chaos.faults import KINDS, check_kinds, faults
from lab.chaos.plants import PLANTS
from lab.chaos.site import Site
from lab.chaos.workload import errands
from lab.shell import LabError, say
from lab.state import Lab

#: Jobs, faults and seconds of patience: of a whole campaign, and of one with a planted bug, which may well get stuck.
_FULL, _SHORT = (20_000, 200, 180), (400, 14, 45)
_INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m lab.chaos", description="docs/faults.md has the details.")
    add = parser.add_argument
    add("--seed", type=int, default=randrange(10**6), help="chooses the jobs and the faults")
    add("--jobs", type=_positive, help=f"at least so many are acknowledged; default {_FULL[0]}")
    add("--faults", type=_positive, help=f"at least so many strike; default {_FULL[1]}")
    add("--kinds", type=lambda text: text.split(","), help=f"some of {','.join(KINDS)}, or such as kill-head")
    add("--store", choices=("postgresql", "sqlite"), default="postgresql", help="with two heads, or with one")
    add("--plant", choices=PLANTS, help="plant this bug, and succeed only if the checker finds it")
    add("--keep", action="store_true", help="leave the lab up; `make down` removes it")
    return parser.parse_args()


def conduct(site: Site, given: argparse.Namespace) -> bool:
    """Whether the campaign showed what it should."""
    plant = PLANTS.get(given.plant)
    if plant:
        plants.install(site, plant)
    site.await_workers()
    jobs, count, patience = _SHORT if plant else _FULL
    jobs, count, began = given.jobs or jobs, given.faults or count, time.monotonic()
    work = errands(Random(f"jobs {given.seed}"), all_long=bool(plant and plant.needs_long_jobs))
    blows = faults(site, given.kinds or (plant.kinds if plant else KINDS), Random(f"faults {given.seed}"))
    say(f"At least {count} faults over {jobs:,} jobs")
    try:
        with Crew() as crew:
            evidence = Campaign(site, crew, patience).run(work, jobs, blows, count)
    except LabError:
        say(f"The journals are in {gathering.save_journals(site)}")
        raise
    findings = checker.check(evidence)
    say(f"Seed {given.seed} took {(time.monotonic() - began) / 60:.1f} minutes")
    print(summary(evidence), checker.verdict(findings), sep="\n\n")
    if plant:
        is_good = any(finding.kind == plant.finding for finding in findings)
        say(f"The checker {'caught' if is_good else 'missed'} {given.plant}")
    else:
        is_good = not findings
    if given.keep or not is_good:
        evidence.save((folder := gathering.save_journals(site)) / "evidence.json")
        say(f"The evidence and the journals are in {folder}")
    return is_good


def main() -> bool:
    given = _arguments()
    if os.geteuid() != 0:
        raise LabError("the lab needs root")
    os.umask(0o022)
    site = Site(Lab(f"chaos{os.getpid()}"), has_standby=given.store == "postgresql")
    check_kinds(site, given.kinds or ())
    say(f"Seed {given.seed}")
    for number in _INTERRUPTS:
        signal.signal(number, signal.default_int_handler)
    try:
        site.start()
        return conduct(site, given)
    finally:
        for number in _INTERRUPTS:
            signal.signal(number, signal.SIG_IGN)
        if not given.keep:
            labs.down(site.lab)


if __name__ == "__main__":
    try:
        sys.exit(not main())
    except LabError as error:
        sys.exit(f"chaos: {error}")
    except KeyboardInterrupt:
        sys.exit("chaos: interrupted")
