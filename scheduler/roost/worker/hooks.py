"""The site's own commands on a worker: health checks, and each job's prologue and epilogue."""

import asyncio
import logging
import shlex
from collections.abc import Callable, Mapping
from typing import NoReturn

from roost.config.settings import WorkerSettings
from roost.isolation import commands
from roost.model.orders import Start

log = logging.getLogger(__name__)


class Hooks:
    def __init__(self, settings: WorkerSettings, secrets: Mapping[str, str]) -> None:
        self._settings, self._secrets = settings, secrets
        shared = {
            f"shared {path}": f"test -d {shlex.quote(path)}/."
            for path in settings.sharing.paths
            if path != "/"
        }
        self._checks = shared | settings.health_checks
        #: Why the node should be given no jobs; empty if it is healthy.
        self.problem = ""
        self.on_change: Callable[[], None] = lambda: None
        self._hook_failed = False

    async def check(self) -> None:
        results = await asyncio.gather(*(self._run(command, {}) for command in self._checks.values()))
        problems = [
            f"the check '{name}' {result}"
            for name, result in zip(self._checks, results, strict=True)
            if result
        ]
        if (
            problems or not self._hook_failed
        ):  # A failed hook keeps the node out for at least one whole interval.
            self._report("; ".join(problems))
        self._hook_failed = False

    async def keep_checking(self) -> NoReturn:
        while True:
            await asyncio.sleep(self._settings.health_interval)
            await self.check()

    async def prologue(self, order: Start) -> str:
        """Returns how it failed, if it did."""
        return await self._around_job("prologue", self._settings.prologue, order)

    async def epilogue(self, order: Start) -> None:
        await self._around_job("epilogue", self._settings.epilogue, order)

    async def _around_job(self, name: str, command: str | None, order: Start) -> str:
        if not command:
            return ""
        variables = order.variables | {"ROOST_OWNER": order.owner}
        if not (result := await self._run(command, variables)):
            return ""
        self._hook_failed = True
        self._report(f"the {name} of job {variables['ROOST_JOB_ID']} {result}")
        return f"its {name} {result}"

    def _report(self, problem: str) -> None:
        if problem != self.problem:
            log.warning("%s", f"taking no jobs: {problem}" if problem else "healthy again")
            self.problem = problem
            self.on_change()

    async def _run(self, command: str, variables: Mapping[str, str]) -> str:
        return await asyncio.to_thread(
            commands.run, command, variables, self._secrets, self._settings.hook_timeout
        )
