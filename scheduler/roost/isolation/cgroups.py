"""One job's cgroups, on v1 and v2: its limits, what it has used, and which limit it has broken."""

import asyncio
import errno
import os
import signal
from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct

from roost.isolation import devices

_CPU_PERIOD = 100_000


def read(path: str) -> str:
    """The kernel gives a list such as `cgroup.procs` a page at a time, however much is asked for."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return b"".join(iter(lambda: os.read(descriptor, 1 << 16), b"")).decode()
    finally:
        os.close(descriptor)


def write(path: str, value: object) -> None:
    descriptor = os.open(path, os.O_WRONLY)
    try:
        os.write(descriptor, str(value).encode())
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    finally:
        os.close(descriptor)


def _counters(path: str) -> dict[str, str]:
    words = read(path).split()
    return dict(zip(words[::2], words[1::2], strict=True))


class Limits(NamedTuple):
    """None leaves a resource unlimited."""

    memory: int | None
    processes: int | None
    #: CPUs' worth of time. Pinned jobs need no such quota.
    cpu_quota: int | None
    cores: tuple[int, ...]
    forbidden: tuple[devices.Device, ...]


class Sample(Struct):
    #: Anonymous, shared and swapped memory: what the kernel cannot simply drop.
    memory: int = 0
    #: The kernel's high-water mark, less today's page cache. None without a memory cgroup.
    memory_peak: int | None = None
    cpu_seconds: float | None = None
    #: The kernel killed a process because of the job's own limit, or because the node ran out.
    over_memory: bool = False
    starved: bool = False
    over_processes: bool = False


class Cgroup(Struct):
    """The folder for each controller in use. On v2 they are all one."""

    folders: dict[str, str]
    v2: bool

    def create(self, limits: Limits, *, swap_accounted: bool) -> None:
        for folder in set(self.folders.values()):
            os.mkdir(folder, 0o755)
            os.chmod(folder, 0o755)  # Runtimes such as Java's size themselves by reading their limits.
        if limits.memory is not None:
            self._set("memory", "memory.max" if self.v2 else "memory.limit_in_bytes", limits.memory)
            if swap_accounted and self.v2:
                self._set("memory", "memory.swap.max", 0)
            elif swap_accounted:
                self._set("memory", "memory.memsw.limit_in_bytes", limits.memory)
        if limits.processes is not None:
            self._set("pids", "pids.max", limits.processes + 1)  # One more, for the job's init.
        if limits.cpu_quota is not None:
            self._set("cpu", "cpu.max" if self.v2 else "cpu.cfs_quota_us", limits.cpu_quota * _CPU_PERIOD)
        self.pin(limits.cores)
        if limits.forbidden and self.v2:
            devices.deny_on_v2(self.folders["devices"], limits.forbidden)
        else:
            for device in limits.forbidden:
                self._set("devices", "devices.deny", devices.v1_rule(device))

    def pin(self, cores: tuple[int, ...]) -> None:
        if cores:
            self._set("cpuset", "cpuset.cpus", ",".join(map(str, cores)))

    def change_memory(self, limit: int) -> None:
        """Slow. Raises OSError, and kills nothing, if the kernel cannot free enough for a lower limit."""
        folder = self.folders["memory"]
        if self.v2:
            try:
                write(
                    f"{folder}/memory.high", limit
                )  # This frees what it can. Lowering memory.max would kill.
                if int(read(f"{folder}/memory.current")) > limit:
                    raise OSError(errno.EBUSY, "its memory cannot be freed")
                write(f"{folder}/memory.max", limit)
            finally:
                write(f"{folder}/memory.high", "max")
            return
        alone, with_swap = f"{folder}/memory.limit_in_bytes", f"{folder}/memory.memsw.limit_in_bytes"
        # The first may never be above the second.
        for path in (with_swap, alone) if limit > int(read(alone)) else (alone, with_swap):
            if os.path.exists(path):
                write(path, limit)

    @property
    def freezer(self) -> str | None:
        """The file that freezes the job, if there is one."""
        if self.v2:
            return next((f"{folder}/cgroup.freeze" for folder in self.folders.values()), None)
        return f"{self.folders['freezer']}/freezer.state" if "freezer" in self.folders else None

    def freeze(self, frozen: bool) -> None:
        with suppress(FileNotFoundError):
            if self.freezer:
                write(self.freezer, int(frozen) if self.v2 else "FROZEN" if frozen else "THAWED")

    def entrances(self) -> list[str]:
        """The files to which a single-threaded process writes 0 to join. v1's `tasks` takes no global lock."""
        return [f"{folder}/{'cgroup.procs' if self.v2 else 'tasks'}" for folder in set(self.folders.values())]

    def sample(self, memory_limit: int) -> Sample:
        sample = Sample()
        with suppress(FileNotFoundError):  # The cgroups went with a reboot, or with the jobs' unit.
            if folder := self.folders.get("memory"):
                (_memory_v2 if self.v2 else _memory_v1)(folder, memory_limit, sample)
            if folder := self.folders.get("pids"):
                sample.over_processes = _is_over_processes(folder)
            if self.v2 and self.folders:
                usage = _counters(f"{next(iter(self.folders.values()))}/cpu.stat")["usage_usec"]
                sample.cpu_seconds = int(usage) / 1e6
            elif folder := self.folders.get("cpuacct"):
                sample.cpu_seconds = int(read(f"{folder}/cpuacct.usage")) / 1e9
        return sample

    async def remove(self) -> None:
        """Kill what is left and wait for it. A process that hangs in the kernel keeps the job from ending."""
        delay = 0.001
        for folder in set(self.folders.values()):
            while not _try_remove(folder):
                await asyncio.sleep(delay)
                if delay > 0.01:
                    _kill_members(folder)
                    self.freeze(False)  # On v1 not even SIGKILL ends a frozen process.
                delay = min(delay * 2, 1.0)

    def _set(self, controller: str, file: str, value: object) -> None:
        write(f"{self.folders[controller]}/{file}", value)


def _memory_v1(folder: str, limit: int, sample: Sample) -> None:
    stat = _counters(f"{folder}/memory.stat")
    shared = int(stat["shmem"])
    sample.memory = int(stat["rss"]) + shared + int(stat.get("swap", 0))
    peak = int(read(f"{folder}/memory.max_usage_in_bytes"))
    sample.memory_peak = peak - (int(stat["cache"]) - shared)
    if _counters(f"{folder}/memory.oom_control")["oom_kill"] != "0":
        with suppress(FileNotFoundError):
            peak = int(read(f"{folder}/memory.memsw.max_usage_in_bytes"))
        sample.over_memory = peak > 0.9 * limit
        sample.starved = not sample.over_memory


def _memory_v2(folder: str, _limit: int, sample: Sample) -> None:
    stat = _counters(f"{folder}/memory.stat")
    shared = int(stat["shmem"])
    sample.memory = sample.memory_peak = int(stat["anon"]) + shared
    with suppress(FileNotFoundError):  # Linux 5.19 added the file.
        sample.memory_peak = int(read(f"{folder}/memory.peak")) - (int(stat["file"]) - shared)
    events = _counters(f"{folder}/memory.events")
    if events["oom_kill"] != "0":
        sample.over_memory = events["oom"] != "0"
        sample.starved = not sample.over_memory


def _is_over_processes(folder: str) -> bool:
    """On v1, and on v2 in older kernels, the count includes forks that an ancestor's limit refused."""
    if _counters(f"{folder}/pids.events")["max"] == "0":
        return False
    try:
        peak, limit = read(f"{folder}/pids.peak"), read(f"{folder}/pids.max").strip()
    except FileNotFoundError:  # Linux 6.1 added the peak.
        return True
    return limit != "max" and int(peak) > 0.9 * int(limit)  # Forks at one moment can leave the peak low.


def _try_remove(folder: str) -> bool:
    try:
        os.rmdir(folder)
    except OSError as error:
        if error.errno == errno.EBUSY:
            return False
        if error.errno != errno.ENOENT:
            raise
    return True


def _kill_members(folder: str) -> None:
    with suppress(FileNotFoundError):
        for pid in read(f"{folder}/cgroup.procs").split():
            with suppress(ProcessLookupError):
                if int(pid) > 0:  # 0 stands for a process in another PID namespace.
                    os.kill(int(pid), signal.SIGKILL)
