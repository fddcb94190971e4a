"""Receives the files that a job waits for, within the site's limits on one job and on all sessions."""

import asyncio
import hashlib
import os
from collections.abc import AsyncIterable
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from typing import BinaryIO, NamedTuple

from roost.ce.records import Records
from roost.ce.sessions import Sessions
from roost.config.settings import CeSettings
from roost.isolation.linux import sync_folder
from roost.model.activity import Activity, Awaited, Phase
from roost.model.confined import confined, parents
from roost.model.units import MIB, format_size
from roost.store.database import sync_file
from roost.transfer import checksums
from roost.web.errors import Refused

#: Of the file system, which stays free for the store and for the output of jobs that already run.
_RESERVE = 256 * MIB
#: Besides those that the job declares.
_FURTHER_FILES = 1000


class Piece(NamedTuple):
    """Where an upload belongs in its file."""

    start: int
    #: None if the client has not said.
    total: int | None


class _Intake:
    def __init__(self, declared: dict[str, Awaited], missing: list[str]) -> None:
        self.declared, self.missing = declared, dict.fromkeys(missing)
        self.further: set[str] = set()
        #: A job's uploads take turns, so that together they cannot pass its limit.
        self.turn = asyncio.Lock()


class Uploads:
    def __init__(self, settings: CeSettings, records: Records, sessions: Sessions) -> None:
        self._settings, self._records, self._sessions = settings, records, sessions
        self._intakes: dict[str, _Intake] = {}

    def expect(self, job: Activity, declared: dict[str, Awaited], *, is_new: bool = False) -> None:
        folder = self._sessions.path(job.id)
        missing = [name for name in declared if is_new or not os.path.isfile(f"{folder}/{name}")]
        self._intakes[job.id] = _Intake(declared, missing)

    def forget(self, job: Activity) -> None:
        self._intakes.pop(job.id, None)

    def awaited(self, job: Activity) -> list[str]:
        return list(intake.missing) if (intake := self._intakes.get(job.id)) else []

    def is_complete(self, job: Activity) -> bool:
        return (intake := self._intakes.get(job.id)) is not None and not intake.missing

    def check_room(self, more: int, own: int = 0) -> None:
        """That a job which has `own` bytes may get `more`."""
        settings = self._settings
        if own + more > settings.ce_max_upload:
            limit = format_size(settings.ce_max_upload)
            raise Refused(
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"the uploads of one job are limited to {limit}"
            )
        self.check_disk(more)

    def check_disk(self, more: int) -> None:
        if (most := self._settings.ce_max_sessions) and self._records.size + more > most:
            reason = f"the site's session folders are limited to {format_size(most)}; clean finished jobs"
            raise Refused(HTTPStatus.INSUFFICIENT_STORAGE, reason)
        if self._sessions.free_bytes() - more < _RESERVE:
            raise Refused(HTTPStatus.INSUFFICIENT_STORAGE, "the site's disk for session folders is full")

    async def receive(
        self, job: Activity, name: str, chunks: AsyncIterable[bytes], announced: int, piece: Piece | None
    ) -> None:
        """What has been received is on disk on return. A file is in the session only once it is whole."""
        name = confined(name)
        async with self._intake(job).turn:
            intake, target = self._intake(job), self._sessions.path(job.id, name)
            awaited = intake.declared.get(name) or self._further(job, intake, name)
            part = self._sessions.parts(job.id) / hashlib.sha256(os.fsencode(name)).hexdigest()
            start, total = piece or (0, None)
            total = awaited.size if total is None else total
            if start > (held := _size(part)):
                reason = f"send the pieces of {name!r} in order; the next starts at byte {held}"
                raise Refused(HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE, reason)
            if piece and total is None:
                raise Refused(HTTPStatus.BAD_REQUEST, "Content-Range must give the size of the whole file")
            others = job.size - held - _size(target)
            self.check_room(max(start + announced, total or 0) - held, others + held)
            try:
                size = await self._write(job, part, start, chunks, others)
                if piece and total and size < total:
                    await asyncio.to_thread(_keep, part)
                    return
                if awaited.size is not None or awaited.checksum:
                    await asyncio.to_thread(_check, part, name, awaited)
                self._intake(job)
                await asyncio.to_thread(self._install, job.id, part, name, awaited)
            except BaseException:
                with suppress(FileNotFoundError):
                    os.truncate(part, start) if start else part.unlink()
                raise
            finally:
                self._records.resize(job, others + _size(part) + _size(target))
            intake.missing.pop(name, None)

    def _intake(self, job: Activity) -> _Intake:
        if job.phase is not Phase.UPLOADING or job.id not in self._intakes:
            raise Refused(HTTPStatus.CONFLICT, "the job is no longer waiting for uploads")
        return self._intakes[job.id]

    def _further(self, job: Activity, intake: _Intake, name: str) -> Awaited:
        """A file that the job has not declared."""
        path = self._sessions.path
        if path(job.id, name).is_dir() or any(
            parent in intake.declared or path(job.id, parent).is_file() for parent in parents(name)
        ):
            raise Refused(HTTPStatus.CONFLICT, f"{name!r} would be both a file and a folder")
        if len(intake.further.union([name])) > _FURTHER_FILES:
            reason = f"a job is limited to {_FURTHER_FILES:,} uploads that it has not declared"
            raise Refused(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, reason)
        intake.further.add(name)
        return Awaited()

    async def _write(
        self, job: Activity, part: Path, size: int, chunks: AsyncIterable[bytes], others: int
    ) -> int:
        """Returns the part's size. Bytes count towards the limits from when they arrive."""
        part.parent.mkdir(exist_ok=True)
        with part.open("ab") as file:
            file.truncate(size)
            async for chunk in chunks:
                self.check_room(len(chunk), others + size)
                self._records.resize(job, others + (size := size + len(chunk)))
                await _append(file, chunk)
        return size

    def _install(self, job_id: str, part: Path, name: str, awaited: Awaited) -> None:
        target = self._sessions.path(job_id, name)
        part.chmod(0o755 if awaited.executable else 0o644)
        sync_file(part)
        for parent in parents(name):
            self._sessions.path(job_id, parent).mkdir(exist_ok=True)
        part.rename(target)
        self._sessions.sync(job_id, [name])


async def _append(file: BinaryIO, chunk: bytes) -> None:
    """What fits the file's buffer is not worth a thread."""
    if len(chunk) < 4096:
        file.write(chunk)
    else:
        await asyncio.to_thread(file.write, chunk)


def _keep(part: Path) -> None:
    sync_file(part)
    sync_folder(part.parent)
    sync_folder(part.parent.parent)


def _check(part: Path, name: str, awaited: Awaited) -> None:
    if awaited.size not in (None, size := _size(part)):
        raise Refused(
            HTTPStatus.CONFLICT, f"{name!r} has {size:,} bytes, and the job declares {awaited.size:,}"
        )
    if awaited.checksum and checksums.mismatch(str(part), awaited.checksum):
        raise Refused(HTTPStatus.CONFLICT, f"{name!r} does not have the checksum that the job declares")


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
