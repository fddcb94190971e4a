"""Each recorded submit file gives the jobs that HTCondor made of it, or is refused for a stated reason."""

import json
import os
import re
import signal

import pytest
from tests.conformance.corpora import cases

from roost import classad
from roost.dialects.htcondor.submit import translate
from roost.model import template
from roost.model.errors import InputError
from roost.model.units import KIB, MIB

#: What HTCondor accepts and Roost refuses: the sign of it in the recorded job, and the words of the refusal.
UNSUPPORTED = [
    (lambda job: job.get("jobuniverse", 5) != 5, "universe"),
    (lambda job: "$$(" in json.dumps(job), r"\$\$\("),
    (lambda job: any(job.get(f"periodic{k}") for k in ("hold", "release", "remove")), "periodic_?"),
    (lambda job: any("gpus" in name and name != "requestgpus" and job[name] for name in job), "gpus"),
    (lambda job: "containerimage" in job or "dockerimage" in job, "_image|universe"),
    (lambda job: "://" in f"{job.get('transferinput')} {job.get('transferoutputremaps')}", "URL"),
    (lambda job: "outputdestination" in job, "output_destination"),
    (lambda job: job.get("preserverelativepaths"), "preserve_relative_paths"),
    (lambda job: "deferraltime" in job or any(k.startswith("cron") for k in job), "deferral_|cron_"),
    (lambda job: "successcheckpointexitcode" in job, "checkpoint"),
    (lambda job: any(name.startswith("jobmaterialize") for name in job), "max_idle|materialize"),
]
#: Mistakes that HTCondor lets pass, with the words of Roost's refusal.
STRICTER = {"syntax/if-unclosed": "this if has no endif"}
#: Harmless things that HTCondor refuses: the words of its refusal, and what Roost makes of the job.
MORE_LENIENT = {
    r"Request(Memory|Disk) = [\d. ]+[KMGT]iB": lambda spec: (
        spec.chunks[0].memory + spec.chunks[0].disk >= KIB
    ),
    "script with CRLF": lambda spec: spec.script.startswith(b"#!") and b"\r" not in spec.script,
    "Illegal Identifier: <\ufeff": lambda spec: os.path.isfile(spec.executable),
}
#: HTCondor starts a new cluster when the executable changes. In Roost a file is always one submission.
RENUMBERED = {"queue/new-executable": [("1.0",), ("1.1",), ("1.2",)]}
MODES = {"YES": "sandbox", "NO": "in_place", "IF_NEEDED": "auto"}


def replay(case, folder):
    """The jobs, one specification each. condor_submit's options become the lines that they stand for."""
    for name, content in case["files"].items():
        path = folder / name
        (path if content is None else path.parent).mkdir(parents=True, exist_ok=True)
        if content is not None:
            path.write_bytes(content.encode())
            path.chmod(0o755)
    text, assignments, arguments = case["submit"], [], iter(case["args"])
    for argument in arguments:
        if argument in ("-append", "-a", "-batch-name"):
            line = ("batch_name = " if argument == "-batch-name" else "") + next(arguments)
            text = re.sub(r"(?im)^(?=\s*queue\b)", lambda _, line=line: line + "\n", text)
        elif argument == "-queue":
            text += f"\nqueue {next(arguments)}\n"
        else:
            assignments.append(argument)
    result = translate(
        text.encode(), "job.sub", folder=str(folder), environ=case["env"], assignments=assignments
    )
    rows = [(array.spec, row) for array in result.arrays for row in array.rows or [()] * array.count]
    return [template.fill(spec, template.member_values(1, n, row)) for n, (spec, row) in enumerate(rows)]


def as_expression(value):
    if isinstance(value, dict):
        return classad.parse(value["expr"])
    return classad.parse(classad.quote(value) if isinstance(value, str) else json.dumps(value))


def names(text):
    return tuple(name.strip() for name in text.split(",") if name.strip())


def check_files(spec, job):
    files = spec.files
    assert spec.folder == os.path.normpath(job["iwd"])
    assert os.path.normpath(spec.executable) in (os.path.normpath(job["cmd"]), f"{job['iwd']}/{job['cmd']}")
    assert [name or "/dev/null" for name in (files.stdin, files.stdout, files.stderr)] == [
        job[name] for name in ("in", "out", "err")
    ]
    assert spec.log == (os.path.normpath(job["userlog"]) if "userlog" in job else "")
    assert files.mode == MODES[job["shouldtransferfiles"]]
    assert files.inputs == names(job.get("transferinput", ""))
    assert files.outputs == names(job.get("transferoutput", ""))
    assert files.collect == ("none" if "transferoutput" in job else "files")
    remaps = [
        entry.split("=", 1) for entry in job.get("transferoutputremaps", "").split(";") if entry.strip()
    ]
    assert files.remaps == {name.strip(): destination.strip() for name, destination in remaps}
    assert (files.send_executable is False) == (job.get("transferexecutable") is False)


def check_requests(spec, job, user):
    ad = classad.Ad({name: as_expression(value) for name, value in job.items()})

    def value(name):
        return classad.evaluate(classad.parse(f"{name} ?: 0"), ad)

    chunk = spec.chunks[0]
    assert (chunk.cpus, chunk.memory / MIB, chunk.disk / KIB) == tuple(
        -(-value(f"Request{name}") // 1) for name in ("Cpus", "Memory", "Disk")
    )
    custom = {name[7:]: value(name) for name in job if re.match("request(?!cpus|memory|disk|gpus)", name)}
    assert (chunk.gpus, dict(chunk.resources)) == (
        value("RequestGpus"),
        {k: n for k, n in custom.items() if n},
    )
    limits = (item.partition(":") for item in names(job.get("concurrencylimits", "")))
    assert dict(spec.licences) == {name: int(count or 1) for name, _, count in limits}
    assert spec.group == ("" if job.get("acctgroup") == "nice-user" else job.get("acctgroup", ""))
    durations = map(value, ("AllowedExecuteDuration", "AllowedJobDuration", "MaxRuntime"))
    assert spec.walltime == min(filter(None, durations), default=0)
    assert (spec.priority, spec.hold) == (value("JobPrio"), job["jobstatus"] == 5)
    assert spec.name == job.get("jobbatchname", job.get("jobdescription", ""))
    assert spec.stop_signal == signal.Signals[job.get("killsig", "SIGTERM")]
    assert spec.stop_grace == job.get("jobmaxvacatetime", 10)
    assert classad.evaluate(classad.parse(spec.rank or "0.0")) == classad.evaluate(as_expression(job["rank"]))
    if spec.requirements:
        assert classad.unparse(classad.parse(spec.requirements)) in classad.unparse(ad.get("Requirements"))
    for name, text in spec.attributes.items():
        ours, theirs = classad.parse(text), ad.get(name)
        assert (
            ours == theirs or classad.evaluate(ours, classad.Ad({"Owner": user})) == theirs.value is not None
        )


def check_exit_policy(spec, job):
    """Both systems end, repeat or hold the job alike, whatever its exit code."""
    policy = spec.on_exit
    attributes = {name: as_expression(value) for name, value in job.items()}
    for code, completions in [(code, n) for code in (0, 1, 2, 13, 99) for n in (1, 3, 4, 6)]:
        ad = classad.Ad(
            attributes | {"ExitCode": code, "ExitBySignal": False, "NumJobCompletions": completions}
        )

        def holds(text, ad=ad):
            return classad.is_true(classad.evaluate(classad.parse(text), ad))

        done = code == policy.success_code or completions > policy.retries or holds(policy.retry_until or "0")
        assert (done and holds(policy.finish_if or "true")) == holds("MY.OnExitRemove ?: true")
        assert holds(policy.hold_if or "false") == holds("OnExitHold")


@pytest.mark.parametrize("case", cases("htcondor", "submit", "accepted"))
def test_submit_file(case, tmp_path):
    case = json.loads(json.dumps(case).replace("@DIR@", str(tmp_path)))
    recorded = case.get("jobs") or []
    jobs = [{name.lower(): value for name, value in job["attrs"].items()} for job in recorded]
    refusals = [words for applies, words in UNSUPPORTED if any(map(applies, jobs))]
    lenient = [check for words, check in MORE_LENIENT.items() if re.search(words, case["stderr"])]
    if lenient:
        assert lenient[0](replay(case, tmp_path)[0])
    elif refusals or case["id"] in STRICTER or not case["accepted"]:
        with pytest.raises(InputError, match="(?i)" + (STRICTER.get(case["id"]) or "|".join(refusals))):
            replay(case, tmp_path)
    else:
        specs = replay(case, tmp_path)
        argvs = RENUMBERED.get(case["id"]) or [tuple(job["argv"]) for job in recorded]
        assert [spec.arguments for spec in specs] == argvs
        for spec, job, whole in zip(specs, jobs, recorded, strict=True):
            assert spec.environment == whole["environ"] | {"_CONDOR_SCRATCH_DIR": template.SANDBOX}
            check_files(spec, job)
            check_requests(spec, job, case["user"])
            check_exit_policy(spec, job)
