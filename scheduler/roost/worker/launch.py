"""Turns an order into what the job's init needs to know."""

import os

from roost.isolation.accounts import Account
from roost.isolation.cgroups import Cgroup, Limits
from roost.isolation.folders import SANDBOX, TMP
from roost.isolation.volume import Volume
from roost.model import template
from roost.model.orders import Start
from roost.model.spec import Chunk, JobSpec
from roost.transfer import layout
from roost.worker.node import Node

_PATH = "/usr/local/bin:/usr/bin:/bin"
#: A job cannot put off being stopped for longer.
_MAX_GRACE = 600


def stop_grace(spec: JobSpec) -> int:
    return min(spec.stop_grace, _MAX_GRACE)


def limits(node: Node, grant: Chunk, cores: tuple[int, ...]) -> Limits:
    return Limits(
        grant.memory if "memory" in node.enforced else None,
        node.settings.max_processes if "processes" in node.enforced else None,
        grant.cpus if "cpu" in node.enforced and not cores else None,
        cores,
    )


def request(
    node: Node, order: Start, account: Account, volume: Volume, cgroup: Cgroup, *, pid_namespace: bool
) -> dict[str, object]:
    spec, root = order.spec, node.root(volume)
    sandbox = f"{root}/{SANDBOX}"
    arguments, own = template.fill((spec.arguments, spec.environment), {template.SANDBOX: sandbox})
    copied = spec.script or "executable" in spec.route.moved

    moved = layout.output_streams(spec) | ({"stdin": layout.STDIN} if "stdin" in spec.route.moved else {})
    streams = [
        f"{root}/{moved[name]}" if name in moved else os.path.join(spec.folder, path) if path else os.devnull
        for name, path in (
            ("stdin", spec.files.stdin),
            ("stdout", spec.files.stdout),
            ("stderr", spec.files.stderr),
        )
    ]

    folder = spec.folder if spec.route.in_place else sandbox
    defaults = {
        "PATH": _PATH,
        "HOME": account.home,
        "SHELL": account.shell,
        "TMPDIR": "/tmp" if "private_tmp" in node.enforced else f"{root}/{TMP}",
    }
    if "pinning" not in node.enforced:  # The job sees every CPU, and libraries would start a thread for each.
        defaults["OMP_NUM_THREADS"] = str(order.grant.cpus)
    facts = order.variables | {
        "USER": account.name,
        "LOGNAME": account.name,
        "PWD": folder,
        "ROOST_JOB_INDEX": str(order.attempt.index),
        "ROOST_NODE": node.config.name,
        "ROOST_SANDBOX": sandbox,
    }
    return {
        "identity": account.identity,
        "view": node.view(volume),
        "pid_namespace": pid_namespace,
        "cgroups": cgroup.entrances(),
        "folder": folder,
        "umask": spec.umask,
        "script": spec.script,
        "arguments": (f"{root}/{layout.program(spec)}" if copied else spec.executable, *arguments),
        "environment": defaults | own | facts,
        "streams": streams,
        "one_stream": spec.one_stream,
        "walltime": min(spec.walltime, 10**8),
        "stop_signal": spec.stop_signal,
        "stop_grace": stop_grace(spec),
    }
