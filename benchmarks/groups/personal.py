"""Trivial jobs a second without isolation."""

from collections.abc import Iterator
from functools import partial
from typing import get_args

from benchmarks import systems
from benchmarks.drivers import clients
from benchmarks.groups.throughput import FORMS, rates
from benchmarks.systems import HYPERQUEUE, ROOST, SLOTS
from benchmarks.targets.results import Sheet
from benchmarks.targets.rows import Beat, Row
from benchmarks.targets.scale import Scale
from roost.config.settings import Mechanism

SYSTEMS = ROOST, HYPERQUEUE


def rows(scale: Scale) -> Iterator[Row]:
    for key, form in FORMS.items():
        label = f"Without isolation, {form}, jobs a second"
        yield Row(label, key, (HYPERQUEUE,), Beat(2, (HYPERQUEUE,)), higher_wins=True)


def measure(name: str, scale: Scale, sheet: Sheet) -> None:
    with systems.work_folder() as work:
        if name == HYPERQUEUE:
            rates(systems.bare_prefix(work), partial(clients.HyperQueue, SLOTS), scale, sheet)
            return
        with systems.roost(work, variables={"roost_waive_isolation": [*get_args(Mechanism)]}) as system:
            rates(system.prefix, clients.RoostApi, scale, sheet)
