"""Starts a further process inside a running job, and is its console.

The visitor is in the job's cgroups and namespaces. This process stays outside, so that it can tell the client
how the visitor ended even if that was with the job. Like the job, both outlive the daemons.
"""

import errno
import fcntl
import os
import signal
import socket
import termios
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count
from typing import NoReturn

from roost.isolation import cell, lifeline, linux, ulimits
from roost.isolation.streams import open_streams
from roost.transfer import console, tasks, x11

#: How long the client may be away, how long a visitor has to heed SIGHUP, and the time for its last output.
_AWAY_SECONDS, _HANGUP_SECONDS, _LAST_OUTPUT_SECONDS = 600, 5, 10


def run(task: tasks.Visitor, identity: cell.Identity, descriptors: list[int]) -> None:
    listening, job, *display = descriptors
    streams, ends = open_streams(identity, task.terminal)
    status, verdict = os.pipe()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    linux.become_subreaper()
    try:
        namespaces = _namespaces(task.init)
        if not lifeline.is_held(job):  # Or the number may be another process's by now.
            return
        processes = namespaces.pop("pid", None)
        visitors = _fork_into(
            processes, task.copies, partial(_become_visitor, task, identity, [*namespaces.values()], streams)
        )
    except (FileNotFoundError, ProcessLookupError):
        return
    cell.become(identity, for_good=True)
    for descriptor in (*streams, *namespaces.values()):
        os.close(descriptor)
    running, codes = {pid: copy for copy, pid in enumerate(visitors)}, bytearray(len(visitors))
    endings = count(1)  # One handler may interrupt another.

    def reap(*_: object) -> None:
        with suppress(ChildProcessError):
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                if (copy := running.pop(child[0], None)) is not None:
                    code = os.waitstatus_to_exitcode(child[1])
                    codes[copy] = 128 - code if code < 0 else code
                    if next(endings) == len(codes):
                        os.write(verdict, codes)
                        os.close(verdict)

    signal.signal(signal.SIGCHLD, reap)
    reap()
    _end_with(job)
    with socket.socket(fileno=listening) as listener, suppress(TimeoutError):
        listener.settimeout(None if task.is_task else _AWAY_SECONDS)
        tunnel = x11.beside_job(display[0], task.cookie) if display else None
        console.serve(listener, *ends, status=status, tunnel=tunnel)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    for number in (signal.SIGHUP, signal.SIGKILL):
        for visitor in running:
            with suppress(ProcessLookupError):
                os.killpg(visitor, number)
        while running and linux.next_signal((signal.SIGCHLD,), _HANGUP_SECONDS):
            reap()
    with suppress(
        ChildProcessError
    ):  # Without a PID namespace, what the visitor left is this process's to end.
        while True:
            os.wait()


def _namespaces(init: int) -> dict[str, int]:
    """Those that the job has of its own."""
    paths = {kind: f"/proc/{init}/ns/{kind}" for kind in ("pid", "ipc", "mnt")}
    return {
        kind: os.open(path, os.O_RDONLY)
        for kind, path in paths.items()
        if not os.path.samefile(path, f"/proc/self/ns/{kind}")
    }


def _fork_into(
    namespace: int | None, copies: list[dict[str, str]], become: Callable[[dict[str, str]], NoReturn]
) -> list[int]:
    own = os.open("/proc/self/ns/pid", os.O_RDONLY)
    if namespace is not None:
        linux.setns(namespace, linux.CLONE_NEWPID)
    children = [os.fork() or become(variables) for variables in copies]
    if namespace is not None:
        linux.setns(own, linux.CLONE_NEWPID)  # Or this process could have no threads.
    return children


def _encoded(variables: dict[str, str]) -> dict[bytes, bytes]:
    return {os.fsencode(name): os.fsencode(value) for name, value in variables.items()}


def _end_with(job: int) -> None:
    def end(*_: object) -> None:
        if not lifeline.is_held(job):
            for pid in linux.descendants():
                with suppress(ProcessLookupError, PermissionError):
                    os.kill(pid, signal.SIGKILL)
            signal.alarm(_LAST_OUTPUT_SECONDS)

    signal.signal(signal.SIGIO, end)
    fcntl.fcntl(job, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(job, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    end()


def _become_visitor(
    task: tasks.Visitor,
    identity: cell.Identity,
    namespaces: list[int],
    streams: list[int],
    own: dict[str, str],
) -> NoReturn:
    doing, code = "cannot enter the job", 126
    try:
        for number, descriptor in enumerate(streams):
            os.dup2(descriptor, number)
        os.setsid()
        if task.terminal:
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        if task.lowest_priority:
            linux.take_lowest_priority()
        cell.join(task.cgroups)
        ulimits.impose(task.ulimits)
        ulimits.soften(task.soft_limits)
        if task.no_new_privileges:
            linux.forgo_new_privileges()
        with open("/proc/self/oom_score_adj", "w") as score:
            score.write("800")
        for descriptor in namespaces:
            linux.setns(descriptor, 0)
        cell.become(identity, for_good=True)
        doing = f"cannot enter {task.folder}"
        os.umask(task.umask)
        os.chdir(task.folder)
        for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
            signal.signal(number, signal.SIG_DFL)
        doing, code = f"cannot run {os.fsdecode(task.arguments[0])}", 127
        os.execvpe(task.arguments[0], task.arguments, _encoded(task.environment) | task.added | _encoded(own))
    except ValueError as error:
        os.write(2, f"roost: {doing}: {error}\n".encode(errors="replace"))
    except OSError as error:
        code = code if error.errno == errno.ENOENT else 126
        os.write(2, os.fsencode(f"roost: {doing}: {error.strerror}\n"))
    finally:
        os._exit(code)
