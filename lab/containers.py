"""Four systemd containers on a bridge that leads nowhere else."""

import ipaddress
import json
from pathlib import Path

from lab import cgroups, image
from lab.shell import LabError, run, say, succeeds
from lab.state import LABS, ON_NODES, Lab

HOSTS = ("roost-head", "roost-ce", "roost-w1", "roost-w2")
#: Podman mounts this folder for its first container, and never unmounts it.
_NAMESPACES = Path("/run/netns")
_MOUNTED_BY_LABS = "netns-is-ours"


def is_up(lab: Lab) -> bool:
    running = run("podman", "ps", "--quiet", f"--filter=label={_label(lab)}").split()
    return len(running) == len(HOSTS) and lab.ssh_config.exists()


def up(lab: Lab, kind: str) -> None:
    archive = image.root_archive(kind)
    say(f"Starting the containers {', '.join(_container(lab, host) for host in HOSTS)}")
    run("podman", "import", "--quiet", archive, _image(lab))
    run("podman", "network", "create", "--internal", "--disable-dns", _network(lab))
    network = json.loads(run("podman", "network", "inspect", _network(lab)))[0]
    bridge, subnet = network["network_interface"], ipaddress.ip_network(network["subnets"][0]["subnet"])
    addresses = {host: str(subnet[10 + n]) for n, host in enumerate(HOSTS)}
    (lab.folder / "home").mkdir()
    placement = cgroups.claim(lab)
    if not succeeds("mountpoint", _NAMESPACES) or any(LABS.glob(f"*/{_MOUNTED_BY_LABS}")):
        (lab.folder / _MOUNTED_BY_LABS).touch()
    for host, address in addresses.items():
        run(
            # crun refuses hosts with hybrid cgroups.
            *("podman", "--runtime=runc", "run", "--detach", "--pull=never", *placement),
            *(f"--name={_container(lab, host)}", f"--hostname={host}", f"--label={_label(lab)}"),
            *("--privileged", "--cgroupns=private", "--pids-limit=-1"),
            # With cgroup v1, Podman's systemd mode would give every node the host's own systemd hierarchy.
            *("--systemd=false", "--stop-signal=SIGRTMIN+3", "--tmpfs=/run:exec", "--tmpfs=/run/lock"),
            # Podman's own limits cannot be set without CAP_SYS_RESOURCE.
            *("--ulimit=nofile=20000:20000", "--ulimit=nproc=8192:8192"),
            *(f"--network={_network(lab)}", f"--ip={address}", "--dns=none", "--http-proxy=false"),
            *(f"--add-host={name}:{other}" for name, other in addresses.items()),
            *(f"--volume={lab.folder}/home:/home", f"--volume={lab.for_nodes}:{ON_NODES}:ro"),
            *(_image(lab), "/sbin/init"),
        )
    # An internal network's bridge has no address, so packets for a node would take the default route.
    run("ip", "address", "replace", f"{subnet[1]}/{subnet.prefixlen}", "dev", bridge)
    for host, address in addresses.items():
        route = json.loads(run("ip", "-json", "route", "get", address))[0]
        if route["dev"] != bridge or "gateway" in route:
            raise LabError(f"the route to {host} ({address}) leads through {route['dev']}, not {bridge}")
    # Once the bridge or its address is gone, ssh fails before it sends anything.
    lab.connect(addresses, f"BindAddress {subnet[1]}")


def down(lab: Lab) -> None:
    if containers := run("podman", "ps", "--all", "--quiet", f"--filter=label={_label(lab)}").split():
        run("podman", "rm", "--force", "--volumes", "--time=0", *containers)
    for kind, name in (("network", _network(lab)), ("image", _image(lab))):
        if succeeds("podman", kind, "exists", name):
            run("podman", kind, "rm", name)
    cgroups.release(lab)
    if (lab.folder / _MOUNTED_BY_LABS).exists() and not any(_NAMESPACES.glob("*")):
        succeeds("umount", _NAMESPACES)


def _container(lab: Lab, host: str) -> str:
    """Host names are the same in every lab. Container names cannot be."""
    return host if lab.name == "demo" else f"{lab.name}-{host}"


def _label(lab: Lab) -> str:
    return f"roost.lab={lab.name}"


def _network(lab: Lab) -> str:
    return f"roost-lab-{lab.name}"


def _image(lab: Lab) -> str:
    return f"localhost/roost-lab-{lab.name}"
