"""Holds another site's head to what this host's users have asked for.

An agent reads and writes whatever files its head names, and starts the local jobs that it orders. An envoy takes
all that from its own record of the submission, and from the head only which job is meant.
"""

import asyncio
import logging
import sqlite3
import time
from bisect import bisect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from os.path import join
from pathlib import Path
from typing import TypeVar

from msgspec import DecodeError
from msgspec.structs import replace

from roost.model import template
from roost.model.edit import Edit
from roost.model.errors import RoostError
from roost.model.graph import Graph
from roost.model.job import JobId
from roost.model.spec import JobArray, JobSpec
from roost.store import damage
from roost.store.mandates import FILE, Mandate, MandateStore
from roost.wire.messages import LogPage

log = logging.getLogger(__name__)

T = TypeVar("T")

#: For the last records of a job's log, and for running the failed jobs of an array again.
_GRACE_SECONDS = 86400
#: What an edit can change of that which this host acts on: for any job, and for a local one.
_PLACES, _COMMAND = ("folder", "executable", "files"), ("arguments", "environment")
#: Commands work out a job's files from these. The rest of what an edit can change matters only at the other site.
_TEMPLATE = (*_PLACES, "route", "name", "stated")
_HEADS = {"script", *{*Edit.__struct_fields__} & {*JobSpec.__struct_fields__}}.difference(_TEMPLATE)
#: In place of a mandate's name, for a template that only the head knows.
_UNKNOWN = "unknown"


class Mandates:
    def __init__(self, host: str, folder: str) -> None:
        self._host = host
        self._path = Path(folder, FILE)
        with damage.watching(self._path):
            self._store = MandateStore(self._path)
        self._damage: damage.Unusable | None = None
        self._thread = ThreadPoolExecutor(1)

    async def grant(self, mandate: Mandate) -> list[JobArray]:
        """Once it is on disk, its arrays as the head is to get them."""
        if any(array.spec.mandate == _UNKNOWN for array in mandate.arrays):
            raise RoostError(f"{self._host} no longer has its record of that job; submit it afresh")
        name = await self._do(lambda store: store.add(replace(mandate, arrays=[*map(_kept, mandate.arrays)])))
        return [replace(array, spec=replace(array.spec, mandate=name)) for array in mandate.arrays]

    async def settle(self, name: str, id: int | None) -> None:
        """The head has given the submission this id, or refused it."""
        await self._do(lambda store: store.withdraw(name) if id is None else store.assign(name, id))

    async def amend(self, account: str, id: int, edit: Edit) -> None:
        if edit.given.keys().isdisjoint((*_PLACES, *_COMMAND, "name", "stated")):
            return
        if await self._submission(account, id):
            await self._do(lambda store: store.add(Mandate(account, str(id), edit=edit), id))
        elif not edit.given.keys().isdisjoint(_PLACES):
            raise RoostError(f"only its owner can change the files of job {id}, where it was submitted")

    async def vouch(self, account: str, job: JobId, told: JobSpec) -> JobSpec:
        """The specification to act on, in place of the one that the head has told of."""
        mandate = await self._do(lambda store: store.get(told.mandate, job.submission))
        if not mandate or mandate.account != account:
            raise RoostError(f"{account} did not submit job {job} from {self._host}")
        spec, values = _member(mandate, job)
        # Admission gives a local job its route, which nothing here reads.
        fields = (*_PLACES, *_COMMAND) if spec.local else (*_PLACES, "route")
        own = await self._edited(mandate, job, told, fields, values)
        for field in fields:
            if getattr(own, field) != getattr(told, field):
                raise RoostError(
                    f"job {job} has an edit of its {field} that {account} did not make on {self._host}; "
                    "submit it again"
                )
        return own

    async def conductors(self, account: str, id: int, told: JobSpec) -> JobSpec:
        """A graph's conductor acts on the description of its own job."""
        if not (mandate := await self._submission(account, id, of_graph=True)):
            return told
        job = JobId(id, 0)
        return await self._edited(mandate, job, told, (*_PLACES, *_COMMAND), _member(mandate, job)[1])

    async def as_template(self, account: str, job: JobId, told: JobSpec) -> JobSpec:
        """For a command that builds an edit or a new job on it, which then has a mandate of its own."""
        if not (mandate := await self._submission(account, job.submission)):
            return replace(told, mandate=_UNKNOWN)
        own = await self._edited(mandate, job, told, _TEMPLATE, {})
        return own if own.local else replace(own, **{field: getattr(told, field) for field in _HEADS})

    async def graph(self, account: str, id: int) -> Graph:
        mandate = await self._submission(account, id, of_graph=True)
        if not mandate or not mandate.graph:
            raise RoostError(f"{account} has no unfinished graph {id} from {self._host}")
        return mandate.graph

    async def vouch_logs(self, account: str, page: LogPage) -> LogPage:
        """With the logs that the jobs were submitted with, and no others."""

        def vouch(store: MandateStore) -> LogPage:
            items = []
            for event, first, paths in page.items:
                id = event.jobs.submission
                mandate, own, shared = store.get(event.notes.mandate, id), [""] * len(paths), ""
                if mandate and mandate.account == account:
                    for position in range(len(paths)):
                        spec, values = _member(mandate, JobId(id, first + position))
                        folder, name, shared = template.fill((spec.folder, spec.log, spec.shared_log), values)
                        own[position] = name and join(folder, name)
                else:
                    log.warning("dropped an event of job %d, which %s did not submit here", id, account)
                items.append((replace(event, notes=replace(event.notes, shared_log=shared)), first, own))
            return LogPage(items)

        return await self._do(vouch)

    async def ids(self) -> list[int]:
        return await self._do(MandateStore.ids)

    async def sweep(self, ended: list[int]) -> None:
        await self._do(lambda store: store.sweep(ended, time.time(), _GRACE_SECONDS))

    async def _submission(self, account: str, id: int, *, of_graph: bool = False) -> Mandate | None:
        return next(
            (
                one
                for one in await self._do(lambda store: store.under(id, account))
                if (one.graph if of_graph else one.arrays)
            ),
            None,
        )

    async def _edited(
        self, mandate: Mandate, job: JobId, told: JobSpec, fields: tuple[str, ...], values: dict[str, str]
    ) -> JobSpec:
        """The job as it was submitted, with those of the head's changes to the fields that its owner made here."""
        own = replace(template.fill(_member(mandate, job)[0], values), graph_depth=int(bool(mandate.graph)))
        if changed := [field for field in fields if getattr(told, field) != getattr(own, field)]:
            others = await self._do(lambda store: store.under(job.submission, mandate.account))
            edits = [template.fill(other.edit, values) for other in others if other.edit]
            for field in changed:
                if any(getattr(edit, field) == getattr(told, field) for edit in edits):
                    own = replace(own, **{field: getattr(told, field)})
        return own

    async def _do(self, work: Callable[[MandateStore], T]) -> T:
        if self._damage:
            raise RoostError(str(self._damage))
        try:
            with damage.watching(self._path):
                return await asyncio.get_running_loop().run_in_executor(self._thread, work, self._store)
        except damage.Unusable as error:
            log.error("%s", error)
            self._damage = error
            raise
        except (sqlite3.Error, DecodeError, OverflowError) as error:
            raise RoostError(f"{self._host} cannot keep its record of jobs at other sites: {error}") from None


def _kept(array: JobArray) -> JobArray:
    """Without the bulk that only a worker needs."""
    spec = array.spec
    places = spec.folder, spec.files, spec.executable
    unknown = {template.from_machine(number): "" for number in range(len(spec.from_machine))}
    if unknown and template.fill(places, unknown) != places:
        raise RoostError("a job for another site cannot take its files' names from the machine, as with $$()")
    return array if spec.local else replace(array, spec=replace(spec, script=spec.script[:1], environment={}))


def _member(mandate: Mandate, job: JobId) -> tuple[JobSpec, dict[str, str]]:
    index, firsts = job.index or 0, mandate.firsts
    if not 0 <= index < firsts[-1]:
        raise RoostError(f"there is no job {job} in what was submitted")
    array = mandate.arrays[number := bisect(firsts, index) - 1]
    row = array.rows[index - firsts[number]] if array.rows else ()
    return array.spec, template.member_values(job.submission, index, row, array.spec.labels)
