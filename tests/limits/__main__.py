"""`make limits`: tries each stated limit, then times one user's jobs beside another's abuse."""

import argparse
import os
import re
import statistics
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.conftest import open_folder, pools
from tests.limits import fairness
from tests.limits.cases import CASES, KEEP_SECONDS, RATE, RATE_CASES, WAITING_CASES
from tests.limits.rig import Attempt, rig
from tests.support.accounts import temporary_account
from tests.support.install import public_install

#: For a refusal, and for the median of a bystander's jobs.
_SECONDS = 1


def peaks(site):
    """Of the daemons, since the last call."""
    found = []
    for pid in site.daemons():
        found.append(int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) << 10)
        Path(f"/proc/{pid}/clear_refs").write_text("5")
    return found


def attempted(site, case):
    """A case that breaks down is a fault of its own, and the others go on."""
    try:
        attempt = case.attempt(site)
        site.settle()
    except Exception:
        traceback.print_exc()
        return Attempt("Traceback", 0)
    return attempt


def one_by_one(site, cases):
    for case in cases:
        peaks(site)
        yield attempted(site, case)


def side_by_side(site, cases):
    with ThreadPoolExecutor(len(cases)) as threads:
        return list(threads.map(lambda case: attempted(site, case), cases))


def try_cases(site, cases, how):
    """Prints a row for each, and yields what is wrong."""
    daemons = site.daemons()
    for case, attempt in zip(cases, how(site, cases), strict=True):
        memory = max(attempt.memory, *peaks(site))
        serves = (
            not site.pool.sh("true", user=site.other, check=False).returncode and site.daemons() == daemons
        )
        lines = attempt.answer.strip().splitlines() or ["accepted"]
        line = next((line for line in lines if case.names in line), lines[-1])
        start = max(line.find(case.names) - 70, 0)
        print(
            f"{f'{case.row} ({case.figure})':52.52} {case.tried:38} {attempt.seconds:7.2f} {memory >> 20:6}MB "
            f"{'yes' if serves else 'NO':6} {line[start:]:.110}",
            flush=True,
        )
        faults = {
            "no refusal names the limit": case.names not in attempt.answer or "Traceback" in attempt.answer,
            f"took {attempt.seconds:.1f} s": attempt.seconds > _SECONDS,
            "the site stopped serving": not serves,
        }
        yield from (f"{case.row}, {case.tried}: {fault}" for fault, found in faults.items() if found)


def try_load(site, name):
    site.settle()
    times = fairness.times_beside(site, fairness.LOADS[name])
    median = statistics.median(times)
    print(
        f"{name:52} {len(times):5} {median:8.3f} {max(times):8.3f} {max(peaks(site)) >> 20:6}MB", flush=True
    )
    if median > _SECONDS:
        yield f"{name}: another user's job took {median:.1f} s"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="the rows to run")
    wanted = re.compile(parser.parse_args().only).search
    os.umask(0o022)
    faults = []
    with ExitStack() as stack:
        command = public_install(stack.enter_context(open_folder("/tmp")))
        users = [stack.enter_context(temporary_account(f"roost-{letter}{os.getpid()}")) for letter in "ab"]

        @contextmanager
        def new_site(**variables):
            with (
                pools(command) as make,
                open_folder("/tmp") as folder,
                rig(make, folder, *users, **variables) as site,
            ):
                yield site

        print(f"{'Limit':52} {'Tried':38} {'Seconds':7} {'Memory':>8} Serves Refusal")
        for cases, how, variables in (
            (CASES, one_by_one, {"mails": True}),
            (RATE_CASES, one_by_one, {"roost_max_request_rate": RATE}),
            (WAITING_CASES, side_by_side, {"roost_ce_keep_sessions": f"{KEEP_SECONDS}s"}),
        ):
            if chosen := [case for case in cases if wanted(f"{case.page} {case.row} {case.tried}")]:
                with new_site(**variables) as site:
                    faults += try_cases(site, chosen, how)
        print(
            f"\n{'Seconds for a job of another user, beside':52} {'Jobs':>5} {'Median':>8} {'Slowest':>8} {'Memory':>8}"
        )
        if names := [name for name in fairness.LOADS if wanted(f"beside {name}")]:
            with new_site(cpus=1000) as site:
                for name in names:
                    faults += try_load(site, name)
    print("", *faults or ["Every limit held."], sep="\n")
    return int(bool(faults))


sys.exit(main())
