"""Hosts and processes in virtual time. An event is one callback of one process, or one step of the network.

Each process has an asyncio loop of its own. Blocking code runs in a greenlet, which the same loop resumes.
"""

import asyncio
import heapq
import os
import random
import traceback
from collections import deque
from contextlib import contextmanager
from functools import partial
from itertools import count

from greenlet import getcurrent, greenlet

#: The true time at which every run begins.
EPOCH = 1_800_000_000.0
_serials = count()


class World:
    def __init__(self, seed):
        self.seed, self.random = seed, random.Random(seed)
        self.now = 0.0
        self.events = 0
        self.trace = []
        #: The first invariant that was broken.
        self.failure = ""
        self.hosts = {}
        #: The process whose callback is running.
        self.current = None
        self.after_step = lambda process: None
        self.network = None
        self._agenda = []

    def after(self, seconds, action, *arguments):
        heapq.heappush(self._agenda, (self.now + seconds, next(_serials), action, arguments))

    def note(self, text):
        self.trace.append(f"{self.now:9.4f} {self.current or '-'!s:12} {text}")

    def check(self, condition, complaint):
        """It does not raise, as the code under test might catch that."""
        if not condition and not self.failure:
            self.failure = complaint
            self.note(f"BROKEN: {complaint.splitlines()[0]}")

    @contextmanager
    def acting_as(self, process):
        before, self.current = self.current, process
        yield
        self.current = before

    def run(self, seconds, until=lambda: False):
        """Returns whether the condition was met. That is tried once a second."""
        end = self.now + seconds
        while not self.failure and self.now < end and not until():
            pause = min(self.now + 1, end)
            while self._agenda and self._agenda[0][0] <= pause and not self.failure:
                when, _, action, arguments = heapq.heappop(self._agenda)
                self.now = max(self.now, when)
                self.events += 1
                action(*arguments)
            self.now = max(self.now, pause)
        return until()


class Host:
    def __init__(self, world, name, kinds):
        self.world, self.name, self.kinds = world, name, kinds
        self.processes = []
        self.is_up = True
        self.boots, self.booted = 0, 0.0
        #: How far its clock is ahead.
        self.error = 0.0
        #: By port or socket's name: the process and its protocol factory.
        self.listeners = {}
        world.hosts[name] = self

    def monotonic(self):
        return 100 + self.world.now - self.booted

    def time(self):
        return EPOCH + self.world.now + self.error

    def power_off(self):
        self.is_up = False
        for process in list(self.processes):
            process.end()

    def power_on(self):
        self.is_up, self.boots, self.booted = True, self.boots + 1, self.world.now


class Process:
    def __init__(self, host, role, uid=0):
        self.host, self.world, self.role, self.uid = host, host.world, role, uid
        self.loop = Loop(self)
        self.is_alive, self.is_paused = True, False
        self.born = self.world.now
        #: A descriptor of its working folder, once it has chosen one.
        self._folder = None
        #: What the kernel does when it ends.
        self.at_end = []
        #: Where its blocking code waits, and what may interrupt that, as a signal's handler would.
        self.news, self.before_waiting = Waiter(), lambda: None
        self._ready, self._is_scheduled = deque(), False
        host.processes.append(self)

    def __str__(self):
        return f"{self.role}@{self.host.name}"

    def start(self, work):
        """A coroutine that should end only if it is cancelled."""
        self._main = self.loop.create_task(work)
        self._main.add_done_callback(self._exit)

    def change_folder(self, path):
        self._folder = os.open(path, os.O_PATH)
        self.at_end.append(partial(os.close, self._folder))
        os.fchdir(self._folder)

    def terminate(self):
        self.loop.call_soon(self._main.cancel)

    def _exit(self, main):
        if main.cancelled():
            for task in sorted(asyncio.all_tasks(self.loop), key=hash):
                task.cancel()
        else:
            details = "".join(traceback.format_exception(main.exception()))
            self.world.check(False, f"{self} has exited\n{details}")

    def start_blocking(self, function, *arguments):
        """The process ends when the function returns."""

        def main():
            function(*arguments)
            self.end()

        self.loop.call_soon(self.loop.thread(main).switch)

    def end(self):
        """As by SIGKILL: no `finally` runs."""
        if not self.is_alive:
            return
        self.is_alive = False
        self.host.processes.remove(self)
        for action in self.at_end:
            action()
        for other in self.host.processes:
            other.loop.poll()

    def pause(self, seconds):
        if not self.is_paused:
            self.is_paused = True
            self.world.after(seconds, self._resume)

    def queue(self, handle):
        self._ready.append(handle)
        self._schedule()

    def _resume(self):
        self.is_paused = False
        self._schedule()

    def _schedule(self):
        if self._ready and not self._is_scheduled:
            self._is_scheduled = True
            self.world.after(self.world.random.random() / 5000, self._step)

    def _step(self):
        self._is_scheduled = False
        if not self.is_alive or self.is_paused:
            return
        if not (handle := self._ready.popleft()).cancelled():
            self.world.current = self
            if self._folder is not None:
                os.fchdir(self._folder)
            asyncio._set_running_loop(self.loop)
            handle._run()
            asyncio._set_running_loop(None)
            if self.is_alive:
                self.world.after_step(self)
            self.world.current = None
        self._schedule()


def by_number(thing):
    """A hash. A set of futures would otherwise be in the order of their addresses."""
    if not hasattr(thing, "serial"):
        thing.serial = next(_serials)
    return thing.serial


class _Future(asyncio.Future):
    __hash__ = by_number


class _Task(asyncio.Task):
    __hash__ = by_number


class Loop(asyncio.AbstractEventLoop):
    #: Whatever a dead process left half done must not be collected, which would run its `finally` clauses.
    _kept = []  # noqa: RUF012
    _main = getcurrent()

    def __init__(self, process):
        self.process, self._world = process, process.world
        self._readers = {}
        self._executors = {}
        self.signal_handlers = {}

    def time(self):
        return self.process.host.monotonic()

    def call_soon(self, callback, *arguments, context=None):
        self.process.queue(handle := asyncio.Handle(callback, arguments, self, context))
        return handle

    call_soon_threadsafe = call_soon

    def call_later(self, delay, callback, *arguments, context=None):
        return self.call_at(self.time() + delay, callback, *arguments, context=context)

    def call_at(self, when, callback, *arguments, context=None):
        handle = asyncio.TimerHandle(when, callback, arguments, self, context)
        self._world.after(max(when - self.time(), 0), self.process.queue, handle)
        return handle

    def create_future(self):
        return _Future(loop=self)

    def create_task(self, work, *, name=None, context=None):
        self._kept.append(task := _Task(work, loop=self, name=name, context=context))
        return task

    def thread(self, function):
        self._kept.append(made := greenlet(function, self._main))
        return made

    def run_in_executor(self, executor, function, *arguments):
        """The product's own executors have one thread, so their work is done in order."""
        future = self.create_future()
        waiting = self._executors.setdefault(executor, deque()) if executor else deque()

        def work():
            sleep(self._world.random.random() / 500)
            try:
                settle, result = future.set_result, function(*arguments)
            except Exception as error:
                settle, result = future.set_exception, error
            sleep(self._world.random.random() / 500)
            if not future.done():
                settle(result)
            waiting.popleft()
            if waiting:
                self.call_soon(waiting[0].switch)

        waiting.append(self.thread(work))
        if len(waiting) == 1:
            self.call_soon(waiting[0].switch)
        return future

    def add_reader(self, descriptor, callback):
        """Only lifelines are watched, which change when a process ends."""
        self._readers[descriptor] = callback

    def remove_reader(self, descriptor):
        del self._readers[descriptor]

    def poll(self):
        for descriptor, callback in self._readers.items():
            try:
                os.read(descriptor, 1)
            except BlockingIOError:
                continue
            self.call_soon(callback)

    def add_signal_handler(self, number, callback, *arguments):
        self.signal_handlers[number] = lambda: self.call_soon(callback, *arguments)

    async def create_connection(self, factory, host, port, **_):
        return await self._world.network.connect(self.process, factory, host, port)

    async def create_server(self, factory, host, port, **_):
        return self._world.network.listen(self.process, factory, port)

    async def create_unix_connection(self, factory, path, sock, **_):
        return sock.end.attach(factory())

    async def create_unix_server(self, factory, path, sock, **_):
        sock.close()
        return self._world.network.listen(self.process, factory, f"{self.process.role}.sock")

    def call_exception_handler(self, context):
        error = context.get("exception")
        details = "".join(traceback.format_exception(error)) if error else ""
        self._world.check(False, f"{self.process} raised {error!r}: {context['message']}\n{details}")

    def get_debug(self):
        return False

    def is_closed(self):
        return False

    def _timer_handle_cancelled(self, handle):
        pass


class Waiter:
    """Where one greenlet waits for news."""

    def __init__(self):
        self._wake = None

    def wait(self, seconds=None):
        loop, waiting = asyncio.get_running_loop(), getcurrent()
        timer = None if seconds is None else loop.call_later(seconds, self.notify)
        self._wake = lambda: loop.call_soon(waiting.switch)
        waiting.parent.switch()
        if timer:
            timer.cancel()

    def notify(self):
        wake, self._wake = self._wake, None
        if wake:
            wake()


def can_wait():
    """Whether this is a thread, and not an event loop."""
    return getcurrent().parent is not None


def sleep(seconds):
    """An event loop that sleeps holds up the whole world."""
    if can_wait():
        Waiter().wait(seconds)
    else:
        asyncio.get_running_loop().process.world.now += seconds
