"""dnf and rpm, through the commands and options that dnf 4 and dnf 5 share."""

from __future__ import annotations

import platform
import re
from collections.abc import Collection

from .package_manager import Need, PackageError, PackageManager

#: A capability's name, also inside a boolean dependency such as `(libssl.so.3()(64bit) or nss)`.
_CAPABILITY = re.compile(r"[^\s()]+(?:\([^\s()]*\))*")
_UNMET = re.compile(r"^\t(.+) is needed by \(installed\) (\S+)-[^-\s]+-[^-\s]+$", re.MULTILINE)
_NAMES = "--queryformat=%{NAME}\n"


class Dnf(PackageManager):
    def installed(self) -> set[str]:
        return set(self.run("rpm", "--query", "--all", _NAMES).split())

    def dependencies(self, names: Collection[str]) -> set[str]:
        needs = self.run("rpm", "--query", "--queryformat=[%{REQUIRENAME}\n]", *names)
        capabilities = set(_CAPABILITY.findall(needs))
        # What nothing provides, such as rpmlib(...), gets a sentence and a failing status.
        lines = self.attempt("rpm", "--query", _NAMES, "--whatprovides", "--", *capabilities)[1].splitlines()
        return {line for line in lines if " " not in line}

    def met_only_by(self, names: Collection[str]) -> set[Need]:
        """A trial removal, so that rpm itself judges versions, files and boolean dependencies."""
        status, _, errors = self.attempt("rpm", "--erase", "--test", "--allmatches", *names)
        needs = {Need(package, capability) for capability, package in _UNMET.findall(errors)}
        if status and not needs:
            raise PackageError(f"rpm cannot tell what needs {', '.join(names)}:\n{errors}")
        return needs

    def refresh(self) -> None:
        self.run("dnf", "--assumeyes", "--quiet", "makecache", "--refresh")

    def offered(self, names: Collection[str]) -> set[str]:
        return {name for name, _, _ in self._query(*names)} & set(names)

    def provider(self, capability: str, exclude: Collection[str]) -> str | None:
        native = (platform.machine(), "noarch")
        found = [
            (architecture not in native, name, f"{name}-{version}.{architecture}")
            for name, version, architecture in self._query(f"--whatprovides={capability}")
            if name not in exclude and architecture != "src"
        ]
        return min(found)[2] if found else None

    def install(self, packages: Collection[str], exclude: Collection[str]) -> None:
        self.run("dnf", "--assumeyes", *(f"--exclude={name}" for name in exclude), "install", *packages)

    def _query(self, *arguments: str) -> list[list[str]]:
        # dnf 5 ends no line by itself. dnf 4 does, which leaves empty ones.
        form = "--queryformat=%{name} %{evr} %{arch}\n"
        output = self.run("dnf", "--assumeyes", "--quiet", "repoquery", "--latest-limit=1", form, *arguments)
        return [words for words in map(str.split, output.splitlines()) if len(words) == 3]
