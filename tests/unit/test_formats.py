"""What a store holds cannot change unnoticed. `python -m tests.unit.test_formats` writes the descriptions anew."""

import re
from pathlib import Path

import pytest
from msgspec import NODEFAULT, inspect, structs

from roost.ce import server as ce
from roost.ce.delegations import Delegation
from roost.ce.orders import Work
from roost.core.power import PowerState
from roost.isolation.record import Holding
from roost.model.activity import Activity
from roost.model.audit import Deed
from roost.model.graph import Graph, GraphState, NodeState
from roost.model.job import Event, Jobs, JobView, Submission
from roost.model.lease import Holder, Lease
from roost.model.mail import Interest, Letter
from roost.model.node import Machine, Pause, Reservation
from roost.model.orders import Start
from roost.model.outcome import Outcome
from roost.model.testimony import Ending
from roost.model.trends import Step
from roost.model.usage import UsageRecord
from roost.store import mandates, moving, passes
from roost.worker import records

FOLDER = Path(__file__).parent / "formats"
FORMATS = moving.STORES | ce.STORES | {mandates.FILE: mandates.FORMAT, "attempts": records.FORMAT}
RECORDS = {
    "queue.db": (
        *(Submission, Jobs, JobView, Event, Machine, Pause, Reservation, Interest, Letter, Lease),
        *(Graph, GraphState, NodeState, Deed),
    ),
    "passes.db": (passes.Stored,),
    "trends.db": (Step,),
    "notes.db": (PowerState,),
    "ce.db": (Holder,),
    "jobs.db": (Activity, Jobs, Work, Delegation),
    "accounting.db": (UsageRecord,),
    "mandates.db": (mandates.Mandate,),
    "attempts": (Start, Outcome, Holding, Ending),
}


def shape(kind, known):
    """Adds to `known` the fields of each record that it meets."""
    if isinstance(kind, tuple):
        return ", ".join(shape(one, known) for one in kind)
    if isinstance(kind, inspect.Metadata):
        return shape(kind.type, known)
    if not isinstance(kind, inspect.Type):
        return repr(kind)
    if isinstance(kind, inspect.EnumType):
        return repr([one.value for one in kind.cls])
    if not hasattr(kind, "fields"):
        parts = {name: value for name, value in structs.asdict(kind).items() if value is not None}
        inner = ", ".join(f"{name}={shape(value, known)}" for name, value in parts.items())
        return type(kind).__name__.removesuffix("Type").lower() + f"({inner})" * bool(inner)
    if kind.cls not in known:
        known[kind.cls] = []
        is_array = getattr(kind, "array_like", True)
        for at, field in enumerate(kind.fields):
            default = "" if field.default is NODEFAULT else f" = {field.default!r}"
            known[kind.cls].append(
                f"{at if is_array else field.encode_name}{'?' * (not field.required)}: "
                f"{shape(field.type, known)}{default}"
            )
    return kind.cls.__name__


def description():
    """Each record is told once, with the stores and formats that have it."""
    lines, users, fields = [], {}, {}
    for name, format in FORMATS.items():
        store, known = f"{name} {format.latest}", {}
        lines += [f"{store}: {' '.join(one.split())}" for one in re.findall(r"[^;]*\w[^;]*", format.schema)]
        shape(inspect.multi_type_info(RECORDS[name]), known)
        for record, own in known.items():
            users.setdefault(record, []).append(store)
            fields[record] = own
    for record in sorted(fields, key=lambda one: (one.__name__, fields[one])):
        lines += [
            f"{record.__name__}, in {', '.join(users[record])}",
            *(f"    {one}" for one in fields[record]),
        ]
    return "".join(f"{line}\n" for line in lines)


def test_no_schema_or_stored_record_has_changed_without_a_word():
    if (FOLDER / "latest.txt").read_text() != description():
        pytest.fail(
            "What is stored has changed. Run `python -m tests.unit.test_formats`, and read the difference. "
            "Each store that it names needs a new format with a Migration, unless its format is unreleased."
        )


if __name__ == "__main__":
    (FOLDER / "latest.txt").write_text(description())
