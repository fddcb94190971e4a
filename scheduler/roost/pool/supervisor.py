"""Does for a pool what systemd does for a site: starts the daemons, restarts them, and stops them in order."""

import fcntl
import os
import select
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from roost.config.logs import PoolSettings
from roost.config.parse import parse
from roost.isolation import hierarchy, linux
from roost.model.errors import RoostError
from roost.pool import logs
from roost.pool.control import READY
from roost.pool.folder import GATEWAY, PoolFolder
from roost.wire.notify import EVACUATE, HOPELESS, LISTENER

_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGCHLD, signal.SIGIO)
_STOP_SECONDS = 90


class Supervisor:
    def __init__(self, folder: PoolFolder) -> None:
        self._folder = folder
        self._daemons: dict[str, subprocess.Popen[bytes]] = {}
        self._started: dict[str, float] = {}
        #: The portal's socket. That daemon is started only when someone connects.
        self._door: socket.socket | None = None

    def run(self) -> None:
        """Prints READY or the cause of failure, then closes standard output."""
        signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
        linux.become_subreaper()
        os.umask(0o077)
        lock = os.open(self._folder.lock, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return print("it is running already")
        self._folder.refusal.unlink(missing_ok=True)
        log_size = parse(self._folder.config("pool").read_bytes(), "pool.yml", PoolSettings).log_size
        try:
            self._open_door()
            self._start("keeper", "head")
            self._start(
                "agent", "worker", *(name for name in ("ce", GATEWAY) if self._folder.config(name).exists())
            )
        except RoostError as error:
            print(error, flush=True)
        else:
            with suppress(BrokenPipeError):
                os.write(1, READY.encode())
            os.dup2(2, 1)
            while os.fstat(lock).st_nlink:  # A pool whose folder is removed could never be told to stop.
                logs.rotate(self._folder.log("pool").parent, log_size)
                if received := linux.next_signal(_SIGNALS, 5):
                    if received not in (signal.SIGCHLD, signal.SIGIO):
                        break
                    self._revive()
                    self._answer_door()
            self._revive()  # Only a worker can end the jobs, and it needs the others for that.
        self._stop()
        return None

    def _open_door(self) -> None:
        if not self._folder.portal_port.exists():
            return
        port = int(self._folder.portal_port.read_text())
        try:
            self._door = socket.create_server(("127.0.0.1", port), backlog=socket.SOMAXCONN)
        except OSError as error:
            raise RoostError(f"its portal cannot have port {port}: {os.strerror(error.errno or 0)}") from None
        fcntl.fcntl(self._door, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(self._door, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)

    def _answer_door(self) -> None:
        if self._door and "portal" not in self._daemons and select.select([self._door], [], [], 0)[0]:
            try:
                self._start("portal")
            except (RoostError, OSError) as error:
                print(error, flush=True)
                self._daemons.pop("portal", None)
                with suppress(OSError):
                    while True:
                        self._door.accept()[0].close()

    def _start(self, *names: str) -> None:
        """All at once. Returns when each has said that it is ready."""
        listeners = {name: socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) for name in names}
        try:
            for name, listener in listeners.items():
                listener.bind("")
                self._launch(name, {"NOTIFY_SOCKET": f"@{listener.getsockname()[1:].decode()}"})
            for name, listener in listeners.items():
                while not select.select([listener], [], [], 0.05)[0]:
                    if self._daemons[name].poll() is not None:
                        raise RoostError(self._last_words(name))
        finally:
            for listener in listeners.values():
                listener.close()

    def _last_words(self, name: str) -> str:
        last = self._folder.log(name).read_text(errors="replace").strip().rpartition("\n")[2]
        return f"its {name} says: {last.rpartition(' ERROR ')[2]}"

    def _launch(self, name: str, variables: dict[str, str]) -> None:
        folder = self._folder
        if name == "keeper":
            command = [
                *_delegation(),
                sys.executable,
                "-P",
                "-m",
                "roost.isolation.keeper",
                str(folder.keeper_socket),
            ]
        else:
            module = "worker" if name == GATEWAY else name
            command = [sys.executable, "-P", "-m", f"roost.{module}", str(folder.config(name))]
        environment = {
            key: value for key, value in os.environ.items() if key not in ("JOURNAL_STREAM", "NOTIFY_SOCKET")
        }
        passed = [self._door.fileno()] if self._door and name == "portal" else []
        environment.update((LISTENER, str(descriptor)) for descriptor in passed)
        with folder.log(name).open("ab") as log:
            self._daemons[name] = subprocess.Popen(
                command,
                stdout=log,
                stderr=log,
                env=environment | variables,
                preexec_fn=_as_child,
                pass_fds=passed,
            )
        self._started[name] = time.monotonic()

    def _revive(self) -> None:
        for name in self._reap():
            if name == "portal":
                del self._daemons[name]
                continue
            if self._daemons[name].returncode == HOPELESS:
                del self._daemons[name]
                print(words := self._last_words(name), flush=True)
                with suppress(OSError):
                    self._folder.refusal.write_text(words)
                continue
            print(
                f"the {name} ended with status {self._daemons[name].returncode}; starting it again",
                flush=True,
            )
            time.sleep(max(self._started[name] + 1 - time.monotonic(), 0))
            try:
                self._start(name)
            except (RoostError, OSError) as error:
                print(error, flush=True)
                signal.raise_signal(signal.SIGCHLD)

    def _reap(self) -> list[str]:
        """Collect orphans too. Returns the daemons that have ended."""
        by_pid = {daemon.pid: daemon for daemon in self._daemons.values()}
        with suppress(ChildProcessError):
            while child := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                if child.si_pid in by_pid:
                    by_pid[child.si_pid].poll()
                else:
                    os.waitpid(child.si_pid, 0)
        return [name for name, daemon in self._daemons.items() if daemon.returncode is not None]

    def _stop(self) -> None:
        for daemon in self._daemons.values():
            daemon.send_signal(signal.SIGCONT)
        for names, number in (
            (("worker",), EVACUATE),
            ((GATEWAY, "ce", "portal", "agent", "head", "keeper"), signal.SIGTERM),
        ):
            daemons = [self._daemons[name] for name in names if name in self._daemons]
            for daemon in daemons:
                daemon.send_signal(number)
            for daemon in daemons:
                try:
                    daemon.wait(_STOP_SECONDS)
                except subprocess.TimeoutExpired:
                    daemon.kill()
        self._folder.socket.unlink(missing_ok=True)
        # Fork servers and helpers whose daemons have ended are this process's children.
        deadline = time.monotonic() + 10
        while (left := linux.children()) and time.monotonic() < deadline:
            for pid in left:
                os.kill(pid, signal.SIGKILL)
            linux.next_signal((signal.SIGCHLD,), 0.1)
            self._reap()


def _as_child() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    linux.signal_on_parent_death(signal.SIGTERM)


def _delegation() -> list[str]:
    """On cgroup v2 only systemd can grant a cgroup with controllers. Root's goes in the caller's slice."""
    if not hierarchy.is_v2() or not os.path.isdir("/run/systemd/system"):
        return []
    scope = [
        "systemd-run",
        "--scope",
        "--quiet",
        "--collect",
        "--property=Delegate=yes",
        "--property=TasksMax=infinity",
    ]
    if os.geteuid():
        scope.append("--user")
    else:
        own = Path(hierarchy.folders_of(os.getpid())[""])
        scope += [f"--slice={part}" for part in own.parts if part.endswith(".slice")][-1:]
    # Before systemd 253 a scope had no OOMPolicy; since then it may default to ending the whole scope.
    for command in ([*scope, "--property=OOMPolicy=continue"], scope):
        if subprocess.run([*command, "true"], capture_output=True, check=False).returncode == 0:
            return command
    return []
