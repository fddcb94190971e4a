"""The fault campaign's checker, on part of a real campaign's evidence into which each kind of wrong is put."""

import ast
import re
import sys
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from random import Random

import pytest
from lab.chaos import checker, evidence, faults, plants, workload
from lab.chaos.evidence import Batch, Evidence
from lab.chaos.site import Site
from lab.state import CHECKOUT, Lab

pytestmark = pytest.mark.slow


class Case:
    """The recorded evidence, with ways to find things in it and to spoil them."""

    def __init__(self):
        self.evidence = Evidence.load(Path(__file__).with_name("recorded.json"))
        self.batches = [Batch(**entry["batch"]) for entry in self.evidence.entries("submit")]

    def found(self):
        return {finding.kind for finding in checker.check(self.evidence)}

    def job(self, **wanted):
        """The batch, last deed and record of a completed job."""
        last = {deed.key: deed for deed in self.evidence.deeds()}
        for batch in self.batches:
            for deed in filter(None, map(last.get, batch.keys)):
                record = next(record for record in self.evidence.history if record["id"] == deed.job)
                facts = asdict(batch) | {"was_rerun": deed.attempt > 1, "state": record["state"]}
                if ({"state": "completed"} | wanted).items() <= facts.items():
                    return batch, deed, record
        raise LookupError(wanted)

    def drop(self, what, **fields):
        unwanted = ({"what": what} | fields).items()
        self.evidence.diary = [entry for entry in self.evidence.diary if not unwanted <= entry.items()]

    def tell(self, what, **fields):
        self.evidence.diary.append({"what": what} | fields)

    def witness(self, deed, **changes):
        self.evidence.witness += " ".join(map(str, deed._replace(**changes)[1:])) + "\n"

    def edit_files(self, batch, pattern, replacement):
        for path, text in self.evidence.files.items():
            if f"{batch.folder}/" in path:
                self.evidence.files[path] = re.sub(pattern, replacement, text)


@pytest.fixture
def case():
    return Case()


def test_a_sound_campaign_has_no_findings(case):
    assert {batch.dialect for batch in case.batches} >= {"condor", "dag", "pbs", "roost", "jdl", "arc"}
    assert checker.check(case.evidence) == []


@pytest.mark.parametrize("dialect", ["condor", "dag", "pbs", "roost", "jdl", "arc"])
@pytest.mark.parametrize("has_run", [True, False])
def test_an_acknowledged_job_that_the_site_has_forgotten_is_lost(case, dialect, has_run):
    _, deed, record = case.job(dialect=dialect)
    case.evidence.history.remove(record)
    case.drop("event")
    if not has_run:
        case.evidence.witness = re.sub(rf".* {re.escape(deed.key)} .*\n", "", case.evidence.witness)
    assert "lost" in case.found()


def test_an_id_that_was_given_out_again_is_a_loss(case):
    batch, _, record = case.job(dialect="roost")
    case.tell("submit", batch=asdict(batch) | {"name": "b9999", "size": 1})
    case.tell("acknowledged", name="b9999", id=record["id"].partition(".")[0])
    assert case.found() == {"lost"}


def test_a_submission_without_an_answer_may_run_once_or_not_at_all(case):
    batch, deed, _ = case.job(dialect="roost")
    case.drop("acknowledged", name=batch.name)
    case.tell("submit", batch=asdict(batch) | {"name": "b9999"})
    assert case.found() == set()
    case.witness(deed, job="9999.0")
    assert case.found() == {"twice"}


def test_an_attempt_begins_once(case):
    _, deed, _ = case.job()
    case.witness(deed, step="begin")
    case.witness(deed)
    assert "twice" in case.found()


def test_a_job_ends_once(case):
    _, _, record = case.job(dialect="pbs")
    case.tell("event", ids=[record["id"]], state="completed")
    assert case.found() == {"twice"}


@pytest.mark.parametrize(
    "change", [{"state": "failed"}, {"state": "cancelled"}, {"exit_code": 1}, {"attempts": 99}]
)
def test_the_record_is_what_the_job_did(case, change):
    case.job(dialect="roost")[2].update(change)
    assert "wrong ending" in case.found()


def test_the_ce_tells_the_same_ending(case):
    case.tell("grid", key=case.job(dialect="jdl")[1].key, state="failed")
    assert case.found() == {"wrong ending"}


@pytest.mark.parametrize(("text", "finding"), [("result {} 1\n", "stale output"), ("", "missing output")])
def test_the_output_is_the_last_attempt_s(case, text, finding):
    batch, deed, _ = case.job(was_rerun=True)
    case.edit_files(batch, rf"result {deed.key} \d+\n", text.format(deed.key))
    assert case.found() == {finding}


@pytest.mark.parametrize("is_shared", [True, False])
def test_only_a_job_without_shared_files_may_run_beside_its_stale_attempt(case, is_shared):
    _, deed, _ = case.job(is_shared=is_shared, dialect="roost")
    case.witness(deed, step="tick", attempt=deed.attempt - 1)
    assert case.found() == ({"overlap"} if is_shared else set())


def test_a_dag_s_node_waits_for_its_parents(case):
    batch, _, _ = case.job(dialect="dag")
    lines = case.evidence.witness.splitlines(keepends=True)
    case.evidence.witness = "".join(sorted(lines, key=lambda line: f" {batch.keys[0]} " in line))
    assert case.found() == {"order"}


@pytest.mark.parametrize("replacement", ["", r"\g<0>\g<0>", r"\g<0>001 (0"], ids=["missing", "twice", "torn"])
@pytest.mark.parametrize("dialect", ["condor", "dag"])
def test_a_job_log_has_each_ending_once(case, dialect, replacement):
    case.edit_files(case.job(dialect=dialect)[0], r"(?s)005 \(.*?\n\.\.\.\n", replacement)
    assert case.found() == {"log"}


def test_accounting_has_each_job_once(case):
    case.evidence.usage[0]["jobs"] += 1
    case.evidence.apel += f"LocalJobId: {case.job(dialect='arc')[1].job}\n"
    assert case.found() == {"accounting", "apel"}
    case.evidence.history.append(case.evidence.history[0])
    assert "twice" in case.found()


def test_nothing_may_remain(case):
    batch, _, record = case.job(dialect="roost")
    case.evidence.leftovers["roost-w1"] = ["loop device /dev/loop3"]
    case.evidence.files[f"{batch.folder}/.roost-1.0.1-1"] = ""
    case.evidence.queue.append(record | {"id": "9999.0", "state": "lost"})
    case.tell("release", id="9999.0", reason="no such file", remedy="")
    kinds = sorted(finding.kind for finding in checker.check(case.evidence))
    assert kinds == ["held", "leftover", "leftover", "unfinished"]


@pytest.mark.parametrize("module", [checker, evidence])
def test_the_checker_imports_only_the_standard_library(module):
    nodes = list(ast.walk(ast.parse(Path(module.__file__).read_text())))
    names = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    names |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    assert {name.partition(".")[0] for name in names - {evidence.__name__}} <= sys.stdlib_module_names


@pytest.mark.parametrize("name", plants.PLANTS)
def test_a_bug_can_still_be_planted(name):
    plant = plants.PLANTS[name]
    ast.parse(plant.edited((CHECKOUT / "scheduler/roost" / plant.file).read_text()))


def test_a_seed_deals_the_same_jobs_and_every_kind_of_fault():
    def deal():
        blows = faults.faults(Site(Lab("none"), has_standby=True), faults.KINDS, Random(1))
        return list(islice(blows, 200)), list(islice(workload.errands(Random(1)), 200))

    assert deal() == deal()
    assert {fault.kind for fault in deal()[0]} == set(faults.KINDS)
