"""PBS jobs on a pool."""

import grp
import os
import resource
import time
from pathlib import Path

import pytest
from tests.conftest import open_folder
from tests.support.accounts import temporary_account
from tests.support.terminal import on_terminal
from tests.support.waiting import until

pytestmark = pytest.mark.slow

PROFILE = """\
PATH=/usr/bin:/bin; PS1='ready> '; export PROFILE=read
module() { echo "loaded $2"; }; export -f module
"""


class Site:
    """`shared` is the only shared folder. Its user's home is in it, and the other's is not."""

    def __init__(self, pool, shared, user, other):
        self.pool, self.shared, self.user, self.other = pool, shared, user, other
        self.home = Path(user.pw_dir)

    def qsub(self, script, *options, user=None, **how):
        return self.pool.tool("qsub", *options, input=script, user=user or self.user, **how)

    def queue(self, script, *options, **how):
        """Returns the submission's id."""
        return self.qsub(script, *options, **how).stdout.partition(".")[0].removesuffix("[]")

    def output(self, script, *options, **how):
        self.qsub(script, "-Wblock=true", "-joe", "-o", "out", *options, **how)
        return Path(how.get("cwd") or self.pool.cwd, "out").read_text()


@pytest.fixture(scope="module")
def _site(make_module_pool):
    with open_folder("/var/lib") as shared, open_folder("/var/lib") as local:
        options = "--shell=/bin/bash", "--groups=users"
        with (
            temporary_account(f"roost-p{os.getpid()}", *options, f"--home-dir={shared}/home") as user,
            temporary_account(f"roost-q{os.getpid()}", *options, f"--home-dir={local}/home") as other,
        ):
            for account in (user, other):
                os.mkdir(account.pw_dir)
                os.chown(account.pw_dir, account.pw_uid, account.pw_gid)
                Path(account.pw_dir, ".bash_profile").write_text(PROFILE)
            variables = {
                "roost_site_name": "arien",
                "roost_shared_paths": [str(shared)],
                "roost_ulimits": {"nofile": 777},
            }
            pool = make_module_pool(variables, "--cpus=4", "--memory=4GB")
            yield Site(pool, shared, user, other)
            pool.stop()


@pytest.fixture
def site(_site):
    with open_folder(_site.shared) as _site.pool.cwd:
        yield _site


def test_a_job_and_its_environment(site):
    script = "#!/bin/bash\n#PBS -N tide\n#PBS -l nodes=1:ppn=2,walltime=5:00\nmodule load gcc >&2; env\n"
    (site.pool.cwd / "job.sh").write_text(script)
    done = site.qsub("", "-v", "A=1", "-q", "workq", "job.sh", env={"B": "2"})
    id = done.stdout.removesuffix(".arien\n")
    assert (id.isdigit(), done.stderr, site.pool.finish(id)["state"]) == (True, "", "completed")
    assert (site.pool.cwd / f"tide.e{id}").read_text() == "loaded gcc\n"
    found = dict(
        line.partition("=")[::2] for line in (site.pool.cwd / f"tide.o{id}").read_text().splitlines()
    )
    wanted = {
        "PBS_JOBID": f"{id}.arien",
        "PBS_JOBNAME": "tide",
        "PBS_QUEUE": "workq",
        "PBS_O_WORKDIR": str(site.pool.cwd),
        "PBS_ENVIRONMENT": "PBS_BATCH",
        "PBS_WALLTIME": "300",
        "PBS_NODENUM": "0",
        **dict.fromkeys(("PWD", "PBS_JOBDIR", "PBS_O_HOME"), str(site.home)),
        **dict.fromkeys(("NCPUS", "OMP_NUM_THREADS", "PBS_NP", "PBS_NUM_PPN"), "2"),
        "A": "1",
        "B": None,
    }
    assert {name: found.get(name) for name in wanted} == wanted


def test_what_runs_the_script(site):
    assert site.output("#!/usr/bin/perl\nprint $ENV{PROFILE}") == "read"
    assert site.output('echo "${BASH_VERSION:+bash}" "$2"', "-F", "a 'b c'") == "bash b c\n"
    assert site.output('echo "${BASH_VERSION:-other}"', "-S", "/bin/dash") == "other\n"
    assert site.output("print 6 * 7", "-S", "/usr/bin/perl") == "42"
    assert site.output("", "--", "/bin/sh", "-c", "echo ${PROFILE:-unread} $PWD") == f"unread {site.home}\n"
    assert "/mine" in site.output("echo $PATH", "-V", env={"PATH": "/mine:/usr/bin:/bin"}).split(":")


def test_limits_and_identity(site):
    script = "ulimit -n; ulimit -l; ulimit -t; umask; id -g; pbsdsh -n 0 -- sh -c 'ulimit -n'"
    nofile, locked, cpu, umask, group, of_task = site.output(
        script, "-Wumask=27,group_list=users", "-lpcput=1:00"
    ).split()
    assert (nofile, of_task, cpu, umask) == ("777", "777", "60", "0027")
    assert int(group) == grp.getgrnam("users").gr_gid
    assert locked in ("unlimited", str(resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] // 1024))
    assert "not in the group root" in site.qsub("id", "-Wgroup_list=root", check=False).stderr


def test_cpu_time_and_exit_codes(site):
    spinning = site.queue("while :; do :; done", "-lcput=1")
    assert site.qsub("exit 7", "-Wblock=true", check=False).returncode == 7
    codes = [site.qsub("date", *bad, check=False).returncode for bad in (["-Z"], ["-qnone"], ["-lmem=x"])]
    assert codes == [2, 170, 166]
    assert site.qsub("date", "-Wdepend=afterok:999999", check=False).returncode == 153
    assert "1s of CPU time" in site.pool.finish(spinning)["reason"]


def test_folders_that_are_not_shared(site, private):
    script = "pwd; cd $PBS_O_WORKDIR && echo made > result"
    assert site.output(script, user=site.other, cwd=private) == f"{site.other.pw_dir}\n"
    assert (private / "result").read_text() == "made\n"


def test_output_files(site):
    site.qsub("mkdir $PBS_O_WORKDIR/late; echo hi", "-Wblock=true", "-o", "late/out", "-e", "new/", "-Re")
    assert (site.pool.cwd / "late/out").read_text() == "hi\n"
    site.qsub("exit 1", "-Wblock=true", "-o", "kept", "-joe", "-Roe", check=False)
    site.qsub("true", "-Wblock=true", "-o", "gone", "-joe", "-Roe")
    id = site.queue("echo hi", "-Wblock=true", "-koe")
    assert sorted(os.listdir(site.pool.cwd)) == ["kept", "late"]
    assert (site.home / f"STDIN.o{id}").read_text() == "hi\n"


def test_arrays(site):
    script = "echo $PBS_JOBID $PBS_ARRAY_ID $PBS_ARRAY_INDEX $PBS_ARRAYID"
    id = site.qsub(script, "-t", "3,10-11%1", "-joe", "-Wblock=true").stdout.removesuffix("[].arien\n")
    assert {path.name: path.read_text() for path in site.pool.cwd.iterdir()} == {
        f"STDIN.o{id}-{n}": f"{id}[{n}].arien {id}[].arien {n} {n}\n" for n in (3, 10, 11)
    }


def test_dependencies(site):
    def step(name, *options, status=0):
        return site.queue(f"echo {name} >> $PBS_O_WORKDIR/order; exit {status}", *options)

    last = step("last", "-Wdepend=on:2")
    array = step("member", "-J", "5-6", "-h", status=1)
    middle = step("middle", f"-Wdepend=afternotok:{array}[6].arien,afteranyarray:{array}[],beforeok:{last}")
    never = step("never", f"-Wdepend=afterok:{array}[]")
    refusal = site.qsub("date", f"-Wdepend=before:{last}", user=site.other, check=False)
    assert "belongs to" in refusal.stderr
    assert "is not waiting" in site.qsub("date", f"-Wdepend=before:{middle}", check=False).stderr
    site.pool.kill("head")
    site.pool.roost("release", array)
    site.pool.finish(middle)
    assert "1 job to be submitted" in site.pool.roost("why", last).stdout
    step("other", f"-Wdepend=beforeany:{last}")
    assert [site.pool.finish(id)["state"] for id in (last, never)] == ["completed", "cancelled"]
    assert (site.pool.cwd / "order").read_text().split() == ["member", "member", "middle", "other", "last"]


@pytest.mark.parametrize("sandbox", ["HOME", "PRIVATE"])
def test_staging(site, private, sandbox):
    (private / "tree/deep").mkdir(parents=True)
    for name in ("tree/deep/a", "b.in", "c.in"):
        (private / name).write_text(name[-4:])
    before = set(site.home.iterdir())
    site.output(
        "mkdir -p res/sub; cat tree/deep/a in/*.in /tmp/b > res/sub/all; touch x.dat y.dat",
        f"-Wsandbox={sandbox}",
        f"-Wstagein=tree@localhost:{private}/tree,in@arien:{private}/*.in,/tmp/b@arien:{private}/b.in",
        f"-Wstageout=res@arien:{private}/results,*.dat@arien:{private}/data",
    )
    assert (private / "results/sub/all").read_text() == "ep/ab.inc.inb.in"
    assert sorted(os.listdir(private / "data")) == ["x.dat", "y.dat"]
    assert set(site.home.iterdir()) == before


@pytest.mark.parametrize("who", ["user", "other"])
def test_staging_never_removes_the_stored_file(site, who):
    """The other's home is the same on both hosts, although the site does not say so."""
    account = getattr(site, who)
    (home := Path(account.pw_dir)).joinpath("given").write_text("given")
    pairs = "-Wstagein=given@arien:given", "-Wstageout=made@arien:made,folder@arien:folder"
    site.output("cp given made; mkdir folder; cp given folder", *pairs, user=account)
    assert [(home / name).read_text() for name in ("given", "made", "folder/given")] == ["given"] * 3
    site.output("sed -i s/g/G/ given; sed -i s/i/I/ given", pairs[0], user=account)
    site.output("sed -i s/v/V/ copy", "-Wstagein=copy@arien:given,stageout=copy@arien:copy", user=account)
    assert [(home / name).read_text() for name in ("given", "copy")] == ["GIven", "GIVen"]


def test_namesakes_that_are_staged_out_to_one_folder_both_arrive(site, private):
    script = "mkdir x y; echo x > x/f; echo y > y/f"
    job = site.queue(script, "-Wsandbox=PRIVATE", f"-Wstageout=*/f@arien:{private}/both/")
    assert "two of its outputs are called" in site.pool.finish(job)["reason"]
    assert sorted(path.read_text() for path in (private / "both").iterdir()) == ["x\n", "y\n"]


def test_a_worker_that_dies_while_it_removes_staged_files_does_not_miss_them(site, private):
    job = site.queue("seq -f part%g 3000 | xargs touch; echo up", f"-Wstageout=part*@arien:{private}/parts/")
    last = site.home / "part999"  # It is removed first.
    until((private / "parts/part999").exists, "the delivery")
    deadline = time.monotonic() + 30
    while last.exists():
        assert time.monotonic() < deadline
    site.pool.kill("worker")
    assert (site.pool.finish(job)["state"], list(site.home.glob("part*"))) == ("completed", [])


def test_staging_that_fails(site, private):
    unfed = site.queue("true", f"-Wstagein=a@arien:{private}/none")
    assert f"{private}/none" in site.pool.reach(unfed, "held")["reason"]
    site.pool.roost("cancel", unfed)
    idle = site.queue("true", f"-Wstageout=none@arien:{private}/")
    assert "did not make none" in site.pool.finish(idle)["reason"]
    (private / "closed").mkdir(0o755)
    kept = site.queue("echo 1 > result", f"-Wstageout=result@arien:{private}/closed/")
    site.pool.reach(kept, "held")
    (private / "closed").chmod(0o777)
    site.pool.roost("release", kept)
    assert site.pool.finish(kept)["state"] == "completed"
    assert ((private / "closed/result").read_text(), (site.home / "result").exists()) == ("1\n", False)


def test_a_trap_gets_its_time(site):
    id = site.queue("trap 'sleep 0.2; echo saved; exit' TERM; echo up; sleep 100 & wait", "-joe", "-o", "out")
    site.pool.says(id, "up")
    site.pool.tool("qdel", id, user=site.user)
    until(lambda: (site.pool.cwd / "out").read_text() == "up\nsaved\n", "the trap")


def test_interactive(site):
    with on_terminal(site.pool, "-I", "-l", "ncpus=2", tool="qsub", user=site.user) as terminal:
        id = terminal.shows(r"qsub: waiting for job (\d+\.arien) to start")[1]
        terminal.shows(f"(?s)qsub: job {id} ready.*ready> ")
        terminal.type("module load $PBS_ENVIRONMENT$NCPUS; pwd; pbsdsh -n 0 -- sh -c 'exit 0' && exit 5\n")
        terminal.shows(f"(?s)loaded PBS_INTERACTIVE2\r\n{site.home}\r\n.*qsub: job {id} completed")
        assert (terminal.process.wait(20), terminal.is_restored) == (5, True)


def test_roost_submit(site):
    first = site.queue("true")
    script = f"#PBS -N x -joe -lncpus=3 -Wdepend=afternotok:{first}\ntrue\n"
    never = site.pool.roost("submit", "-", input=script, user=site.user).stdout.strip()
    script = "#PBS -N x -joe -lncpus=3 -Wumask=77\necho $NCPUS $PBS_JOBNAME $1 $(umask)\n"
    done = site.pool.roost("submit", "--cpus=2", "--name=y", "-", "a b", input=script, user=site.user)
    assert [site.pool.finish(id)["state"] for id in (done.stdout.strip(), never)] == [
        "completed",
        "cancelled",
    ]
    assert (site.pool.cwd / f"y.o{done.stdout.strip()}").read_text() == "2 y a b 0077\n"


@pytest.mark.parametrize("first", ["#!/bin/bash -l", "#! /bin/bash --login", "#!/bin/sh -el"])
def test_a_script_that_logs_in_again_keeps_the_commands_of_its_job(site, first):
    script = f'{first}\npbsdsh echo "$PROFILE" "$#" "$1" "${{0##*-}}"\n'
    assert site.output(script, "-F", "'a b'") == "read 1 a b STDIN\n"


def test_a_broken_limit_is_told_in_the_error_file(site):
    site.qsub("echo own >&2; sleep 60", "-Wblock=true", "-lwalltime=1", "-e", "err", check=False)
    own, told = Path(site.pool.cwd, "err").read_text().splitlines()
    assert (own, told.partition(" limit")[0]) == ("own", "roost: job killed: exceeded its walltime")
