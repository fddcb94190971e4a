"""A real file system that stops answering on demand, as NFS does when its server is away. Needs root and bindfs."""

import os
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

#: Nothing is cached, so that every use of a path reaches the server.
_OPTIONS = "allow_other,attr_timeout=0,entry_timeout=0,negative_timeout=0"
_MOUNT_SECONDS = 30


class Hanging:
    def __init__(self, path: Path, server: int) -> None:
        self.path, self._server = path, server

    @contextmanager
    def hung(self) -> Iterator[None]:
        """Whoever uses the mount meanwhile waits, and then carries on as if nothing had happened."""
        os.kill(self._server, signal.SIGSTOP)
        try:
            yield
        finally:
            with suppress(ProcessLookupError):
                os.kill(self._server, signal.SIGCONT)


@contextmanager
def mount(files: Path, path: Path, *, killable: bool = True, seconds: int = 600) -> Iterator[Hanging]:
    """Show the folder `files` at `path`. Unless `killable`, not even SIGKILL ends a process that waits there.

    The server is killed after `seconds`, or when this thread ends, and the kernel then frees all who wait.
    """
    with ExitStack() as stack:
        server = stack.enter_context(_served(files, path if killable else files, seconds))
        if not killable:  # The kernel gives up only on requests that no server has read. This one reads them.
            stack.enter_context(_served(files, path, seconds, "--multithreaded"))
        yield Hanging(path, server)


@contextmanager
def _served(files: Path, path: Path, seconds: int, *options: str) -> Iterator[int]:
    tether = ("setpriv", "--pdeathsig=KILL")
    bindfs = (*tether, "bindfs", "-f", "-o", _OPTIONS, *options, str(files), str(path))
    before = path.stat().st_dev
    # In the caller's process group, the kernel might take it for a forgotten job and hang up on it.
    with subprocess.Popen(
        [*tether, "timeout", "--foreground", "--signal=KILL", str(seconds), *bindfs], start_new_session=True
    ) as guard:
        try:
            deadline = time.monotonic() + _MOUNT_SECONDS
            while path.stat().st_dev == before:
                if guard.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"bindfs did not mount {path}")
                time.sleep(0.01)
            try:
                yield int(Path(f"/proc/{guard.pid}/task/{guard.pid}/children").read_text())
            finally:
                subprocess.run(["umount", "--lazy", "--no-canonicalize", path], check=True)
        finally:
            guard.kill()
