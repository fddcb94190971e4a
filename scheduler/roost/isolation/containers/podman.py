"""Podman, without root and with a store that is the job's own.

It runs in a user namespace that holds only the owner. So it needs no subordinate ids, leaves no file or process of
another id, and keeps the owner's groups. Cgroups are read-only there, so it cannot leave the job's.
"""

import glob
import json
import os
import shutil

from roost.isolation import linux
from roost.isolation.containers import tools
from roost.isolation.containers.kinds import RUN_SCRIPT, Kind
from roost.isolation.containers.plan import Plan, Refusal

_NAME = "job"
_OPTIONS = """
    --replace --pull=never --interactive --user=0:0 --pid=host --uts=host --cgroupns=host --log-driver=none
    --image-volume=ignore --no-healthcheck --systemd=false --sdnotify=ignore --http-proxy=false
    --cgroups=no-conmon --security-opt=label=disable
"""
#: Podman's cleaner is not told XDG_CONFIG_HOME, so CNI would use the owner's home, or fail and cost the job 20 seconds.
_CONFIGURATION = """\
[network]
network_config_dir = {networks}
[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
lock_type = "file"
[containers]
default_sysctls = []
default_ulimits = []
keyring = false
pids_limit = 0
env = ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", {variables}]
"""
#: The job's cgroup keeps it from the GPUs of others.
_GPU_DEVICES = ("/dev/nvidia*", "/dev/kfd", "/dev/dri")
#: The longest line that Podman reads from a file of variables is a little more.
_LINE_BYTES = 60_000
_LONGEST_RUN_ROOT = 50
_MS_RDONLY, _MS_REMOUNT = 0x1, 0x20
_CLONE_NEWUSER = 0x10000000


def prepare(runtime: tools.Runtime, plan: Plan, kind: Kind) -> list[str]:
    """Returns the arguments that run the job."""
    if kind == "sif":
        raise Refusal("its image is a SIF file, which needs Apptainer; end its name in .sif")
    work, uid, gid = plan.work, os.getuid(), os.getgid()
    os.makedirs(f"{work}/run", 0o700, exist_ok=True)
    _write_variables(plan)
    tools.lend(f"{plan.home}/.config/containers", f"{work}/configuration/containers", "auth.json")
    _enter_namespaces()
    run = f"{work}/run"
    if len(f"{run}/store") > _LONGEST_RUN_ROOT:  # As in a pool without root.
        linux.mount(run, "/run/lock", flags=linux.MS_BIND)
        run = "/run/lock"
    runtime.environment.update(
        CONTAINERS_CONF=f"{work}/containers.conf",
        XDG_RUNTIME_DIR=run,
        XDG_CONFIG_HOME=f"{work}/configuration",
        XDG_DATA_HOME=f"{work}/data",
        XDG_CACHE_HOME=f"{work}/data",
        # As `podman unshare` tells its children.
        _CONTAINERS_USERNS_CONFIGURED="done",
        _CONTAINERS_ROOTLESS_UID=str(uid),
        _CONTAINERS_ROOTLESS_GID=str(gid),
    )
    # crun refuses hosts with hybrid cgroups.
    has_runc = shutil.which("runc", path=runtime.environment["PATH"])
    runtime.command.extend(
        [
            *("--log-level=error", f"--root={work}/store", f"--runroot={run}/store", f"--tmpdir={run}/tmp"),
            *("--storage-driver=overlay", "--storage-opt=overlay.ignore_chown_errors=true"),
            *(
                ["--runtime=runc"]
                if has_runc
                else ["--runtime=crun", "--runtime-flag=cgroup-manager=disabled"]
            ),
        ]
    )
    if kind == "folder":
        has_script = plan.entry_point and os.path.exists(plan.image + RUN_SCRIPT)
        source = ["--rootfs", _writable(plan), *[RUN_SCRIPT] * has_script]
    else:
        source = [runtime.call("fetch its image", "pull", "--quiet", plan.image).rpartition("\n")[2]]
    runtime.call(
        "start its container",
        *("create", f"--name={_NAME}", *_OPTIONS.split(), f"--env-file={work}/variables"),
        *(f"--workdir={plan.folder}", f"--umask={plan.umask:04o}"),
        f"--network={'none' if plan.offline else 'host'}",
        *(["--tty"] if plan.terminal else []),
        *([] if plan.entry_point else ["--entrypoint="]),
        *(tools.bind(*mount, "bind-propagation=rslave") for mount in plan.mounts),
        tools.bind("/dev/shm", "/dev/shm"),
        *_devices(plan.gpus),
        *source,
        *plan.arguments,
    )
    runtime.call("start its container", "init", _NAME)
    return ["start", "--attach", "--interactive", "--sig-proxy", "--detach-keys=", _NAME]


def _write_variables(plan: Plan) -> None:
    """In files, as anyone can read a command line. Those that are no single line become defaults instead."""
    lines = [f"{name}={value}" for name, value in plan.environment.items()]
    others = {line for line in lines if "\n" in line or "\r" in line or len(line.encode()) > _LINE_BYTES}
    settings = {"variables": ", ".join(map(_quoted, others)), "networks": _quoted(f"{plan.work}/networks")}
    for name, text in (
        ("variables", "".join(f"{line}\n" for line in lines if line not in others)),
        ("containers.conf", _CONFIGURATION.format(**settings)),
    ):
        with open(f"{plan.work}/{name}", "w", encoding="utf-8") as file:
            file.write(text)


def _quoted(text: str) -> str:
    """For TOML."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")


def _enter_namespaces() -> None:
    maps = {"setgroups": "deny", "uid_map": f"0 {os.getuid()} 1", "gid_map": f"0 {os.getgid()} 1"}
    try:
        linux.unshare(_CLONE_NEWUSER | linux.CLONE_NEWNS)
        for name, text in maps.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    except OSError as error:
        raise Refusal(f"Podman needs a user namespace, which this host refuses: {error.strerror}") from None
    with open("/proc/self/mounts", errors="replace") as file:
        mounts = [line.split() for line in file]
    for _, folder, kind, *_ in mounts:
        if kind in ("cgroup", "cgroup2") and os.path.ismount(folder):
            kept = os.statvfs(folder).f_flag & (linux.MS_NOSUID | linux.MS_NODEV | linux.MS_NOEXEC)
            linux.mount("none", folder, flags=_MS_REMOUNT | linux.MS_BIND | _MS_RDONLY | kept)


def _writable(plan: Plan) -> str:
    """An overlay on the folder. What another user owns cannot be changed, so mount points are made beforehand."""
    upper, scratch, root = (f"{plan.work}/{name}" for name in ("upper", "overlay", "root"))
    for folder in (upper, scratch, root):
        os.makedirs(folder, exist_ok=True)
    for target in ("/etc", "/run", *(target for _, target in plan.mounts)):
        path = ""
        for name in target.split("/")[1:]:
            if os.path.islink(plan.image + (path := f"{path}/{name}")):
                break
            if path != target or not os.path.isfile(target):
                os.makedirs(upper + path, exist_ok=True)
    options = f"userxattr,lowerdir={plan.image},upperdir={upper},workdir={scratch}"
    linux.mount("overlay", root, "overlay", options=options)
    return root


def _devices(gpus: tuple[str, ...]) -> list[str]:
    """NVIDIA's toolkit describes the driver's libraries in a CDI file."""
    patterns = ("/dev/infiniband", *(_GPU_DEVICES if gpus else ()))
    paths = dict.fromkeys([*(path for pattern in patterns for path in glob.glob(pattern)), *gpus])
    described = gpus and any(glob.glob(f"/{top}/cdi/nvidia*") for top in ("etc", "run"))
    return [
        *(tools.bind(path, path) for path in paths),
        *(["--device=nvidia.com/gpu=all"] if described else []),
    ]
