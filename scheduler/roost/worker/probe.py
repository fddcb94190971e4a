"""Before a worker joins, it isolates a process of its own, exactly as it would a job."""

import os

from roost.isolation import accounts
from roost.model.errors import RoostError
from roost.model.job import AttemptId
from roost.model.orders import Start
from roost.model.spec import Chunk, JobSpec
from roost.policy.matching import grant_on
from roost.worker import launch
from roost.worker.node import Node, cannot_enforce
from roost.worker.program import Program
from roost.worker.record import Record


async def probe(node: Node) -> None:
    """Also leaves both fork servers warm, and a volume ready for a job that requests nothing."""
    share = grant_on(Chunk(), node.machine())
    try:
        volume = await node.volumes.take(share.disk)
    except OSError as error:
        raise cannot_enforce("disk", f"a volume needs loop devices and mkfs.ext4: {error}") from None
    account = await accounts.account(accounts.user_name(os.geteuid()))
    order = Start(AttemptId(0, 0, 0), account.name, "", JobSpec("/", "/bin/sh", ("-c", ":")), share)
    cgroup = node.hierarchy.cgroup("probe")
    path = f"{node.records}/probe"
    Record(path).remove()
    stored = Record(path)
    try:
        volume.furnish(account.uid, account.gid, mounted=node.mounts)
        limits = launch.limits(node, share, node.cores.any() if "pinning" in node.enforced else ())
        node.hierarchy.create(cgroup, limits._replace(memory=limits.memory and node.total.memory))
        apart = "pid_namespace" in node.enforced
        request = launch.request(node, order, account, volume, cgroup, pid_namespace=apart)
        program, held = Program.expect(stored)
        await node.launcher.spawn(request, [stored.descriptor, held, volume.root], pid_namespace=apart)
        os.close(held)
        node.helpers.start()
        await program.ends_within(120)
        program.close()
        lines = stored.read()
    except OSError as error:
        raise RoostError(f"cannot start an isolated process: {error}") from None
    finally:
        stored.remove()
        await cgroup.remove()
        await node.volumes.give_back(volume)
    if "pid" not in lines and apart:
        raise cannot_enforce("pid_namespace", "a process could not be started in a new PID namespace")
    if "fault" in lines and node.mounts:
        raise cannot_enforce("private_tmp, pid_namespace and disk", lines["fault"])
    if "exit" not in lines:
        raise RoostError(
            f"cannot start an isolated process: {lines.get('fault') or lines.get('refused') or 'it died'}"
        )
