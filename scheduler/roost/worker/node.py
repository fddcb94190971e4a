"""The means that attempts share. Setting them up proves that each isolation mechanism works."""

import asyncio
import hashlib
import logging
import os
import socket
from contextlib import suppress
from pathlib import Path
from typing import get_args

from roost import service
from roost.config.daemons import WorkerConfig
from roost.config.settings import Mechanism
from roost.isolation import accounts, cell, gpus, sockets, topology
from roost.isolation.accounts import Account
from roost.isolation.hierarchy import Hierarchy
from roost.isolation.spawner import Spawner
from roost.isolation.volume import Volume
from roost.isolation.volumes import Volumes
from roost.model.checkpoint import CAPABLE, PLATFORM
from roost.model.errors import RoostError
from roost.model.node import Endpoint, Machine
from roost.model.spec import TESTER
from roost.transfer.supervision import HELPER
from roost.wire import tls
from roost.wire.turns import Spares
from roost.wire.unix import connect_unix, peer_credentials
from roost.worker import clients, grounds, java, machine
from roost.worker.courier import Courier
from roost.worker.hooks import Hooks
from roost.worker.scratch import Scratch

log = logging.getLogger(__name__)

_NEED_ROOT: frozenset[Mechanism] = frozenset({"pid_namespace", "private_tmp", "disk"})
_CONTROLLERS: dict[Mechanism, str] = {
    "memory": "memory",
    "processes": "pids",
    "pinning": "cpuset",
    "cpu": "cpu",
    "devices": "devices",
}


def cannot_enforce(mechanism: str, cause: object) -> RoostError:
    return RoostError(
        f"cannot enforce {mechanism}: {cause}. To run without it, list it in roost_waive_isolation"
    )


def _follow_keeper() -> None:
    """The jobs' cgroups have gone with it. A new worker process prepares the next one's, and reads the records."""
    log.error("exiting, as roost-jobs has ended")
    os._exit(1)


class NoAccount(RoostError):
    """A user's jobs cannot run on this node."""


#: A job's PATH, unless it brings its own.
JOB_PATH = "/usr/local/bin:/usr/bin:/bin"


class Node:
    def __init__(self, config: WorkerConfig) -> None:
        self.config = config
        self.settings = settings = config.settings
        self.tls = tls.context(config.credentials, server=False)
        self.boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        #: Where each submit host's agent listens, and whether the head is there to say so.
        self.agents: dict[str, Endpoint] = {}
        self.connected = False
        #: How many jobs' programs are being metered.
        self.programs = 0
        self.spares = Spares()
        self.couriers: dict[str, Courier] = {}
        self.hooks = Hooks(settings, service.read_secrets(config))

        self.enforced: set[Mechanism] = set(get_args(Mechanism)) - set(settings.waive_isolation)
        if "cpu" not in self.enforced:
            self.enforced.discard("pinning")
        self._best_effort = os.geteuid() != 0 and bool(config.pool_owner)
        if self._best_effort:
            self.enforced -= _NEED_ROOT | {"devices"}
        #: Whether jobs have a mount namespace, with their volume in it.
        self.mounts = not self.enforced.isdisjoint(_NEED_ROOT)

        detected = gpus.detect() if settings.gpus != () or "devices" in self.enforced else []
        self.gpus = gpus.Gpus(detected if settings.gpus is None else gpus.named(settings.gpus, detected))
        if not self.gpus:
            self.enforced.discard("devices")

        self.java = java.find(settings.java, JOB_PATH)
        if settings.java and not self.java:
            raise RoostError(f"roost_java: there is no program {settings.java}")
        self.url_commands = clients.commands(settings.url_commands, JOB_PATH)
        self.attributes = java.attributes(self.java) | machine.attributes(settings, self.url_commands)

        self.records = f"{config.state_dir}/attempts"
        self.checkpoints = f"{settings.scratch_dir or config.state_dir}/checkpoints"
        #: Once a trial has shown that CRIU works: its path, and which hosts' images this one can restore.
        self.criu = self.platform = ""
        #: Likewise the name and path of a container runtime.
        self.runtime = "", ""
        scratch = self._make_folders()
        self._check_kind_of_records()
        self.instance = f"{self.boot} {self._name_of_records()}"
        keeper = self._find_keeper()
        asyncio.get_running_loop().add_reader(os.pidfd_open(keeper), _follow_keeper)
        # Workers may share a parent cgroup, as personal pools do.
        label = hashlib.sha256(os.fsencode(config.state_dir)).hexdigest()[:8]
        self.hierarchy = Hierarchy(keeper, f"roost-{label}")
        cpus = topology.detect(hyperthreads=settings.count_hyperthreads, usable=os.sched_getaffinity(keeper))
        cpus = cpus[settings.reserved_cpus :]
        self.total = machine.capacity(settings, len(cpus), self.hierarchy, scratch)
        if self.total.cpus > len(cpus):
            if settings.reserved_cpus:
                raise RoostError(
                    f"roost_reserved_cpus leaves {len(cpus)} CPUs, so roost_cpus cannot be {self.total.cpus}"
                )
            self.enforced.discard("pinning")
        self._enable_cgroups()
        self.cores = topology.Cores(cpus)
        self.volumes = Volumes(scratch, self.total.disk, self.total.cpus, quotas="disk" in self.enforced)
        self.launcher = Spawner("roost.isolation.init", config.state_dir, config.keeper_socket)
        self.helpers = Spawner(HELPER, config.state_dir, config.keeper_socket)
        found = grounds.survey(
            settings,
            scratch,
            self.total.disk,
            quotas="disk" in self.enforced,
            private_tmp="private_tmp" in self.enforced,
        )
        self.scratch = Scratch(config, found, self.helpers)

    def machine(self) -> Machine:
        settings = self.settings
        needed = (mechanism for mechanism in get_args(Mechanism) if mechanism != "devices" or self.gpus)
        own = machine.own_properties(self.total.cpus, has_cgroups="memory" in self.enforced)
        return Machine(
            self.total,
            {name: value for name, value in own.items() if name not in map(str.lower, self.attributes)}
            | self.attributes
            | ({CAPABLE: True, PLATFORM: self.platform} if self.criu else {}),
            settings.sharing,
            tuple(mechanism for mechanism in needed if mechanism not in self.enforced),
            self.gpus.counts(),
            settings.counted,
            self.gpus.properties(),
            {kind: ground.size for kind, ground in self.scratch.grounds.items()},
            tuple(kind for kind, ground in self.scratch.grounds.items() if ground.is_on_disk),
            benchmarks=settings.benchmark,
        )

    async def account(self, owner: str) -> Account:
        try:
            account = await accounts.account(owner)
        except RoostError as error:
            raise NoAccount(str(error)) from None
        if account.name != self.config.pool_owner:
            if not account.identity:
                raise NoAccount(f"this pool runs jobs only for {self.config.pool_owner}")
            if account.uid < self.settings.min_uid and account.name != TESTER:
                raise NoAccount(f"{account.name} is a system account")
        if not (barred := await accounts.group_ids(sockets.GROUPS)).isdisjoint(account.groups):
            return account._replace(groups=tuple(gid for gid in account.groups if gid not in barred))
        return account

    def view(self, volume: Volume) -> cell.View | None:
        if not self.mounts and not volume.device:
            return None
        return volume.device or volume.path, bool(volume.device), "private_tmp" in self.enforced

    def root(self, volume: Volume) -> str:
        """The volume's path as its job sees it."""
        return cell.MOUNT_POINT if self.view(volume) else volume.path

    def _make_folders(self) -> str:
        state, chosen = self.config.state_dir, self.settings.scratch_dir
        scratch = f"{chosen or state}/volumes"
        try:
            os.chmod(state, 0o711)
            os.makedirs(self.records, 0o700, exist_ok=True)
            if chosen and not os.path.isdir(chosen):
                os.makedirs(chosen)
                os.chmod(chosen, 0o755)
            for folder, mode in ((scratch, 0o700 if self.mounts else 0o711), (self.checkpoints, 0o700)):
                os.makedirs(folder, exist_ok=True)
                if os.path.islink(folder) or os.stat(folder).st_uid != os.geteuid():
                    raise RoostError(f"{folder} must be a folder that belongs to the worker's own account")
                os.chmod(folder, mode)
            if self.mounts:
                os.makedirs(cell.MOUNT_POINT, exist_ok=True)
        except OSError as error:
            raise RoostError(f"cannot make the folder {error.filename}: {error.strerror}") from None
        return scratch

    def _check_kind_of_records(self) -> None:
        """Jobs that are not where the records say would be taken for lost, and run a second time."""
        path, forward = Path(f"{self.records}.forwarded"), self.settings.forward
        before, now = path.read_text() if path.exists() else "", forward.system if forward else ""
        if before != now:
            if any(name[-1].isdigit() for name in os.listdir(self.records)):
                where = f"in {before}" if before else "on this worker"
                raise RoostError(
                    f"roost_forward has changed, with jobs still {where}. Change it back, and drain first"
                )
            path.write_text(now)

    def _name_of_records(self) -> str:
        """Another after they have been wiped."""
        path = Path(f"{self.records}.name")
        if not path.exists():
            path.write_text(os.urandom(8).hex())
        return path.read_text()

    def _find_keeper(self) -> int:
        try:
            with connect_unix(self.config.keeper_socket, socket.SOCK_SEQPACKET) as connection:
                return peer_credentials(connection)[0]
        except OSError as error:
            raise RoostError(
                f"roost-jobs does not answer at {self.config.keeper_socket}: {error.strerror}"
            ) from None

    def _enable_cgroups(self) -> None:
        for mechanism, controller in _CONTROLLERS.items():
            # A pinned job cannot exceed its cores, so it needs no quota.
            if mechanism in self.enforced and not (mechanism == "cpu" and "pinning" in self.enforced):
                try:
                    self.hierarchy.enable(controller)
                except OSError as error:
                    if not self._best_effort:
                        self.hierarchy.remove()
                        raise cannot_enforce(mechanism, error) from None
                    self.enforced.remove(mechanism)
        if "cpu" in self.enforced and not self.hierarchy.v2:
            with suppress(OSError):  # Without it, CPU time is known only once a job has ended.
                self.hierarchy.enable("cpuacct")
        if not self.hierarchy.v2:
            with suppress(OSError):  # Without it, jobs are suspended by signals.
                self.hierarchy.enable("freezer")
