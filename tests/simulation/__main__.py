"""Runs the simulation of the protocol for some seeds."""

import argparse
import sys
from collections import Counter

from tests.simulation import planted
from tests.simulation.run import simulate


def main():
    parser = argparse.ArgumentParser("python -m tests.simulation", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1, help="how many seeds")
    parser.add_argument("--trace", action="store_true", help="print all that happens")
    parser.add_argument("--plant", choices=planted.FAULTS, default="", help="put this fault into the product")
    options = parser.parse_args()
    counts, failed = Counter(), []
    for seed in range(options.seed, options.seed + options.count):
        result = simulate(seed, options.plant)
        counts += result.counts
        if options.trace:
            print(*result.trace, sep="\n")
        if result.failure:
            failed.append(seed)
            print(result.report(tail=not options.trace), flush=True)
    print(", ".join(f"{name}: {number:,}" for name, number in sorted(counts.items())))
    print(f"{len(failed)} of {options.count} seeds failed", *failed)
    return bool(failed)


sys.exit(main())
