"""Turns an order into what the job's init needs to know."""

import os
import resource
from typing import Any

from msgspec.structs import replace

from roost.config import ulimits
from roost.isolation import ads
from roost.isolation.accounts import Account
from roost.isolation.cgroups import Limits
from roost.isolation.folders import IO, SANDBOX, TMP
from roost.isolation.gpus import SELECTORS
from roost.isolation.record import Holding
from roost.isolation.volume import Volume
from roost.model import template
from roost.model.orders import Start
from roost.model.spec import JobSpec
from roost.model.units import MIB
from roost.transfer import layout
from roost.worker import containers, java, login, parallel, software
from roost.worker.node import JOB_PATH, Node
from roost.worker.scratch import CLEAN_SCRATCH

#: A job cannot put off being stopped for longer.
_MAX_GRACE = 600
#: Few enough for a test to prove the limit on a node in use.
_TEST_PROCESSES = 64
#: A storage client needs this much, however small the job.
_TRANSFER_MEMORY = 128 * MIB


def clock(spec: JobSpec) -> list[float]:
    """The numbers of the job's `Clock` at its start."""
    return [spec.walltime, min(spec.stop_grace, _MAX_GRACE)]


def max_processes(node: Node, spec: JobSpec) -> int:
    most = node.settings.max_processes
    return min(most, _TEST_PROCESSES) if spec.test_node else most


def limits(node: Node, order: Start, memory: int, holding: Holding) -> Limits:
    """A test job has no cores of its own, and shares one."""
    pinned = "pinning" in node.enforced
    return Limits(
        memory if "memory" in node.enforced else None,
        max_processes(node, order.spec) if "processes" in node.enforced else None,
        order.grant.cpus if "cpu" in node.enforced and not pinned else None,
        (holding.cores or node.cores.any()) if pinned else (),
        node.gpus.others(holding.gpus) if "devices" in node.enforced else (),
    )


def transfer_limits(node: Node, order: Start) -> Limits:
    """For moving URLs, when the job has yet to get its cores and GPUs, or has given them back."""
    cores = node.cores.spare(order.grant.cpus) if "pinning" in node.enforced else ()
    holding = Holding(node.boot, "", "", node.hierarchy.cgroup(""), cores=cores)
    return limits(node, order, max(order.grant.memory, _TRANSFER_MEMORY), holding)


def default_environment(node: Node, account: Account, volume: Volume) -> dict[str, str]:
    return {
        "PATH": JOB_PATH,
        "HOME": account.home,
        "SHELL": account.shell,
        "TMPDIR": "/tmp" if "private_tmp" in node.enforced else f"{node.root(volume)}/{TMP}",
    }


def request(
    node: Node,
    order: Start,
    account: Account,
    volume: Volume,
    holding: Holding,
    *,
    pid_namespace: bool,
    notes_from: int = 0,
) -> dict[str, Any]:
    """`notes_from` is where in the record the order ends."""
    spec, root = order.spec, node.root(volume)
    sandbox = f"{root}/{SANDBOX}"
    arguments, own = template.fill((spec.arguments, spec.environment), {template.SANDBOX: sandbox})
    copied = spec.script or "executable" in spec.route.moved

    moved = layout.output_streams(spec) | ({"stdin": layout.STDIN} if "stdin" in spec.route.moved else {})
    folder = login.folder(spec, account, sandbox)
    base = spec.folder if spec.route.in_place else sandbox
    streams = [
        f"{root}/{moved[name]}" if name in moved else os.path.join(base, path) if path else os.devnull
        for name, path in (
            ("stdin", spec.files.stdin),
            ("stdout", spec.files.stdout),
            ("stderr", spec.files.stderr),
        )
    ]

    defaults = default_environment(node, account, volume) | software.defaults(node.settings, spec)
    if "pinning" not in node.enforced:  # The job sees every CPU, and libraries would start a thread for each.
        defaults["OMP_NUM_THREADS"] = str(order.grant.cpus)
    own |= software.facts(node.settings, spec, root)
    facts = order.variables | {
        "USER": account.name,
        "LOGNAME": account.name,
        "PWD": folder,
        "ROOST_JOB_INDEX": str(order.attempt.index),
        "ROOST_NODE": node.config.name,
        "ROOST_SANDBOX": sandbox,
    }
    if parallel.has_node_file(spec):
        defaults |= parallel.defaults(order, node.config.name, root, pinned="pinning" in node.enforced)
        facts |= parallel.facts(order, node.config.name, root, (defaults | own)["PATH"])
    written = {}
    if spec.has_ads:
        chunk = parallel.one_chunk(order, node.config.name)
        defaults |= ads.defaults(chunk, defaults["TMPDIR"])
        facts |= ads.variables(root, sandbox, folder)
        written = ads.files(chunk, node.config.name, node.attributes, root)
    if scratch := node.scratch.variables(order):
        written[f"{root}/{IO}/scratch/clean_scratch"] = CLEAN_SCRATCH
        facts |= scratch | {"PATH": f"{root}/{IO}/scratch:{(defaults | own | facts)['PATH']}"}
    if spec.java:
        executable, *options = java.command(node.java or "java", spec, order.grant.memory, sandbox)
        spec, arguments = replace(spec, executable=executable), (*options, *arguments)
    if gpus := node.gpus.variables(holding.gpus, confined="devices" in node.enforced):
        own = {name: value for name, value in own.items() if name not in SELECTORS}
    environment = defaults | own | facts | gpus
    if spec.aliases:
        known = environment | {"ROOST_QUEUE": spec.queue, "ROOST_WALLTIME": str(spec.walltime or "")}
        if holding.gpus:
            known["ROOST_GPUFILE"] = path = f"{root}/{IO}/gpus"
            written[path] = "".join(f"{node.config.name}-gpu{n}\n" for n in range(order.grant.gpus)).encode()
        environment |= {alias: known[name] for alias, name in spec.aliases.items() if known.get(name)}
    command = (f"{root}/{layout.program(spec)}" if copied else spec.executable, *arguments)
    script = spec.script
    wrapper, sourced = software.wrapper(node.settings, spec, root)
    if script and (spec.ensemble or wrapper):  # It is not what init starts, and every host needs it.
        written[command[0]], script = script if script.startswith(b"#!") else b"#!/bin/sh\n" + script, b""
    if spec.ensemble:
        command, score = parallel.conducted(order, node.config.name, root, command[0])
        written |= score
    if wrapper:
        command, written = (wrapper, *command), written | sourced
    soft_limits = [("stack", spec.stack_size), ("core", spec.core_size), *spec.ulimits.items()]
    job: dict[str, Any] = {
        "identity": account.identity,
        "view": node.view(volume),
        "pid_namespace": pid_namespace,
        "no_new_privileges": bool(account.identity) and not node.settings.allow_setuid,
        "cgroups": holding.cgroup.entrances(),
        "folder": folder,
        "umask": spec.umask,
        "script": script,
        "files": written,
        "soft_limits": [(_kind(name), value) for name, value in soft_limits],
        "ulimits": [(_kind(name), value) for name, value in ulimits.read(node.settings.ulimits).items()],
        "stand_in": (stand_in, sandbox) if (stand_in := login.stand_in(node, spec)) else None,
        "arguments": command,
        "environment": environment,
        "streams": streams,
        "terminal": bool(spec.attached and spec.terminal),
        "one_stream": spec.one_stream,
        "clock": clock(spec),
        "notes_from": notes_from,
        "freezer": bool(holding.cgroup.freezer),
        "lent": parallel.LENT if parallel.has_node_file(spec) else None,
        "holds": order.assists,
        "guest": node.settings.desktop,
        "stop_signal": spec.stop_signal,
    }
    if spec.container:
        job["container"] = containers.plan(node, spec, account, job, root, holding.gpus)
    elif spec.login:
        job |= login.through_shell(node, spec, spec.login, account, job)
    return job


def _kind(ulimit: str) -> int:
    return int(getattr(resource, f"RLIMIT_{ulimit.upper()}"))
