"""Puts stand-ins where Roost meets the kernel."""

import asyncio
import gc
import grp
import logging
import os
import pwd
import random
import resource
import shutil
import time
import traceback
from contextlib import closing, suppress
from types import SimpleNamespace

from tests.simulation.network import Socket
from tests.simulation.patching import replace
from tests.simulation.poison import Poison
from tests.simulation.world import EPOCH, by_number, sleep

from roost.client import connection
from roost.isolation import accounts, cell, linux, strays, topology, volume
from roost.isolation.cgroups import Cgroup
from roost.isolation.spawner import Spawner
from roost.model.node import Sharing
from roost.transfer import helper, layout, supervision
from roost.wire import notify, tls
from roost.wire.streams import Stream
from roost.worker import grounds, java, machine, node, outsiders
from roost.worker import server as worker

USERS = {"root": 0, "ann": 2001, "bob": 2002}


def _nothing(*_, **__):
    pass


async def _nothing_later(*_):
    pass


def install(world, kernel):
    _clocks(world)
    _chance(world)
    _files()
    _accounts()
    _sockets(world)
    _processes(world, kernel)
    _machine(world)
    logging.basicConfig(level=logging.INFO, handlers=[_Log(world)], force=True)


class _Log(logging.Handler):
    def __init__(self, world):
        super().__init__()
        self._world = world

    def emit(self, record):
        self._world.note(f"logs: {record.getMessage()}")
        if record.exc_info and not isinstance(record.exc_info[1], Poison):
            details = "".join(traceback.format_exception(record.exc_info[1]))
            self._world.check(False, f"{self._world.current} logs: {record.getMessage()}\n{details}")


def _clocks(world):
    os.environ["TZ"] = "UTC"
    time.tzset()
    #: A slow head's long requests take several turns.
    slowness = world.random.choice([0, 0, 0.003])

    def monotonic():
        world.now += slowness if world.current.role == "head" else 0
        return world.current.host.monotonic()

    replace(
        time,
        time=lambda: world.current.host.time() if world.current else EPOCH + world.now,
        monotonic=monotonic,
        clock_gettime=lambda clock: world.current.host.monotonic(),
        sleep=sleep,
    )


def _chance(world):
    random.seed(world.random.random())
    replace(os, urandom=random.randbytes)
    replace(random, _urandom=random.randbytes)
    gc.disable()
    replace(gc, enable=_nothing, freeze=_nothing)
    for kept_in_sets in (asyncio.Timeout, Stream):
        replace(kept_in_sets, __hash__=by_number)


def _files():
    """They are real. A dead daemon's descriptors stay open."""
    most, real_list = resource.getrlimit(resource.RLIMIT_NOFILE)[1], os.listdir
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    replace(os, listdir=lambda path: sorted(real_list(path)))
    replace(os, fsync=_nothing, chown=_nothing, fchown=_nothing)
    replace(linux, syncfs=_nothing, sync_folder=_nothing)
    replace(layout, TEMPORARY=Sharing(()))


def _accounts():
    def entry(name):
        return pwd.struct_passwd((name, "", USERS[name], USERS[name], "", "/", "/bin/sh"))

    async def look_up(cache, key):
        return await asyncio.to_thread(cache._look_up, key)

    names = {uid: name for name, uid in USERS.items()}
    replace(pwd, getpwnam=entry, getpwuid=lambda uid: entry(names[uid]))
    replace(os, geteuid=lambda: 0, getgrouplist=lambda name, gid: [])
    replace(grp, getgrnam={}.__getitem__)
    replace(accounts._Cached, __call__=look_up)


def _sockets(world):
    def pair():
        return tuple(map(Socket, world.network.pair(world.current, world.current)))

    def connect(path):
        return Socket(world.network.join(world.current, world.current.host, "agent.sock"))

    async def serve(handler, address, port, context):
        async def accept(reader, writer):
            with closing(Stream(reader, writer)) as stream, suppress(asyncio.CancelledError):
                await handler(stream)

        return await asyncio.start_server(accept, address, port)

    replace(tls, context=lambda credentials, server: object(), serve=serve)
    replace(notify, tell=_nothing)
    replace(connection, connect_unix=connect)
    for module in (supervision, helper):
        replace(module, socket=SimpleNamespace(socketpair=pair, socket=Socket))


def _processes(world, kernel):
    replace(os, chdir=lambda path: world.current.change_folder(path))

    def when_given_up(control, handler):
        process, end = world.current, control.socket.end
        end.on_news = process.news.notify
        process.before_waiting = lambda: end.is_finished and (handler() if handler else process.end())

    def ignore_signal(*_):
        world.current.before_waiting = _nothing

    def leave(status):
        world.check(False, f"{world.current} has exited with {status}")

    replace(Spawner, start=_nothing, spawn=kernel.spawn)
    replace(os, kill=kernel.kill, killpg=kernel.kill, getpgid=lambda pid: pid, waitpid=kernel.waitpid)
    replace(os, setsid=_nothing, _exit=leave, pidfd_open=lambda keeper: os.pipe2(os.O_NONBLOCK)[0])
    replace(linux, descendants=kernel.descendants, next_signal=lambda *what: world.current.next_signal(*what))
    replace(cell, become=_nothing, join=_nothing)
    replace(helper, _when_given_up=when_given_up)
    replace(helper.signal, signal=ignore_signal)
    replace(strays, end=_nothing)
    replace(volume, run_tool=lambda *command: shutil.rmtree(command[-1], ignore_errors=True))


class _Hierarchy:
    """Of cgroups that have no controller."""

    v2, keeper = True, 0
    create = remove = cpu_limit = _nothing

    def __init__(self, *_):
        pass

    def cgroup(self, name):
        return Cgroup({}, self.v2)

    def existing(self):
        return set()


def _machine(world):
    class Node(node.Node):
        def __init__(self, config):
            super().__init__(config)
            self.boot = f"boot {world.current.host.boots}"
            self.instance = f"{self.boot} {self._name_of_records()}"

        def _find_keeper(self):
            return 0

    replace(worker, Node=Node, probe=_nothing_later, try_criu=_nothing_later, try_runtimes=_nothing_later)
    replace(node, Hierarchy=_Hierarchy)
    replace(topology, detect=lambda **_: [])
    replace(grounds, survey=lambda *_, **__: {})
    replace(java, find=_nothing)
    replace(machine, attributes=lambda *_: {})
    replace(node.Hooks, check=_nothing_later)
    replace(outsiders.Outsiders, keep_watch=_nothing_later)
