"""What the fork servers start: the real helper, and init's real supervision of a made-up program."""

import os
from functools import partial
from itertools import count
from signal import SIGCHLD, SIGCONT, SIGKILL, SIGSTOP, SIGTERM

from tests.simulation.network import Socket
from tests.simulation.world import Process, Waiter, sleep

from roost.isolation import init
from roost.model.job import AttemptId
from roost.transfer import helper


class Program:
    """Its arguments are how long it runs, how many attempts fail, and whether it ignores SIGTERM.

    It writes its attempt to its standard output and to a file in its folder.
    """

    def __init__(self, kernel, parent, job):
        self._kernel, self._parent, self._world, self._job = kernel, parent, parent.world, job
        variables = job["environment"]
        self.attempt = AttemptId(
            *map(int, f"{variables['ROOST_JOB_ID']}.{variables['ROOST_ATTEMPT']}".split("."))
        )
        self.folder = job["folder"]
        self._seconds, self._failures, self._is_stubborn = map(float, job["arguments"][1:])
        #: Its wait status once it has ended, and for how long it has run.
        self.status, self.ran = None, 0.0
        self._since = None
        self._write("began")
        self.signal(SIGCONT)

    def signal(self, number):
        if number == SIGKILL or (number == SIGTERM and not self._is_stubborn):
            self._end(number)
        elif number == SIGSTOP:
            self._halt()
        elif number == SIGCONT and self._since is None:
            self._since = self._world.now
            self._world.after(self._seconds - self.ran, self._finish, self._since)
        elif number not in (SIGCONT, SIGTERM):
            self._kernel.oracle.signalled(self, number)

    def _halt(self):
        if self._since is not None:
            self.ran, self._since = self.ran + self._world.now - self._since, None

    def _finish(self, since):
        if self._since == since and self.status is None:
            self._write("finished")
            self._end((self.attempt.number <= self._failures) << 8)

    def _write(self, word):
        job = self.attempt.submission, self.attempt.index
        for path in (self._job["streams"][1], f"{self._job['folder']}/result-{job[0]}.{job[1]}"):
            with open(path, "w") as file:
                file.write(f"{self.attempt} {word}")

    def _end(self, status):
        if self.status is None:
            self._halt()
            self.status = status
            self._kernel.oracle.program_ended(self)
            self._parent.signal(SIGCHLD)


class Init(Process):
    def __init__(self, host):
        super().__init__(host, "init")
        self.program = None
        self._pending, self._waiter = [], Waiter()
        self.at_end.append(lambda: self.program and self.program.signal(SIGKILL))

    def signal(self, number):
        if number == SIGKILL:
            self.end()
        elif number not in self._pending:
            self._pending.append(number)
            self._waiter.notify()

    def next_signal(self, numbers, seconds):
        if seconds > 0 and not self._pending:
            self._waiter.wait(seconds)
        if number := min(set(self._pending).intersection(numbers), default=0):
            self._pending.remove(number)
        return number


class Kernel:
    """The table of processes."""

    def __init__(self, world, oracle):
        self._world, self.oracle = world, oracle
        self._pids, self._by_pid = count(1 << 23), {}

    async def spawn(self, request, descriptors, *, pid_namespace=False):
        parent = self._world.current
        if "task" in request:
            child = Process(parent.host, "helper")
            for descriptor in descriptors:
                Socket.passed[descriptor].give_to(child)
            if parent.role == "agent":  # Its fork server is in its own unit, which systemd clears.
                parent.at_end.append(child.end)
            child.start_blocking(helper.run, request, list(descriptors))
        else:
            child = Init(parent.host)
            record, lifeline = os.dup(descriptors[0]), os.dup(descriptors[1])
            child.at_end += [partial(os.close, record), partial(os.close, lifeline)]
            child.start_blocking(self._init, child, request, record)

    def kill(self, pid, number):
        self._by_pid[pid].signal(number)

    def descendants(self):
        return [self._world.current.program.pid]

    def waitpid(self, *_):
        program = self._world.current.program
        return (0, 0) if program.status is None else (program.pid, program.status)

    def _add(self, process):
        process.pid = next(self._pids)
        self._by_pid[process.pid] = process
        return process.pid

    def _init(self, process, job, record):
        sleep(self._world.random.random() / 50)
        os.write(record, f"pid {self._add(process)}\n".encode())
        timer = init._Timer(record, job)
        if job.get("holds"):
            os.write(record, f"started {process.pid}\n".encode())
            while not process.next_signal((init.STOP, init.KILL), 1e6):
                process.next_signal((init.NEWS,), 0)
            status, cause = int(SIGKILL), "stop"
        else:
            program = process.program = Program(self, process, job)
            self.oracle.program_began(program)
            os.write(record, f"started {self._add(program)}\n".encode())
            status, cause = init._supervise(program.pid, job, timer, None)
        os.write(record, f"exit {status:d} {cause} {timer.read().elapsed(timer.began)} 0 0\n".encode())
