"""What every daemon does around its own work: configuration, logging, signals and background tasks."""

import asyncio
import logging
import os
import resource
import signal
import sys
from collections.abc import Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import uvloop

from roost.config.daemons import DaemonConfig
from roost.config.parse import parse
from roost.isolation.linux import trim_heap
from roost.model.errors import RoostError
from roost.model.text import printable
from roost.store.damage import Unusable
from roost.store.database import lock_folder, migrate_at_once
from roost.wire.frames import expect_bulk
from roost.wire.notify import HOPELESS

log = logging.getLogger(__name__)

T = TypeVar("T")
Config = TypeVar("Config", bound=DaemonConfig)

_TRIM_SECONDS = 120

_tasks: set[asyncio.Task[Any]] = set()


class _OneLine(logging.Formatter):
    """Users' text in a message cannot forge another record."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))

    def formatException(self, ei: Any) -> str:
        return "\n".join(f"| {printable(line)}" for line in super().formatException(ei).split("\n"))


def read_config(path: str, schema: type[T]) -> T:
    try:
        return parse(Path(path).read_bytes(), path, schema)
    except OSError as error:
        raise RoostError(f"cannot read {path}: {error.strerror}") from None


def read_secrets(config: DaemonConfig) -> dict[str, str]:
    """The environment of the site's own commands."""
    return read_config(config.secrets, dict[str, str]) if config.secrets else {}


def run(
    schema: type[Config],
    serve: Callable[[Config], Coroutine[Any, Any, object]],
    state_dir: Callable[[Config], str] = lambda config: config.state_dir,
) -> NoReturn:
    """Serve with the configuration file named on the command line, until SIGTERM."""
    handler = logging.StreamHandler()
    stamp = "" if "JOURNAL_STREAM" in os.environ else "%(asctime)s "
    handler.setFormatter(_OneLine(f"{stamp}%(levelname)s %(message)s"))
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    os.umask(0o077)
    expect_bulk()
    try:
        if len(sys.argv) != 2:
            raise RoostError("give the configuration file as the only argument")
        config = read_config(sys.argv[1], schema)
        lock_folder(Path(state_dir(config)))
        if config.pool_owner:
            migrate_at_once()
        uvloop.run(_until_terminated(serve(config)))
    except Unusable as error:
        log.error("%s", error)
        os._exit(HOPELESS)  # Closing a store would write to it.
    except RoostError as error:
        log.error("%s", error)
        sys.exit(1)
    sys.exit(0)


def spawn(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Run in the background. A failure is logged, and ends nothing else."""
    task = asyncio.create_task(work)
    _tasks.add(task)
    task.add_done_callback(_reap)
    return task


def _reap(task: asyncio.Task[Any]) -> None:
    _tasks.discard(task)
    if not task.cancelled() and (error := task.exception()):
        log.error("a background task failed", exc_info=error)


def _keep_trimming() -> None:
    """A large table leaves a hole each time that it is rebuilt, and so does a large request."""
    trim_heap()
    asyncio.get_running_loop().call_later(_TRIM_SECONDS, _keep_trimming)


async def _until_terminated(work: Coroutine[Any, Any, object]) -> None:
    task = asyncio.create_task(work)
    _keep_trimming()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    # It asks for a reload, which only the head has. A handler, unlike SIG_IGN, is not passed on to programs.
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, log.info, "SIGHUP has no effect")
    with suppress(asyncio.CancelledError):
        await task
