"""A few seeds of the simulation, and that it can be trusted. `make simulate` runs many."""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from tests.simulation.run import simulate

#: Within so many seeds, each planted fault is found.
SEEDS = 30
WITH_A_STANDBY = range(2, SEEDS, 3)


def test_a_seed_keeps_every_invariant():
    result = simulate(0)
    assert not result.failure, result.report()
    assert result.counts["complete"] > 5


@pytest.mark.slow
def test_seeds_with_a_standby_keep_every_invariant():
    counts = Counter()
    for seed in WITH_A_STANDBY:
        result = simulate(seed)
        assert not result.failure, result.report()
        if (counts := counts + result.counts)["takeover"]:
            return
    pytest.fail("no standby took over")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("plant", "complaint"),
    [
        ("reply-before-commit", "before its commit"),
        ("no-token-check", "counts twice"),
        ("stale-attempt-accepted", "a stale report"),
        ("stale-output-accepted", "stale"),
        ("leader-never-stops", "two lead at once"),
    ],
)
def test_a_planted_fault_is_caught(plant, complaint):
    failures = []
    for seed in WITH_A_STANDBY if "leader" in plant else range(SEEDS):
        failures.append(simulate(seed, plant).failure)
        if complaint in failures[-1]:
            return
    pytest.fail(f"the failures were {failures}")


@pytest.mark.slow
def test_a_failure_replays_exactly_by_the_command_that_it_prints():
    result = next(filter(lambda one: one.failure, (simulate(seed, "short-lease") for seed in WITH_A_STANDBY)))
    report = result.report()
    assert f"seed {result.seed}: the lease of" in report
    assert result.trace[-1] in report
    for hash_seed in "12":
        replay = subprocess.run(
            [sys.executable, *report.rpartition("python ")[2].split()],
            cwd=Path(__file__).parents[2],
            env=os.environ | {"PYTHONHASHSEED": hash_seed},
            capture_output=True,
            text=True,
            check=False,
        )
        assert replay.returncode == 1, replay.stderr
        assert replay.stdout.startswith("\n".join(result.trace))
