"""One QEMU machine with cgroup v2 and swap. Its only link to the outside is SSH, forwarded on loopback."""

import os
import platform
import select
import shutil
import signal
import socket
import subprocess
from pathlib import Path

from lab import image
from lab.shell import LabError, run, say
from lab.state import ON_NODES, Lab

HOST = "roost-vm"
_QEMU = ("qemu-system-x86_64", "-nodefaults", "-display", "none", "-no-reboot")


def is_up(lab: Lab) -> bool:
    return _process(lab) is not None and lab.ssh_config.exists()


def up(lab: Lab) -> None:
    if platform.machine() != "x86_64":
        raise LabError("the virtual machine needs an x86-64 host")
    _make_disks(lab, image.root_archive("machine"))
    folder, port = lab.folder, _free_port()
    accelerator = "kvm" if _kvm_works(folder / "vmlinuz") else "tcg"
    say(f"Booting {HOST} with {accelerator}; its console is {folder}/console.log")
    run(
        *(
            *_QEMU,
            "-accel",
            accelerator,
            "-smp",
            2,
            "-m",
            "3G",
            "-daemonize",
            "-pidfile",
            folder / "qemu.pid",
        ),
        *("-kernel", folder / "vmlinuz", "-initrd", folder / "initrd.img"),
        *("-append", "root=/dev/vda rw console=ttyS0 quiet mitigations=off systemd.swap-extra=/dev/vdb"),
        *("-drive", f"file={folder}/root.img,format=raw,if=virtio,cache=unsafe"),
        *("-drive", f"file={folder}/swap.img,format=raw,if=virtio,cache=unsafe"),
        *("-nic", f"user,model=virtio-net-pci,restrict=on,hostfwd=tcp:127.0.0.1:{port}-:22"),
        *("-device", "virtio-rng-pci", "-serial", f"file:{folder}/console.log"),
    )
    lab.connect({HOST: "127.0.0.1"}, f"Port {port}")


def down(lab: Lab) -> None:
    if pid := _process(lab):
        with open(os.pidfd_open(pid)) as process:
            signal.pidfd_send_signal(process.fileno(), signal.SIGKILL)
            select.select([process], [], [], 30)


def _process(lab: Lab) -> int | None:
    """QEMU's process id, unless it has ended or the id has gone to another program."""
    record = lab.folder / "qemu.pid"
    try:
        pid = int(record.read_text())
        return pid if bytes(record) in Path(f"/proc/{pid}/cmdline").read_bytes() else None
    except FileNotFoundError:
        return None


def _make_disks(lab: Lab, archive: Path) -> None:
    root = lab.folder / "root"
    root.mkdir()
    run("tar", "--extract", "--numeric-owner", "--file", archive, "--directory", root)
    shutil.copytree(lab.for_nodes, f"{root}{ON_NODES}")
    for name in ("vmlinuz", "initrd.img"):
        shutil.copy(root / name, lab.folder)
    run("mkfs.ext4", "-q", "-E", "lazy_itable_init=0", "-d", root, lab.folder / "root.img", "20G")
    shutil.rmtree(root)
    run("truncate", "--size=1G", lab.folder / "swap.img")
    run("mkswap", lab.folder / "swap.img")


def _kvm_works(kernel: Path) -> bool:
    """Some hosts have a /dev/kvm that cannot run a guest. A kernel with no disk must reach its panic."""
    trial = [*_QEMU, "-accel", "kvm", "-serial", "stdio", "-kernel", str(kernel)]
    try:
        console = subprocess.run(
            [*trial, "-append", "console=ttyS0 panic=-1"], input=b"", capture_output=True, timeout=5
        ).stdout
    except subprocess.TimeoutExpired:
        return False
    return b"Unable to mount root fs" in console


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
