"""apt and dpkg."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from email.parser import HeaderParser
from typing import NamedTuple

from .package_manager import Need, PackageManager

#: Such as `libc6`, `python3:any` or `libssl3 (>= 3.0)`.
_RELATION = re.compile(r"([^\s:(,|]+)(?::[\w-]+)?(?:\s*\(\s*([<=>]+)\s*([^\s)]+)\s*\))?")
_USABLE = ("installed", "triggers-awaited", "triggers-pending")
#: Or a name with a dot that no package has is taken for a regular expression.
_LITERAL = "--option=APT::Cmd::Pattern-Only=true"
#: The site's edits of configuration files are kept, and nothing is removed to make room.
_INSTALL = (
    *("apt-get", "install", "--quiet", "--yes", "--no-remove", _LITERAL, "--option=DPkg::Lock::Timeout=300"),
    *("--option=DPkg::Options::=--force-confdef", "--option=DPkg::Options::=--force-confold"),
)


class _Package(NamedTuple):
    name: str
    usable: bool
    needs: list[str]
    #: Names, its own included, with their versions. An empty one meets no need that has a version.
    provides: list[tuple[str, str]]


class Apt(PackageManager):
    def installed(self) -> set[str]:
        return {package.name for package in self._installed()}

    def dependencies(self, names: Collection[str]) -> set[str]:
        installed = self._installed()
        needs = {need for package in installed if package.name in names for need in package.needs}
        return {name for need in needs for name in self._providers(need, installed)}

    def met_only_by(self, names: Collection[str]) -> set[Need]:
        installed = self._installed()
        these = [package for package in installed if package.name in names]
        others = [package for package in installed if package.name not in names]
        return {
            Need(package.name, need)
            for package in others
            for need in package.needs
            if self._providers(need, these) and not self._providers(need, others)
        }

    def refresh(self) -> None:
        self.run("apt-get", "update", "--quiet")

    def offered(self, names: Collection[str]) -> set[str]:
        return {package.name for package in self._candidates(names)} & set(names)

    def provider(self, capability: str, exclude: Collection[str]) -> str | None:
        for alternative in capability.split("|"):
            name = _RELATION.findall(alternative)[0][0]
            listing = self.run("apt-cache", _LITERAL, "showpkg", name).partition("Reverse Provides:")[2]
            names = {name, *re.findall(r"^[^\s:]+", listing, re.MULTILINE)} - set(exclude)
            if found := self._providers(alternative, self._candidates(names)):
                return name if name in found else min(found)
        return None

    def install(self, packages: Collection[str], exclude: Collection[str]) -> None:
        # NAME- keeps a package out, but is an error if no repository has it.
        self.run(*_INSTALL, *packages, *(f"{name}-" for name in sorted(self.offered(exclude))))

    def _installed(self) -> list[_Package]:
        return [package for package in _parse(self.run("dpkg-query", "--status")) if package.usable]

    def _candidates(self, names: Collection[str]) -> list[_Package]:
        """The command fails if it knows none of the names."""
        return _parse(self.attempt("apt-cache", _LITERAL, "show", "--no-all-versions", *names)[1])

    def _providers(self, need: str, packages: Iterable[_Package]) -> set[str]:
        alternatives = _RELATION.findall(need)
        return {
            package.name
            for package in packages
            for provided, version in package.provides
            for name, operator, wanted in alternatives
            if provided == name and (not operator or self._holds(version, operator, wanted))
        }

    def _holds(self, version: str, operator: str, wanted: str) -> bool:
        return bool(version) and self.attempt("dpkg", "--compare-versions", version, operator, wanted)[0] == 0


def _parse(stanzas: str) -> list[_Package]:
    packages = []
    for fields in map(HeaderParser().parsestr, stanzas.split("\n\n")):
        if name := fields["Package"]:
            needs = f"{fields.get('Pre-Depends', '')},{fields.get('Depends', '')}".split(",")
            provides = [
                (other, version) for other, _, version in _RELATION.findall(fields.get("Provides", ""))
            ]
            packages.append(
                _Package(
                    name,
                    usable=fields.get("Status", "").rpartition(" ")[2] in _USABLE,
                    needs=[need.strip() for need in needs if need.strip()],
                    provides=[(name, fields.get("Version", "")), *provides],
                )
            )
    return packages
