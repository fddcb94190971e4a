"""A job's first process, and the fork server that starts it.

It sets up the job's namespaces and cgroups, starts the program as its owner, reaps, enforces the
walltime, and appends what happened to the attempt's record. It needs no daemon to do any of that.
"""

from __future__ import annotations

import errno
import os
import resource
import time
from _signal import (  # type: ignore[import-not-found]  # `signal` wraps these in slow enum conversions.
    SIG_BLOCK,
    SIG_DFL,
    SIG_SETMASK,
    SIGCHLD,
    SIGCONT,
    SIGKILL,
    SIGSTOP,
    SIGTERM,
    SIGURG,
    SIGUSR1,
    pthread_sigmask,
    signal,
)

from roost.isolation import cell, forkserver, linux, sockets, ulimits
from roost.isolation.clock import FOREVER, Clock
from roost.isolation.holder import hold

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roost.isolation.containers.starter import Starter
    from roost.isolation.pauses import Pauses

#: Sent to this process: stop the program with its own signal and grace, kill it at once, or see
#: the record for a change of the clock or a signal to send.
STOP, KILL, NEWS = SIGTERM, SIGUSR1, SIGURG

_AWAITED = (SIGCHLD, STOP, KILL, NEWS)
#: The signals that this process, or whatever started the keeper, may be ignoring: all the standard ones.
_RESET = tuple(number for number in range(1, 32) if number not in (SIGKILL, SIGSTOP))
_WRITE = os.O_WRONLY | os.O_CREAT | os.O_APPEND


def run(job: dict[str, Any], descriptors: list[int]) -> None:
    # The lifeline stays open until this process ends. The volume's root keeps it mounted until the job has it.
    record, lifeline, volume, *console = descriptors
    pauses = _pauses(job, console.pop(), lifeline) if "checkpoints" in job else None
    container = _starter() if "container" in job else None

    def note(key: str, value: object) -> None:
        os.write(record, f"{key} {value}".replace("\n", " ").encode(errors="replace") + b"\n")

    pthread_sigmask(SIG_BLOCK, _AWAITED)
    signal(SIGCHLD, SIG_DFL)
    note("pid", os.readlink("/proc/self"))
    try:
        _isolate(job)
        os.close(volume)
        score = os.open("/proc/self/oom_score_adj", os.O_RDWR)
        own_score = os.read(score, 16)
    except OSError as error:
        return note("fault", error)
    if job.get("holds"):
        try:
            cell.become(job["identity"], for_good=False)
            _write_files(job)
        except OSError as error:
            return note("refused", f"{error.errno} {error.strerror}")
        if job["identity"]:
            os.setresuid(0, 0, 0)
        note("started", os.getpid())
        return note("exit", _hold(job, _Timer(record, job)))
    timer, cause = None, "itself"
    while cause == "itself":
        try:
            # Should memory run out, the kernel is to kill the program, not this process or the node's daemons.
            os.write(score, b"800")
            if not (program := pauses.restore() if pauses else 0):
                cell.become(job["identity"], for_good=False)
        except OSError as error:
            return note("fault", error) if error.errno else note("refused", f"0 {error.strerror}")
        try:
            program = program or _start(job, console, container)
        except OSError as error:
            return note("refused", f"{error.errno} {error.strerror}")
        if job["identity"]:
            os.setresuid(0, 0, 0)  # Out of reach of the job's signals.
        note("started", program)
        timer = timer or _Timer(record, job)
        os.write(score, own_score)
        status, cause = _supervise(program, job, timer, pauses)
        if not (pauses and cause == "itself" and pauses.follows(status)):
            break
        _end_the_rest(job["pid_namespace"])
        cause, job["append"] = _stand_by(pauses, timer), True
    assert timer
    if pauses and cause == "stop" and not _group_ends(program, timer.read().grace):
        status = SIGKILL
    if container and cause == "itself" and (refusal := container.refusal()):
        note("refused", refusal)
    wall = timer.read().elapsed(timer.began)
    _end_the_rest(job["pid_namespace"])
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    note("exit", f"{status} {cause} {wall} {usage.ru_utime + usage.ru_stime} {usage.ru_maxrss * 1024}")
    return None


def _hold(job: dict[str, Any], timer: _Timer) -> str:
    terms = (lambda: (timer.read().grace, timer.stop_signal)) if job["pid_namespace"] else None
    hold(_AWAITED, STOP, KILL, terms)
    _end_the_rest(job["pid_namespace"])
    return f"{SIGKILL} stop {timer.read().elapsed(timer.began)} 0 0"


def _pauses(job: dict[str, Any], folder: int, lifeline: int) -> Pauses:
    """Only a job that is checkpointed pays for these imports."""
    if "criu" in job["checkpoints"]:
        from roost.isolation.criu import Images

        return Images(job, folder, lifeline)
    from roost.isolation.pauses import Pauses

    return Pauses(job, folder, lifeline)


def _starter() -> Starter:
    from roost.isolation.containers.starter import Starter

    return Starter()


def _isolate(job: dict[str, Any]) -> None:
    os.setsid()
    if job["guest"]:
        linux.take_lowest_priority()
    if job["view"]:
        cell.enter(job["view"], job.get("lent"))
        cell.keep_apart(processes=job["pid_namespace"], shared_memory=job["view"][2])
        sockets.hide()
    if not job["pid_namespace"]:
        linux.become_subreaper()
    cell.join(job["cgroups"])
    ulimits.impose(job.get("ulimits", ()))
    # A runtime may be set-uid itself, and lets nothing in its container gain by that.
    if job.get("no_new_privileges") and "container" not in job:
        linux.forgo_new_privileges()


def _start(job: dict[str, Any], console: list[int], container: Starter | None) -> int:
    """Everything here happens as the owner. An error's text says what was being done."""
    arguments = job["arguments"]
    doing = f"cannot enter {job['folder']}"
    try:
        os.umask(job["umask"])
        if (link := job.get("stand_in")) and not os.path.lexists(link[0]):
            os.makedirs(os.path.dirname(link[0]), exist_ok=True)
            os.symlink(link[1], link[0])
        os.chdir(job["folder"])
        if job["script"]:
            doing = "cannot save the script"
            with open(os.open(arguments[0], os.O_WRONLY | os.O_CREAT, 0o700), "wb") as script:
                script.write(job["script"])
        doing = "cannot write its files"
        _write_files(job)
        own_limits = ulimits.soften(job.get("soft_limits", []))
        streams, write = list(console), _WRITE if job.get("append") else _WRITE | os.O_TRUNC
        if job["one_stream"] and console:
            os.dup2(streams[1], streams[2], inheritable=False)
        for number, path in enumerate(job["streams"][len(console) :], len(console)):
            doing = f"cannot {'write' if number else 'read'} {path}"
            streams.append(os.open(path, write if number else os.O_RDONLY, 0o666))
        os.putenv("PATH", job["environment"]["PATH"])
        doing = f"cannot run {arguments[0]}"
        try:
            if "login" in job:
                shell, arguments = job["login"]
                doing = f"cannot run the shell {shell}"
                return _spawn(arguments, job, streams, shell)
            return container.spawn(job, streams) if container else _spawn(arguments, job, streams)
        except OSError as error:
            if error.errno == errno.ENOENT and "/" in arguments[0] and os.path.exists(arguments[0]):
                doing += f" with {_interpreter(arguments[0])}"
            if error.errno != errno.ENOEXEC:
                raise
            shell = "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh"
            return _spawn((shell, *arguments), job, streams)
        finally:
            for descriptor in streams:
                os.close(descriptor)
            for kind, limits in own_limits.items():
                resource.setrlimit(kind, limits)
    except OSError as error:
        raise OSError(error.errno, f"{doing}: {error.strerror}") from None


def _write_files(job: dict[str, Any]) -> None:
    for path, content in job.get("files", {}).items():
        if is_command := content.startswith(b"#!"):
            os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o700 if is_command else 0o600)
        os.write(descriptor, content)
        os.close(descriptor)


def _interpreter(program: str) -> str:
    with open(program, "rb") as file:
        first = file.readline(200).removesuffix(b"\n").decode(errors="replace")
    return f"its interpreter {first[2:]!r}" if first.startswith("#!") else "its dynamic loader"


def _spawn(arguments: tuple[str, ...], job: dict[str, Any], streams: list[int], path: str = "") -> int:
    actions: list[tuple[Any, ...]] = [
        (os.POSIX_SPAWN_DUP2, descriptor, number) for number, descriptor in enumerate(streams)
    ]
    # An image must hold its session's leader.
    group: dict[str, Any] = {"setsid": True} if "criu" in job.get("checkpoints", ()) else {"setpgroup": 0}
    if job["terminal"]:  # It becomes the controlling terminal of a new session that opens it.
        group = {"setsid": True}
        actions.insert(0, (os.POSIX_SPAWN_OPEN, 0, os.ttyname(streams[0]), os.O_RDWR, 0))
    return os.posix_spawnp(
        path or arguments[0],
        arguments,
        job["environment"],
        file_actions=actions,
        **group,
        setsigmask=(),
        setsigdef=_RESET,
    )


class _Timer:
    """The job's clock, as the worker last noted it."""

    def __init__(self, record: int, job: dict[str, Any]) -> None:
        self._record, self._position = record, job["notes_from"]
        self._clock = Clock(*job["clock"])
        #: The worker may name another for a stop that is under way.
        self.stop_signal: int = job["stop_signal"]
        self.began = time.monotonic()

    def read(self) -> Clock:
        news = os.pread(self._record, os.fstat(self._record).st_size - self._position, self._position)
        for line in news.split(b"\n")[:-1]:
            self._position += len(line) + 1
            if line.startswith(b"signal ") and line[7:].isdigit():
                self.stop_signal = int(line[7:])
            elif line.startswith(b"send ") and line[5:].isdigit():
                _signal_each(linux.descendants(), int(line[5:]))
            elif line.startswith(b"clock ["):
                try:
                    self._clock = Clock(*map(float, line[7:-1].split(b",")))
                except ValueError:  # A full disk tore it.
                    continue
        return self._clock


def _supervise(program: int, job: dict[str, Any], timer: _Timer, pauses: Pauses | None) -> tuple[int, str]:
    """Returns the program's wait status, and what ended it: itself, a stop or its walltime."""
    cause, number, deadline, is_paused = "itself", NEWS, 0.0, False
    while True:
        if number == SIGCHLD:
            while (child := os.waitpid(-1, os.WNOHANG | os.WUNTRACED))[0]:
                if os.WIFSTOPPED(child[1]):
                    if pauses and child[0] == program:
                        pauses.see_stopped(program, os.WSTOPSIG(child[1]))
                elif child[0] == program:
                    # A shutdown signals every process at once, and the program may be the first to notice.
                    stopped = cause == "itself" and child[1] and linux.next_signal((STOP,), 0)
                    return child[1], "stop" if stopped else cause
        elif cause == "itself":
            if pauses and number == NEWS:
                pauses.heed(program)
            clock = timer.read()
            wait = clock.left(timer.began)
            if number in (STOP, KILL) or wait <= 0:
                cause, wait = "stop" if number in (STOP, KILL) else "walltime", min(clock.grace, FOREVER)
                # A runtime passes the signal on. Its helpers, which serve the image, must not get it.
                send = os.kill if "container" in job and not job["terminal"] else _signal_program
                send(program, SIGKILL if number == KILL else timer.stop_signal)
                if pauses and number != KILL:
                    pauses.disturb()
                _signal_program(program, SIGCONT)
            if not job["freezer"] and is_paused != (clock.is_suspended and cause == "itself"):
                is_paused = not is_paused
                _signal_all(SIGSTOP if is_paused else SIGCONT)
            deadline = time.monotonic() + wait
        elif number not in (STOP, NEWS):
            _signal_program(program, SIGKILL)
            deadline = time.monotonic() + FOREVER
        number = linux.next_signal(_AWAITED, deadline - time.monotonic())


def _stand_by(pauses: Pauses, timer: _Timer) -> str:
    """While the worker saves the program's files. Returns "itself" if it is to start again, or else why not."""
    earliest = pauses.begin()
    while (left := timer.read().left(timer.began)) > 0:
        wait = left if pauses.is_paused else earliest - time.monotonic()
        if linux.next_signal(_AWAITED, min(wait, left)) in (STOP, KILL):
            return "stop"
        if wait <= 0:
            return "itself"
    return "walltime"


def _group_ends(group: int, grace: float) -> bool:
    """A wrapper script dies of the stop signal at once, while the program that it ran is writing its state."""
    deadline = time.monotonic() + grace
    while True:
        try:
            while os.waitpid(-group, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return True
        if linux.next_signal((SIGCHLD, KILL), deadline - time.monotonic()) != SIGCHLD:
            return False


def _signal_all(number: int) -> None:
    """Also to those that are forked meanwhile."""
    done: set[int] = set()
    while pids := [pid for pid in linux.descendants() if pid not in done]:
        done.update(pids)
        _signal_each(pids, number)
        if number == SIGCONT:
            return


def _signal_each(pids: list[int], number: int) -> None:
    for pid in pids:
        try:
            os.kill(pid, number)
        except (ProcessLookupError, PermissionError):
            continue


def _signal_program(program: int, number: int) -> None:
    if os.getpgid(program) == program:
        os.killpg(program, number)
    else:
        os.kill(program, number)


def _end_the_rest(pid_namespace: bool) -> None:
    """Whatever the program left behind has become this process's child."""
    try:
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                for pid in (-1,) if pid_namespace else linux.children():
                    os.kill(pid, SIGKILL)
                os.waitpid(-1, 0)
    except (ChildProcessError, ProcessLookupError, PermissionError):
        return


if __name__ == "__main__":
    pthread_sigmask(SIG_SETMASK, ())
    forkserver.serve(run)
