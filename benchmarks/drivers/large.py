"""Times one large piece of work, of a given size, as a user would ask for it. Each checks the result."""

import os
import re
import time
from pathlib import Path

from benchmarks.drivers import waiting
from benchmarks.drivers.shell import call, require, seconds, until

_LATER = "deferral_time = 4000000000"
_VARIABLE_BYTES = 100


def cancel(count: int) -> float:
    waiting.add_cluster(count, 1, "priority = $(Process)", _LATER)
    require(waiting.total() == count, "not all of the jobs are queued")
    taken = seconds(lambda: call("condor_rm -all"))
    require(not waiting.total(), "some jobs are left")
    return taken


def search(count: int) -> float:
    """Through a history of that many, which must be there."""
    began = time.perf_counter()
    found = call("condor_history -constraint 'ProcId == 7 && RequestCpus == 16' -af ProcId RequestCpus")
    taken = time.perf_counter() - began
    require({*found.splitlines()} == {"7 16"} and found.count("\n") < count, "other jobs were found, or none")
    return taken


def priorities(users: int) -> float:
    """Of that many users, who must have used the site."""
    began = time.perf_counter()
    listed = call("condor_userprio -allusers")
    taken = time.perf_counter() - began
    require(len({*re.findall(r"user\d+", listed)}) > 0.8 * users, "many users are not listed")
    return taken


def chunks(count: int) -> float:
    """No two are alike, and all fit the one worker. From submission to end."""
    select = "+".join(f"ncpus=1:mem={2048 + number}kb" for number in range(count))
    Path("wide.pbs").write_text(f"#!/bin/sh\n#PBS -l select={select}\nwc -l <$PBS_NODEFILE\n")
    taken = seconds(lambda: call("qsub -W block=true -j oe -o wide.out wide.pbs"))
    require(Path("wide.out").read_text().split()[-1:] == [str(count)], "the job did not get each chunk")
    return taken


def dag(nodes: int) -> float:
    """A chain with variables, until its first node runs."""
    lines = [f'JOB n{n} each.sub\nVARS n{n} script="sleep.sh" n="{n}" cpus="1"\n' for n in range(nodes)]
    lines += [f"PARENT n{n - 1} CHILD n{n}\n" for n in range(1, nodes)]
    Path("long.dag").write_text("".join(lines))
    (started := Path("0.starts")).unlink(missing_ok=True)
    began = time.perf_counter()
    call("condor_submit_dag -force long.dag")
    until(started.exists, "the first node", 120)
    taken = time.perf_counter() - began
    call("condor_rm -all")
    until(lambda: not waiting.total(), "the DAG to end", 120)
    for rescue in Path().glob("long.dag.rescue*"):
        rescue.unlink()
    return taken


def environment(size: int) -> float:
    """Of that many bytes. From submission to end."""
    count = size // _VARIABLE_BYTES
    os.environ |= {f"WIDE{number:06}": "x" * (_VARIABLE_BYTES - 12) for number in range(count)}
    began = time.perf_counter()
    printed = call("roost run -- printenv")
    taken = time.perf_counter() - began
    require(len(re.findall(r"(?m)^WIDE", printed)) == count, "the job did not get every variable")
    return taken
