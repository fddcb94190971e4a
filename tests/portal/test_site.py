"""The Overview, Nodes and Shares pages and the metrics, on one pool with a crowd of further workers."""

import re
from pathlib import Path

import pytest
from benchmarks import nodes
from benchmarks.portal import crowd
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families
from tests.support import portal, prometheus

pytestmark = pytest.mark.slow

NODES = 100
HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def site(make_module_pool):
    pool = make_module_pool(crowd.variables(NODES), "--cpus=2")
    pool.stop()
    crowd.add_jobs(pool.folder, 800)
    crowd.add_past(pool.folder, NODES)
    pool.start()
    machines = crowd.machines(NODES)
    nodes.enlist(pool.folder, pool.daemon("head"), list(machines))
    del machines["wn00070"]
    with nodes.joined(pool.folder, machines, {"wn00005": HOSTILE}):
        pool.roost("drain", "wn00001", "--reason", "new memory")
        pool.web = portal.session(pool)
        yield pool


def names(site, **query):
    return re.findall(r'<a href="/nodes/([^"]+)" class=', site.web.get("/nodes", **query).text)


def test_the_overview_names_what_needs_attention_and_its_charts_follow_the_keys(site, browse, user1):
    page = browse(site, user1)
    rows = page.get_by_role("region", name="What needs attention").locator("tbody tr")
    expect(rows).to_contain_text(["has never joined", HOSTILE, "drained by root: new memory"])
    chart = page.locator("figure", has_text="Cores in use")
    assert chart.locator(".gap").count() == 1
    assert chart.locator("path.band").first.get_attribute("d").count("Z") == 2
    chart.locator(".plot").press("Home")
    expect(chart.get_by_role("status")).to_contain_text(re.compile(r"atlas [\d,]+, .*Cores present 3,680"))
    chart.locator(".gap").hover(force=True)
    expect(chart.locator(".legend b").first).not_to_have_text(re.compile(r"\d"))
    chart.get_by_text("As a table").click()
    expect(chart.locator("tbody tr")).to_have_count(12)
    portal.screenshots(page, "overview-busy")

    page.goto(f"{page.portal}/nodes")
    page.locator(".cells [title^=wn00001]").press("ArrowRight")
    expect(page.locator(".pointed")).to_contain_text("wn00002: ")
    portal.screenshots(page, "nodes-busy")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("wn00002")
    expect(page.get_by_role("region", name="Jobs on").locator("tbody tr").first).to_contain_text("running")
    portal.screenshots(page, "node-busy")

    page.goto(f"{page.portal}/shares")
    expect(page.locator("#tree tbody tr").first).to_contain_text(re.compile(r"atlas\s+40\s+40.0%"))
    page.locator("#tree").get_by_role("link", name="atlas").click()
    expect(page.locator("figure h3")).to_have_text(["analysis", "production"])
    expect(page.locator("figure .legend").last).to_contain_text("Target 30%")
    portal.screenshots(page, "shares-busy")


def test_nodes_are_filtered(site):
    assert len(names(site)) == NODES + 1
    assert names(site, state="attention") == ["wn00001", "wn00005", "wn00070"]
    assert names(site, name=" WN000[09:10] ") == ["wn00009", "wn00010"]
    assert names(site, name="big*20") == ["bigmem00020"]
    assert names(site, queue="gpu", property="Room = HALL1, infiniband") == ["gpu00004", "gpu00010"]
    assert names(site, queue="gpu", property="room=hall1 ^infiniband") == ["gpu00001", "gpu00007"]
    assert "No node matches" in site.web.get("/nodes", property="unheard").text
    assert HOSTILE not in site.web.get("/nodes").text + site.web.get("/nodes/wn00005").text


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/?span=decade", 400, "choose one of hour"),
        ("/?by=user", 400, "choose group or queue"),
        ("/nodes?state=asleep", 400, "no state"),
        ("/nodes?after=-1", 400, "no page"),
        ("/nodes?property=cpus%3E4", 400, "NAME=VALUE"),
        ("/nodes?name=wn[1:999999]", 400, "20,000 names"),
        ("/nodes?name=" + "x" * 501, 400, "500 characters"),
        ("/nodes/wn0001", 404, "did you mean wn000"),
        ("/nodes/wn00070", 200, "has never joined"),
        ("/shares?group=nobody", 404, "no group"),
    ],
    ids=range(10),
)
def test_mistakes_are_named(site, path, status, words):
    reply = site.web.get(path)
    assert reply.status == status
    assert words in reply.text


def test_a_metrics_token_reads_only_metrics_until_it_is_revoked(site):
    assert portal.Caller(site.web.url).get("/metrics").status == 401
    scraper = portal.token(site, "--metrics", "--name=scraper")
    site.roost("store", "backup", "--config", site.folder / "config/head.yml", site.cwd / "backup.gz")
    text = scraper.get("/metrics").text
    prometheus.promtool("check", "metrics", input=text)
    samples = [one for family in text_string_to_metric_families(text) for one in family.samples]

    def total(name, **labels):
        return sum(one.value for one in samples if one.name == name and labels.items() <= one.labels.items())

    assert total("roost_jobs") == 800
    assert total("roost_job_starts_total") == total("roost_jobs", state="running") > 0
    assert total("roost_job_cores", state="running") == total("roost_node_cores_used")
    assert [total("roost_nodes", state=one) for one in ("up", "absent", "unhealthy")] == [98, 1, 1]
    assert total("roost_last_backup_timestamp_seconds") > total("roost_head_start_timestamp_seconds")
    assert not re.search(r"user\d|wn0", text)
    documented = (prometheus.MONITORING.parent / "docs/metrics.md").read_text()
    assert [name for name in re.findall(r"# TYPE (\S+)", text) if f"`{name}`" not in documented] == []
    for path in ("/", "/nodes", "/account", "/jobs", "/jobs/1.0/stdout.txt", "/api/v1/me"):
        assert scraper.get(path).status == 403
    (line,) = [line for line in site.roost("token", "list").stdout.splitlines() if "scraper" in line]
    site.roost("token", "revoke", line.split()[0])
    assert scraper.get("/metrics").status == 401


def test_the_alert_rules_fire_when_they_should():
    prometheus.promtool("check", "rules", prometheus.MONITORING / "alerts.yml")
    prometheus.promtool("test", "rules", Path(__file__).with_name("alerts_test.yml"))


def test_the_alert_rules_name_only_metrics_that_exist(site):
    used = set(re.findall(r"\broost_\w+", (prometheus.MONITORING / "alerts.yml").read_text()))
    served = set(re.findall(r"roost_\w+", site.web.get("/metrics").text))
    assert used <= served
