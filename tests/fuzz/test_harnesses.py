"""The harnesses take their seeds, and notice faults, without atheris."""

import pytest
from tests.fuzz import checks, languages
from tests.fuzz.targets import TARGETS

from roost.model.errors import RoostError


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    languages.lay_out()
    with languages.without_effects():
        yield


@pytest.mark.slow
@pytest.mark.parametrize("name", TARGETS)
def test_seeds_pass(name):
    target = TARGETS[name]
    seeds = target.seeds()
    assert seeds
    for seed in seeds:
        target.harness(seed)


def test_a_submit_file_runs_and_writes_nothing(tmp_path):
    languages.submit(b"executable = prog\ninclude command into kept : touch a=1\nqueue from touch b |\n")
    assert not {"kept", "a=1", "b"} & {path.name for path in tmp_path.iterdir()}


def test_a_reader_that_minds_line_ends_is_a_finding():
    with pytest.raises(checks.Finding, match="CRLF"):
        checks.however_saved(bytes.splitlines, b"a\n")


def test_a_refusal_without_a_line_is_a_finding():
    with pytest.raises(checks.Finding, match="no file and line"), checks.located():
        raise RoostError("job.sub is wrong")
