"""Root file systems for the nodes, built from Debian's packages and cached by their recipe."""

import fcntl
import hashlib
from pathlib import Path

from lab.shell import run, say
from lab.state import CACHE

_PREPARE = Path(__file__).with_name("prepare-node.sh")
#: A bare host. It has no python3-venv and no pip, which the rollout must do without.
_PACKAGES = "systemd,systemd-sysv,dbus,python3,sudo,iproute2,procps,e2fsprogs,openssh-server,curl"
_RECIPES = {
    "container": ("bookworm", _PACKAGES),
    # It can build and install packages of both formats.
    "packaging": ("bookworm", f"{_PACKAGES},dnf,rpm,createrepo-c,apt-utils"),
    "machine": ("trixie", f"{_PACKAGES},udev,linux-image-cloud-amd64"),
}


def root_archive(kind: str) -> Path:
    suite, packages = _RECIPES[kind]
    recipe = hashlib.sha256(f"{suite} {packages} ".encode() + _PREPARE.read_bytes()).hexdigest()[:12]
    archive = CACHE / f"{kind}-{recipe}.tar"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{kind}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not archive.exists():
            say(f"Building the {kind} image from Debian {suite}; this takes a minute or two, once")
            for old in CACHE.glob(f"{kind}-*"):
                old.unlink()
            partial = archive.with_suffix(".partial")
            host = "machine" if kind == "machine" else "container"
            run(
                *("unshare", "--mount", "mmdebstrap", "--variant=apt", "--format=tar"),
                f"--include={packages}",
                f'--customize-hook=chroot "$1" sh -s {host} <<"END"\n{_PREPARE.read_text()}END',
                suite,
                partial,
            )
            partial.rename(archive)
    return archive
