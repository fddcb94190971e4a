"""Copies a running job's files from its worker, for a client that does not wait for the end."""

import asyncio
import hashlib
import os
import time
from contextlib import closing
from http import HTTPStatus
from pathlib import Path
from typing import Literal
from weakref import WeakValueDictionary

from roost.ce.lifecycle import Lifecycle
from roost.ce.sessions import tree_size
from roost.model.activity import Activity
from roost.model.errors import RoostError, Unreachable
from roost.model.job import JobId, Jobs
from roost.model.units import format_size
from roost.web.errors import Refused
from roost.wire import calls
from roost.wire.streams import BROKEN
from roost.wire.visits import Piece, Tail

#: A client asks for a file's size, and then for its parts. They agree if they come within this time.
_FRESH_SECONDS = 1
_PATIENCE_SECONDS = 60
_STREAMS: tuple[Literal["stdout", "stderr"], ...] = ("stdout", "stderr")


class Live:
    def __init__(self, lifecycle: Lifecycle, most_bytes: int) -> None:
        self._lifecycle, self._most = lifecycle, most_bytes
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def copy(self, job: Activity, name: str, stream: str) -> Path | None:
        """Of a lone job's `stream`, or else of its file. None if the job is not running, or has no such file.

        A job has one copy at a time, and of a stream only what is new is fetched.
        """
        if not (run := job.jobs) or not run.on_node or run.kept:
            return None
        folder = self._lifecycle.sessions.parts(job.id)
        path = folder / hashlib.sha256(os.fsencode(f"{run.attempt_id} {name}")).hexdigest()
        async with self._turns.setdefault(job.id, asyncio.Lock()):
            if not (path.exists() and 0 <= time.time() - path.stat().st_mtime < _FRESH_SECONDS):
                folder.mkdir(exist_ok=True)
                before = tree_size(folder)
                for other in folder.iterdir():
                    if other != path or not stream:
                        other.unlink()
                try:
                    async with asyncio.timeout(_PATIENCE_SECONDS):
                        return await self._fetch(job, run, path, name, stream)
                except (*BROKEN, Unreachable):
                    raise Unreachable("the job's worker is not answering; try again later") from None
                finally:
                    if not job.ended:  # After that the whole session is measured.
                        self._lifecycle.records.resize(job, max(job.size + tree_size(folder) - before, 0))
        return path

    async def _fetch(self, job: Activity, run: Jobs, path: Path, name: str, stream: str) -> Path | None:
        start = path.stat().st_size if path.exists() else 0
        streams = tuple(each for each in _STREAMS if each == stream)
        request = Tail(
            streams, () if stream else (os.fsencode(name),), self._most + 1 - start, False, {0: start}
        )
        if not (worker := await self._lifecycle.batch.attach(job, JobId(run.submission, 0), "peek")):
            return None
        with closing(worker), path.open("ab") as file:
            worker.send(request)
            while True:
                try:
                    piece = calls.decode_reply(await worker.receive(), Piece)
                except RoostError:  # There is no such file, or the program has yet to begin.
                    path.unlink(missing_ok=True)
                    return None
                if not piece.data:
                    break
                if max(piece.size, piece.offset) > self._most:
                    path.unlink(missing_ok=True)
                    reason = (
                        f"a file of more than {format_size(self._most)} can be read once the job has ended"
                    )
                    raise Refused(HTTPStatus.CONFLICT, reason)
                self._lifecycle.uploads.check_disk(len(piece.data))
                file.truncate(piece.offset - len(piece.data))  # The job may have emptied its own.
                await asyncio.to_thread(file.write, piece.data)
        path.touch()
        return path
