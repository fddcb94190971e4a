"""A pytest plugin that notes how each test ended, in the file that $ROOST_VERDICTS names."""

import os

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A test has `caught` something only if a check in its own file failed: not a fixture, a helper or a deadline."""
    report = yield
    if report.failed or call.when == "call":
        verdict = report.outcome
        if report.failed:
            frames = call.excinfo.traceback.filter(call.excinfo)
            is_check = call.excinfo.errisinstance(AssertionError) or "DID NOT RAISE" in str(
                call.excinfo.value
            )
            is_own = call.when == "call" and is_check and frames[-1].path == item.path
            verdict = "caught" if is_own else "broken"
        with open(os.environ["ROOST_VERDICTS"], "a") as verdicts:
            print(item.originalname, verdict, file=verdicts)
    return report
