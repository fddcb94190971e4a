"""Root file systems for the nodes, built from Debian's packages and cached by their recipe."""

import fcntl
import hashlib
from pathlib import Path

from lab.shell import run, say
from lab.state import CACHE

#: A bare host. It has no python3-venv and no pip, which the rollout must do without.
_PACKAGES = "systemd,systemd-sysv,dbus,python3,sudo,iproute2,procps,e2fsprogs,openssh-server,curl"
#: To build and install packages of both formats.
_PACKAGING = "dnf,rpm,createrepo-c,apt-utils"
#: Their services are off until a scenario starts them.
_GUARDS = "ufw,nslcd,libnss-ldapd"
#: What the users of a cluster expect to find.
_SOFTWARE = "gcc,libc6-dev,openmpi-bin,libopenmpi-dev,mpich,libmpich-dev,lmod,podman,runc,uidmap,slirp4netns"
#: Each kind's suite, its packages, and the scripts that finish it.
_RECIPES = {
    "container": ("bookworm", _PACKAGES, ["prepare-node.sh"]),
    "packaging": ("bookworm", f"{_PACKAGES},{_PACKAGING}", ["prepare-node.sh"]),
    "guarded": (
        "bookworm",
        f"{_PACKAGES},{_GUARDS},firewalld,slapd,libfaketime",
        ["prepare-node.sh", "prepare-guards.sh"],
    ),
    "batch": ("bookworm", f"{_PACKAGES},{_SOFTWARE},libpam-systemd,ufw", ["prepare-node.sh"]),
    # Its Python is 3.9.
    "old": (
        "bullseye",
        f"{_PACKAGES},{_GUARDS},{_PACKAGING}",
        ["offer-python.sh", "prepare-node.sh", "prepare-guards.sh"],
    ),
    "database": ("bookworm", f"{_PACKAGES},ufw,apt-utils", ["offer-postgresql.sh", "prepare-node.sh"]),
    "chaos": ("bookworm", f"{_PACKAGES},bindfs", ["prepare-node.sh"]),
    # For the rollout's benchmark. It keeps apt's lists and cache.
    "slurm": ("bookworm", f"{_PACKAGES},python3-apt", ["offer-slurm.sh", "prepare-node.sh"]),
    "machine": ("trixie", f"{_PACKAGES},udev,linux-image-cloud-amd64", ["prepare-node.sh"]),
}


def root_archive(kind: str) -> Path:
    suite, packages, names = _RECIPES[kind]
    if kind != "slurm":  # The benchmark's hosts must be as slow as a site's.
        names = [*names, "cache-modules.sh"]
    scripts = [Path(__file__).with_name(name).read_text() for name in names]
    recipe = hashlib.sha256(" ".join([suite, packages, *scripts]).encode()).hexdigest()[:12]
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
                *(["--skip=cleanup/apt"] if kind == "slurm" else []),
                *(f'--customize-hook=chroot "$1" sh -s {host} <<"END"\n{script}END' for script in scripts),
                suite,
                partial,
            )
            partial.rename(archive)
    return archive
