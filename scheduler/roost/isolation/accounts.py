"""Unix accounts. A directory service can be slow, so look-ups run in threads and are kept for a while."""

import asyncio
import grp
import os
import pwd
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Generic, NamedTuple, TypeVar

from roost.model.errors import RoostError

_KEEP_SECONDS = 10

K = TypeVar("K")
V = TypeVar("V")


class Account(NamedTuple):
    name: str
    uid: int
    gid: int
    groups: tuple[int, ...]
    home: str
    shell: str
    #: False if a job that is to start in the home folder would not find that.
    has_home: bool = True

    @property
    def identity(self) -> tuple[int, int, tuple[int, ...]] | None:
        """What `cell.become` takes."""
        return (self.uid, self.gid, self.groups) if os.geteuid() == 0 else None


class _Cached(Generic[K, V]):
    """Each look-up has a thread of its own, since one that hangs must hold up neither another nor the daemon's exit."""

    def __init__(self, look_up: Callable[[K], V]) -> None:
        self._look_up = look_up
        self._known: dict[K, tuple[float, asyncio.Future[V]]] = {}

    async def __call__(self, key: K) -> V:
        expiry, answer = self._known.get(key) or (0.0, None)
        if answer is None or (answer.done() and (expiry < time.monotonic() or answer.exception())):
            found = Future[V]()
            threading.Thread(target=self._find, args=(key, found), daemon=True).start()
            answer = asyncio.wrap_future(found)
            self._known[key] = time.monotonic() + _KEEP_SECONDS, answer
        return answer.result() if answer.done() else await asyncio.shield(answer)

    def _find(self, key: K, found: Future[V]) -> None:
        try:
            found.set_result(self._look_up(key))
        except Exception as error:
            found.set_exception(error)


def user_name(uid: int) -> str:
    """The number itself stands for a uid that has no name."""
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


def _account(name: str) -> Account:
    try:
        entry = pwd.getpwnam(name)
    except KeyError:
        if name == str(os.getuid()):
            return Account(name, os.getuid(), os.getgid(), (), os.environ.get("HOME", "/"), "/bin/sh")
        raise RoostError(f"there is no account {name}") from None
    groups = tuple(os.getgrouplist(name, entry.pw_gid))
    return Account(name, entry.pw_uid, entry.pw_gid, groups, entry.pw_dir, entry.pw_shell)


def _group_ids(names: tuple[str, ...]) -> frozenset[int]:
    found = set()
    for name in names:
        with suppress(KeyError):
            found.add(grp.getgrnam(name).gr_gid)
    return frozenset(found)


def groups_of(user: str) -> tuple[str, ...]:
    """Their names; none for a user without an account."""
    names = []
    with suppress(RoostError):
        for gid in _account(user).groups:
            with suppress(KeyError):
                names.append(grp.getgrgid(gid).gr_name)
    return tuple(names)


name_of = _Cached(user_name)
account = _Cached(_account)
group_ids = _Cached(_group_ids)
is_folder = _Cached[str, bool](os.path.isdir)
group_names = _Cached(groups_of)
