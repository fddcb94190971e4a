"""DAGs, dependencies and local jobs, through the real commands."""

import json
import os
import re
import signal
from pathlib import Path

import pytest
from tests.support.waiting import until

pytestmark = pytest.mark.slow

#: Notes its arguments, waits for as long as the file wait.NAME exists, and exits with the code in code.NAME.
STEP = """#!/bin/sh
echo "$*" >> trace
while [ -e wait.$1 ]; do sleep 0.02; done
[ ! -e code.$1 ] || exit $(cat code.$1)
"""
NODE = "executable = step\narguments = $(JOB) $(more)\nrequest_memory = 32\nqueue\n"


class Work:
    def __init__(self, pool, folder, user):
        self.pool, self.folder, self.how = pool, folder, {"user": user, "cwd": folder}
        self.write({"step": STEP, "n.sub": NODE})

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).write_text(text)
            (self.folder / name).chmod(0o755)

    def read(self, name):
        return (self.folder / name).read_text() if (self.folder / name).exists() else ""

    def remove(self, name):
        (self.folder / name).unlink()

    def tool(self, *words, **how):
        return self.pool.tool(*words, **self.how | how)

    def submit(self, *words, **how):
        return re.search(r"cluster (\d+)", self.tool("condor_submit_dag", *words, **how).stdout)[1]

    def finish(self, id):
        """Returns the DAG's job, once its last record is in its log."""
        job, last = self.pool.finish(id), rf"^00[59] \(0*{id}\."
        logs = list(self.folder.glob("*.dagman.log"))
        until(lambda: any(re.search(last, log.read_text(), re.M) for log in logs), "the DAG's log")
        return job

    def trace(self):
        return self.read("trace").splitlines()

    def reaches(self, line):
        until(lambda: line in self.trace(), f"{line} in the trace")


@pytest.fixture
def work(pool, shared, user1):
    return Work(pool, shared, user1)


@pytest.fixture(scope="module")
def fragile_pool(make_module_pool):
    return make_module_pool({}, "--cpus=8", "--memory=4GB")


def test_a_thousand_nodes_survive_the_head_fail_and_are_rescued(fragile_pool, shared, user1):
    work, names = Work(fragile_pool, shared, user1), [f"n{n}" for n in range(1000)]
    layers = [" ".join(names[start : start + 100]) for start in range(0, 1000, 100)]
    lines = [f"JOB {name} n.sub" for name in names]
    lines += [f"PARENT {layers[n]} CHILD {layers[n + 1]}" for n in range(9)]
    work.write({"big.dag": "\n".join(lines), "code.n650": "9"})
    id = work.submit("big.dag")
    until(lambda: len(work.trace()) > 220, "the third layer", 100)
    fragile_pool.kill("head")
    assert work.finish(id)["exit_code"] == 1
    assert sorted(work.trace()) == sorted(names[:700])
    assert re.findall(r"^DONE (.*)", work.read("big.dag.rescue001"), re.M) == names[:650] + names[651:700]

    work.remove("code.n650")
    assert work.finish(work.submit("big.dag"))["state"] == "completed"
    assert sorted(work.trace()) == sorted([*names, "n650"])
    assert [int(name[1:]) // 100 for name in work.trace()[700:]] == [6] + [7] * 100 + [8] * 100 + [9] * 100


def test_scripts_and_local_jobs_outlive_head_agent_and_conductor(fragile_pool, shared, user1):
    work = Work(fragile_pool, shared, user1)
    dag = "JOB A n.sub\nJOB B n.sub\nSCRIPT PRE A step pre\nSCRIPT POST B step post $RETURN\nPARENT A CHILD B"
    local = "universe = local\nexecutable = step\narguments = local\nqueue"
    work.write({"a.dag": dag, "l.sub": local, "code.local": "4", "code.B": "6"})
    work.write(dict.fromkeys(("wait.pre", "wait.B", "wait.local"), ""))
    id, local = work.submit("a.dag"), work.tool("roost", "submit", "l.sub").stdout.strip()
    work.reaches("pre")
    work.reaches("local")
    daemons = [fragile_pool.daemon(name) for name in ("head", "agent")]
    for pid in daemons:
        os.kill(pid, signal.SIGSTOP)
    work.remove("wait.pre")
    work.remove("wait.local")
    until(lambda: len(running_in(shared)) == 1, "all but the conductor to end")
    for pid in daemons:
        os.kill(pid, signal.SIGKILL)
    work.reaches("B")
    os.kill(next(pid for pid, words in running_in(shared).items() if "dagman" in words), signal.SIGKILL)
    work.remove("wait.B")
    assert work.finish(id)["state"] == "completed"
    assert [line for line in work.trace() if line != "local"] == ["pre", "A", "B", "post 6"]
    assert (fragile_pool.finish(local)["exit_code"], work.trace().count("local")) == (4, 1)


def running_in(folder):
    found = {}
    for path in Path("/proc").glob("[0-9]*"):
        try:
            if (path / "cwd").readlink() == folder and path.stat().st_uid:
                found[int(path.name)] = (path / "cmdline").read_text()
        except OSError:
            continue
    return found


def test_files_are_read_late_as_the_owner_with_their_environment(work, user1):
    maker = "#!/bin/sh\r\nid -un > who\r\nsed 's/$(more)/$ENV(COLOUR)/' n.sub > late.sub\r\necho said $1\r\n"
    deferring = "#!/bin/sh\necho $* >> tries\n[ $(wc -l < tries) = 3 ] || exit 4\n"
    dag = """JOB A n.sub NOOP
        SCRIPT DEBUG said.txt STDOUT POST A maker $JOB
        JOB B late.sub
        SCRIPT DEFER 4 0 PRE B deferring $RETRY $DONE_COUNT
        SUBDAG EXTERNAL S inner.dag
        RETRY S 1
        SCRIPT POST S mend $RETURN $EXIT_CODES
        PARENT A CHILD B
        PARENT B CHILD S
        DOT a.dot
        NODE_STATUS_FILE a.status"""
    mend = "#!/bin/sh\necho mend $* >> trace\nrm -f code.Y\nexit $1\n"
    inner = "JOB X n.sub\nJOB Y n.sub\nPARENT X CHILD Y"
    work.write(
        {
            "a.dag": dag,
            "maker": maker,
            "deferring": deferring,
            "mend": mend,
            "inner.dag": inner,
            "code.Y": "2",
        }
    )
    work.tool("condor_submit_dag", "-no_submit", "-MaxPre", "1", "a.dag")
    id = work.tool("condor_submit", "-terse", "a.dag.condor.sub", env={"COLOUR": "green"}).stdout.split(".")[
        0
    ]
    assert work.finish(id)["state"] == "completed"
    assert work.trace() == ["B green", "X", "Y", "mend 1 1", "Y", "mend 0 0"]
    assert (work.read("who"), work.read("tries")) == (f"{user1.pw_name}\n", "0 1\n" * 3)
    assert re.fullmatch(r"\*\*\* Node=A Type=POST Status=0 .*\nsaid A\n", work.read("said.txt"))
    assert "   Failed\n" in (out := work.read("a.dag.dagman.out"))
    assert re.findall(r"===\n\S+ \S+ (.*)", out)[-1].split() == ["3", *"000000"]
    assert '"B" -> "S";' in work.read("a.dot")
    assert re.findall(r"Status = (\d)", work.read("a.status")) == ["5"] * 4
    assert json.loads(work.read("inner.dag.metrics"))["parent_dagman_id"] == id


@pytest.mark.parametrize("held", [False, True])
def test_removal_ends_the_nodes_runs_the_final_one_and_leaves_a_rescue_file(work, held):
    dag = """JOB A n.sub
        JOB B n.sub
        JOB C n.sub
        SCRIPT PRE C step hung
        FINAL F n.sub
        VARS F more="$(DAG_STATUS)"
        PARENT A CHILD B"""
    work.write(
        {
            "a.dag": dag.replace("SCRIPT", "#" if held else "SCRIPT"),
            "wait.B": "",
            "wait.C": "",
            "wait.hung": "",
        }
    )
    id = work.submit("a.dag")
    work.reaches("B")
    assert "still in the queue" in work.tool("condor_submit_dag", "-f", "a.dag", check=False).stderr
    if held:
        work.tool("condor_hold", id)
        work.pool.reach(id, "held")
    work.tool("condor_rm", id)
    assert work.finish(id)["state"] == "cancelled"
    assert work.trace()[-1] == "F 4"
    assert re.findall(r"^DONE (.*)", work.read("a.dag.rescue001"), re.M) == ["A"]
    assert work.pool.jobs("--all") == []
    assert running_in(work.folder) == {}


def test_a_dag_that_is_removed_on_its_way_to_being_held_leaves_a_rescue_file(work):
    work.write({"a.dag": "JOB A n.sub NOOP\nJOB B n.sub\nSCRIPT PRE B step pre", "wait.pre": ""})
    id = work.submit("a.dag")
    work.reaches("pre")
    work.tool("condor_hold", id)
    work.tool("condor_rm", id)
    work.remove("wait.pre")
    assert work.finish(id)["state"] == "cancelled"
    assert (work.trace(), work.read("a.dag.rescue001").splitlines()[-1]) == (["pre"], "DONE A")


def test_a_held_dag_starts_no_node_and_a_held_node_runs_its_script(work):
    dag = 'JOB A n.sub\nJOB B n.sub\nVARS B hold="true"\nSCRIPT HOLD B step held $JOB\nPARENT A CHILD B'
    work.write({"a.dag": dag, "wait.A": ""})
    id = work.submit("a.dag")
    work.reaches("A")
    work.tool("condor_hold", id)
    work.pool.reach(id, "held")
    work.remove("wait.A")
    until(lambda: len(work.pool.jobs("--all")) == 1, "node A to end")
    assert "1 done, 1 ready" in work.tool("roost", "why", id).stdout
    work.tool("condor_release", id)
    work.reaches("held B")
    work.tool("condor_release", "-constraint", f"DAGManJobId == {id}")
    work.tool("condor_wait", "a.dag.dagman.log")
    assert work.trace() == ["A", "held B", "B"]


def test_a_node_that_cannot_be_submitted_fails_with_the_cause(work):
    work.write({"a.dag": "JOB A bad.sub\nJOB B huge.sub\nJOB C n.sub\nSCRIPT PRE C absent\nJOB D n.sub"})
    work.write({"bad.sub": "executable = step\nqueue x y z", "huge.sub": f"request_cpus = 999\n{NODE}"})
    assert work.finish(work.submit("a.dag"))["exit_code"] == 1
    errors = dict(re.findall(r"ERROR: Node (.) failed with status (.*)", work.read("a.dag.dagman.out")))
    assert "bad.sub:2: " in errors["A"]
    assert "cannot run" in errors["B"]
    assert "absent: No such file" in errors["C"]
    assert work.trace() == ["D"]


def test_jobs_wait_for_other_jobs(work):
    def submit(name, *options, **how):
        return work.tool("roost", "submit", *options, "step", name, **how)

    work.write({"wait.first": "", "code.first": "1"})
    first = submit("first").stdout.strip()
    ok, failure = (
        submit(option[2:], option, first).stdout.strip() for option in ("--after", "--after-failure")
    )
    assert f"waiting: it needs job {first} to succeed" in work.tool("roost", "why", ok).stdout
    work.remove("wait.first")
    work.tool("roost", "wait", failure, submit("late", "--after-any", f"{failure}.0").stdout.strip())
    assert work.pool.job(ok)["reason"] == f"it needed job {first} to succeed, and that did not succeed"
    assert work.trace() == ["first", "after-failure", "late"]
    assert "no job" in submit("x", "--after", f"{first}.1", check=False).stderr


def test_a_local_job_cannot_allocate_past_its_limit_or_raise_it(work, private, user1):
    (private / "grab").write_text(
        "#!/bin/bash\nulimit -Hu; ulimit -d unlimited; dd if=/dev/zero of=/dev/null bs=20G count=1 iflag=count_bytes\n"
    )
    (private / "grab").chmod(0o755)
    text = "universe = local\nexecutable = grab\noutput = out\nerror = err\nqueue"
    work.pool.finish(work.pool.submit_file(text, private, user=user1))
    assert int((private / "out").read_text()) <= 16_384
    assert "memory exhausted" in (private / "err").read_text()


def test_a_local_job_is_its_owner_s_and_has_nothing_of_the_daemons(work, private, user1):
    look = "#!/bin/sh\npwd; ls /proc/$$/fd | xargs; grep -E '^(Uid|CapPrm|SigIgn|SigBlk)' /proc/self/status\n"
    (private / "look").write_text(
        look + "echo $_CONDOR_JOB_IWD; trap 'echo hup; exit' HUP; echo ready; sleep 99 & wait\n"
    )
    (private / "look").chmod(0o755)
    text = "universe = local\nexecutable = look\noutput = out\nlog = log\nremove_kill_sig = SIGHUP\nqueue"
    id = work.pool.submit_file(text, private, user=user1)
    work.pool.says(id, "ready")
    work.tool("condor_rm", id)
    work.tool("condor_wait", private / "log")
    folder, descriptors, *status, variable, _, last = (private / "out").read_text().splitlines()
    assert (folder, variable, last) == (str(private), str(private), "hup")
    assert set(descriptors.split()) <= {"0", "1", "2", "3", "4", "10"}  # The rest are the shell's own.
    facts = {name: values for name, *values in map(str.split, status)}
    assert facts.pop("Uid:") == [str(user1.pw_uid)] * 4
    assert [int(value, 16) & (1 << 31) - 1 for (value,) in facts.values()] == [0, 0, 0]
    assert running_in(private) == {}


def test_a_halt_file_pauses_a_dag_and_its_limits_cannot_be_edited(work):
    dag = "JOB A n.sub\nJOB B n.sub\nJOB C n.sub\nSCRIPT PRE C step pre\nPARENT A CHILD B C\n"
    work.write({"x.dag": dag, "x.dag.halt": "", "wait.A": ""})
    id = work.submit("x.dag")
    work.reaches("A")
    assert "keeps its options" in work.tool("condor_qedit", id, "DAGMan_MaxJobs", 1, check=False).stderr
    (work.folder / "x.dag.halt").touch()
    work.remove("wait.A")
    until(lambda: "No node starts" in work.read("x.dag.dagman.out"), "the DAG to pause")
    assert work.trace() == ["A"]
    work.remove("x.dag.halt")
    assert work.finish(id)["state"] == "completed"
    assert sorted(work.trace()) == ["A", "B", "C", "pre"]


def test_pycondors_monitor_reads_a_dag_with_futile_nodes(work):
    from pycondor.cli import status_generator

    work.write({"x.dag": "JOB A n.sub\nJOB B n.sub\nPARENT A CHILD B\n", "code.A": "1"})
    work.finish(work.submit("x.dag"))
    status, _ = next(status_generator(work.folder / "x.dag.dagman.out"))
    assert (status.UnReady, status.Failed, sum(status)) == (1, 1, 2)
