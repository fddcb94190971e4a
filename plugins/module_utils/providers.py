"""Finds where one package stands in for another's dependencies, and installs the real ones."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from .package_manager import Need, PackageError, PackageManager

#: For each package, those that must not be the only providers of what it needs.
StandIns = Mapping[str, Collection[str]]


class Fault(NamedTuple):
    package: str
    #: A need of the package, or of one that it depends on.
    need: Need
    stand_ins: tuple[str, ...]

    def __str__(self) -> str:
        through = "" if self.need.package == self.package else f" (through {self.need.package})"
        return f"{self.package} gets {self.need.capability}{through} only from {' or '.join(self.stand_ins)}"


def faults(manager: PackageManager, stand_ins: StandIns) -> list[Fault]:
    installed = manager.installed()
    found = []
    for package, barred in stand_ins.items():
        present = tuple(sorted(installed.intersection(barred)))
        if package in installed and present:
            needs = [need for need in manager.met_only_by(present) if not _asks_by_name(need, present)]
            reached = _closure(manager, package, present) if needs else set()
            found += [Fault(package, need, present) for need in needs if need.package in reached]
    return sorted(found)


def repair(manager: PackageManager, stand_ins: StandIns, exclude: Collection[str] = ()) -> list[Fault]:
    """Returns what was wrong. It takes rounds, since a real provider may lean on the stand-in too."""
    repaired: list[Fault] = []
    while found := faults(manager, stand_ins):
        if stuck := [fault for fault in found if fault in repaired]:
            raise PackageError(f"{_listed(stuck)}, even after another provider was installed")
        if not repaired:
            manager.refresh()
        real = {
            fault: manager.provider(fault.need.capability, {*stand_ins[fault.package], *exclude})
            for fault in found
        }
        if lacking := [fault for fault in found if not real[fault]]:
            raise PackageError(f"{_listed(lacking)}, and no repository of this host has another provider")
        barred = {*exclude, *(name for fault in found for name in stand_ins[fault.package])}
        try:
            manager.install(sorted(set(filter(None, real.values()))), sorted(barred - manager.installed()))
        except PackageError as error:
            raise PackageError(f"{_listed(found)}, and the repair was refused: {error}") from None
        repaired += found
    return repaired


def _asks_by_name(need: Need, names: Collection[str]) -> bool:
    """A package that is wanted as itself stands in for nothing."""
    return "|" not in need.capability and re.split(r"[ (:]", need.capability)[0] in names


def _closure(manager: PackageManager, package: str, barred: Collection[str]) -> set[str]:
    reached, new = {package}, {package}
    while new := manager.dependencies(new).difference(reached, barred):
        reached |= new
    return reached


def _listed(found: Collection[Fault]) -> str:
    return "; ".join(map(str, found))
