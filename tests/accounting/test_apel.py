import itertools
import os
import shutil
import signal
import sys
from contextlib import closing
from datetime import datetime
from urllib.parse import unquote

import pytest
from msgspec.structs import replace
from tests.accounting.history import ALICE, History
from tests.accounting.sender import messages, send

from roost.accounting import apel, publisher
from roost.config.parse import convert
from roost.config.publishing import Apel
from roost.config.settings import CeSettings
from roost.head import reports
from roost.model.errors import RoostError
from roost.model.grid import GridOrigin
from roost.model.job import JobId, State
from roost.model.usage import UsageRecord
from roost.store.queue import QueueStore
from roost.wire.usage import AskRecords, Records


class Element:
    """A CE's side of accounting."""

    def __init__(self, folder, history, name="ce1", **settings):
        self.state, self.history, self.name = folder / name, history, name
        self.outgoing, self.url = self.state / "apel/outgoing", f"https://{name}:443/arex"
        self.settings = Apel(folder=str(self.outgoing), **settings)
        self.state.mkdir()

    def opened(self):
        return publisher.opened(self.state, self.settings, apel.Source("SITE-A", self.url), self.name)

    def publish(self, store=None):
        with self.opened() as to:
            is_last = False
            while not is_last:
                page = reports.records(store or self.history.store, self.name, to.question())
                to.take(page)
                is_last = page.is_last
            to.close_round()

    def sent(self):
        self.publish()
        return send(self.outgoing, self.settings.layout)


@pytest.fixture
def ce(tmp_path, history):
    return Element(tmp_path, history)


def ids(sent):
    return [record["LocalJobId"] for record in sent["jobs"]]


def moment(text):
    return int(datetime.fromisoformat(text).timestamp())


@pytest.mark.parametrize("layout", ["dirq", "directory"])
def test_a_grid_job_is_published_once(tmp_path, history, layout):
    ce = Element(tmp_path, history, layout=layout)
    history.run(100.4, 350.6, cpus=4, grid=ALICE)
    history.run(50)
    history.scheduler.control("cancel", JobId(history.submit(3, hold=True, grid=ALICE)), "", history.now)
    history.commit()
    source = {"Site": "SITE-A", "SubmitHost": "https://ce1:443/arex"}
    assert ce.sent() == {
        "jobs": [
            source
            | {
                "MachineName": "ce1",
                "Queue": "main",
                "LocalJobId": "1.0",
                "LocalUserId": "ann",
                "GlobalUserName": "/DC=test/CN=Alice",
                "FQAN": "/atlas/de/Role=production/Capability=NULL",
                "VO": "atlas",
                "VOGroup": "/atlas/de",
                "VORole": "Role=production",
                "WallDuration": "100",
                "CpuDuration": "351",
                "Processors": "4",
                "NodeCount": "1",
                "StartTime": str(moment("2026-03-10 12:00Z")),
                "EndTime": str(moment("2026-03-10 12:01:40Z")),
                "InfrastructureDescription": "APEL-ROOST-ROOST",
                "InfrastructureType": "grid",
                "MemoryReal": "1048576",
                "ServiceLevelType": "hepscore23",
                "ServiceLevel": "20.0",
            }
        ],
        "sync": [source | {"NumberOfJobs": "1", "Month": "3", "Year": "2026"}],
    }
    assert ce.sent() == {}


def test_summaries_hold_the_whole_month_in_utc_by_benchmark(tmp_path, history, zone):
    zone("JST-9")
    ce = Element(tmp_path, history, send="summaries")
    history.at("2026-03-31 23:00Z")
    history.run(100, grid=ALICE)
    ce.sent()
    for on in ("new", "old", "bare"):
        history.run(1000, 10, on=on, grid=ALICE)
    history.run(1000, grid=ALICE)
    sent = ce.sent()
    keys = ("Month", "ServiceLevelType", "ServiceLevel", "NumberOfJobs", "WallDuration", "CpuDuration")
    assert [tuple(map(record.get, keys)) for record in sent["summaries"]] == [
        ("3", "custom", "1.0", "1", "1000", "10"),
        ("3", "hepscore23", "20.0", "2", "1100", "110"),
        ("3", "si2k", "2500.0", "1", "1000", "10"),
        ("4", "hepscore23", "20.0", "1", "1000", "1000"),
    ]
    assert [(record["Month"], record["NumberOfJobs"]) for record in sent["sync"]] == [("3", "4"), ("4", "1")]
    assert "jobs" not in sent


def test_a_month_goes_on_in_the_form_and_from_the_host_that_it_began_with(ce, history):
    history.run(10, grid=ALICE)
    ce.sent()
    ce.settings, ce.url = replace(ce.settings, send="summaries"), "https://renamed:443/arex"
    history.run(10, grid=ALICE)
    history.at("2026-04-02 00:00Z")
    history.run(10, grid=ALICE)
    sent = ce.sent()
    assert (ids(sent), [record["Month"] for record in sent["summaries"]]) == (["2.0"], ["4"])
    assert [record["SubmitHost"] for record in sent["sync"]] == ["https://ce1:443/arex", ce.url]


def test_each_ce_publishes_its_own_jobs(tmp_path, ce, history):
    history.run(10, grid=ALICE)
    history.run(10, grid=replace(ALICE, ce="ce2"))
    assert (ids(ce.sent()), ids(Element(tmp_path, history, "ce2").sent())) == (["1.0"], ["2.0"])


def test_a_period_is_republished_unchanged(ce, history):
    for day in ("03-30", "03-31", "04-01", "05-01"):
        history.at(f"2026-{day} 00:00Z")
        history.run(10, grid=ALICE)
    first = ce.sent()
    with ce.opened() as to:
        assert to.republish(moment("2026-03-31 00:00Z"), moment("2026-05-01 00:00Z")) == 2
    assert send(ce.outgoing) == {"jobs": first["jobs"][1:3], "sync": first["sync"][:2]}
    assert ce.sent() == {}


def test_a_restore_of_the_head_loses_and_repeats_nothing(tmp_path, ce, history):
    history.run(10, grid=ALICE)
    running = history.submit(grid=ALICE)
    history.starts()
    history.commit()
    history.store.reader.execute("VACUUM INTO ?", (str(tmp_path / "backup.db"),))
    history.attempt(running, 10)
    history.run(10, grid=ALICE)
    assert ids(ce.sent()) == ["1.0", "2.0", "3.0"]

    history.restore(tmp_path / "backup.db")
    history.run(10, grid=ALICE)
    history.run(10, grid=ALICE)
    history.attempt(running, 500)
    sent = ce.sent()
    assert (ids(sent), sent["sync"][0]["NumberOfJobs"]) == (["101.0", "102.0"], "5")


@pytest.mark.parametrize("seconds", [3600, -3600])
def test_a_step_of_the_clock_before_a_restore_repeats_nothing(tmp_path, ce, history, seconds):
    running = history.submit(grid=replace(ALICE, job_id="a1"))
    history.starts()
    history.commit()
    history.store.reader.execute("VACUUM INTO ?", (str(tmp_path / "backup.db"),))
    history.now += seconds
    history.scheduler.clock_stepped(seconds, history.now)
    history.attempt(running, 10)
    assert ids(ce.sent()) == ["1.0"]

    history.restore(tmp_path / "backup.db")
    history.attempt(running, 7200)
    assert ce.sent() == {}


def test_a_head_that_has_lost_its_store_has_its_new_jobs_published(tmp_path, ce, history):
    history.run(10, grid=replace(ALICE, job_id="a1"))
    assert ids(ce.sent()) == ["1.0"]
    ce.history = History(tmp_path / "new.db")
    with closing(ce.history.store):
        ce.history.at("2026-03-11 12:00Z")
        ce.history.run(10, grid=replace(ALICE, job_id="b2"))
        assert ids(ce.sent()) == ["1.0"]


def test_a_ce_that_has_lost_its_state_sends_the_same_records_again(ce, history):
    history.run(10, grid=ALICE)
    first = ce.sent()
    (ce.state / publisher.FILE).unlink()
    assert ce.sent() == first


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["dirq", "directory"])
def test_a_kill_at_any_step_loses_and_repeats_nothing(tmp_path, history, layout, monkeypatch):
    monkeypatch.setattr(reports, "_RECORDS_PER_PAGE", 2)
    for month in (3, 4, 4):
        history.at(f"2026-{month:02}-20 00:00Z")
        history.run(10, grid=ALICE)
    history.store.close()
    steps = {"fsync", "rename", "mkdir", "chmod", "unlink", "write", "execute", "__exit__"}

    def die_at(step):
        passed = itertools.count()

        def count(frame, event, function):
            is_ours = "/accounting/" in frame.f_code.co_filename or "pathlib" in frame.f_code.co_filename
            if event == "c_return" and is_ours and function.__name__ in steps and next(passed) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.setprofile(count)

    for step in itertools.count():
        ce = Element(tmp_path, history, layout=layout)
        with ce.opened():
            pass
        if not (child := os.fork()):
            try:
                die_at(step)
                ce.publish(QueueStore(history.path))
            finally:
                os._exit(0)
        was_killed = os.WIFSIGNALED(os.waitpid(child, 0)[1])
        early = send(ce.outgoing, layout)
        with closing(QueueStore(history.path)) as store:
            ce.publish(store)
        late = send(ce.outgoing, layout)
        assert sorted(ids(early) + ids(late)) == ["1.0", "2.0", "3.0"], step
        assert [record["NumberOfJobs"] for record in early["sync"] + late["sync"]] == ["1", "2"], step
        assert not os.listdir(f"{ce.outgoing}.roost")
        shutil.rmtree(ce.state)
        if not was_killed:
            break
    assert step > 40
    assert not ids(late)


def test_a_message_waits_while_the_outgoing_folder_is_broken(ce, history):
    history.run(10, grid=ALICE)
    with ce.opened() as to:
        ce.outgoing.rmdir()
        with pytest.raises(FileNotFoundError):
            to.take(reports.records(history.store, "ce1", to.question()))
    assert ids(ce.sent()) == ["1.0"]


@pytest.mark.parametrize(
    "name",
    ["/CN=a\nSite: other\n%%\nVO: b", "/CN=Zoë\u2028\x85\x0c\x1c\r%25%%", " /CN=padded "],
    ids=range(3),
)
def test_names_stay_text(ce, history, name):
    assert len(apel.as_text(name).splitlines()) == 1
    history.run(10, grid=GridOrigin(name, vo="vo", fqans=(f"/vo/{name}",), ce="ce1"))
    (record,) = ce.sent()["jobs"]
    assert (unquote(record["GlobalUserName"]), record["Site"], record["VO"]) == (name, "SITE-A", "vo")


def test_a_token_stands_for_its_issuer_subject_and_vo(ce, history):
    token = GridOrigin("12-ab", "https://iam.test/", "cms", token_groups=("/other", "/cms/pilots"), ce="ce1")
    history.run(10, grid=token)
    history.run(10, grid=replace(token, token_groups=()))
    history.run(10, grid=GridOrigin("/CN=No VO", ce="ce1"))
    assert [
        tuple(map(record.get, ("GlobalUserName", "VO", "VOGroup", "VORole"))) for record in ce.sent()["jobs"]
    ] == [
        ("https://iam.test/,12-ab", "cms", "/cms/pilots", "Role=NULL"),
        ("https://iam.test/,12-ab", "cms", "/cms", "Role=NULL"),
        ("/CN=No VO", None, None, None),
    ]


@pytest.mark.parametrize("length", [0, 300])
def test_messages_and_values_are_kept_within_apels_limits(ce, length):
    def record(number):
        grid = GridOrigin(f"{'x' * length}{number}", fqans=("/vo/" + "y" * length,) * bool(length))
        return UsageRecord(number, 0, "ann", "", State.COMPLETED, 1, 2, 3, 1, 1, 1, 1, 1, grid=grid)

    with ce.opened() as to:
        to.take(Records([record(number) for number in range(1100)], 1, b"", True))
    assert len(messages(ce.outgoing)) > 1
    assert len({record["GlobalUserName"] for record in send(ce.outgoing)["jobs"]}) == 1100


@pytest.mark.parametrize("variables", [{"roost_apel": {}}, {"roost_ce_bdii": True}])
def test_publishing_needs_the_sites_name(variables):
    with pytest.raises(RoostError, match="roost_grid_site"):
        convert(variables, CeSettings)


def test_old_months_lose_their_jobs_but_keep_their_sums_and_are_not_published_twice(tmp_path, history):
    ce = Element(tmp_path, history, keep_months=3)
    for month in range(3, 8):
        history.at(f"2026-0{month}-10 12:00Z")
        history.run(100, grid=ALICE)
    assert len(ids(ce.sent())) == 5
    with ce.opened() as to:
        to.prune()
        to.take(reports.records(history.store, ce.name, AskRecords()))  # As after a restore.
        assert [month.jobs for month in to.months()] == [1] * 5
        with pytest.raises(RoostError, match="jobs of 2026-04 are no longer kept"):
            to.republish(0, 1 << 31)
        assert to.republish(int(history.now) - 70 * 86400, 1 << 31) == 3
