"""What Roost asks of a node's package manager."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import ClassVar, NamedTuple

from ansible.module_utils.basic import AnsibleModule


class PackageError(Exception):
    """Shown as the task's message."""


class Need(NamedTuple):
    package: str
    #: As the package manager writes it, with any version or alternatives.
    capability: str


class PackageManager(ABC):
    ENVIRONMENT: ClassVar[dict[str, str]] = {"LC_ALL": "C", "DEBIAN_FRONTEND": "noninteractive"}

    def __init__(self, module: AnsibleModule) -> None:
        self._module = module

    @abstractmethod
    def installed(self) -> set[str]:
        """The names of all installed packages."""

    @abstractmethod
    def dependencies(self, names: Collection[str]) -> set[str]:
        """The installed packages that directly provide something that these need."""

    @abstractmethod
    def met_only_by(self, names: Collection[str]) -> set[Need]:
        """The needs of other installed packages that would be unmet without these."""

    @abstractmethod
    def refresh(self) -> None:
        """Bring the repositories' lists up to date."""

    @abstractmethod
    def offered(self, names: Collection[str]) -> set[str]:
        """Those of the names that are packages in a repository, and not merely provided by one."""

    @abstractmethod
    def provider(self, capability: str, exclude: Collection[str]) -> str | None:
        """A repository's package that provides the capability, in a form that `install` takes."""

    @abstractmethod
    def install(self, packages: Collection[str], exclude: Collection[str]) -> None:
        """One transaction. None of `exclude` may be installed already."""

    def attempt(self, program: str, *arguments: str) -> tuple[int, str, str]:
        status, output, errors = self._module.run_command(
            [self._module.get_bin_path(program, required=True), *arguments],
            environ_update=self.ENVIRONMENT,
            expand_user_and_vars=False,
        )
        return status, output, errors

    def run(self, *command: str) -> str:
        status, output, errors = self.attempt(*command)
        if status:
            raise PackageError(f"`{' '.join(command)}` failed:\n{output}{errors}")
        return output
