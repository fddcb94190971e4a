"""The table of commands to time."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.commands import jobs
from benchmarks.commands.jobs import finished, held, host, machine, resident, running, value, waiting
from benchmarks.drivers.shell import call


class Trial(NamedTuple):
    #: What took the place of `ID` in the command.
    id: str
    output: str
    #: How many jobs are in the queue.
    queued: int


class Case(NamedTuple):
    command: str
    #: Whether the command did its work. It is asked until it says so.
    worked: Callable[[Trial], object]
    #: Makes `ID`, before the clock starts.
    target: Callable[[], str] = str
    #: Puts the queue back as it was.
    undo: Callable[[Trial], object] = bool
    operator: bool = False
    #: For a command that HTCondor lacks, such as `qsub`: the command of the case to compare it with.
    counterpart: str = ""


def _has(expression: str) -> Callable[[Trial], bool]:
    return lambda trial: value(trial.id, expression) == "true"


def says(pattern: str) -> Callable[[Trial], object]:
    return lambda trial: re.search(pattern.format(**trial._asdict()), trial.output)


def _lists_all(trial: Trial) -> bool:
    return len(re.findall(r"(?m)^ *\d+[. ]\d+ ", trial.output)) == trial.queued


def _cluster(trial: Trial) -> str:
    return trial.output.partition("submitted to cluster ")[2].partition(".")[0]


def _remove(trial: Trial) -> None:
    jobs.remove(trial.id)


def _dag_ran(trial: Trial) -> bool:
    return not value(_cluster(trial), "JobStatus") and not list(Path().glob("one.dag.rescue*"))


_TOTAL = r"\b{queued} jobs;"

CASES = [
    Case("condor_version", says("CondorVersion")),
    Case(
        "condor_submit waiting.sub",
        lambda trial: value(_cluster(trial), "JobStatus") == "1",
        undo=lambda trial: jobs.remove(_cluster(trial)),
    ),
    Case("condor_q", says(_TOTAL)),
    Case("condor_q -totals", says(_TOTAL)),
    Case("condor_q -nobatch", _lists_all),
    Case("condor_q -af ClusterId ProcId JobStatus", _lists_all),
    Case("condor_q -constraint 'JobPrio == -5' -af JobPrio", says(r"\A-5\n\Z")),
    Case("condor_q -run", says(r"\b{id}\.0 "), resident),
    Case("condor_q -hold", says(r"\b{id}\.0 "), held, _remove),
    Case("condor_q ID", says(r"\b{id}\.0\b"), resident),
    Case("condor_q -long ID", says(r"\bClusterId = {id}\n"), resident),
    Case("condor_q -json ID", lambda trial: json.loads(trial.output)[0]["JobStatus"] == 2, resident),
    Case("condor_q -better-analyze ID", says("RequestCpus"), waiting, _remove),
    Case("condor_status", says("Claimed")),
    Case("condor_history -limit 1 ID", says(r"\b{id}\.0 .* C "), finished),
    Case("condor_userprio -allusers", says(r"\w@\w")),
    Case("condor_hold ID", _has("JobStatus == 5"), waiting, _remove),
    Case("condor_release ID", _has("JobStatus == 1"), held, _remove),
    Case("condor_prio -p -7 ID", _has("JobPrio == -7"), waiting, _remove),
    Case("condor_qedit ID RequestMemory 512", _has("RequestMemory == 512"), waiting, _remove),
    Case("condor_rm ID", lambda trial: not value(trial.id, "JobStatus"), waiting),
    Case("condor_wait finished.log ID", says("All jobs done"), finished),
    Case("condor_tail ID.0", says("started"), resident),
    Case("condor_ssh_to_job ID.0 expr 6000 + 42", says("6042"), resident),
    Case("condor_vacate_job ID", lambda trial: jobs.starts(trial.id) > 1, running, _remove),
    Case("condor_suspend ID", _has("JobStatus == 7"), running, _remove),
    Case("condor_submit_dag -force one.dag", _dag_ran),
    Case(
        "condor_drain ID",
        lambda _: "true" in call("condor_status -af Draining"),
        machine,
        lambda trial: call(f"condor_drain -cancel {trial.id}"),
        operator=True,
    ),
]


def _lists_subjobs(trial: Trial) -> bool:
    return len(re.findall(r"(?m)^\d+(?:\[\d+\])?\.", trial.output)) == trial.queued


def _submitted(trial: Trial) -> str:
    return trial.output.partition(".")[0]


def _beside(counterpart: str, command: str, worked: Callable[[Trial], object] | None = None) -> Case:
    """On the same jobs, and unless it says otherwise with the same check."""
    (theirs,) = (case for case in CASES if case.command == counterpart)
    return theirs._replace(command=command, worked=worked or theirs.worked, counterpart=counterpart)


_QEDIT, _HISTORY = "condor_qedit ID RequestMemory 512", "condor_history -limit 1 ID"

CASES += [
    _beside("condor_version", "qstat --version", says("pbs_version")),
    Case(
        "qsub waiting.pbs",
        lambda trial: value(_submitted(trial), "JobStatus") == "1",
        undo=lambda trial: jobs.remove(_submitted(trial)),
        counterpart="condor_submit waiting.sub",
    ),
    _beside("condor_q", "qstat", says(r"\[\]\..* Q ")),
    _beside("condor_q -totals", "qstat -Q", says(r" {queued} yes")),
    _beside("condor_q -totals", "qstat -B", says(r" 0 +{queued} ")),
    _beside("condor_q -nobatch", "qstat -t", _lists_subjobs),
    _beside("condor_q -nobatch", "qstat -a -t", _lists_subjobs),
    _beside("condor_q -run", "qstat -r", says(r"\n{id}\..* R ")),
    _beside("condor_q ID", "qstat ID", says(r"\n{id}\..* R ")),
    _beside("condor_q -long ID", "qstat -f ID", says("job_state = R")),
    _beside("condor_q -json ID", "qstat -f -F json ID", lambda trial: json.loads(trial.output)["Jobs"]),
    _beside("condor_q -better-analyze ID", "qstat -s ID", says("Not Running: ")),
    _beside(_HISTORY, "qstat -x ID", says(r"\n{id}\..* F ")),
    _beside(_HISTORY, "tracejob ID", says("Exit_status=0")),
    _beside(
        "condor_q -constraint 'JobPrio == -5' -af JobPrio", "qselect -T -p -5", says(r"\A\d+\[4\]\S+\n\Z")
    ),
    _beside("condor_status", "pbsnodes -a", says("jobs = ")),
    _beside("condor_hold ID", "qhold ID"),
    _beside("condor_release ID", "qrls ID"),
    _beside(_QEDIT, "qalter -l mem=512mb ID"),
    _beside(_QEDIT, "qmove workq ID", lambda trial: " workq" in call(f"qstat {trial.id}")),
    _beside("condor_rm ID", "qdel ID"),
    _beside("condor_vacate_job ID", "qrerun ID"),
    _beside("condor_suspend ID", "qsig -s suspend ID"),
    _beside("condor_drain ID", "pbsnodes -o ID")._replace(
        target=host, undo=lambda trial: call(f"pbsnodes -r {trial.id}")
    ),
]
