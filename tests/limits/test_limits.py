"""The cases of `make limits` that are cheap, without their times, and that they cover the manual's tables."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from tests.limits.cases import CASES, RATE, RATE_CASES, WAITING_CASES
from tests.limits.rig import rig
from tests.support.install import CHECKOUT

from roost.client.api import Client
from roost.model.spec import JobArray, JobSpec

#: The sections whose tables state limits.
_SECTIONS = {
    "limits.md": ("Limits", "Connections and requests"),
    **dict.fromkeys(
        ("arc.md", "ce.md", "classads.md", "dags.md", "glite.md", "jdl.md", "mail.md", "submit-files.md"),
        ("Limits",),
    ),
}
#: Limits that only a running job, or a long history, can reach. Those tests try them.
_TESTED_ELSEWHERE = {
    ("limits.md", "A job's requests for tasks"): "pool/test_tasks.py::test_a_job_cannot_fill_its_worker",
    ("limits.md", "What a submit host keeps"): "unit/test_mandates.py::test_mandates_are_bounded",
    ("limits.md", "Depth of a transferred"): "ce/test_jobs.py::test_output_too_deep",
    (
        "limits.md",
        "A [checkpoint]",
    ): "pool/test_checkpoints.py::test_checkpoints_survive_restarts_keep_to_a_quota",
    ("ce.md", "All session folders"): "ce/test_recovery.py::test_all_sessions_together_are_limited",
    ("ce.md", "From acceptance"): "ce/test_recovery.py::test_sessions_and_waits_expire",
    ("ce.md", "A job and its files"): "ce/test_recovery.py::test_sessions_and_waits_expire",
    ("ce.md", "Of those, served"): "unit/test_pacing.py::test_large_requests_wait",
    ("glite.md", "A path"): "unit/test_glite_client.py::test_a_bundle_s_list_is_refused",
    ("mail.md", "Messages for one"): "pool/test_mail.py::test_past_the_hourly_limit",
    ("mail.md", "An address"): "unit/test_mail.py::test_the_head_refuses_what_is_no_address",
}


def rows(page):
    sections = re.split(r"(?m)^#+ (.*)\n", (CHECKOUT / "docs" / page).read_text())
    texts = [
        text for title, text in zip(sections[1::2], sections[2::2], strict=True) if title in _SECTIONS[page]
    ]
    return [line[2:] for text in texts for line in text.splitlines() if re.match(r"\| (?!What \|)", line)]


@pytest.mark.parametrize("page", _SECTIONS)
def test_each_stated_limit_has_a_case_with_its_figure(page):
    stated = rows(page)
    known = {(case.row, case.figure) for case in (*CASES, *RATE_CASES, *WAITING_CASES) if case.page == page}
    known |= {(row, "") for where, row in _TESTED_ELSEWHERE if where == page}
    pairs = [(row, one) for row in stated for one in known if row.startswith(one[0]) and one[1] in row]
    assert {row for row, _ in pairs} == set(stated)
    assert {one for _, one in pairs} == known


def test_the_tests_that_stand_in_for_cases_exist():
    for file, name in (test.split("::") for test in _TESTED_ELSEWHERE.values()):
        assert f"def {name}" in (CHECKOUT / "tests" / file).read_text()


def unnamed(site, cases):
    answers = ((case, case.attempt(site).answer) for case in cases)
    return {
        (case.row, case.tried): said
        for case, said in answers
        if case.names not in said or "Traceback" in said
    }


@pytest.mark.slow
def test_each_refusal_names_its_limit(make_pool, tmp_path, user1, user2):
    with rig(make_pool, tmp_path, user1, user2, mails=True, roost_max_request_rate=RATE) as site:
        daemons = site.daemons()
        one_for_each_row = {(case.page, case.row): case for case in CASES[::-1] if not case.is_dear}
        assert not unnamed(site, [*one_for_each_row.values(), *RATE_CASES])
        assert site.pool.sh("echo served", user=user2).stdout == "served\n"
        assert site.daemons() == daemons


@pytest.mark.slow
def test_parallel_submitters_with_large_environments_are_all_served(pool):
    spec = JobSpec("/", "/bin/true", environment={"LARGE": "x" * 300_000}, hold=True)

    def submit_in_a_loop(_):
        with Client(pool.socket) as client:
            return [client.submit([JobArray(spec)]).id for _ in range(4)]

    with ThreadPoolExecutor(64) as threads:
        assert len({id for ids in threads.map(submit_in_a_loop, range(64)) for id in ids}) == 256
