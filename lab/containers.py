"""Systemd containers on a bridge that leads nowhere else."""

import json
from dataclasses import asdict, dataclass
from ipaddress import ip_network
from pathlib import Path

from lab import cgroups, image
from lab.shell import LabError, run, say, succeeds
from lab.state import LABS, ON_NODES, Lab

MAX_WORKERS = 200
#: Podman mounts this folder for its first container, and never unmounts it.
_NAMESPACES = Path("/run/netns")
_MOUNTED_BY_LABS = "netns-is-ours"
_RECORD = "containers.json"


@dataclass(frozen=True)
class _Layout:
    """All that it takes to make one of a lab's containers again."""

    images: dict[str, str]
    addresses: dict[str, str]
    bridge: str
    #: The controller's address on the bridge, with the prefix length.
    gateway: str
    placement: list[str]


def hosts(kind: str, workers: int) -> dict[str, str]:
    """Each host's name, and the kind of its image."""
    if kind == "standby":
        return hosts("container", workers) | {"roost-head2": "container", "roost-db": "database"}
    images = dict.fromkeys(["roost-head", "roost-ce", *(f"roost-w{n + 1}" for n in range(workers))], kind)
    return images | ({"roost-w1": "old"} if kind == "guarded" and workers else {})


def is_up(lab: Lab, images: dict[str, str]) -> bool:
    running = run("podman", "ps", "--quiet", f"--filter=label={_label(lab)}").split()
    return len(running) == len(images) and lab.ssh_config.exists()


def up(lab: Lab, images: dict[str, str]) -> None:
    for kind in set(images.values()):
        archive = image.root_archive(kind)
        run("podman", "import", "--quiet", f"--change=LABEL={_label(lab)}", archive, _image(lab, kind))
    say(f"Starting the containers {', '.join(_container(lab, host) for host in images)}")
    run("podman", "network", "create", "--internal", "--disable-dns", _network(lab))
    network = json.loads(run("podman", "network", "inspect", _network(lab)))[0]
    subnet = ip_network(network["subnets"][0]["subnet"])
    layout = _Layout(
        images=images,
        addresses={host: str(subnet[10 + n]) for n, host in enumerate(images)},
        bridge=network["network_interface"],
        gateway=f"{subnet[1]}/{subnet.prefixlen}",
        placement=cgroups.claim(lab),
    )
    (lab.folder / _RECORD).write_text(json.dumps(asdict(layout)))
    (lab.folder / "home").mkdir()
    if not succeeds("mountpoint", _NAMESPACES) or any(LABS.glob(f"*/{_MOUNTED_BY_LABS}")):
        (lab.folder / _MOUNTED_BY_LABS).touch()
    for host in images:
        _create(lab, layout, host)
    _join_bridge(layout, *images)
    # Once the bridge or its address is gone, ssh fails before it sends anything.
    lab.connect(layout.addresses, f"BindAddress {subnet[1]}")


def stop(lab: Lab, host: str) -> None:
    """As a power cut does."""
    _layout(lab, host)
    lab.hang_up(host)
    run("podman", "stop", "--time=0", _container(lab, host))


def start(lab: Lab, host: str) -> None:
    layout = _layout(lab, host)
    run("podman", "start", _container(lab, host))
    _join_bridge(layout, host)
    lab.await_boot(host)


def replace(lab: Lab, host: str) -> None:
    """By a bare container with the same name and address."""
    layout = _layout(lab, host)
    lab.hang_up(host)
    run("podman", "rm", "--force", "--volumes", "--time=0", _container(lab, host))
    _create(lab, layout, host)
    _join_bridge(layout, host)
    lab.await_boot(host)


def address(lab: Lab, host: str) -> str:
    return _layout(lab, host).addresses[host]


def in_network(lab: Lab, host: str, *command: str) -> None:
    """Run a program of this machine in the node's network namespace. It fails if the node is off."""
    namespace = run("podman", "inspect", "--format={{.NetworkSettings.SandboxKey}}", _container(lab, host))
    if not namespace.strip():
        raise LabError(f"{host} is off")
    run("nsenter", f"--net={namespace.strip()}", *command)


def down(lab: Lab) -> None:
    ours = f"--filter=label={_label(lab)}"
    if containers := run("podman", "ps", "--all", "--quiet", ours).split():
        run("podman", "rm", "--force", "--volumes", "--time=0", *containers)
    if succeeds("podman", "network", "exists", _network(lab)):
        run("podman", "network", "rm", _network(lab))
    if images := run("podman", "images", "--quiet", ours).split():
        run("podman", "image", "rm", *images)
    cgroups.release(lab)
    if (lab.folder / _MOUNTED_BY_LABS).exists() and not any(_NAMESPACES.glob("*")):
        succeeds("umount", _NAMESPACES)


def _create(lab: Lab, layout: _Layout, host: str) -> None:
    address = layout.addresses[host]
    # Fixed, or the neighbours of a node that has restarted would go on using its old one.
    mac = ":".join(f"{int(byte):02x}" for byte in ("2", "0", *address.split(".")))
    run(
        # crun refuses hosts with hybrid cgroups.
        *("podman", "--runtime=runc", "run", "--detach", "--pull=never", *layout.placement),
        *(f"--name={_container(lab, host)}", f"--hostname={host}", f"--label={_label(lab)}"),
        *("--privileged", "--cgroupns=private", "--pids-limit=-1"),
        # A container ends when its systemd reboots.
        "--restart=on-failure",
        # With cgroup v1, Podman's systemd mode would give every node the host's own systemd hierarchy.
        *("--systemd=false", "--stop-signal=SIGRTMIN+3", "--tmpfs=/run:exec", "--tmpfs=/run/lock"),
        # Podman's own limits cannot be set without CAP_SYS_RESOURCE.
        *("--ulimit=nofile=20000:20000", "--ulimit=nproc=8192:8192"),
        *(f"--network={_network(lab)}", f"--ip={address}", f"--mac-address={mac}"),
        *("--dns=none", "--http-proxy=false"),
        *(f"--add-host={name}:{other}" for name, other in layout.addresses.items()),
        *(f"--volume={lab.folder}/home:/home", f"--volume={lab.for_nodes}:{ON_NODES}:ro"),
        *(_image(lab, layout.images[host]), "/sbin/init"),
    )


def _join_bridge(layout: _Layout, *hosts: str) -> None:
    """An internal network's bridge has no address, so packets for a node would take the default route."""
    run("ip", "address", "replace", layout.gateway, "dev", layout.bridge)
    for host in hosts:
        route = json.loads(run("ip", "-json", "route", "get", layout.addresses[host]))[0]
        if route["dev"] != layout.bridge or "gateway" in route:
            raise LabError(f"the route to {host} leads through {route['dev']}, not {layout.bridge}")


def _layout(lab: Lab, host: str) -> _Layout:
    if not (lab.folder / _RECORD).exists():
        raise LabError(f"there is no lab of containers called {lab.name}")
    layout = _Layout(**json.loads((lab.folder / _RECORD).read_text()))
    if host not in layout.images:
        raise LabError(f"the {lab.name} lab has no {host}; it has {', '.join(layout.images)}")
    return layout


def _container(lab: Lab, host: str) -> str:
    """Host names are the same in every lab. Container names cannot be."""
    return host if lab.name == "demo" else f"{lab.name}-{host}"


def _label(lab: Lab) -> str:
    return f"roost.lab={lab.name}"


def _network(lab: Lab) -> str:
    return f"roost-lab-{lab.name}"


def _image(lab: Lab, kind: str) -> str:
    return f"localhost/roost-lab-{lab.name}:{kind}"
