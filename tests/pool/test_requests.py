"""GPUs, counted resources, queues and groups, from the command line to the job.

The GPUs are stand-ins: device nodes of a major number that no driver has.
"""

import json
import os
import signal
import stat

import pytest
from tests.conftest import open_folder
from tests.support.waiting import until

pytestmark = pytest.mark.slow

#: Without a driver, a permitted open fails with another error.
LOOK = """echo "$CUDA_VISIBLE_DEVICES|${HIP_VISIBLE_DEVICES-}|$ROOST_GPUS" | sed "s,$DEV/,,g"
for gpu in $(ls $DEV); do cat $DEV/$gpu 2>&1 | grep -q 'not permitted' || echo $gpu; done"""


@pytest.fixture(scope="module")
def devices():
    with open_folder("/dev") as folder:
        for minor, name in enumerate(("a0", "a1", "a1-extra", "h0")):
            os.mknod(folder / name, stat.S_IFCHR, os.makedev(60, minor))
            (folder / name).chmod(0o666)
        yield folder


def gpus(devices):
    kinds = (("A100", ["a0"]), ("a100", ["a1", "a1-extra"]), ("h100", ["h0"]))
    return [{"type": kind, "devices": [str(devices / name) for name in names]} for kind, names in kinds]


@pytest.fixture(scope="module")
def site(make_module_pool, devices, user1, user2):
    variables = {
        "roost_gpus": gpus(devices),
        "roost_resources": {"FPGA": 2},
        "roost_licences": {"matlab": 3},
        "roost_queues": {"short": {"max_walltime": "1h", "default": True}, "long": {}},
        "roost_groups": {"one": {"unix_groups": [user1.pw_name]}, "all": {"everyone": True}},
    }
    return make_module_pool(variables, "--cpus=4", "--memory=4GB")


def look(pool, devices, *options, **how):
    environment = {"DEV": str(devices), "CUDA_VISIBLE_DEVICES": "7", "HIP_VISIBLE_DEVICES": "7"}
    return pool.sh(LOOK, *options, env=environment, **how).stdout.split()


def test_a_job_can_open_only_its_own_gpus(site, devices, user1):
    assert look(site, devices, user=user1) == ["||"]
    assert look(site, devices, "--gpu-type=H100", user=user1) == ["0||h0", "h0"]
    assert look(site, devices, "--gpus=2", user=user1) == ["0,1||a0,a1", "a0", "a1", "a1-extra"]


def test_a_new_worker_process_knows_which_gpus_are_taken(site, devices):
    id = site.submit("echo $ROOST_GPUS; sleep 600", "--gpu-type=a100", "--resource=fpga")
    site.says(id, "a0")
    site.kill("worker")
    assert look(site, devices, "--gpu-type=a100") == ["0||a1", "a1", "a1-extra"]
    (node,) = json.loads(site.roost("nodes", "--json").stdout)
    assert (node["gpus"], node["resources"]) == ({"a100": 2, "h100": 1}, {"fpga": 2})
    assert "1/2 a100, 0/1 h100  1/2 fpga" in site.roost("nodes").stdout
    assert " 1 a100 " in site.roost("jobs").stdout
    site.roost("cancel", id)
    site.finish(id)


def test_with_the_mechanism_waived_only_the_variables_choose(make_pool, devices):
    pool = make_pool({"roost_gpus": gpus(devices), "roost_waive_isolation": ["devices"]})
    assert "Not enforced: devices" in pool.greeting
    assert look(pool, devices, "--gpu-type=h100") == ["2||h0", "a0", "a1", "a1-extra", "h0"]


def test_a_worker_does_not_start_with_a_gpu_that_is_missing(make_pool):
    with pytest.raises(AssertionError, match="roost_gpus: /dev/no-gpu: No such file"):
        make_pool({"roost_gpus": [{"type": "a100", "devices": ["/dev/no-gpu"]}]})


def test_options_reach_the_head_and_can_be_edited(site, user1):
    options = ("--hold", "--queue=long", "--group=all", "--licence=Matlab:2", "--resource=fpga=2", "--gpus=1")
    id = site.submit("true", *options, user=user1)
    job = site.job(id)
    assert (job["queue"], job["group"], job["licences"]) == ("long", "all", {"matlab": 2})
    assert (job["request"]["gpus"], job["request"]["resources"]) == (1, {"fpga": 2})
    site.roost("edit", "--gpus=0", id, "--licence=", "--queue=short", "--name=new", user=user1)
    job = site.job(id)
    assert (job["queue"], job["name"], job["licences"], job["request"]["gpus"]) == ("short", "new", {}, 0)
    for arguments, status, words in (
        ((id, "--walltime=2h"), 1, "at most 1h"),
        (("--constraint=RequestCpus > 9", "--cpus=2"), 1, "no unfinished job meets"),
        (("--cpus=2",), 2, "say which jobs"),
        ((id,), 2, "say what to change"),
        ((id, "--licence=a:0"), 2, "NAME:N"),
    ):
        done = site.roost("edit", *arguments, user=user1, check=False)
        assert (done.returncode, words in done.stderr) == (status, True), done
    site.roost("cancel", id)


def test_unix_groups_decide_a_jobs_group(site, user1, user2):
    assert [site.finish(site.submit("true", user=user))["group"] for user in (user1, user2)] == ["one", "all"]
    done = site.sh("true", "--group=one", user=user2, check=False)
    assert (done.returncode, "does not belong to group one" in done.stderr) == (125, True)


def test_the_sites_own_history_can_be_replayed(site):
    site.finish(site.submit("true", "--gpu-type=h100", "--licence=matlab"))
    ran = sum(bool(job["usage"]) for job in json.loads(site.roost("history", "--all", "--json").stdout))
    (site.cwd / "history.json").write_text(site.roost("history", "--all", "--json").stdout)
    (site.cwd / "nodes.json").write_text(site.roost("nodes", "--json").stdout)
    live, saved = (
        site.roost("simulate", "--json", "--config", site.folder.with_suffix(".yml"), *source).stdout
        for source in (["--history"], ["--nodes=nodes.json", "history.json"])
    )
    (report,) = json.loads(live)
    assert (report["cpus"], report["started"], report["refused"], live) == (4, ran, {}, saved)


@pytest.mark.parametrize("daemon", ["agent", "worker"])
def test_sighup_ends_no_daemon(site, daemon):
    pid = site.daemon(daemon)
    os.kill(pid, signal.SIGHUP)
    (log,) = site.folder.glob(f"*/{daemon}.log")
    until(lambda: "SIGHUP has no effect" in log.read_text(), "the daemon to notice")
    assert site.daemon(daemon) == pid
