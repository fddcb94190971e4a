"""From a host's packages and rules to the transactions that install them. Data in, data out."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from msgspec import Struct

from roost.model.errors import RoostError, did_you_mean

#: Leaves out what dnf or apt would read as an option, a pattern, a group, a file, a version or a removal.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.+-]*(?<!-)(?<!\.rpm)(?<!\.deb)")


class PackageRule(Struct, frozen=True, forbid_unknown_fields=True):
    package: str
    before: tuple[str, ...] = ()
    never_stands_in_for: tuple[str, ...] = ()
    #: The rule holds even if the host does not list the package.
    optional: bool = False


@dataclass(frozen=True)
class Preset:
    packages: tuple[str, ...]
    rules: tuple[PackageRule, ...]


PRESETS = {
    # condor bundles Globus libraries, so a solver takes it in place of the globus-* packages.
    "grid_worker": Preset(("emi-wn", "condor"), (PackageRule("condor", never_stands_in_for=("emi-wn",)),)),
}


class Transaction(Struct, frozen=True):
    install: list[str]
    exclude: list[str]
    #: For packages that it installs, those that must not be the only providers of what they need.
    stand_ins: dict[str, list[str]]


class PackageOrder(Struct, frozen=True):
    names: list[str]
    stand_ins: dict[str, list[str]]
    transactions: list[Transaction]


class OrderError(RoostError):
    """Every mistake found, one a line."""


def derive(
    packages: Sequence[str], rules: Sequence[PackageRule], presets: Sequence[str] = ()
) -> PackageOrder:
    """As few transactions as the rules allow. A package is excluded until all that precede it are in."""
    chosen = [PRESETS[name] for name in presets if name in PRESETS]
    listed = {*packages, *(name for preset in chosen for name in preset.packages)}
    rules = [*rules, *(rule for preset in chosen for rule in preset.rules)]
    reasons = dict(_precedences(rules))
    problems = [*_unknown_presets(presets), *_bad_names(packages, rules), *_bad_rules(rules, listed)]
    try:
        steps = _steps(listed, list(reasons))
    except CycleError as error:
        cycle = error.args[1][::-1]
        why = "; ".join(reasons[pair] for pair in pairwise(cycle))
        problems.append(f"roost_package_rules has a cycle: {' -> '.join(cycle)} ({why})")
    if problems:
        raise OrderError("\n".join(problems))

    stand_ins = {
        name: sorted({rule.package for rule in rules if name in rule.never_stands_in_for})
        for name in sorted({name for rule in rules for name in rule.never_stands_in_for})
    }
    transactions, waiting = [], set().union(*steps)
    for step in steps:
        if install := sorted(step & listed):
            exclude = sorted({later for earlier, later in reasons if earlier in waiting})
            guarded = {name: stand_ins[name] for name in install if name in stand_ins}
            transactions.append(Transaction(install, exclude, guarded))
        waiting -= step
    return PackageOrder(sorted(listed), stand_ins, transactions)


def _precedences(rules: Sequence[PackageRule]) -> Iterator[tuple[tuple[str, str], str]]:
    """Each pair of an earlier and a later package, with the reason."""
    for rule in rules:
        for later in rule.before:
            yield (rule.package, later), f"{rule.package} goes before {later}"
        for earlier in rule.never_stands_in_for:
            yield (earlier, rule.package), f"{rule.package} never stands in for {earlier}, so it follows it"


def _steps(listed: set[str], pairs: Sequence[tuple[str, str]]) -> list[set[str]]:
    """Each package goes as late as it may, so that one without a rule can depend on any of the others."""
    backwards: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(sorted(listed), ()))
    for earlier, later in sorted(pairs):
        backwards.add(earlier, later)
    backwards.prepare()
    steps = []
    while ready := backwards.get_ready():
        steps.append(set(ready))
        backwards.done(*ready)
    return steps[::-1]


def _unknown_presets(presets: Sequence[str]) -> Iterator[str]:
    for name in presets:
        if name not in PRESETS:
            yield f"roost_package_presets: {name!r} is not a preset; Roost has {', '.join(PRESETS)}"


def _bad_names(packages: Sequence[str], rules: Sequence[PackageRule]) -> Iterator[str]:
    optional = [rule.package for rule in rules if rule.optional]
    for variable, names in (("roost_packages", packages), ("roost_package_rules", optional)):
        for name in names:
            if not _NAME.fullmatch(name):
                yield f"{variable}: {name!r} is not a package's name; give no version, pattern, file or option"


def _bad_rules(rules: Sequence[PackageRule], listed: set[str]) -> Iterator[str]:
    for rule in rules:
        others = (*rule.before, *rule.never_stands_in_for)
        if not others:
            yield f"roost_package_rules: the rule for {rule.package!r} needs before or never_stands_in_for"
        for name in others if rule.optional else (rule.package, *others):
            if name not in listed:
                nearest = did_you_mean(name, sorted(listed))
                yield f"roost_package_rules names {name!r}, which roost_packages lacks{nearest}"
