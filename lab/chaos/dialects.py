"""What a user types to submit, cancel and follow a batch, in each dialect."""

import json
import re
import shlex
from collections.abc import Sequence

from lab.chaos.evidence import Batch
from lab.chaos.site import BIN, CE
from lab.state import ON_NODES

_JOB = f"{BIN}/job.sh"
_ARC = f"https://{CE}/arex/rest/1.0/jobs"
_CURL = "curl -sS --fail --max-time 120"
_GRID_CURL = f"{_CURL} --cacert {ON_NODES}/grid-ca.pem --cert ~/carol.pem -H Accept:application/json"
CLIENT = f"/opt/roost/current/bin/python {BIN}/client.py"
#: Once for each user. Alice's jobs are JDL, and Carol's go to ARC's interface.
SIGN_UP = f"install -m 600 {ON_NODES}/alice.pem {ON_NODES}/carol.pem ~ && roost token create >~/token"
LOG_IN = f"export X509_USER_PROXY=~/alice.pem X509_CERT_DIR={ON_NODES}/certificates"
#: Removes every job from the CE, also those whose ids nobody was told.
PURGE = (
    f"glite-ce-job-purge --noint --all --endpoint {CE}; {_GRID_CURL} {_ARC} >~/jobs.json && "
    f"{_GRID_CURL} -H Content-Type:application/json -d @$HOME/jobs.json {_ARC}?action=clean"
)
_ENDINGS = {
    "FINISHED": "completed",
    "FAILED": "failed",
    "KILLED": "cancelled",
    "Done (Success)": "completed",
    "Done (Exit Code !=0)": "failed",
    "Done (Failed)": "failed",
    "Aborted": "failed",
    "Cancelled": "cancelled",
}


def submit(batch: Batch, after: str, heads: Sequence[str]) -> str:
    """`after` is the id of `batch.after`."""
    arguments, size = f"{batch.name} {batch.seconds}", batch.size
    match batch.dialect:
        case "condor":
            text = _submit_file(f"{arguments} $(Process)", "out.$(Process)", f"log = job.log\nqueue {size}")
            command = f"{_write('job.sub', text)} && condor_submit -terse job.sub"
        case "dag":
            text = _submit_file(f"{arguments} $(JOB)", "out.$(JOB)", "queue")
            lines = [f"JOB {member} job.sub" for member in range(size)]
            lines += [
                f"PARENT {one} CHILD {member}" for member in range(size) for one in batch.parents(member)
            ]
            graph = _write("job.dag", "\n".join(lines))
            command = f"{_write('job.sub', text)} && {graph} && condor_submit_dag job.dag"
        case "pbs":
            options = f"-J 0-{size - 1} -j oe" + f" -W depend=afterany:{after}" * bool(after)
            staging = f"-W sandbox=PRIVATE -W 'stageout=result.*@localhost:{batch.folder}/'"
            command = f"qsub {options} {'-d .' if batch.is_shared else staging} -F '{arguments}' {_JOB}"
        case "roost":
            command = f"roost submit --count {size} {f'--after-any {after}' * bool(after)} {_JOB} {arguments}"
        case "python":
            command = f"{CLIENT} submit {size} /bin/sh {_JOB} {arguments}"
        case "http":
            body = {"command": ["/bin/sh", _JOB, *arguments.split()], "folder": batch.folder, "count": size}
            portal = f"https://{heads[size % len(heads)]}:7443/api/v1/jobs"
            command = f'{_CURL} --cacert /etc/roost/pki/ca.crt --oauth2-bearer "$(<~/token)" {portal}'
            command += f" -d {shlex.quote(json.dumps(body))}"
        case "jdl":
            text = f"""JobType = "Parametric"; Parameters = {size}; ParameterStart = 0; ParameterStep = 1;
                Executable = "job.sh"; InputSandbox = "{_JOB}"; Arguments = "{arguments} _PARAM_";
                StdOutput = "out"; OutputSandbox = {{"out", "result._PARAM_"}};"""
            command = f"{_write('job.jdl', text)} && glite-wms-job-submit -a --nomsg job.jdl"
        case _:
            text = f"""&(executable="{_JOB}")(arguments="{batch.name}" "{batch.seconds}" "0")
                (stdout="out")(outputfiles=("result.0" ""))"""
            command = f"{_GRID_CURL} -d {shlex.quote(text)} {_ARC}?action=new"
    return f"mkdir -p {batch.folder} && cd {batch.folder} && {command}"


def id_in(batch: Batch, output: str) -> str:
    """Empty if there is none."""
    patterns = {
        "dag": r"to cluster (\d+)",
        "http": r'"id": ?"(\d+)"',
        "jdl": r"(https:\S+)",
        "arc": r'"id":"(\w+)"',
    }
    found = re.search(patterns.get(batch.dialect, r"^(\d+)"), output)
    return found[1] if found else ""


def cancel(batch: Batch, job: str) -> str:
    commands = {
        "condor": f"condor_rm {job}",
        "pbs": f"qdel {job}",
        "jdl": f"glite-wms-job-cancel --noint {job}",
        "arc": _arc_action("kill", job),
    }
    return commands.get(batch.dialect, f"roost cancel {job}")


def status(batch: Batch, job: str) -> str:
    """Of a grid job."""
    return _arc_action("status", job) if batch.dialect == "arc" else f"glite-wms-job-status --json {job}"


def endings(batch: Batch, job: str, output: str) -> dict[str, str]:
    """By key, the final states in the output of `status`."""
    reply = json.loads(output)
    if batch.dialect == "arc":
        states = [one.get("state") for one in reply["job"]]
    else:
        states = [reply[job]["children"][f"{job}-{n}"]["Current Status"] for n in range(batch.size)]
    return {key: _ENDINGS[state] for key, state in zip(batch.keys, states, strict=True) if state in _ENDINGS}


def fetch(batch: Batch, job: str) -> str:
    """A grid job's output."""
    if batch.dialect == "arc":
        return f"cd {batch.folder} && {_GRID_CURL} -O '{_ARC}/{job}/session/{{out,result.0}}'"
    return f"glite-wms-job-output --noint --nopurge --nosubdir --dir {batch.folder} {job}"


def _submit_file(arguments: str, output: str, end: str) -> str:
    return f"executable = {_JOB}\narguments = {arguments}\noutput = {output}\n{end}"


def _write(name: str, text: str) -> str:
    return f"echo {shlex.quote(text)} >{name}"


def _arc_action(action: str, job: str) -> str:
    return f"{_GRID_CURL} -d '<jobs><job><id>{job}</id></job></jobs>' {_ARC}?action={action}"
