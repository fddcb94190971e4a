"""The pages of jobs and the request builder, in Chromium and against a live pool."""

import html
import os
import re
import shlex
import stat

import pytest
from playwright.sync_api import expect
from tests.conftest import open_folder
from tests.support import portal
from tests.support.waiting import until

from roost.client.api import Client
from roost.model.job import JobId
from roost.model.units import GIB, MIB

pytestmark = pytest.mark.slow

NASTY = "=1+cmd|<img/src=x/onerror=alert(1)></td>\x1b[31m"
SHOWN = NASTY.replace("\x1b", "\\x1b")


@pytest.fixture(scope="module")
def device():
    with open_folder("/dev") as folder:
        os.mknod(folder / "gpu", stat.S_IFCHR | 0o666, os.makedev(60, 0))
        yield folder / "gpu"


@pytest.fixture(scope="module")
def site(make_module_pool, device, user1, user2):
    variables = {
        "roost_queues": {
            "short": {"max_walltime": "2h"},
            "normal": {"max_walltime": "24h", "default": True},
            "staff": {"users": [user2.pw_name]},
        },
        "roost_groups": {
            "physics": {"users": [user1.pw_name], "groups": {"theory": {"users": [user1.pw_name]}}},
            "others": {"everyone": True},
        },
        "roost_licences": {"matlab": 10},
        "roost_properties": {"infiniband": "brno", "cl_storm": True, "rack": 7, "tags": ["avx2", "ssd"]},
        "roost_gpus": [{"type": "a100", "devices": [str(device)]}],
    }
    pool = make_module_pool(variables, "--cpus=4", "--memory=8GB")
    (pool.cwd / "job.sh").write_text(
        "#!/bin/sh\necho first line\nuntil [ -e $GO ]; do sleep 0.1; done\necho last line\n"
    )
    (pool.cwd / "job.sh").chmod(0o755)
    return pool


def test_a_user_builds_a_request_submits_it_watches_it_and_cancels_another(site, browse, user1, shared):
    page = browse(site, user1)
    page.keyboard.type("gj")
    expect(page.get_by_role("heading", name="Jobs")).to_be_visible()
    portal.screenshots(page, "jobs-empty")
    page.keyboard.type("gr")
    outcome = page.locator("#outcome")
    expect(outcome).to_contain_text("1 with room now")
    assert page.get_by_label("Queue").locator("option").all_inner_texts() == [
        "Chosen by walltime",
        "normal, up to 1d",
        "short, up to 2h",
    ]
    page.get_by_label("Memory").fill("much")
    expect(outcome).to_contain_text("Memory: 'much' is not a size")
    page.get_by_role("textbox", name="Memory").fill("200MB")
    page.get_by_label("Cores").fill("64")
    expect(outcome).to_contain_text("It could run with 4 CPUs")
    expect(page.locator("#qsub")).to_have_count(0)
    portal.screenshots(page, "request-impossible")
    page.get_by_label("Cores").fill("3")
    page.get_by_role("combobox", name="Queue").select_option("short")
    page.get_by_label("matlab").fill("2")
    page.get_by_text("Properties of the node").click()
    page.get_by_role("checkbox", name="cl_storm").check()
    expect(page.locator("#qsub")).to_contain_text("cl_storm")
    expect(outcome.locator("dd").first).to_have_text("now")
    portal.screenshots(page, "request")
    page.get_by_role("region", name="qsub").get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    command, builder = shlex.split(page.evaluate("navigator.clipboard.readText()")), page.url

    (script := site.cwd / "job.sh").write_text(script.read_text().replace("$GO", str(shared / "go")))
    first, second = (site.tool(*command, user=user1).stdout.partition(".")[0] for _ in range(2))
    page.goto(f"{page.portal}/jobs")
    page.get_by_role("searchbox").wait_for()
    page.keyboard.type(f"/{first}\n")
    expect(page.locator("#verdict")).to_contain_text("running")
    expect(page.locator("#output-text")).to_have_text("first line\n")
    portal.screenshots(page, "job-running")

    other = page.context.new_page()
    other.goto(builder)
    expect(other.locator("#outcome dd").first).to_contain_text(re.compile("in 5.m"))
    portal.screenshots(other, "request-busy")
    other.goto(f"{page.portal}/jobs/{second}")
    reason = site.roost("why", second, user=user1).stdout.splitlines()[0].partition("waiting: ")[2]
    expect(other.locator("#verdict")).to_have_text(f"waiting {reason}")
    portal.screenshots(other, "job-waiting")
    other.on("dialog", lambda dialog: dialog.accept())
    for button, state in (("Hold", "held"), ("Release", "waiting"), ("Cancel", "cancelled")):
        other.get_by_role("button", name=button).click()
        expect(other.locator("#verdict .state")).to_have_text(state)
        assert site.job(second)["state"] == state
    other.close()

    (shared / "go").touch()
    expect(page.locator("#verdict")).to_contain_text("completed")
    expect(page.locator("#output-text")).to_have_text("first line\nlast line\n")
    expect(page.locator(".gauges")).to_contain_text("of 200MB")
    portal.screenshots(page, "job-completed")


def test_users_text_stays_text_and_output_stays_private(site, browse, user1, user2):
    script = 'printf "%s\\n" "$1"; printf "caf\\303\\251\\t\\377\\r\\n" >&2; exit 3'
    job = site.roost(
        *("submit", f"--name={NASTY}", "-", f"secret{NASTY}"), input=f"#!/bin/sh\n{script}\n", user=user1
    ).stdout.strip()
    site.finish(job)
    page = browse(site, user1)
    page.goto(f"{page.portal}/jobs")
    page.get_by_role("searchbox").fill("<IMG")
    page.keyboard.press("Enter")
    expect(page.locator("td.name")).to_have_text(SHOWN)
    page.keyboard.type("j\n")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{job} {SHOWN}")
    expect(page.locator("#output-text")).to_have_text(f"secret{SHOWN}\n")
    assert page.locator("main img").count() == 0
    assert "\x1b" not in page.content()
    portal.screenshots(page, "job-failed")
    with page.expect_download() as saved:
        page.get_by_role("link", name="Download").click()
    assert saved.value.suggested_filename == f"{job}.0.stdout.txt"
    assert saved.value.path().read_bytes() == f"secret{NASTY}\n".encode()
    page.get_by_role("radio", name="Errors").check()
    expect(page.locator("#output-text")).to_have_text("café\t\ufffd\n")

    owner, stranger, operator = (portal.session(site, user=user) for user in (user1, user2, None))
    for reader in (owner, operator):
        assert reader.get(f"/jobs/{job}/stdout.txt").text == f"secret{NASTY}\n"
    for path in ("stdout", "stderr", "stdout.txt"):
        assert stranger.get(f"/jobs/{job}/{path}").status == 403
    seen = stranger.get(f"/jobs/{job}")
    assert seen.status == 200
    assert "secret" not in seen.text
    assert stranger.form(f"/jobs/{job}/cancel").status == 403
    for caller, finds in ((owner, True), (stranger, False)):
        found = caller.get("/jobs", owner="", where='regexp("secret", Arguments)').text
        assert (f'href="/jobs/{job}' in found) == finds


def test_arrays_open_and_graphs_are_drawn(site, browse, user1):
    (site.cwd / "true.sub").write_text("executable = /bin/true\nrequest_memory = 50\nqueue\n")
    (site.cwd / "false.sub").write_text("executable = /bin/false\nrequest_memory = 50\nqueue\n")
    nodes = "JOB split true.sub\nJOB left true.sub\nJOB right false.sub\nJOB join true.sub\n"
    (site.cwd / "a.dag").write_text(
        f"{nodes}PARENT split CHILD left right join\nPARENT left right CHILD join\n"
    )
    dag = site.roost("submit", "a.dag", user=user1).stdout.strip()
    fits = [f"fit{n}" for n in range(300)]
    described = "; ".join(
        f'{name} = [description = [Executable = "/bin/true";];]' for name in ("cut", *fits, "sum")
    )
    links = f"{{cut, {{{', '.join(fits)}}}}}, {{{{{', '.join(fits)}}}, sum}}"
    (site.cwd / "b.jdl").write_text(f'[Type = "dag"; Nodes = [{described};]; Dependencies = {{{links}}};]')
    jdl = site.roost("submit", "--hold", "b.jdl", user=user1).stdout.strip()
    array = site.submit("exit $ROOST_JOB_INDEX", "--count=5000", "--hold", "--name=scan", user=user1)
    site.roost("release", f"{array}.0", f"{array}.1", user=user1)
    waiter = site.tool("qsub", "-W", f"depend=afterany:{array}", "job.sh", user=user1).stdout.partition(".")[
        0
    ]
    for job in (dag, f"{array}.0", f"{array}.1"):
        site.roost("wait", job, check=False)

    page = browse(site, user1)
    page.goto(f"{page.portal}/jobs")
    row = page.get_by_role("row").filter(has_text="5,000 jobs")
    expect(row).to_contain_text("1 completed, 1 failed, 4,998 held")
    portal.screenshots(page, "jobs")
    row.get_by_role("link").click()
    members = page.get_by_role("region", name=f"Jobs of {array}").get_by_role("link")
    expect(members).to_have_text([f"{array}.0", f"{array}.1", f"{array}.2-4999"])
    portal.screenshots(page, "array")
    page.get_by_role("link", name="failed 1").click()
    expect(members).to_have_text([f"{array}.1"])

    page.goto(
        f"{page.portal}/jobs/{array}?where=member(ProcId,{{9,4999}})"
    )  # It takes the head several turns.
    expect(members).to_have_text([f"{array}.9", f"{array}.4999"])

    boxes = page.locator(".box > title")
    page.goto(f"{page.portal}/jobs/{waiter}")
    expect(boxes).to_have_text(["scan: 1 held", "job.sh: 1 blocked"])
    page.goto(f"{page.portal}/jobs/{dag}")
    expect(boxes).to_have_text(
        ["split: 1 completed", "left: 1 completed", "right: 1 failed", "join: 1 skipped"]
    )
    portal.screenshots(page, "graph-small")
    page.goto(f"{page.portal}/jobs/{jdl}")
    expect(boxes).to_have_text(["cut: 1 held", "fit*: 300 held", "sum: 1 held"])
    page.locator(".box").nth(1).click()
    expect(page.get_by_role("region", name="Nodes of the graph").get_by_role("link")).to_have_count(50)
    portal.screenshots(page, "graph-folded")


def test_long_output_is_shown_from_its_end_and_downloaded_whole(site, visitor, user1):
    job = site.submit("seq 700000", user=user1)
    site.finish(job)
    whole = "".join(f"{n}\n" for n in range(1, 700_001))
    for query in ({}, {"offset": 10, "attempt": 1}):
        piece = visitor.get(f"/jobs/{job}/stdout", **query).json
        assert (piece["text"], piece["end"]) == (whole[-65536:], len(whole))
    assert visitor.get(f"/jobs/{job}/stdout", offset=len(whole) - 7, attempt=1).json["text"] == "700000\n"
    assert visitor.get(f"/jobs/{job}/stdout.txt").text == whole


def test_a_graph_that_is_under_way_shows_its_nodes_jobs(site, visitor, user1):
    (site.cwd / "held.sub").write_text("executable = /bin/true\nhold = true\nqueue\n")
    (site.cwd / "c.dag").write_text("JOB <b> held.sub\nJOB next held.sub\nPARENT <b> CHILD next\n")
    dag = site.roost("submit", "c.dag", user=user1).stdout.strip()
    until(lambda: "<title>&lt;b&gt;: 1 held" in visitor.get(f"/jobs/{dag}").text, "the node to be held")
    assert "<title>next: 1 blocked" in visitor.get(f"/jobs/{dag}").text
    assert visitor.form(f"/jobs/{dag}/cancel").status == 303
    site.finish(dag)
    assert "<title>next: 1 skipped" in visitor.get(f"/jobs/{dag}").text


def test_each_rendering_submits_the_request_that_was_built(site, user1):
    fields = {
        "queue": "normal",
        "group": "physics",
        "cpus": 2,
        "memory": "1.5 GB",
        "disk": "300m",
        "walltime": "1:30:05",
    }
    fields |= {"gpus": 1, "gpu_type": "a100", "scratch": "64MB", "licence.matlab": 3}
    wanted = {"cl_storm": True, "infiniband": "brno", "rack": "7", "tags": "ssd"}
    text = (
        portal.session(site, user=user1)
        .get("/request", **fields, **{f"has.{n}": v for n, v in wanted.items()})
        .text
    )
    shown = {
        name: html.unescape(body) for name, body in re.findall(r'(?s)<pre id="(.*?)".*?>(.*?)</pre>', text)
    }
    assert "HTCondor cannot say the queue or scratch" in text
    assert "JDL cannot say the group, memory, disk, walltime, scratch, licences or properties" in text
    (site.cwd / "job.sub").write_text(shown["condor"])
    (site.cwd / "job.jdl").write_text(shown["jdl"])
    for key in ("qsub", "condor-command", "jdl-command"):
        job = site.tool(*shlex.split(shown[key]), user=user1).stdout.strip().partition(".")[0]
        with Client(site.socket) as client:
            spec = client.describe(JobId(int(job), 0)).spec
        (chunk,) = spec.chunks
        assert (spec.queue, spec.group, spec.walltime, spec.licences) == (
            "normal",
            "physics",
            5405,
            (("matlab", 3),),
        )
        assert (chunk.count, chunk.cpus, chunk.memory, chunk.disk, chunk.gpus) == (
            1,
            2,
            1.5 * GIB,
            300 * MIB,
            1,
        )
        assert chunk.resources == (("scratch_local", 64 * MIB),)
        if key == "condor-command":  # The head would refuse the job if the worker did not meet these.
            assert spec.gpu_requirements == 'Type == "a100"'
            assert all(f"TARGET.{name}" in spec.requirements for name in wanted)
        else:
            assert (chunk.gpu_type, dict(chunk.properties)) == ("a100", wanted)
        site.roost("cancel", job, check=False)


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/jobs?where=1%2B", 400, "not a valid expression"),
        ("/jobs?state=asleep", 400, "no state asleep"),
        ("/jobs?after=x", 400, "not the address of a page"),
        ("/jobs?q=%00%ff%27%22&group=%25&queue=%27", 200, "No job matches"),
        ("/jobs?q=99999999", 200, "No job matches"),
        ("/jobs/99999999", 404, "no job 99999999"),
        ("/jobs/0", 404, "no job 0"),
        ("/jobs/one", 404, "not a job id"),
        ("/request?queue=staff", 200, "may not use queue staff"),
        ("/request?queue=short&walltime=3h", 200, "at most 2h"),
        ("/request?licence.matlab=11", 200, "the job needs 11"),
        ("/request?has.infinibnd=brno", 200, "did you mean infiniband"),
        ("/request?cpus=-1", 200, "not a whole number"),
        ("/request?memory=999999999999999", 200, "larger than any machine"),
    ],
)
def test_what_is_wrong_is_said(site, visitor, path, status, words):
    reply = visitor.get(path)
    assert reply.status == status
    assert words in reply.text


@pytest.fixture(scope="module")
def visitor(site, user1):
    return portal.session(site, user=user1)
