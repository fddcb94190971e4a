"""Where a lab's containers go in the host's cgroup tree, and removing what that adds to it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from lab.state import LABS, Lab

_ROOT = Path("/sys/fs/cgroup")
_RECORD = "cgroups"


def claim(lab: Lab) -> list[str]:
    """Podman's options for this host. Notes which cgroups they will make."""
    if (_ROOT / "cgroup.controllers").exists():
        if Path("/run/systemd/system").exists():
            return []  # Each container gets a scope, which systemd removes.
        # A v2 cgroup that holds the caller cannot give controllers to children.
        hierarchies, caller = [_ROOT], Path()
    else:
        hierarchies = [path for path in _ROOT.iterdir() if not path.is_symlink()]
        caller = _memory_cgroup()  # The lab stays inside its caller's memory limit.
    parent = caller / f"roost-lab-{lab.name}"
    other_labs = {path for record in LABS.glob(f"*/{_RECORD}") for path in _read(record)}
    wanted = [hierarchy / step for hierarchy in hierarchies for step in (parent, *parent.parents)]
    ours = [path for path in wanted if not path.exists() or path in other_labs or path.name == parent.name]
    (lab.folder / _RECORD).write_text("".join(f"{path}\n" for path in ours))
    return ["--cgroup-manager=cgroupfs", f"--cgroup-parent=/{parent}"]


@contextmanager
def favoured(lab: Lab) -> Iterator[None]:
    """Meanwhile its containers get the CPU before the rest of the machine, unless systemd has placed them."""
    with ExitStack() as stack:
        for path in _read(lab.folder / _RECORD):
            for weight in (path / "cpu.shares", path / "cpu.weight"):
                if weight.exists():
                    stack.callback(weight.write_text, weight.read_text())
                    weight.write_text("10000")
        yield


def release(lab: Lab) -> None:
    for path in _read(lab.folder / _RECORD):
        if path.name == f"roost-lab-{lab.name}" and path.exists():
            for inner in sorted(path.glob("**/"), reverse=True):
                inner.rmdir()
        else:
            with suppress(OSError):  # An ancestor that is still in use stays.
                path.rmdir()


def _read(record: Path) -> list[Path]:
    return [Path(line) for line in record.read_text().splitlines()] if record.exists() else []


def _memory_cgroup() -> Path:
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return next(
        Path(path.lstrip("/")) for _, controllers, path in lines if "memory" in controllers.split(",")
    )
